//! The `journal` table. A [`Record`] goes to disk together with the [`Changes`] that it explains.

use std::sync::Arc;
use std::time::Duration;

use rusqlite::params;

use super::db::{self, Db};
use super::{Pen, Placed, Result, Store, messages};
use crate::domain::{RunId, Status, ThreadId, Usage};

/// One call that a guest made.
#[derive(Clone, Debug)]
pub struct Record {
    pub sequence: u32,
    /// When it was answered, in milliseconds. The guest's clocks show this until the next call.
    pub at: i64,
    /// The start of the request's digest.
    pub request: [u8; 16],
    /// JSON: whatever a replay needs and cannot find in the thread.
    pub result: Arc<str>,
}

/// What a run adds to the store in one atomic step.
#[derive(Clone)]
pub struct Changes {
    pub run: RunId,
    pub thread: ThreadId,
    pub record: Option<Record>,
    pub messages: Vec<Placed>,
    pub usage: Usage,
    /// The time charged to the run so far, so that a crash does not reset its limit.
    pub elapsed: Duration,
    /// The position of a write that has now ended, and how.
    pub write: Option<(u32, Status)>,
}

impl Changes {
    pub(super) fn apply(&self, db: &Db) -> db::Result<()> {
        const COUNT: &str = "UPDATE runs SET steps = steps + ?, input_tokens = input_tokens + ?,
            cached_tokens = cached_tokens + ?, output_tokens = output_tokens + ?, elapsed = ? WHERE id = ?";
        if let Some(record) = &self.record {
            record.insert(db, &self.run)?;
        }
        if let Some((position, status)) = self.write {
            db.run(
                "UPDATE writes SET status = ?, flying = FALSE WHERE run = ? AND position = ?",
                params![status, self.run, position],
            )?;
        }
        let mut steps = 0;
        for (position, entry) in &self.messages {
            messages::insert(db, &self.thread, *position, entry)?;
            steps += entry.message.calls().len() as u32;
        }
        if steps > 0 || self.usage != Usage::default() {
            // A server's absurd count must not overflow the column.
            let Usage { input_tokens, cached_tokens, output_tokens } = self.usage;
            let [input, cached, output] =
                [input_tokens, cached_tokens, output_tokens].map(|n| n.min(u32::MAX.into()) as u32);
            db.run(
                COUNT,
                params![steps, input, cached, output, self.elapsed.as_millis() as i64, self.run],
            )?;
        }
        Ok(())
    }
}

impl Record {
    pub(super) fn insert(&self, db: &Db, run: &RunId) -> db::Result<()> {
        let row = params![run, self.sequence, self.at, self.request, self.result];
        db.run("INSERT INTO journal VALUES (?, ?, ?, ?, ?)", row)
    }
}

impl Store {
    /// The records of `run`, in order.
    pub async fn journal(&self, run: &RunId) -> Result<Vec<Record>> {
        const SELECT: &str =
            "SELECT sequence, at, request, result FROM journal WHERE run = ? ORDER BY sequence";
        let run = run.clone();
        self.read(move |db| {
            db.all(SELECT, [run], |row| {
                let (sequence, at, request, result) = row.try_into()?;
                Ok(Record { sequence, at, request, result })
            })
        })
        .await
    }
}

impl Pen {
    /// Stores `changes` without waiting for the disk.
    pub fn append(&self, changes: Changes) -> Result<()> {
        self.soon(move |db| changes.apply(db))
    }
}
