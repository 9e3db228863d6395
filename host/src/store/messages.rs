//! Threads: the `messages` table, and the `queue` of what the person sent during a run.

use std::ops::Range;
use std::sync::Arc;

use rusqlite::{Connection, Row, params};

use super::columns::{Json, Sql};
use super::{Pen, Result, Store};
use crate::domain::{Author, Entry, Message, Part, ThreadId};

/// A message and its position in the thread.
pub type Placed = (u32, Arc<Entry>);

impl Store {
    /// Up to `limit` of the messages at `positions`, in order.
    pub async fn messages(
        &self,
        thread: &ThreadId,
        positions: Range<u32>,
        limit: u32,
    ) -> Result<Vec<Placed>> {
        let thread = thread.clone();
        self.read(move |db| select(db, &thread, positions, limit)).await
    }

    /// The messages that a run which starts at `start` needs: all but those that an earlier turn's
    /// summary stands for.
    pub async fn working_set(&self, thread: &ThreadId, start: u32) -> Result<Vec<Placed>> {
        const SUMMARY: &str = "SELECT summary_up_to FROM messages
            WHERE thread = ? AND position < ? AND summary_up_to IS NOT NULL
            ORDER BY position DESC LIMIT 1";
        let thread = thread.clone();
        self.read(move |db| {
            let first = db.value(SUMMARY, params![thread, start])?.unwrap_or(0);
            select(db, &thread, first..u32::MAX, u32::MAX)
        })
        .await
    }

    /// Queues a message for the run on `thread`, or for its next turn.
    pub async fn enqueue(&self, thread: &ThreadId, parts: Vec<Part>) -> Result<()> {
        let thread = thread.clone();
        self.write(move |db| enqueue(db, &thread, &parts)).await
    }

    /// The messages that wait to join `thread`.
    pub async fn queued(&self, thread: &ThreadId) -> Result<Vec<Vec<Part>>> {
        let thread = thread.clone();
        self.read(move |db| queued(db, &thread)).await
    }
}

impl Pen {
    /// Moves the queued messages into `thread`, from `position` on, and returns them.
    pub async fn deliver_queue(&self, thread: &ThreadId, position: u32) -> Result<Vec<Placed>> {
        let thread = thread.clone();
        self.now(move |db| deliver_queue(db, &thread, position)).await
    }
}

pub(super) fn insert(
    db: &Connection,
    thread: &ThreadId,
    position: u32,
    entry: &Entry,
) -> rusqlite::Result<()> {
    let Entry { author, message, summary_up_to, .. } = entry;
    let row = params![
        thread,
        position,
        author,
        message.calls().len() as u32,
        summary_up_to,
        Json(message)
    ];
    db.run("INSERT INTO messages VALUES (?, ?, ?, ?, ?, ?)", row).map(drop)
}

/// One past the last position of a thread whose calls all have results.
pub(super) fn end(db: &Connection, thread: &ThreadId) -> rusqlite::Result<u32> {
    Ok(db.value("SELECT max(position) + 1 FROM messages WHERE thread = ?", [thread])?.unwrap_or(0))
}

pub(super) fn enqueue(db: &Connection, thread: &ThreadId, parts: &[Part]) -> rusqlite::Result<()> {
    db.run("INSERT INTO queue (thread, parts) VALUES (?, ?)", params![thread, Json(parts)])
        .map(drop)
}

pub(super) fn deliver_queue(
    db: &Connection,
    thread: &ThreadId,
    position: u32,
) -> rusqlite::Result<Vec<Placed>> {
    let entry = |parts| Arc::new(Entry::new(Author::Person, Message::User { parts }));
    let placed: Vec<Placed> =
        (position..).zip(queued(db, thread)?.into_iter().map(entry)).collect();
    for (position, entry) in &placed {
        insert(db, thread, *position, entry)?;
    }
    if !placed.is_empty() {
        db.run("DELETE FROM queue WHERE thread = ?", [thread])?;
    }
    Ok(placed)
}

fn queued(db: &Connection, thread: &ThreadId) -> rusqlite::Result<Vec<Vec<Part>>> {
    let parts = |row: &Row| row.get(0).map(|Json(parts)| parts);
    db.all("SELECT parts FROM queue WHERE thread = ? ORDER BY id", [thread], parts)
}

fn select(
    db: &Connection,
    thread: &ThreadId,
    positions: Range<u32>,
    limit: u32,
) -> rusqlite::Result<Vec<Placed>> {
    const SELECT: &str = "SELECT position, author, body, summary_up_to FROM messages
        WHERE thread = ? AND position >= ? AND position < ? ORDER BY position LIMIT ?";
    db.all(SELECT, params![thread, positions.start, positions.end, limit], |row| {
        let entry = Entry::new(row.get(1)?, row.get::<_, Json<_>>(2)?.0);
        Ok((row.get(0)?, Arc::new(Entry { summary_up_to: row.get(3)?, ..entry })))
    })
}
