//! [`Alerts`]: what running runs must notice. The writer looks it up once for all of them, so that
//! one answer or Stop does not make thousands of runs query the store.

use std::collections::HashSet;

use rusqlite::Connection;

use super::columns::Sql;
use crate::domain::{RunId, ThreadId};

/// What is waiting to be acted on.
#[derive(Default, PartialEq)]
pub struct Alerts {
    /// The unfinished runs that have been told to stop.
    pub stops: Vec<RunId>,
    /// The threads that have queued messages.
    pub mail: HashSet<ThreadId>,
}

impl Alerts {
    pub(super) fn read(db: &Connection) -> rusqlite::Result<Self> {
        const STOPS: &str =
            "SELECT id FROM runs INDEXED BY stopping WHERE stop AND ended_at IS NULL";
        let mail = db.all("SELECT DISTINCT thread FROM queue", [], |row| row.get(0))?;
        Ok(Self { stops: db.all(STOPS, [], |row| row.get(0))?, mail: mail.into_iter().collect() })
    }
}
