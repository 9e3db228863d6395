//! What a guest can import: one file for each interface, and [`Linkers`], which says who gets which.

mod approvals;
mod clock;
mod components;
mod conversation;
mod delegation;
mod model;
mod state;
mod tools;

use std::sync::OnceLock;

use wasmtime::component::{HasData, HasSelf, Linker};
use wasmtime::{Engine, Result};
use wasmtime_wasi::p2::bindings::clocks::monotonic_clock;

use super::Role;
use super::guest::Guest;
use super::wit;

/// Stands in for an interface that a role lacks. It has no way to reach the run.
struct Denied;

impl HasData for Denied {
    type Data<'a> = Self;
}

/// One linker for each kind of guest, made on first use.
#[derive(Default)]
pub(super) struct Linkers {
    /// By role.
    bots: [OnceLock<Linker<Guest>>; 4],
    tool: OnceLock<Linker<Guest>>,
}

impl Linkers {
    pub fn bot(&self, engine: &Engine, role: Role) -> &Linker<Guest> {
        self.bots[role as usize]
            .get_or_init(|| linker(engine, |linker| add_bot_imports(linker, role)))
    }

    pub fn tool(&self, engine: &Engine) -> &Linker<Guest> {
        self.tool
            .get_or_init(|| linker(engine, wasmtime_wasi_http::p2::add_only_http_to_linker_async))
    }
}

fn linker(engine: &Engine, add: impl FnOnce(&mut Linker<Guest>) -> Result<()>) -> Linker<Guest> {
    let mut linker = Linker::new(engine);
    linker.allow_shadowing(true);
    wasmtime_wasi::p2::add_to_linker_async(&mut linker)
        .and_then(|()| monotonic_clock::add_to_linker::<_, HasSelf<_>>(&mut linker, |guest| guest))
        .and_then(|()| add(&mut linker))
        .expect("defining imports fails only on a clash, and shadowing is on");
    linker
}

fn add_bot_imports(linker: &mut Linker<Guest>, role: Role) -> Result<()> {
    wit::conversation::add_to_linker::<_, HasSelf<_>>(linker, |guest| guest)?;
    wit::model::add_to_linker::<_, HasSelf<_>>(linker, |guest| guest)?;
    wit::approvals::add_to_linker::<_, HasSelf<_>>(linker, |guest| guest)?;
    wit::tools::add_to_linker::<_, HasSelf<_>>(linker, |guest| guest)?;
    wit::state::add_to_linker::<_, HasSelf<_>>(linker, |guest| guest)?;
    match role {
        Role::Top | Role::CheckIn => {
            wit::components::add_to_linker::<_, HasSelf<_>>(linker, |guest| guest)?
        }
        Role::Job | Role::Subtask => {
            wit::components::add_to_linker::<_, Denied>(linker, |_| Denied)?
        }
    }
    match role {
        Role::Top | Role::Job => {
            wit::delegation::add_to_linker::<_, HasSelf<_>>(linker, |guest| guest)
        }
        Role::CheckIn | Role::Subtask => {
            wit::delegation::add_to_linker::<_, Denied>(linker, |_| Denied)
        }
    }
}
