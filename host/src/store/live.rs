//! [`Live`]: the unfinished runs of one root session, which its budget keeps few.

use super::db::{self, Db};
use super::waits::Waits;
use crate::domain::{RunId, ThreadId};

pub(super) struct Live {
    pub id: RunId,
    pub thread: ThreadId,
    pub turn: RunId,
    /// The run that is claimed: for a subtask its parent, else itself.
    pub tree: RunId,
    pub depth: u32,
    pub owner: Option<String>,
    /// The process that had it has died.
    pub is_orphan: bool,
    pub waits: Option<Waits>,
    pub wake_at: Option<i64>,
    pub ticket: Option<u32>,
    pub stop: bool,
}

impl Live {
    pub fn is_subtask(&self) -> bool {
        self.tree != self.id
    }

    pub fn holds_slot(&self) -> bool {
        self.depth > 0 && self.ticket.is_none()
    }

    /// Whether no live process has it.
    pub fn is_unattended(&self) -> bool {
        self.owner.is_none() || self.is_orphan
    }
}

/// Oldest first, which puts parents before their children.
pub(super) fn of(db: &Db, root: &ThreadId) -> db::Result<Vec<Live>> {
    const SELECT: &str = "SELECT id, thread, turn, tree, depth, lease, waits, wake_at, ticket, stop
        FROM runs INDEXED BY live WHERE root = ? AND ended_at IS NULL ORDER BY rowid";
    let mut runs = db.all(SELECT, [root], |row| {
        let (id, thread, turn, tree, depth, owner, waits, wake_at, ticket, stop) =
            row.try_into()?;
        Ok(Live {
            id,
            thread,
            turn,
            tree,
            depth,
            owner,
            is_orphan: false,
            waits,
            wake_at,
            ticket,
            stop,
        })
    })?;
    for Live { owner, is_orphan, .. } in &mut runs {
        *is_orphan = !owner.as_ref().map_or(Ok(true), |owner| db.is_alive(owner))?;
    }
    Ok(runs)
}

/// The unfinished run on `thread`.
pub(super) fn on(db: &Db, thread: &ThreadId) -> db::Result<Option<RunId>> {
    db.value("SELECT id FROM runs WHERE thread = ? AND ended_at IS NULL", [thread])
}

/// The names of the jobs that the supervisor on `thread` has running, less those that are stopping.
pub(super) fn jobs_of(db: &Db, thread: &ThreadId) -> db::Result<Vec<String>> {
    const SELECT: &str = "SELECT job FROM runs INDEXED BY live
        WHERE root = ?1 AND ended_at IS NULL AND job IS NOT NULL AND NOT stop
            AND rtrim(thread, '0123456789') = ?2 || '.' ORDER BY rowid";
    db.all(SELECT, [&thread.root(), thread], |row| row.get(0))
}

/// Whether `run`, on `thread`, is blocked in a call that started a job.
pub(super) fn is_asking(db: &Db, run: &RunId, thread: &ThreadId) -> db::Result<bool> {
    // The newest job is the likeliest to be unfinished.
    const SELECT: &str = "SELECT 1 FROM runs INDEXED BY live WHERE root = ? AND ended_at IS NULL
        AND parent = ? AND job IS NOT NULL AND reports = 'call' ORDER BY rowid DESC LIMIT 1";
    db.exists(SELECT, rusqlite::params![thread.root(), run])
}
