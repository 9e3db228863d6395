//! The `writes` table, which keeps a [`Write`] from happening twice.

use rusqlite::{Connection, Row, params};

use super::columns::Sql;
use super::{Pen, Result, Store, runs};
use crate::domain::{Digest, RunId, Status};

/// A call of a write tool that was started.
#[derive(Clone, Debug)]
pub struct Write {
    pub run: RunId,
    /// The position of its result.
    pub position: u32,
    pub tool: String,
    /// Equal for identical calls.
    pub call: Digest,
    /// `Unknown` until the tool has answered.
    pub status: Status,
}

impl Pen {
    /// Puts the intent on disk, after all that led to it. Returns false, and the tool must not run,
    /// if the run has been stopped.
    pub async fn begin_write(&self, write: Write) -> Result<bool> {
        const INSERT: &str = "INSERT INTO writes VALUES (?, ?, ?, ?, ?) ON CONFLICT DO NOTHING";
        self.now(move |db| {
            let Write { run, position, tool, call, status } = write;
            if runs::is_stopped(db, &run)? {
                return Ok(false);
            }
            db.run(INSERT, params![run, position, tool, call, status]).map(|_| true)
        })
        .await
    }
}

impl Store {
    /// The writes that `run` started, in order.
    pub async fn writes(&self, run: &RunId) -> Result<Vec<Write>> {
        let run = run.clone();
        self.read(move |db| of_run(db, &run)).await
    }

    /// The tool and the status of each write that `run` started.
    pub async fn write_summary(&self, run: &RunId) -> Result<Vec<(String, Status)>> {
        let run = run.clone();
        self.read(move |db| summary(db, &run)).await
    }

    /// The writes in the tree of `turn` whose outcome is unknown.
    pub async fn unknown_writes(&self, turn: &RunId) -> Result<Vec<Write>> {
        const SELECT: &str = "SELECT writes.* FROM runs JOIN writes ON writes.run = runs.id
            WHERE runs.turn = ? AND writes.status = 'unknown'";
        let turn = turn.clone();
        self.read(move |db| db.all(SELECT, [turn], read)).await
    }
}

pub(super) fn summary(db: &Connection, run: &RunId) -> rusqlite::Result<Vec<(String, Status)>> {
    Ok(of_run(db, run)?.into_iter().map(|write| (write.tool, write.status)).collect())
}

pub(super) fn of_run(db: &Connection, run: &RunId) -> rusqlite::Result<Vec<Write>> {
    db.all("SELECT * FROM writes WHERE run = ? ORDER BY position", [run], read)
}

fn read(row: &Row) -> rusqlite::Result<Write> {
    let (run, position, tool, call, status) = row.try_into()?;
    Ok(Write { run, position, tool, call, status })
}
