//! Serves the `components` interface: tools that the Bot's component implements itself, and
//! what it shares with the client.

use std::collections::HashSet;

use serde_json::Value;

use super::error::Halt;
use super::session::Session;
use crate::domain::{Author, Part, REMOTE_INTERRUPT, Surface, ToolOutput, ToolSpec, is_valid_name};
use crate::sandbox::Refusal;
use crate::tools::{self, Catalog};

const MAX_OWN_TOOLS: usize = 128;

impl Session {
    pub(super) fn application(&mut self) -> Result<Surface, Halt> {
        if let Some(surface) = self.journal.replayed()? {
            return Ok(surface);
        }
        let surface = Surface { tools: Vec::new(), ..self.run.surface.lock().clone() };
        self.commit(&surface, Vec::new()).map(|()| surface)
    }

    pub(super) fn share_state(&mut self, state: Value) -> Result<(), Halt> {
        if !self.journal.is_replaying() {
            self.run.share_state(state)?;
        }
        self.commit(&(), Vec::new())
    }

    pub(super) fn offer(&mut self, specs: Vec<ToolSpec>) -> Result<Result<(), Refusal>, Halt> {
        let fault = match self.journal.replayed::<Option<String>>()? {
            Some(fault) => fault,
            None => {
                let fault = fault_in(
                    self.run.surface.lock().tools.iter().chain(&specs),
                    &self.run.equipment().catalog,
                );
                self.commit(&fault, Vec::new()).map(|()| fault)?
            }
        };
        if let Some(why) = fault {
            return Ok(Err(Refusal::Invalid(why)));
        }
        self.guest.own_tools = specs;
        self.guest.model.forget_tools();
        Ok(Ok(()))
    }

    /// Only a call of an offered tool can be answered, so a Bot cannot forge a host tool's result.
    pub(super) fn answer(
        &mut self,
        id: &str,
        parts: Vec<Part>,
        is_error: bool,
    ) -> Result<Result<(), Refusal>, Halt> {
        let is_own = |name: &str| self.guest.own_tools.iter().any(|spec| spec.name == name);
        let Some(pending) = self.thread.take(0, |call| call.id == id && is_own(&call.name)) else {
            self.commit(&(), Vec::new())?;
            return Ok(Err(Refusal::Invalid(format!(
                "`{id:.80}` is no open call of an offered tool"
            ))));
        };
        let mut new = Vec::new();
        if self.thread.stored(pending.position).is_none() {
            let output =
                ToolOutput { parts: tools::tidy(parts, &self.run.config().secrets), is_error };
            new.push(pending.answered(Author::Bot, output.into()));
        }
        self.thread.keep(new.clone());
        self.thread.close(pending.position);
        self.commit(&(), new).map(Ok)
    }
}

/// Why these cannot be a run's component tools.
pub(super) fn fault_in<'a>(
    specs: impl Iterator<Item = &'a ToolSpec>,
    catalog: &Catalog,
) -> Option<String> {
    let mut seen = HashSet::new();
    specs.enumerate().find_map(|(index, ToolSpec { name, schema, .. })| {
        Some(if index >= MAX_OWN_TOOLS {
            format!("a run may have {MAX_OWN_TOOLS} component tools at most")
        } else if !is_valid_name(name) {
            format!("the tool name `{name:.80}` does not fit [a-zA-Z0-9_-]{{1,64}}")
        } else if !schema.is_object() {
            format!("the schema of `{name}` is not an object")
        } else if name == REMOTE_INTERRUPT || catalog.get(name).is_some() || !seen.insert(name) {
            format!("there is a tool `{name}` already")
        } else {
            return None;
        })
    })
}
