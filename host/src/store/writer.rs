//! [`Writer`]: the handle to the store's thread, and the ways that a [`Store`] hands it work.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};

use tokio::sync::{oneshot, watch};

use super::bells::Belfry;
use super::db::{self, Db, Lock, Vitals};
use super::inbox::Inbox;
use super::job::{Job, Kind, Query};
use super::worker::Worker;
use super::{Place, Result, Store};
use crate::domain::ThreadId;

pub(super) struct Writer {
    pub place: Place,
    pub inbox: Arc<Inbox<Job>>,
    pub changes: watch::Sender<()>,
    pub belfry: Arc<Belfry>,
    pub vitals: Arc<Vitals>,
    thread: Option<JoinHandle<()>>,
}

impl Writer {
    /// Starts the thread, on which `open` makes the connection.
    pub fn start(
        place: Place,
        open: impl FnOnce() -> db::Result<Db> + Send + 'static,
    ) -> Result<Self> {
        let (inbox, changes, belfry): (Arc<Inbox<Job>>, watch::Sender<()>, Arc<Belfry>) =
            Default::default();
        let (opened, outcome) = mpsc::channel();
        let work = {
            let (place, inbox, changes, belfry) =
                (place.clone(), inbox.clone(), changes.clone(), belfry.clone());
            // The first look at the news marks where this process starts to listen.
            move || match open().and_then(|db| db.engine.news().map(|_| db)) {
                Err(error) => _ = opened.send(Err(error)),
                Ok(db) => {
                    _ = opened.send(Ok(db.vitals.clone()));
                    Worker { db, place, changes, belfry }.run(&inbox);
                }
            }
        };
        let thread = thread::Builder::new()
            .name("store".into())
            .spawn(work)
            .map_err(|why| place.error(why))?;
        let vitals =
            outcome.recv().map_err(|why| place.error(why))?.map_err(|why| place.error(why))?;
        Ok(Self { place, inbox, changes, belfry, vitals, thread: Some(thread) })
    }

    /// Hands over the job that `make` builds around the way to reply, and waits for that.
    pub async fn ask<T>(
        &self,
        make: impl FnOnce(Option<oneshot::Sender<Result<T>>>) -> Job,
    ) -> Result<T> {
        let (reply, answer) = oneshot::channel();
        self.inbox.push(make(Some(reply)), true);
        answer.await.unwrap_or_else(|_| Err(self.place.error("its writer is gone")))
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        self.vitals.closing.store(true, Relaxed);
        self.inbox.close();
        _ = self.thread.take().map(JoinHandle::join);
    }
}

impl From<&ThreadId> for Lock {
    /// That of its root session.
    fn from(thread: &ThreadId) -> Self {
        Self::named(thread.root().as_str())
    }
}

impl Store {
    /// Runs `query` after everything that was handed over before it.
    pub(super) async fn read<T: Send + 'static>(&self, query: impl Query<T>) -> Result<T> {
        self.writer.ask(|reply| Job::new(Kind::Read, None, query, reply)).await
    }

    /// Runs `change` atomically, waits for the disk, and fires [`Store::changes`].
    pub(super) async fn write<T: Send + 'static>(
        &self,
        lock: Lock,
        change: impl Query<T>,
    ) -> Result<T> {
        self.writer.ask(|reply| Job::new(Kind::Signal, Some(lock), change, reply)).await
    }

    /// Like [`Store::write`], for a change that nobody else waits to see.
    pub(super) async fn write_quietly<T: Send + 'static>(
        &self,
        lock: Lock,
        change: impl Query<T>,
    ) -> Result<T> {
        self.writer.ask(|reply| Job::new(Kind::Write, Some(lock), change, reply)).await
    }
}
