//! How a process comes to have a run: it begins a turn, starts a child, or claims one that nobody
//! has. Parking gives it up again.

use std::sync::Arc;
use std::time::Duration;

use rusqlite::params;

use super::columns::Sql;
use super::{Approval, NewRun, Pen, Result, RunRecord, Store};
use super::{approvals, components, messages, runs};
use crate::domain::{Entry, Part, RunId, RunStatus};

/// What became of a message to a thread.
pub enum Begun {
    /// It starts this run, which this process has.
    Started(Box<RunRecord>),
    /// The thread has a run already, or there is no message. Any message waits in the queue.
    Queued,
    /// The thread is this other Bot's or person's.
    Foreign { bot: String },
}

impl Store {
    /// Starts `run` on the queued messages and `message`, unless its thread is busy.
    pub async fn begin_turn(
        &self,
        mut run: NewRun,
        message: Option<Vec<Part>>,
        component: Arc<[u8]>,
    ) -> Result<Begun> {
        const LAST: &str = "SELECT bot, person, ended_at IS NULL FROM runs
            WHERE thread = ? ORDER BY start DESC LIMIT 1";
        let me = self.me()?;
        self.write(move |db| {
            let last: Option<(String, String, bool)> =
                db.first(LAST, [&run.thread], |row| row.try_into())?;
            let busy = match last {
                Some((bot, person, _)) if bot != run.bot || person != run.person => {
                    return Ok(Begun::Foreign { bot });
                }
                Some((_, _, busy)) => busy,
                None => false,
            };
            if let Some(parts) = &message {
                messages::enqueue(db, &run.thread, parts)?;
            }
            let start = messages::end(db, &run.thread)?;
            let input =
                if busy { Vec::new() } else { messages::deliver_queue(db, &run.thread, start)? };
            if input.is_empty() {
                return Ok(Begun::Queued);
            }
            components::keep(db, run.component, &component)?;
            run.inputs.messages = input.len() as u32;
            run.insert(db, start, &me)?;
            Ok(Begun::Started(Box::new(run.starting_at(start))))
        })
        .await
    }

    /// Takes over the tree of `turn` if no live process has it and no request is pending. Returns
    /// its runs, the top one first.
    pub async fn claim(&self, turn: &RunId) -> Result<Option<Vec<RunRecord>>> {
        let (me, owners, turn) = (self.me()?, self.owners.clone(), turn.clone());
        self.write(move |db| {
            let tree = runs::select(db, &owners, "turn = ? ORDER BY rowid", [&turn])?;
            let status = tree.first().map(|top| top.status);
            approvals::expire(db)?;
            if !matches!(status, Some(RunStatus::Waiting | RunStatus::Interrupted))
                || approvals::any_pending(db, &turn)?
            {
                return Ok(None);
            }
            db.run(
                "UPDATE runs SET owner = ? WHERE turn = ? AND ended_at IS NULL",
                params![me, turn],
            )?;
            Ok(Some(tree))
        })
        .await
    }

    fn me(&self) -> Result<String> {
        self.owners.me().map_err(|cause| self.writer.error(cause))
    }
}

impl Pen {
    /// Records a child and the message that holds its task.
    pub fn start_child(&self, run: NewRun, task: Arc<Entry>) -> Result<()> {
        let me = self.store.me()?;
        self.soon(move |db| {
            run.insert(db, 0, &me)?;
            messages::insert(db, &run.thread, 0, &task)
        })
    }

    /// Opens `requests` and gives the run up, all at once. Returns false, and does neither, if the
    /// run has been stopped.
    pub async fn park(
        &self,
        run: &RunId,
        requests: Vec<Approval>,
        elapsed: Duration,
    ) -> Result<bool> {
        let (run, elapsed) = (run.clone(), elapsed.as_millis() as i64);
        self.now(move |db| {
            if runs::is_stopped(db, &run)? {
                return Ok(false);
            }
            requests.iter().try_for_each(|request| request.insert(db))?;
            db.run(
                "UPDATE runs SET owner = NULL, elapsed = ? WHERE id = ?",
                params![elapsed, run],
            )?;
            Ok(true)
        })
        .await
    }
}
