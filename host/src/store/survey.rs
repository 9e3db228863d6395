//! [`Survey`]: one look at a root session, for whoever sees it through.

use std::collections::BTreeSet;
use std::time::Duration;

use rusqlite::params;

use super::db::Row;
use super::{Approval, Awaited, Result, RunRecord, Store, approvals, awaited, live, runs, waits};
use crate::domain::{RunId, ThreadId};

/// Where a root session stands.
pub struct Survey {
    /// The conversation's newest run.
    pub last: RunRecord,
    pub unfinished: BTreeSet<RunId>,
    /// The runs that could be claimed, parents first.
    pub ready: Vec<RunId>,
    /// `last` has ended, and mail or a message waits for the next turn.
    pub is_called: bool,
    /// Some run is executing in this process.
    pub here: bool,
    /// The turns of the runs that other processes have.
    pub elsewhere: BTreeSet<RunId>,
    /// Some run has been told to stop, and has yet to.
    pub stopping: bool,
    /// Those that have reached the person.
    pub requests: Vec<Approval>,
    pub awaited: Vec<Awaited>,
    /// A supervisor has kept a request for too long.
    pub overdue: bool,
    /// How long until the next timeout.
    pub due: Option<Duration>,
}

impl Store {
    /// Looks at the root session on `root`, if there is one.
    pub async fn survey(&self, root: &ThreadId) -> Result<Option<Survey>> {
        const CLIMB: &str = "SELECT min(climb_at + 0) FROM approvals INDEXED BY pending_by_root
            WHERE root = ? AND status = 'pending'";
        let root = root.clone();
        self.read(move |db| {
            let Some(last) = runs::select(db, runs::LAST, [&root])?.pop() else {
                return Ok(None);
            };
            let (now, climb_at) = (db.now(), db.value::<i64>(CLIMB, [&root])?);
            let mut survey = Survey {
                unfinished: BTreeSet::new(),
                ready: Vec::new(),
                is_called: last.ending.is_some() && waits::has_unread(db, &root)?,
                here: false,
                elsewhere: BTreeSet::new(),
                stopping: false,
                requests: approvals::with_person(db, &root)?,
                awaited: awaited::of_thread(db, &root)?,
                overdue: climb_at.is_some_and(|at| at <= now),
                due: None,
                last,
            };
            let mut times = Vec::from_iter(climb_at);
            for run in live::of(db, &root)?.into_iter().filter(|run| !run.is_subtask()) {
                match &run.owner {
                    Some(owner) if db.is_me(owner) => survey.here = true,
                    Some(_) if !run.is_orphan => _ = survey.elsewhere.insert(run.turn),
                    None if run.wake_at.is_none_or(|at| at > now) => times.extend(run.wake_at),
                    _ => survey.ready.push(run.id.clone()),
                }
                survey.stopping |= run.stop;
                survey.unfinished.insert(run.id);
            }
            survey.due =
                times.into_iter().min().map(|at| Duration::from_millis((at - now).max(0) as u64));
            Ok(Some(survey))
        })
        .await
    }

    /// Root sessions in which something could go on, and no live process is seeing to it: up to `limit`
    /// for each reason that there is.
    pub async fn neglected_threads(&self, limit: u32) -> Result<Vec<ThreadId>> {
        const WOKEN: [&str; 2] = [
            "SELECT root FROM runs INDEXED BY sleeping
                WHERE wake_at <= ? AND lease IS NULL ORDER BY wake_at LIMIT ?",
            "SELECT root FROM approvals INDEXED BY climbing
                WHERE status = 'pending' AND climb_at <= ? ORDER BY climb_at LIMIT ?",
        ];
        const CALLED: &str = "SELECT thread
            FROM (SELECT thread FROM queue UNION SELECT thread FROM mail) AS unread
            WHERE (SELECT 1 FROM runs WHERE runs.thread = unread.thread AND ended_at IS NULL) IS NULL
            LIMIT ?";
        const NEXT_OWNER: &str = "SELECT min(lease) FROM runs INDEXED BY owned
            WHERE lease > ? AND (parent IS NULL OR job IS NOT NULL)";
        const OWNED: &str = "SELECT root FROM runs INDEXED BY owned
            WHERE lease = ? AND (parent IS NULL OR job IS NOT NULL) LIMIT ?";
        self.read(move |db| {
            let root = |row: &Row| row.get::<ThreadId>(0);
            let mut threads = db.all(CALLED, [limit], root)?;
            for woken in WOKEN {
                threads.extend(db.all(woken, params![db.now(), limit], root)?);
            }
            let mut owner = String::new();
            while let Some(next) = db.value(NEXT_OWNER, [&owner])? {
                owner = next;
                if !db.is_alive(&owner)? {
                    threads.extend(db.all(OWNED, params![owner, limit], root)?);
                }
            }
            Ok(threads)
        })
        .await
    }
}
