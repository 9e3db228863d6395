//! How a run ends, by itself or by Stop. Either way its calls all get results, its requests are
//! removed, and nothing below it is left running.

use rusqlite::{Connection, params};

use super::columns::{Json, Sql};
use super::{
    Changes, Pen, Result, Store, approvals, awaited, messages, now, routines, runs, writes,
};
use crate::domain::{Author, Ending, Entry, Message, Outcome, RunId, RunStatus, Status, ThreadId};

/// A condition for the unfinished runs among `?1` and its descendants, children first.
const UNFINISHED_BELOW: &str = "ended_at IS NULL AND id IN (
        WITH RECURSIVE below (id, turn) AS (
            SELECT id, turn FROM runs WHERE id = ?1
            UNION ALL SELECT runs.id, runs.turn FROM below
                JOIN runs ON runs.turn = below.turn AND runs.parent = below.id)
        SELECT id FROM below)
    ORDER BY depth DESC";

/// What a client has put into a thread with one request.
#[derive(Default)]
pub struct Stake {
    /// The ids of its messages.
    pub messages: Vec<String>,
    /// The run whose request or call it answered.
    pub run: Option<RunId>,
}

impl Pen {
    /// Ends the run of `last`, which are its last changes. `tidy` says that every call has a result.
    pub fn end(&self, last: Changes, ending: Ending, log: String, tidy: bool) -> Result<()> {
        self.soon(move |db| {
            last.apply(db)?;
            if !tidy {
                // A replay that went wrong may never have reached children from before a crash.
                let select =
                    format!("SELECT id, thread FROM runs WHERE id != ?1 AND {UNFINISHED_BELOW}");
                for (child, thread) in db.all(&select, [&last.run], |row| row.try_into())? {
                    abandon(db, &child, &thread)?;
                }
                answer_open_calls(db, &last.run, &last.thread, &ending)?;
            }
            close(db, &last.run, &last.thread, &ending, &log)
        })
    }
}

impl Store {
    /// Marks the run on `thread` as stopped if it has, or is about to read, the `stake` of a client
    /// that has left. Returns that run. Messages that others have queued start the next turn.
    pub async fn withdraw(&self, thread: &ThreadId, stake: Stake) -> Result<Option<RunId>> {
        const MARK: &str = "WITH own (id) AS (SELECT value FROM json_each(?2))
            UPDATE runs SET stop = 1 WHERE thread = ?1 AND ended_at IS NULL AND (id = ?3
                OR EXISTS (SELECT 1 FROM queue WHERE thread = ?1 AND client_id IN own)
                OR EXISTS (SELECT 1 FROM messages
                    WHERE thread = ?1 AND client_id IN own AND position >= runs.start))
            RETURNING id";
        const SPARE: &str = "UPDATE queue
            SET for_next = NOT EXISTS (SELECT 1 FROM json_each(?2) WHERE value = client_id)
            WHERE thread = ?1";
        let thread = thread.clone();
        self.write(move |db| {
            let own = Json(&stake.messages);
            let stopped = db.value(MARK, params![thread, own, stake.run])?;
            if stopped.is_some() {
                db.run(SPARE, params![thread, own])?;
            }
            Ok(stopped)
        })
        .await
    }

    /// Marks `run` and its descendants as stopped, after which none of them can start a write, and
    /// ends those that no live process has. Returns whether all have ended.
    pub async fn request_stop(&self, run: &RunId) -> Result<bool> {
        let (run, owners) = (run.clone(), self.owners.clone());
        self.write(move |db| {
            let mut all_ended = true;
            for each in runs::select(db, &owners, UNFINISHED_BELOW, [&run])? {
                db.run("UPDATE runs SET stop = 1 WHERE id = ? AND stop = 0", [&each.new.id])?;
                match each.status {
                    RunStatus::Running => all_ended = false,
                    _ => abandon(db, &each.new.id, &each.new.thread)?,
                }
            }
            Ok(all_ended)
        })
        .await
    }
}

fn abandon(db: &Connection, run: &RunId, thread: &ThreadId) -> rusqlite::Result<()> {
    answer_open_calls(db, run, thread, &Ending::Stopped)?;
    close(db, run, thread, &Ending::Stopped, "")
}

fn close(
    db: &Connection,
    run: &RunId,
    thread: &ThreadId,
    ending: &Ending,
    log: &str,
) -> rusqlite::Result<()> {
    const END: &str =
        "UPDATE runs SET owner = NULL, wake_at = NULL, ended_at = ?, ending = ?, log = ?
        WHERE id = ? AND ended_at IS NULL";
    db.run(END, params![now(), Json(ending), log, run])?;
    routines::ended(db, run, ending)?;
    if !matches!(ending, Ending::Done(_)) {
        approvals::cancel(db, run)?;
        // After a run that finished they start the next turn. Here they are kept and start nothing.
        messages::deliver_now(db, thread, messages::end(db, thread)?)?;
    }
    Ok(())
}

fn answer_open_calls(
    db: &Connection,
    run: &RunId,
    thread: &ThreadId,
    ending: &Ending,
) -> rusqlite::Result<()> {
    const SHORT_OF_RESULTS: &str = "SELECT position, body FROM messages AS asking
        WHERE thread = ?1 AND position >= (SELECT start FROM runs WHERE id = ?2) AND calls > (
            SELECT count(*) FROM messages WHERE thread = ?1
                AND position > asking.position AND position <= asking.position + asking.calls)";
    const EXISTS: &str = "SELECT 1 FROM messages WHERE thread = ? AND position = ?";
    const CHILD: &str = "SELECT ending, steps FROM runs WHERE id = ? AND ended_at IS NOT NULL";
    let why = match ending {
        Ending::Done(_) => "the turn ended",
        Ending::Failed(_) => "the run failed",
        Ending::Stopped => "the run was stopped",
        Ending::HandedBack { .. } => "the subtask handed back",
    };
    awaited::give_up(db, thread)?;
    let in_flight = writes::of_run(db, run)?;
    let asking: Vec<(u32, Json<Message>)> =
        db.all(SHORT_OF_RESULTS, params![thread, run], |row| row.try_into())?;
    for (first, Json(message)) in asking {
        for (position, call) in (first + 1..).zip(message.calls()) {
            if db.value::<bool>(EXISTS, params![thread, position])?.is_some() {
                continue;
            }
            let child = run.child(position);
            let outcome = if let Some((Json(ending), steps)) =
                db.first(CHILD, [&child], |row| row.try_into())?
            {
                Ending::report(
                    ending,
                    &thread.child(position),
                    steps,
                    &writes::summary(db, &child)?,
                )
            } else if in_flight.iter().any(|write| write.position == position) {
                Outcome::unknown("the process that ran it died")
            } else {
                Outcome::new(Status::Error, format!("Not run: {why}."))
            };
            let entry = Entry::new(Author::Host, outcome.answering(call));
            messages::insert(db, thread, position, &entry)?;
        }
    }
    Ok(())
}
