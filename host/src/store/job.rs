//! [`Job`]: one piece of work for the store's thread. It can be attempted more than once, and is
//! told its fate at the end.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, OnceLock};

use tokio::sync::oneshot;

use super::db::{self, Db, Lock, Owner};
use super::{Result, StoreError};

/// What a transaction is to do. Each attempt takes a clone.
pub(super) trait Query<T>: FnOnce(&Db) -> db::Result<T> + Clone + Send + 'static {}

impl<T, F: FnOnce(&Db) -> db::Result<T> + Clone + Send + 'static> Query<T> for F {}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Read,
    Write,
    /// A write that others in this process may be waiting to see. It fires `Store::changes`.
    Signal,
}

/// What the jobs of one pen share.
pub(super) struct Ink {
    /// The lease under which its runs were claimed.
    pub owner: Owner,
    /// Set once a job has failed. Later ones would leave a gap, so they fail too.
    pub broken: OnceLock<StoreError>,
}

pub(super) struct Job {
    pub kind: Kind,
    pub locks: [Option<Lock>; 2],
    pub ink: Option<Arc<Ink>>,
    work: Box<dyn Work>,
}

trait Work: Send {
    fn attempt(&mut self, db: &Db) -> db::Result<()>;
    fn report(self: Box<Self>, fate: Result<()>);
}

struct Asked<T, Q> {
    query: Q,
    value: Option<T>,
    reply: Option<oneshot::Sender<Result<T>>>,
}

impl<T: Send, Q: Query<T>> Work for Asked<T, Q> {
    fn attempt(&mut self, db: &Db) -> db::Result<()> {
        self.query.clone()(db).map(|value| self.value = Some(value))
    }

    fn report(self: Box<Self>, fate: Result<()>) {
        let Self { value, reply, .. } = *self;
        if let Some(reply) = reply {
            _ = reply.send(fate.map(|()| value.expect("what succeeded was attempted")));
        }
    }
}

impl Job {
    pub fn new<T: Send + 'static>(
        kind: Kind,
        lock: Option<Lock>,
        query: impl Query<T>,
        reply: Option<oneshot::Sender<Result<T>>>,
    ) -> Self {
        let work = Box::new(Asked { query, value: None, reply });
        Self { kind, locks: [lock, None], ink: None, work }
    }

    pub fn attempt(&mut self, db: &Db) -> db::Result<()> {
        // Or every later job would wait for ever.
        let attempted = catch_unwind(AssertUnwindSafe(|| self.work.attempt(db)));
        attempted.unwrap_or_else(|_| Err(db::Error::other("the host has a bug, and panicked")))
    }

    /// Why its pen writes no more.
    pub fn breakage(&self) -> Option<StoreError> {
        self.ink.as_ref()?.broken.get().cloned()
    }

    pub fn report(self, fate: Result<()>) {
        if let (Some(ink), Err(error)) = (&self.ink, &fate) {
            _ = ink.broken.set(error.clone());
        }
        self.work.report(fate);
    }
}
