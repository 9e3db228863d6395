//! [`Claim`]: a turn that this process has begun or taken over, and is about to drive.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use parking_lot::Mutex;
use tokio::sync::Semaphore;

use super::run::Run;
use super::tree::{Parts, Tree};
use super::{Error, driver};
use crate::domain::{Ending, Observer, RunId};
use crate::store::{Placed, RunRecord, Write};

/// The right to drive a turn.
pub struct Claim {
    pub(super) parts: Parts,
    pub(super) top: RunRecord,
    pub(super) past: Past,
}

/// What a turn had done when it was claimed.
pub(super) enum Past {
    /// Nothing. These are the messages of its thread.
    Fresh(Vec<Placed>),
    Resumed {
        children: Vec<RunRecord>,
        unknown: Vec<Write>,
    },
}

impl Claim {
    /// The top run.
    pub fn run(&self) -> &RunId {
        &self.top.new.id
    }

    /// Runs the turn until it ends, or is parked, which gives `None`. Either is on disk by then.
    ///
    /// Dropping the future is like a crash: nothing more is recorded, and the turn can be resumed
    /// once `Store::release` has let go of it.
    pub async fn drive(self, observer: Arc<dyn Observer>) -> Result<Option<Ending>, Error> {
        let Self { parts, top, past } = self;
        let (history, children, unknown) = match past {
            Past::Fresh(history) => (Some(history), Vec::new(), Vec::new()),
            Past::Resumed { children, unknown } => (None, children, unknown),
        };
        let unknown = unknown.into_iter().map(|write| ((write.run, write.position), write.call));
        let tree = Arc::new(Tree {
            pen: parts.store.pen(),
            budget: Semaphore::new(parts.config.max_subagents as usize),
            earlier: children.into_iter().map(|child| (child.new.id.clone(), child)).collect(),
            unknown: Mutex::new(unknown.collect()),
            result_bytes: AtomicUsize::new(0),
            stops: Mutex::default(),
            observer,
            parts,
        });
        let top = Leash(Run::new(&tree, top, None));
        tokio::select! {
            biased;
            never = tree.relay_stops(top.0.id()) => never,
            driven = driver::drive(top.0.clone(), history) => Ok(driven?.map(|finished| finished.ending)),
        }
    }
}

/// Children are tasks of their own. This ends them with their top run's future.
struct Leash(Arc<Run>);

impl Drop for Leash {
    fn drop(&mut self) {
        self.0.tree.pen.abandon();
        self.0.cancel.cancel();
    }
}
