//! The `writes` table, which keeps a [`Write`] from happening twice.

use rusqlite::params;

use super::db::{self, Db, Params, Row};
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

/// Whether a write may start.
pub enum Intent {
    /// It is on disk.
    Recorded,
    Stopped,
    /// This identical write of the same turn was cut off, which the gate did not know.
    Repeats(Write),
}

impl Pen {
    /// Puts the intent on disk, after all that led to it. `unasked_in` is the turn of a write that
    /// nobody has said yes to. A second intent for one call fails, whatever the caller believes, unless
    /// the tool is idempotent.
    pub async fn begin_write(
        &self,
        write: Write,
        unasked_in: Option<RunId>,
        is_idempotent: bool,
    ) -> Result<Intent> {
        const FIRST: &str = "INSERT INTO writes VALUES (?, ?, ?, ?, ?, TRUE)";
        const AGAIN: &str = "INSERT INTO writes VALUES (?, ?, ?, ?, ?, TRUE)
            ON CONFLICT (run, position) DO UPDATE SET flying = TRUE";
        const SAME: &str = "writes INDEXED BY unknown_writes
            WHERE call = ? AND (SELECT turn FROM runs WHERE id = run) = ?";
        self.now(move |db| {
            let Write { run, position, tool, call, status } = write;
            if runs::is_stopped(db, &run)? {
                return Ok(Intent::Stopped);
            }
            let mut same = cut_off(db, SAME, params![call, unasked_in])?.into_iter();
            if let Some(other) = same.find(|other| (&other.run, other.position) != (&run, position))
            {
                return Ok(Intent::Repeats(other));
            }
            db.run(
                if is_idempotent { AGAIN } else { FIRST },
                params![run, position, tool, call, status],
            )
            .map(|()| Intent::Recorded)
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

    /// What the runs of `turn` have done that binds the rest: the tokens that count towards its cap,
    /// and the writes whose outcome is unknown.
    pub async fn account(&self, turn: &RunId) -> Result<(u64, Vec<Write>)> {
        const TOKENS: &str =
            "SELECT CAST(sum(output_tokens + CASE WHEN input_tokens > cached_tokens
            THEN input_tokens - cached_tokens ELSE 0 END) AS BIGINT) FROM runs WHERE turn = ?";
        const OF_TURN: &str = "writes WHERE run IN (SELECT id FROM runs WHERE turn = ?)";
        let turn = turn.clone();
        self.read(move |db| {
            let tokens = db.value(TOKENS, [&turn])?.map_or(0, i64::unsigned_abs);
            Ok((tokens, cut_off(db, OF_TURN, [&turn])?))
        })
        .await
    }
}

/// The writes among `rows` that have no known outcome, and that nobody is still waiting for.
fn cut_off(db: &Db, rows: &str, params: impl Params) -> db::Result<Vec<Write>> {
    let select = format!(
        "SELECT writes.*, (SELECT lease FROM runs WHERE id = run AND flying) AS waiter
        FROM {rows} AND status = 'unknown'"
    );
    let found =
        db.all(&select, params, |row| Ok((read(row)?, row.get::<Option<String>>("waiter")?)))?;
    let mut lost = Vec::new();
    for (write, waiter) in found {
        if !waiter.map_or(Ok(false), |owner| db.is_alive(&owner))? {
            lost.push(write);
        }
    }
    Ok(lost)
}

/// Of `run` and its descendants, whose own parents may not live to pass that on.
pub(super) fn summary(db: &Db, run: &RunId) -> db::Result<Vec<(String, Status)>> {
    const BELOW: &str = "SELECT tool, status FROM writes
        WHERE run >= ?1 AND run < ?1 || '/' ORDER BY run, position";
    db.all(BELOW, [run], |row| row.try_into())
}

pub(super) fn of_run(db: &Db, run: &RunId) -> db::Result<Vec<Write>> {
    db.all("SELECT * FROM writes WHERE run = ? ORDER BY position", [run], read)
}

fn read(row: &Row) -> db::Result<Write> {
    let (run, position, tool, call, status) = row.try_into()?;
    Ok(Write { run, position, tool, call, status })
}
