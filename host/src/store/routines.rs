//! The `routines` table: which due times have been taken, and how each routine has fared.

use jiff::Timestamp;
use rusqlite::params;

use super::columns::Time;
use super::db::{self, Db, Lock};
use super::{Result, Store};
use crate::domain::{Ending, RunId, ThreadId};

const MAX_FAILURES: u32 = 10;

/// What is known of a routine's past.
#[derive(Debug, Default)]
pub struct RoutineState {
    pub last_due: Option<Timestamp>,
    /// In a row.
    pub failures: u32,
    pub last_thread: Option<ThreadId>,
    pub last_error: Option<String>,
}

impl RoutineState {
    /// Whether it still fires.
    pub fn is_on(&self) -> bool {
        self.failures < MAX_FAILURES
    }
}

impl Store {
    /// The state of the routine `name`.
    pub async fn routine(&self, name: &str) -> Result<RoutineState> {
        const SELECT: &str =
            "SELECT last_due, failures, last_thread, last_error FROM routines WHERE name = ?";
        let name = name.to_owned();
        let row = self.read(|db| db.first(SELECT, [name], |row| row.try_into())).await?;
        Ok(row.map_or_else(
            RoutineState::default,
            |(due, failures, last_thread, last_error): (Option<Time>, _, _, _)| RoutineState {
                last_due: due.map(|due| due.0),
                failures,
                last_thread,
                last_error,
            },
        ))
    }

    /// Takes the time `due` of a routine that is on. Of all processes that try, one gets true.
    pub async fn take_due_time(&self, name: &str, due: Timestamp) -> Result<bool> {
        let name = name.to_owned();
        self.write_quietly(Lock::named(&name), move |db| take(db, &name, due)).await
    }

    /// Counts a failure to start, or with `None` switches the routine on again.
    pub async fn note_routine(&self, name: &str, error: Option<String>) -> Result<()> {
        let name = name.to_owned();
        self.write_quietly(Lock::named(&name), move |db| note(db, &name, error.as_deref())).await
    }
}

pub(super) fn take(db: &Db, name: &str, due: Timestamp) -> db::Result<bool> {
    const TAKE: &str = "INSERT INTO routines (name, last_due) VALUES (?1, ?2)
        ON CONFLICT (name) DO UPDATE SET last_due = ?2
        WHERE coalesce(routines.last_due, 0) < ?2 AND routines.failures < ?3 RETURNING 1";
    db.exists(TAKE, params![name, due.as_millisecond(), MAX_FAILURES])
}

pub(super) fn started(db: &Db, name: &str, thread: &ThreadId) -> db::Result<()> {
    const UPSERT: &str = "INSERT INTO routines (name, last_thread) VALUES (?1, ?2)
        ON CONFLICT (name) DO UPDATE SET last_thread = ?2";
    db.run(UPSERT, params![name, thread])
}

/// A Stop is neither a success nor a failure.
pub(super) fn ended(db: &Db, run: &RunId, ending: &Ending) -> db::Result<()> {
    match (db.value::<String>("SELECT routine FROM runs WHERE id = ?", [run])?, ending) {
        (Some(name), Ending::Done(_)) => note(db, &name, None),
        (Some(name), Ending::Failed(why)) => note(db, &name, Some(why)),
        _ => Ok(()),
    }
}

fn note(db: &Db, name: &str, error: Option<&str>) -> db::Result<()> {
    const UPDATE: &str = "UPDATE routines
        SET last_error = ?, failures = CASE WHEN ? THEN 0 ELSE failures + 1 END WHERE name = ?";
    db.run(UPDATE, params![error, error.is_none(), name])
}
