//! [`Pen`]: how a running tree writes, in order and mostly without waiting for the disk.

use std::sync::Arc;

use super::db::Lock;
use super::job::{Ink, Job, Kind, Query};
use super::{Result, RunRecord, Store};

/// It writes nothing more after a failure, or once the lease under which it began is lost.
pub struct Pen {
    store: Store,
    root: Lock,
    ink: Arc<Ink>,
}

impl Store {
    /// A pen for `run`, which this process has just begun or claimed, and for its subtasks.
    pub fn pen(&self, run: &RunRecord) -> Pen {
        let ink = Ink { owner: run.owner.clone().unwrap_or_default(), broken: Default::default() };
        Pen { store: self.clone(), root: (&run.new.thread).into(), ink: ink.into() }
    }
}

impl Pen {
    /// Hands `change` over without waiting. An error is an earlier change's.
    pub(super) fn soon(&self, change: impl Query<()>) -> Result<()> {
        self.store.writer.inbox.push(self.inked(Job::new(Kind::Write, None, change, None)), false);
        self.check()
    }

    /// Returns when `change` and all of this pen's earlier ones are on disk.
    pub(super) async fn now<T: Send + 'static>(&self, change: impl Query<T>) -> Result<T> {
        self.now_with(None, change).await
    }

    /// Like [`Pen::now`], for a change that also reaches what `lock` guards.
    pub(super) async fn now_with<T: Send + 'static>(
        &self,
        lock: Option<Lock>,
        change: impl Query<T>,
    ) -> Result<T> {
        self.store.writer.ask(|reply| self.inked(Job::new(Kind::Write, lock, change, reply))).await
    }

    /// Writes nothing more, as if the process had died.
    pub fn abandon(&self) {
        self.ink.broken.get_or_init(|| self.store.writer.place.error("the run was abandoned"));
    }

    /// Returns when all of this pen's changes are on disk.
    pub async fn flush(&self) -> Result<()> {
        self.now(|_| Ok(())).await
    }

    /// Fails unless its runs are still this process's. That takes a transaction only where the lease
    /// has not been renewed on time, as after a pause.
    pub async fn confirm(&self) -> Result<()> {
        while !self.store.writer.vitals.vouches_for(&self.ink.owner) {
            Box::pin(self.flush()).await?;
        }
        self.check()
    }

    fn check(&self) -> Result<()> {
        self.ink.broken.get().cloned().map_or(Ok(()), Err)
    }

    fn inked(&self, mut job: Job) -> Job {
        (job.locks[1], job.ink) = (Some(self.root), Some(self.ink.clone()));
        job
    }
}
