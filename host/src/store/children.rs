//! The one way that a child comes to be. Its [`Kind`] says how its parent hears of it again.

use std::sync::Arc;

use rusqlite::params;
use serde_json::json;

use super::caller::Caller;
use super::db::{self, Db};
use super::{
    NewRun, Pen, Placed, Result, RunRecord, Store, climbing, components, ending, messages, runs,
    slots,
};
use crate::config::Caps;
use crate::domain::{Entry, NOT_RUN_STOPPED, ThreadId};

const MAX_SUBTASKS: u32 = 5;

/// Which tool starts a child.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Subtask,
    Asked,
    Spawned,
}

/// A child that is yet to be recorded.
#[derive(Clone)]
pub struct Child {
    pub run: NewRun,
    /// The first message of this run.
    pub task: Arc<Entry>,
    pub component: Arc<[u8]>,
}

/// What came of a call that starts a child.
pub struct Birth {
    /// This process has it. There is none if the call was refused.
    pub child: Option<RunRecord>,
    /// The call's result, unless that is the child's end.
    pub result: Option<Placed>,
}

impl Pen {
    /// Starts `child`, unless the caller has been stopped or a limit is in the way.
    pub async fn start_child(
        &self,
        caller: Caller,
        kind: Kind,
        mut child: Child,
        caps: Caps,
    ) -> Result<Birth> {
        self.now(move |db| {
            if let Some(why) = obstacle(db, &caller, kind, caps)? {
                return Ok(Birth { child: None, result: Some(caller.say(db, Err(why))?) });
            }
            if kind != Kind::Subtask {
                child.run.job = Some(next_name(db, &child.run)?);
            }
            child.insert(
                db,
                0,
                Some(db.me()),
                if kind == Kind::Spawned { "mail" } else { "call" },
            )?;
            let result = match kind {
                Kind::Subtask => None,
                Kind::Asked => climbing::pass_on(db, &caller.thread).map(|()| None)?,
                Kind::Spawned => Some(
                    caller
                        .say(db, Ok(json!({"job": child.run.job, "threadId": child.run.thread})))?,
                ),
            };
            Ok(Birth { child: Some(child.run.starting_at(db, 0)), result })
        })
        .await
    }

    /// Serves `max_subagents`.
    pub async fn set_budget(&self, caller: Caller, count: u32) -> Result<Placed> {
        self.serve(caller, move |db, caller| {
            db.run(
                "UPDATE threads SET budget = ?, chosen = TRUE WHERE id = ?",
                params![count, caller.thread],
            )?;
            ending::rebalance(db, &caller.thread).map(|()| Ok(json!({"maxSubagents": count})))
        })
        .await
    }
}

impl Store {
    /// The newest run of the job `name` in the root session of `thread`.
    pub async fn job(&self, thread: &ThreadId, name: &str) -> Result<Option<RunRecord>> {
        const NEWEST: &str = "root = ? AND job = ? ORDER BY start DESC LIMIT 1";
        Ok(self.runs_where(NEWEST, [thread.root().to_string(), name.to_owned()]).await?.pop())
    }
}

impl Child {
    fn insert(
        &self,
        db: &Db,
        start: u32,
        owner: Option<Arc<str>>,
        reports: &str,
    ) -> db::Result<()> {
        if self.run.job.is_some() {
            components::keep(db, self.run.component, &self.component)?;
        }
        self.run.insert(db, start, owner, Some(reports))?;
        messages::insert(db, &self.run.thread, start, &self.task)
    }

    /// Makes it the next run of its finished job. Returns whether it has to wait for a slot.
    pub(super) fn continue_job(&self, db: &Db) -> db::Result<bool> {
        let NewRun { id, thread, .. } = &self.run;
        self.insert(db, messages::end(db, thread)?, None, "mail")?;
        db.run("UPDATE runs SET ticket = ? WHERE id = ?", params![slots::CONTINUATION, id])?;
        ending::rebalance(db, &thread.root())?;
        Ok(db.value("SELECT ticket IS NOT NULL FROM runs WHERE id = ?", [id])? == Some(true))
    }
}

/// Why the caller's turn may have no more children. A continuation counts as one.
pub(super) fn over_cap(db: &Db, caller: &Caller, caps: Caps) -> db::Result<Option<String>> {
    // A wake-up is no child, and is among the runs of its turn too.
    const STARTED: &str = "SELECT count(*) FROM runs WHERE turn = ? AND depth > 0";
    Ok((db.value(STARTED, [&caller.turn])? >= Some(caps.children)).then(|| {
        format!("This turn has started its {} children (`max_turn_children`). Finish with what you have.", caps.children)
    }))
}

fn obstacle(db: &Db, caller: &Caller, kind: Kind, caps: Caps) -> db::Result<Option<String>> {
    const SUBTASKS: &str =
        "SELECT count(*) FROM runs WHERE id > ?1 || '.' AND id < ?1 || '/' AND tree = ?1";
    let root = caller.thread.root();
    Ok(if runs::is_stopped(db, &caller.run)? {
        Some(NOT_RUN_STOPPED.into())
    } else if kind == Kind::Subtask && db.value(SUBTASKS, [&caller.run])? >= Some(MAX_SUBTASKS) {
        Some(format!("A run may start at most {MAX_SUBTASKS} subtasks. Do the rest yourself."))
    } else if let Some(why) = over_cap(db, caller, caps)? {
        Some(why)
    } else if !slots::has_room(db, &root)? {
        let budget = slots::budget(db, &root)?;
        Some(format!(
            "All {budget} slots for subagents are taken (`max_subagents`). \
            Try again when one has ended, or do the work yourself."
        ))
    } else {
        None
    })
}

/// The Bot's name and a number, which no other job of the root session has.
fn next_name(db: &Db, run: &NewRun) -> db::Result<String> {
    const EARLIER: &str = "SELECT count(*) FROM runs INDEXED BY jobs
        WHERE root = ?1 AND job > ?2 || '-' AND job < ?2 || '.' AND start = 0";
    let earlier: u32 = db.value(EARLIER, params![run.thread.root(), run.bot])?.unwrap_or(0);
    Ok(format!("{}-{}", run.bot, earlier + 1))
}
