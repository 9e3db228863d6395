//! The `mail` table. A [`Letter`] is posted to a thread, and leaves the table in the transaction that
//! puts it in that thread, so it is read exactly once.

use rusqlite::params;

use super::bells::{self, Topic};
use super::columns::Json;
use super::db::{self, Db};
use super::{Pen, Placed, Result, live, messages, waits};
use crate::domain::{Answer, MAX_RESULT, Mail, News, PARENT, RunId, Sent, ThreadId, within_limit};

pub(super) struct Letter<'a> {
    pub sender: &'a ThreadId,
    /// The sender's.
    pub turn: &'a RunId,
    /// Whether it may start a turn.
    pub wakes: bool,
    pub mail: Mail,
}

impl Pen {
    /// Moves what waits for `thread` into it, from `position` on, and returns that.
    pub async fn deliver(&self, thread: &ThreadId, position: u32) -> Result<Vec<Placed>> {
        let thread = thread.clone();
        self.now(move |db| deliver_now(db, &thread, position)).await
    }

    /// Passes on the words at `position`, if the job's `run` owes its parent a reply.
    pub async fn reply(&self, run: &RunId, position: u32, words: String) -> Result<()> {
        let run = run.clone();
        self.now(move |db| reply(db, &run, position, words)).await
    }
}

pub(super) fn post(db: &Db, to: &ThreadId, letter: Letter) -> db::Result<()> {
    const INSERT: &str =
        "INSERT INTO mail (thread, sender, turn, wakes, approval, body) VALUES (?, ?, ?, ?, ?, ?)";
    let Letter { sender, turn, wakes, mail } = letter;
    let approval =
        if let News::Approval { approval_id, .. } = &mail.news { Some(approval_id) } else { None };
    db.run(INSERT, params![to, sender, turn, wakes, approval, Json(&mail)])?;
    if live::on(db, to)?.is_none() {
        return tend(db, to);
    }
    bells::ring(db, to, Topic::Mail)?;
    waits::review(db, to)
}

/// Sees to the mail of a thread that has no run: it wakes a root, or else simply joins the thread.
pub(super) fn tend(db: &Db, thread: &ThreadId) -> db::Result<()> {
    match db
        .value("SELECT wakes FROM mail WHERE thread = ? ORDER BY wakes DESC LIMIT 1", [thread])?
    {
        None => Ok(()),
        Some(true) if thread.parent_call().is_none() => bells::ring(db, thread, Topic::Session),
        Some(_) => {
            let entries = take(db, thread, usize::MAX)?.into_iter().map(Mail::into_entry);
            messages::place(db, thread, messages::end(db, thread)?, entries).map(drop)
        }
    }
}

pub(super) fn reply(db: &Db, run: &RunId, position: u32, words: String) -> db::Result<()> {
    const SETTLE: &str = "UPDATE runs SET owes = FALSE WHERE id = ? AND owes AND NOT stop RETURNING thread, turn, job";
    let owing: Option<(ThreadId, RunId, String)> = db.first(SETTLE, [run], |row| row.try_into())?;
    let Some((sender, turn, from)) = owing else { return Ok(()) };
    let news = News::Answer {
        message_id: sender.message(position),
        answer: within_limit(Answer::Text(words), MAX_RESULT),
    };
    let letter = Letter { sender: &sender, turn: &turn, wakes: true, mail: Mail { from, news } };
    sender.parent().map_or(Ok(()), |parent| post(db, &parent, letter))
}

/// Removes and returns the oldest mail of `thread`: as much as fits in `bytes`, but at least one.
pub(super) fn take(db: &Db, thread: &ThreadId, bytes: usize) -> db::Result<Vec<Mail>> {
    const SELECT: &str =
        "SELECT id, octet_length(body), body FROM mail WHERE thread = ? ORDER BY id";
    let (mut taken, mut last, mut size) = (Vec::<Mail>::new(), 0i64, 0);
    db.each(SELECT, [thread], |row| {
        size += row.get::<u32>(1)? as usize;
        let fits = size <= bytes || taken.is_empty();
        if fits {
            last = row.get(0)?;
            taken.push(row.get::<Json<_>>(2)?.0);
        }
        Ok(fits)
    })?;
    if !taken.is_empty() {
        db.run("DELETE FROM mail WHERE thread = ? AND id <= ?", params![thread, last])?;
    }
    if taken.iter().any(|mail| mail.from == PARENT) {
        db.run("UPDATE runs SET owes = TRUE WHERE thread = ? AND ended_at IS NULL", [thread])?;
    }
    Ok(taken)
}

/// Delivers to the thread's unfinished run, unless some of the queue is for the next turn.
pub(super) fn deliver_now(db: &Db, thread: &ThreadId, position: u32) -> db::Result<Vec<Placed>> {
    if db.exists("SELECT 1 FROM queue WHERE thread = ? AND for_next", [thread])? {
        return Ok(Vec::new());
    }
    deliver(db, thread, position, Vec::new())
}

/// Moves the mail and then the person's queued messages into the thread, and adds `more`.
pub(super) fn deliver(
    db: &Db,
    thread: &ThreadId,
    position: u32,
    more: Vec<Sent>,
) -> db::Result<Vec<Placed>> {
    let mail = take(db, thread, usize::MAX)?.into_iter().map(Mail::into_entry);
    messages::place(db, thread, position, mail.chain(messages::dequeue(db, thread, more)?))
}
