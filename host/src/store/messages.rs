//! Threads: the `messages` table, and the `queue` of what the person sent during a run.

use std::ops::Range;
use std::sync::Arc;

use rusqlite::params;

use super::bells::{self, Topic};
use super::columns::Json;
use super::db::{self, Db};
use super::{Result, RunRecord, Store, waits};
use crate::domain::{Author, Entry, Message, Sent, ThreadId};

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

    /// Up to `limit` of the messages of `run`, from position `from` on.
    pub async fn messages_of(&self, run: &RunRecord, from: u32, limit: u32) -> Result<Vec<Placed>> {
        const NEXT: &str = "SELECT min(start) FROM runs WHERE thread = ? AND start > ?";
        let (thread, start) = (run.new.thread.clone(), run.start);
        self.read(move |db| {
            let end = db.value(NEXT, params![thread, start])?.unwrap_or(u32::MAX);
            select(db, &thread, from..end, limit)
        })
        .await
    }

    /// One past the last position that has a message.
    pub async fn thread_end(&self, thread: &ThreadId) -> Result<u32> {
        let thread = thread.clone();
        self.read(move |db| end(db, &thread)).await
    }

    /// The messages that a run which starts at `start` needs: all but those that an earlier turn's
    /// summary stands for.
    pub async fn working_set(&self, thread: &ThreadId, start: u32) -> Result<Vec<Placed>> {
        let thread = thread.clone();
        self.read(move |db| working_set(db, &thread, start)).await
    }

    /// Queues a message for the run on `thread`, or for its next turn.
    pub async fn enqueue(&self, thread: &ThreadId, message: Sent) -> Result<()> {
        let thread = thread.clone();
        self.write((&thread).into(), move |db| enqueue(db, &thread, &message)).await
    }

    /// The messages that wait to join `thread`.
    pub async fn queued(&self, thread: &ThreadId) -> Result<Vec<Sent>> {
        let thread = thread.clone();
        self.read(move |db| queued(db, &thread)).await
    }
}

pub(super) fn insert(db: &Db, thread: &ThreadId, position: u32, entry: &Entry) -> db::Result<()> {
    let Entry { author, message, summary_up_to, client_id, .. } = entry;
    let row = params![
        thread,
        position,
        author,
        message.calls().len() as u32,
        summary_up_to,
        client_id,
        Json(message)
    ];
    db.run("INSERT INTO messages VALUES (?, ?, ?, ?, ?, ?, ?)", row)
}

/// One past the last position of a thread whose calls all have results.
pub(super) fn end(db: &Db, thread: &ThreadId) -> db::Result<u32> {
    Ok(db.value("SELECT max(position) + 1 FROM messages WHERE thread = ?", [thread])?.unwrap_or(0))
}

pub(super) fn working_set(db: &Db, thread: &ThreadId, start: u32) -> db::Result<Vec<Placed>> {
    const SUMMARY: &str = "SELECT summary_up_to FROM messages
        WHERE thread = ? AND position < ? AND summary_up_to IS NOT NULL
        ORDER BY position DESC LIMIT 1";
    let first = db.value(SUMMARY, params![thread, start])?.unwrap_or(0);
    select(db, thread, first..u32::MAX, u32::MAX)
}

/// Whether the thread has a message that a client sent under `id`.
pub(super) fn has_seen(db: &Db, thread: &ThreadId, id: &str) -> db::Result<bool> {
    const SEEN: &str = "SELECT 1 FROM messages WHERE thread = ?1 AND client_id = ?2
        UNION ALL SELECT 1 FROM queue WHERE thread = ?1 AND client_id = ?2";
    Ok(db.value(SEEN, params![thread, id])?.unwrap_or(false))
}

pub(super) fn enqueue(db: &Db, thread: &ThreadId, message: &Sent) -> db::Result<()> {
    const INSERT: &str =
        "INSERT INTO queue (thread, client_id, parts, for_next) VALUES (?1, ?2, ?3,
        EXISTS (SELECT 1 FROM runs WHERE thread = ?1 AND ended_at IS NULL AND stop))";
    db.run(INSERT, params![thread, message.client_id, Json(&message.parts)])?;
    bells::ring(db, thread, Topic::Mail)?;
    waits::review(db, thread)
}

/// Empties the queue, and gives its messages as entries, followed by `more`.
pub(super) fn dequeue(
    db: &Db,
    thread: &ThreadId,
    more: Vec<Sent>,
) -> db::Result<impl Iterator<Item = Entry>> {
    let queued = queued(db, thread)?;
    if !queued.is_empty() {
        db.run("DELETE FROM queue WHERE thread = ?", [thread])?;
    }
    let entry = |Sent { parts, client_id }| Entry {
        client_id,
        ..Entry::new(Author::Person, Message::User { parts })
    };
    Ok(queued.into_iter().chain(more).map(entry))
}

/// Adds `entries` from `position` on.
pub(super) fn place(
    db: &Db,
    thread: &ThreadId,
    position: u32,
    entries: impl IntoIterator<Item = Entry>,
) -> db::Result<Vec<Placed>> {
    let place = |(position, entry)| {
        insert(db, thread, position, &entry).map(|()| (position, Arc::new(entry)))
    };
    (position..).zip(entries).map(place).collect()
}

pub(super) fn queued(db: &Db, thread: &ThreadId) -> db::Result<Vec<Sent>> {
    db.all("SELECT parts, client_id FROM queue WHERE thread = ? ORDER BY id", [thread], |row| {
        row.try_into().map(|(Json(parts), client_id)| Sent { parts, client_id })
    })
}

fn select(
    db: &Db,
    thread: &ThreadId,
    positions: Range<u32>,
    limit: u32,
) -> db::Result<Vec<Placed>> {
    const SELECT: &str = "SELECT position, author, body, summary_up_to, client_id FROM messages
        WHERE thread = ? AND position >= ? AND position < ? ORDER BY position LIMIT ?";
    db.all(SELECT, params![thread, positions.start, positions.end, limit], |row| {
        let entry = Entry::new(row.get(1)?, row.get::<Json<_>>(2)?.0);
        Ok((
            row.get(0)?,
            Arc::new(Entry { summary_up_to: row.get(3)?, client_id: row.get(4)?, ..entry }),
        ))
    })
}
