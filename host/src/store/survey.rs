//! [`Survey`]: one look at a root session, for whoever sees it through.

use std::collections::BTreeSet;
use std::time::Duration;

use super::columns::Sql;
use super::{
    Approval, Awaited, Result, RunRecord, Store, approvals, awaited, live, now, runs, waits,
};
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
        const CLIMB: &str = "SELECT min(climb_at) FROM approvals INDEXED BY pending_by_root
            WHERE root = ? AND status = 'pending'";
        let (root, owners) = (root.clone(), self.owners.clone());
        self.read(move |db| {
            let Some(last) = runs::select(db, &owners, runs::LAST, [&root])?.pop() else {
                return Ok(None);
            };
            let (now, climb_at) = (now(), db.value::<i64>(CLIMB, [&root])?);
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
                    Some(owner) if owners.is_me(owner) => survey.here = true,
                    Some(owner) if owners.is_alive(owner) => _ = survey.elsewhere.insert(run.turn),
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

    /// The root sessions in which something could go on, and no live process is seeing to it.
    pub async fn neglected_threads(&self) -> Result<Vec<ThreadId>> {
        const WOKEN: &str = "SELECT root FROM runs INDEXED BY sleeping
            WHERE wake_at <= ?1 AND owner IS NULL
            UNION SELECT root FROM approvals INDEXED BY climbing WHERE status = 'pending' AND climb_at <= ?1
            UNION SELECT thread FROM (SELECT thread FROM queue UNION SELECT thread FROM mail) AS unread
                WHERE NOT EXISTS (SELECT 1 FROM runs WHERE runs.thread = unread.thread AND ended_at IS NULL)";
        const OWNERS: &str = "SELECT DISTINCT owner FROM runs
            WHERE owner IS NOT NULL AND (parent IS NULL OR job IS NOT NULL)";
        const OWNED: &str = "SELECT DISTINCT root FROM runs
            WHERE owner = ? AND (parent IS NULL OR job IS NOT NULL)";
        let owners = self.owners.clone();
        self.read(move |db| {
            let mut threads = db.all(WOKEN, [now()], |row| row.get(0))?;
            for owner in db.all(OWNERS, [], |row| row.get::<_, String>(0))? {
                if !owners.is_alive(&owner) {
                    threads.extend(db.all(OWNED, [owner], |row| row.get::<_, ThreadId>(0))?);
                }
            }
            Ok(threads)
        })
        .await
    }
}
