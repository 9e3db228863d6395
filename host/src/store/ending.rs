//! How a run ends. Its calls all get results, its requests are removed, its slot comes back and its
//! parent is told. Unless it finished, nothing that it started is left running.

use rusqlite::params;

use super::bells::{self, Topic};
use super::columns::Json;
use super::db::{self, Db};
use super::live::{self, Live};
use super::{
    Changes, Pen, Result, approvals, awaited, climbing, mail, messages, reports, routines, slots,
    waits, writes,
};
use crate::domain::{Author, Ending, Entry, Message, Outcome, RunId, Status, ThreadId};

const DEADLOCK: &str = "it could not get a slot, since all that hold one are waiting for jobs that \
    wait for one (`max_subagents`)";

/// How a run ends.
#[derive(Clone)]
pub struct Closing {
    /// Its last changes.
    pub last: Changes,
    pub ending: Ending,
    /// What its component printed.
    pub log: String,
    /// Every call has a result.
    pub tidy: bool,
}

impl Closing {
    pub(super) fn apply(&self, db: &Db) -> db::Result<()> {
        let Self { last: last @ Changes { run, thread, .. }, ending, log, tidy } = self;
        last.apply(db)?;
        if !tidy {
            // A replay that went wrong may never have reached subtasks from before a crash.
            for subtask in live::of(db, &thread.root())?
                .iter()
                .filter(|each| each.is_subtask() && each.tree == *run)
            {
                abandon(db, &subtask.id, &subtask.thread, &Ending::Stopped)?;
            }
            answer_open_calls(db, run, thread, ending)?;
        }
        close(db, run, thread, ending, log)
    }
}

impl Pen {
    /// Ends a subtask, without waiting for the disk.
    pub fn end_subtask(&self, closing: Closing) -> Result<()> {
        self.soon(move |db| closing.apply(db))
    }

    /// Ends any other run. Returns whether that leaves its root session with nothing to do.
    pub async fn end(&self, closing: Closing) -> Result<bool> {
        const LIVE: &str = "SELECT 1 FROM runs INDEXED BY live WHERE root = ? AND ended_at IS NULL";
        self.now(move |db| {
            closing.apply(db)?;
            let root = closing.last.thread.root();
            Ok(!db.exists(LIVE, [&root])? && !waits::has_unread(db, &root)?)
        })
        .await
    }
}

/// Marks `runs`, which have parents first, as stopped, and ends those that no process has.
pub(super) fn stop_all(
    db: &Db,
    runs: &[Live],
    is_unattended: impl Fn(&Live) -> bool,
) -> db::Result<()> {
    for run in runs.iter().filter(|run| !run.stop) {
        db.run("UPDATE runs SET stop = TRUE WHERE id = ?", [&run.id])?;
        let above = run.thread.parent().filter(|_| run.is_subtask());
        bells::ring(db, above.as_ref().unwrap_or(&run.thread), Topic::Stop)?;
    }
    for run in runs.iter().rev().filter(|run| is_unattended(run)) {
        abandon(db, &run.id, &run.thread, &Ending::Stopped)?;
    }
    Ok(())
}

/// Hands out the free slots of a root session, and fails a run that could never get one.
pub(super) fn rebalance(db: &Db, root: &ThreadId) -> db::Result<()> {
    let Some((run, thread)) = slots::grant(db, root)? else { return Ok(()) };
    abandon(db, &run, &thread, &Ending::Failed(DEADLOCK.into()))
}

/// Ends a run that no process has.
fn abandon(db: &Db, run: &RunId, thread: &ThreadId, ending: &Ending) -> db::Result<()> {
    if live::on(db, thread)?.as_ref() != Some(run) {
        return Ok(());
    }
    answer_open_calls(db, run, thread, ending)?;
    close(db, run, thread, ending, "")?;
    bells::ring(db, &thread.root(), Topic::Session)
}

fn close(db: &Db, run: &RunId, thread: &ThreadId, ending: &Ending, log: &str) -> db::Result<()> {
    const END: &str = "UPDATE runs SET lease = NULL, waits = NULL, wake_at = NULL, ticket = NULL,
        ended_at = ?, ending = ?, log = ?
        WHERE id = ? AND ended_at IS NULL RETURNING id = tree";
    let Some(supervises) = db.value::<bool>(END, params![db.now(), Json(ending), log, run])? else {
        return Ok(());
    };
    let (root, finished) = (thread.root(), matches!(ending, Ending::Done(_)));
    if !finished {
        approvals::cancel(db, run)?;
    }
    if supervises {
        routines::ended(db, run, ending)?;
        if !finished {
            let mut below = live::of(db, &root)?;
            below.retain(|each| each.id.is_within(run));
            stop_all(db, &below, |each| each.owner.is_none() || each.tree == *run)?;
        }
        climbing::pass_on(db, thread)?;
        match finished {
            true => mail::tend(db, thread)?,
            // What is unread would start the next turn. Here it is kept and starts nothing.
            false => _ = mail::deliver_now(db, thread, messages::end(db, thread)?)?,
        }
        reports::send(db, run, thread, ending)?;
    }
    rebalance(db, &root)
}

fn answer_open_calls(db: &Db, run: &RunId, thread: &ThreadId, ending: &Ending) -> db::Result<()> {
    const SHORT_OF_RESULTS: &str = "SELECT position, body FROM messages AS asking
        WHERE thread = ?1 AND position >= (SELECT start FROM runs WHERE id = ?2) AND calls > (
            SELECT count(*) FROM messages WHERE thread = ?1
                AND position > asking.position AND position <= asking.position + asking.calls)";
    const EXISTS: &str = "SELECT 1 FROM messages WHERE thread = ? AND position = ?";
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
            if db.exists(EXISTS, params![thread, position])? {
                continue;
            }
            let outcome = if let Some(report) = reports::for_call(db, &run.child(position))? {
                report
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
