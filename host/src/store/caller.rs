//! [`Caller`]: a call of a host tool whose effect is in the store. Effect and result are one
//! transaction, so a crash can neither repeat the first nor lose the second.

use std::sync::Arc;

use serde_json::Value;

use super::db::{self, Db};
use super::{Pen, Placed, Result, messages, runs};
use crate::domain::{Author, Entry, NOT_RUN_STOPPED, Outcome, RunId, Status, ThreadId, ToolCall};

/// The JSON result of a call, or why it is refused.
pub(super) type Said = std::result::Result<Value, String>;

/// A call, and the run that makes it.
#[derive(Clone)]
pub struct Caller {
    pub run: RunId,
    pub turn: RunId,
    pub thread: ThreadId,
    /// Where its result goes.
    pub position: u32,
    /// The arguments do not matter.
    pub call: ToolCall,
}

impl Caller {
    pub(super) fn say(&self, db: &Db, said: Said) -> db::Result<Placed> {
        self.answer(
            db,
            said.map_or_else(Outcome::refusal, |json| Outcome::new(Status::Ok, json.to_string())),
        )
    }

    pub(super) fn answer(&self, db: &Db, outcome: Outcome) -> db::Result<Placed> {
        let entry = Entry::new(Author::Host, outcome.answering(&self.call));
        messages::insert(db, &self.thread, self.position, &entry)
            .map(|()| (self.position, Arc::new(entry)))
    }
}

impl Pen {
    /// Does `act`, unless the run has been stopped, and returns the result once both are on disk.
    pub(super) async fn serve(
        &self,
        caller: Caller,
        act: impl FnOnce(&Db, &Caller) -> db::Result<Said> + Clone + Send + 'static,
    ) -> Result<Placed> {
        self.now(move |db| {
            let said = if runs::is_stopped(db, &caller.run)? {
                Err(NOT_RUN_STOPPED.into())
            } else {
                act(db, &caller)?
            };
            caller.say(db, said)
        })
        .await
    }
}
