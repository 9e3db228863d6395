//! [`Worker`]: the thread that owns the connection. It commits jobs in groups, answers reads after
//! them, keeps the lease, and tells this process what has changed.

use std::sync::Arc;

use tokio::sync::watch;

use super::bells::Belfry;
use super::db::{self, Db};
use super::inbox::Inbox;
use super::job::{Job, Kind};
use super::{Place, Result};

pub(super) struct Worker {
    pub db: Db,
    pub place: Place,
    pub changes: watch::Sender<()>,
    pub belfry: Arc<Belfry>,
}

impl Worker {
    pub fn run(self, inbox: &Inbox<Job>) {
        while let Some(group) = inbox.next_group(self.db.engine.max_group()) {
            let (reads, writes): (Vec<_>, _) =
                group.into_iter().partition(|job| job.kind == Kind::Read);
            let has_writes = !writes.is_empty();
            self.write(writes);
            self.read(reads);
            // A store that cannot be reached fails the next job anyway.
            _ = self.db.tend();
            if !has_writes {
                self.look_around(false);
            }
        }
    }

    fn look_around(&self, signalled: bool) {
        let news = self.db.engine.news().unwrap_or_default();
        let shaken = self.db.was_shaken();
        if shaken {
            self.belfry.sound_all();
        }
        news.rings.iter().for_each(|(thread, topic)| self.belfry.relay(thread, topic));
        if news.changed || signalled || shaken {
            self.changes.send_replace(());
        }
    }

    fn write(&self, jobs: Vec<Job>) {
        let mut jobs: Vec<_> = jobs
            .into_iter()
            .filter_map(|job| match job.breakage() {
                Some(error) => {
                    job.report(Err(error));
                    None
                }
                None => Some(job),
            })
            .collect();
        if jobs.is_empty() {
            return;
        }
        let mut locks: Vec<_> = jobs.iter().flat_map(|job| job.locks).flatten().collect();
        locks.sort_unstable();
        locks.dedup();
        let signals = jobs.iter().any(|job| job.kind == Kind::Signal);
        let db = &self.db;
        let is_fenced = |job: &Job| job.ink.as_ref().is_some_and(|ink| !db.is_me(&ink.owner));
        let fate = db.write(&locks, || {
            jobs.iter_mut().filter(|job| !is_fenced(job)).try_for_each(|job| job.attempt(db))
        });
        if is_particular(&fate, &jobs) {
            return jobs.into_iter().for_each(|job| self.write(vec![job]));
        }
        self.look_around(signals);
        let fate = self.told(fate);
        for job in jobs {
            let fate = if fate.is_ok() && is_fenced(&job) {
                Err(self.place.lease_lost())
            } else {
                fate.clone()
            };
            job.report(fate);
        }
    }

    fn read(&self, mut jobs: Vec<Job>) {
        if jobs.is_empty() {
            return;
        }
        let fate = self.db.read(|| jobs.iter_mut().try_for_each(|job| job.attempt(&self.db)));
        if is_particular(&fate, &jobs) {
            return jobs.into_iter().for_each(|job| self.read(vec![job]));
        }
        let fate = self.told(fate);
        jobs.into_iter().for_each(|job| job.report(fate.clone()));
    }

    fn told(&self, fate: db::Result<()>) -> Result<()> {
        fate.map_err(|cause| {
            if !cause.is_cut() {
                self.db.vitals.notify(format!("The store failed: {cause}"));
            }
            self.place.error(cause)
        })
    }
}

/// Whether a group has failed for what may be the fault of one job, which must not fail the rest.
fn is_particular(fate: &db::Result<()>, jobs: &[Job]) -> bool {
    jobs.len() > 1 && fate.as_ref().is_err_and(|error| !error.is_general())
}
