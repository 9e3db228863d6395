//! Serves the `state` interface.

use super::error::Halt;
use super::session::Session;
use crate::domain::Blob;
use crate::sandbox::{Role, Scope, StateEntry, StateError};
use crate::store::{StateRefusal, StateWrite};

impl Session {
    pub(super) async fn get_state(
        &mut self,
        scope: Scope,
        key: String,
    ) -> Result<Option<StateEntry>, Halt> {
        let found = match self.journal.replayed::<Option<(Blob, u64)>>()? {
            Some(found) => found,
            None => {
                let found = self.run.store().state(self.scope_name(scope), key).await?;
                let found = found.map(|(value, version)| (Blob::new(&value), version));
                self.commit(&found, Vec::new()).map(|()| found)?
            }
        };
        Ok(found.map(|(value, version)| StateEntry { value: value.bytes(), version }))
    }

    pub(super) async fn set_state(
        &mut self,
        scope: Scope,
        key: String,
        value: Option<Blob>,
        expected: Option<u64>,
    ) -> Result<Result<(), StateError>, Halt> {
        if self.run.role() == Role::CheckIn {
            return self.commit(&(), Vec::new()).map(|()| Err(StateError::ReadOnly));
        }
        if !self.journal.is_replaying() {
            let value = value.as_ref().map(Blob::bytes);
            let write = StateWrite { scope: self.scope_name(scope), key, value, expected };
            let record =
                self.run.tree.pen.set_state(self.run.id(), self.journal.draft(&()), write).await?;
            self.journal.adopt(record);
        }
        let result: Result<(), StateRefusal> =
            self.journal.replayed()?.ok_or_else(Halt::diverged)?;
        Ok(result.map_err(|refusal| match refusal {
            StateRefusal::Conflict => StateError::Conflict,
            StateRefusal::TooLarge(why) => StateError::TooLarge(why),
        }))
    }

    fn scope_name(&self, scope: Scope) -> String {
        let run = &self.run.record.new;
        match scope {
            Scope::Thread => format!("thread/{}", run.thread),
            Scope::Bot => format!("bot/{}/{}", run.bot, run.person),
        }
    }
}
