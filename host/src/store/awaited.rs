//! The `awaited` table: calls of the client's own tools. Only an [`Awaited`] call can be given a
//! [`ClientResult`], and only once, so a client can forge no other result.

use rusqlite::params;

use super::columns::Json;
use super::db::{self, Db};
use super::{Result, Store, messages, waits};
use crate::domain::{Author, Entry, Outcome, Status, Surface, ThreadId, ToolCall};

/// A call that a parked run waits for the client to answer.
#[derive(Clone, Debug)]
pub struct Awaited {
    /// Where its result goes.
    pub position: u32,
    /// The position of the message that made it.
    pub asking: u32,
    pub call: ToolCall,
}

/// The client's answer to a call.
#[derive(Clone)]
pub struct ClientResult {
    pub position: u32,
    pub outcome: Outcome,
    pub client_id: Option<String>,
}

impl Awaited {
    pub(super) fn insert(&self, db: &Db, thread: &ThreadId) -> db::Result<()> {
        let row = params![thread, self.position, self.asking, Json(&self.call)];
        db.run("INSERT INTO awaited VALUES (?, ?, ?, ?)", row)
    }

    fn answer(
        &self,
        db: &Db,
        thread: &ThreadId,
        outcome: Outcome,
        client_id: Option<String>,
    ) -> db::Result<()> {
        db.run(
            "DELETE FROM awaited WHERE thread = ? AND position = ?",
            params![thread, self.position],
        )?;
        let entry = Entry { client_id, ..Entry::new(Author::Host, outcome.answering(&self.call)) };
        messages::insert(db, thread, self.position, &entry)?;
        waits::review(db, thread)
    }
}

impl Store {
    /// The calls that the run on `thread` waits for, in order.
    pub async fn awaited(&self, thread: &ThreadId) -> Result<Vec<Awaited>> {
        let thread = thread.clone();
        self.read(move |db| of_thread(db, &thread)).await
    }

    /// Gives the parked run on `thread` the client's current `surface`, and those of `results` that
    /// it waits for. Returns how many those were.
    pub async fn hear_from_client(
        &self,
        thread: &ThreadId,
        surface: Surface,
        results: Vec<ClientResult>,
    ) -> Result<usize> {
        const UPDATE: &str =
            "UPDATE runs SET surface = ? WHERE thread = ? AND ended_at IS NULL AND lease IS NULL";
        let thread = thread.clone();
        self.write_quietly((&thread).into(), move |db| {
            db.run(UPDATE, params![Json(surface), thread])?;
            let mut awaited = of_thread(db, &thread)?;
            let before = awaited.len();
            for ClientResult { position, outcome, client_id } in results {
                if let Some(index) = awaited.iter().position(|call| call.position == position) {
                    awaited.remove(index).answer(db, &thread, outcome, client_id)?;
                }
            }
            Ok(before - awaited.len())
        })
        .await
    }
}

pub(super) fn of_thread(db: &Db, thread: &ThreadId) -> db::Result<Vec<Awaited>> {
    db.all(
        "SELECT position, asking, call FROM awaited WHERE thread = ? ORDER BY position",
        [thread],
        |row| {
            row.try_into().map(|(position, asking, Json(call))| Awaited { position, asking, call })
        },
    )
}

/// Answers every awaited call with the fact that the client did not.
pub(super) fn give_up(db: &Db, thread: &ThreadId) -> db::Result<()> {
    let silence = || Outcome::new(Status::Error, "The application gave no result.");
    of_thread(db, thread)?.iter().try_for_each(|call| call.answer(db, thread, silence(), None))
}
