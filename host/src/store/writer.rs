//! The thread that owns the connection. [`Writer`] takes jobs in order and commits them in groups;
//! a [`Pen`] hands it jobs without waiting for them.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::thread::{self, JoinHandle};

use rusqlite::Connection;
use tokio::sync::{oneshot, watch};

use super::bells::{self, Belfry};
use super::columns::Sql;
use super::inbox::Inbox;
use super::{Result, Store, StoreError};

/// Set once a job has failed. Later jobs of the same pen would leave a gap, so they fail too.
type Broken = Arc<OnceLock<StoreError>>;
/// Reports a job's fate, once its group's is known.
type Report = Box<dyn FnOnce(Result<()>) + Send>;
type Work = Box<dyn FnOnce(&Connection, &mut Vec<Report>) -> rusqlite::Result<()> + Send>;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Read,
    Write,
    /// A write that others in this process may be waiting to see. It fires [`Store::changes`].
    Signal,
}

struct Job {
    kind: Kind,
    broken: Broken,
    work: Work,
}

pub(super) struct Writer {
    folder: PathBuf,
    inbox: Arc<Inbox<Job>>,
    thread: Option<JoinHandle<()>>,
    pub changes: watch::Sender<()>,
    pub belfry: Arc<Belfry>,
}

impl Writer {
    pub fn start(db: Connection, folder: &Path) -> io::Result<Self> {
        let inbox = Arc::new(Inbox::default());
        let jobs = inbox.clone();
        let (changes, belfry) = (watch::Sender::new(()), Arc::<Belfry>::default());
        let worker = Worker {
            heard: bells::last(&db).map_err(io::Error::other)?,
            db,
            folder: folder.into(),
            changes: changes.clone(),
            belfry: belfry.clone(),
            seen: None,
        };
        let thread =
            thread::Builder::new().name("store".into()).spawn(move || worker.run(&jobs))?;
        Ok(Self { folder: folder.into(), inbox, thread: Some(thread), changes, belfry })
    }

    pub fn error(&self, cause: impl ToString) -> StoreError {
        StoreError::new(&self.folder, cause)
    }

    async fn call<T: Send + 'static>(
        &self,
        kind: Kind,
        broken: Broken,
        query: impl FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        let (reply, answer) = oneshot::channel();
        let work: Work = Box::new(move |db, reports| {
            let (value, result) = match query(db) {
                Ok(value) => (Ok(value), Ok(())),
                // A read that fails has changed nothing, so its group goes on.
                Err(error) if kind == Kind::Read => (Err(error.to_string()), Ok(())),
                Err(error) => (Err(error.to_string()), Err(error)),
            };
            reports.push(Box::new(move |fate| _ = reply.send(fate.map(|()| value))));
            result
        });
        self.inbox.push(Job { kind, broken: broken.clone(), work }, true);
        match answer.await {
            Ok(fate) => fate?.map_err(|cause| self.error(cause)),
            Err(_) => {
                Err(broken.get().cloned().unwrap_or_else(|| self.error("its writer is gone")))
            }
        }
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        self.inbox.close();
        _ = self.thread.take().map(JoinHandle::join);
    }
}

impl Store {
    /// Runs `query` after everything that was handed over before it.
    pub(super) async fn read<T: Send + 'static>(
        &self,
        query: impl FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        self.writer.call(Kind::Read, Broken::default(), query).await
    }

    /// Runs `change` atomically, waits for the disk, and fires [`Store::changes`].
    pub(super) async fn write<T: Send + 'static>(
        &self,
        change: impl FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        self.writer.call(Kind::Signal, Broken::default(), change).await
    }

    /// Like [`Store::write`], for a change that nobody else waits to see.
    pub(super) async fn write_quietly<T: Send + 'static>(
        &self,
        change: impl FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        self.writer.call(Kind::Write, Broken::default(), change).await
    }

    /// A pen for one tree of runs.
    pub fn pen(&self) -> Pen {
        Pen { store: self.clone(), broken: Broken::default() }
    }
}

/// Writes one tree's records in order. After a failure it writes nothing more.
pub struct Pen {
    pub(super) store: Store,
    broken: Broken,
}

impl Pen {
    /// Hands `change` over without waiting. An error is an earlier change's.
    pub(super) fn soon(
        &self,
        change: impl FnOnce(&Connection) -> rusqlite::Result<()> + Send + 'static,
    ) -> Result<()> {
        let (broken, work): (_, Work) = (self.broken.clone(), Box::new(|db, _| change(db)));
        self.store.writer.inbox.push(Job { kind: Kind::Write, broken, work }, false);
        self.broken.get().cloned().map_or(Ok(()), Err)
    }

    /// Returns when `change` and all of this pen's earlier ones are on disk.
    pub(super) async fn now<T: Send + 'static>(
        &self,
        change: impl FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        self.store.writer.call(Kind::Write, self.broken.clone(), change).await
    }

    /// Writes nothing more, as if the process had died.
    pub fn abandon(&self) {
        self.broken.get_or_init(|| self.store.writer.error("the run was abandoned"));
    }

    /// Returns when all of this pen's changes are on disk.
    pub async fn flush(&self) -> Result<()> {
        self.now(|_| Ok(())).await
    }
}

struct Worker {
    db: Connection,
    folder: PathBuf,
    changes: watch::Sender<()>,
    belfry: Arc<Belfry>,
    /// SQLite's `data_version`, which changes when another connection commits.
    seen: Option<i64>,
    /// The last ring that was passed on.
    heard: i64,
}

impl Worker {
    fn run(mut self, inbox: &Inbox<Job>) {
        while let Some(group) = inbox.next_group() {
            if group.is_empty() { self.look_around(false, false) } else { self.commit(group) }
        }
    }

    /// Tells this process what has changed. A store that cannot be read fails the next job anyway.
    fn look_around(&mut self, signalled: bool, wrote: bool) {
        let version = self.db.value("PRAGMA data_version", []).unwrap_or_default();
        let changed = std::mem::replace(&mut self.seen, version) != version || signalled;
        if changed || wrote {
            self.heard = self.belfry.relay(&self.db, self.heard).unwrap_or(self.heard);
        }
        if changed {
            self.changes.send_replace(());
        }
    }

    fn commit(&mut self, mut group: Vec<Job>) {
        group.retain(|job| job.broken.get().is_none());
        let has = |kind| group.iter().any(|job| job.kind == kind);
        let (signals, writes) = (has(Kind::Signal), has(Kind::Signal) || has(Kind::Write));
        let pens: Vec<Broken> = group.iter().map(|job| job.broken.clone()).collect();

        let mut reports = Vec::new();
        // The jobs that a failure leaves undone must outlive the marking of their pens.
        let mut works: Vec<_> = group.into_iter().rev().map(|job| job.work).collect();
        let mut transact = || {
            self.execute(if writes { "BEGIN IMMEDIATE" } else { "BEGIN" })?;
            while let Some(work) = works.pop() {
                work(&self.db, &mut reports)?;
            }
            self.execute("COMMIT")
        };
        let fate = transact().map_err(|cause| StoreError::new(&self.folder, cause));
        if let Err(error) = &fate {
            _ = self.execute("ROLLBACK");
            pens.iter().for_each(|broken| _ = broken.set(error.clone()));
        }
        self.look_around(signals, writes);
        reports.into_iter().for_each(|report| report(fate.clone()));
    }

    fn execute(&self, sql: &str) -> rusqlite::Result<()> {
        self.db.prepare_cached(sql)?.execute([]).map(drop)
    }
}
