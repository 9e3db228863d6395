//! [`BotComponent`]: a component of the `bot` world, compiled and linked for each [`Role`].

use std::sync::{Arc, OnceLock};

use wasmtime::component::Component;

use super::compile::link;
use super::guest::Guest;
use super::http::Http;
use super::wit::bot::{self, BotPre};
use super::{LoadError, Manifest, Running, Sandboxes, Slot, convert};
use crate::config::Limits;
use crate::domain::{Answer, Digest, Part};

/// Which imports a run has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Top,
    /// `delegation` answers `denied`.
    CheckIn,
    /// `components` answers `denied`.
    Job,
    /// `components` and `delegation` answer `denied`.
    Subtask,
}

/// What a sandbox starts from. `wit/worlds.wit` explains the turn's fields.
pub struct Start {
    pub role: Role,
    pub limits: Limits,
    pub seed: [u64; 4],
    pub input: Vec<Part>,
    pub mail: Vec<String>,
    pub job: Option<String>,
    pub wanted: Option<String>,
    pub instructions: String,
    pub settings: String,
}

/// A Bot's code, ready to start.
pub struct BotComponent {
    pub digest: Digest,
    pub bytes: Arc<[u8]>,
    component: Component,
    /// By role, each on first use.
    linked: [OnceLock<BotPre<Guest>>; 4],
}

impl Sandboxes {
    /// Compiles a Bot, or takes it from the cache.
    pub async fn load_bot(&self, bytes: Arc<[u8]>) -> Result<BotComponent, LoadError> {
        let digest = Digest::of(&bytes);
        let component = self.compile(bytes.clone(), digest).await?;
        let checked = self.link_bot(&component, Role::Subtask)?;
        let linked: [OnceLock<_>; 4] = Default::default();
        linked[Role::Subtask as usize].get_or_init(|| checked);
        Ok(BotComponent { linked, component, digest, bytes })
    }

    fn link_bot(&self, component: &Component, role: Role) -> Result<BotPre<Guest>, LoadError> {
        BotPre::new(link(self.linkers.bot(&self.engine, role), component, "Bot")?)
            .map_err(|error| LoadError(format!("it is not a Bot: {error:#}")))
    }

    fn linked(&self, bot: &BotComponent, role: Role) -> BotPre<Guest> {
        let link = || {
            self.link_bot(&bot.component, role)
                .expect("every role has the imports that were checked at load")
        };
        bot.linked[role as usize].get_or_init(link).clone()
    }

    /// Asks a Bot for its manifest, in a sandbox of its own.
    pub async fn describe(
        &self,
        bot: &BotComponent,
        limits: Limits,
    ) -> Result<Manifest, LoadError> {
        let store = Guest::store(&self.engine, limits.memory, rand::random(), Http::default());
        let pre = self.linked(bot, Role::Subtask);
        let guest =
            Running::new(self.brief_slot().await, store, limits.cpu, async move |mut store| {
                pre.instantiate_async(&mut store).await?.call_describe(&mut store).await
            });
        guest.finish_loading().await
    }

    /// Starts a turn in a fresh sandbox. It ends in the Bot's answer or the Bot's own error.
    pub fn start(
        &self,
        slot: Slot,
        bot: &BotComponent,
        start: Start,
    ) -> Running<Result<Answer, String>> {
        let Start { role, limits, seed, input, mail, job, wanted, instructions, settings } = start;
        let pre = self.linked(bot, role);
        let turn =
            bot::Turn { input: convert::all(input), mail, job, wanted, instructions, settings };
        let store = Guest::store(&self.engine, limits.memory, seed, Http::default());
        Running::new(slot, store, limits.cpu, async move |mut store| {
            let instance = pre.instantiate_async(&mut store).await?;
            Ok(instance.call_run(&mut store, &turn).await?.and_then(|answer| match answer {
                bot::Answer::Text(text) => Ok(Answer::Text(text)),
                bot::Answer::Json(json) => serde_json::from_str(&json)
                    .map(Answer::Json)
                    .map_err(|error| format!("the Bot's answer is not valid JSON: {error}")),
            }))
        })
    }
}
