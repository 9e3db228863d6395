//! Serves the `components` interface: tools that the Bot's component implements itself.

use std::collections::HashSet;

use super::error::Halt;
use super::session::Session;
use crate::domain::{Author, Part, ToolOutput, ToolSpec};
use crate::sandbox::Refusal;
use crate::tools;

const MAX_OWN_TOOLS: usize = 128;

impl Session {
    pub(super) fn offer(&mut self, specs: Vec<ToolSpec>) -> Result<Result<(), Refusal>, Halt> {
        let fault = match self.journal.replayed::<Option<String>>()? {
            Some(fault) => fault,
            None => {
                let fault = self.fault_in(&specs);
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

    fn fault_in(&self, specs: &[ToolSpec]) -> Option<String> {
        if specs.len() > MAX_OWN_TOOLS {
            return Some(format!("a Bot may offer {MAX_OWN_TOOLS} tools at most"));
        }
        let mut seen = HashSet::new();
        specs.iter().find_map(|ToolSpec { name, .. }| {
            if !tools::is_valid_name(name) {
                return Some(format!(
                    "the tool name `{name:.80}` does not fit [a-zA-Z0-9_-]{{1,64}}"
                ));
            }
            let taken = self.run.equipment().catalog.get(name).is_some() || !seen.insert(name);
            taken.then(|| format!("there is a tool `{name}` already"))
        })
    }
}
