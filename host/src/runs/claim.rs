//! [`Claim`]: a top run or a job's run that this process has begun or taken over, and is about to drive.

use std::sync::Arc;

use tokio::sync::mpsc::UnboundedSender;

use super::driver::{self, Finished};
use super::run::Run;
use super::tree::{Parts, Tree};
use crate::domain::{Observer, RunId, ThreadId};
use crate::store::{Bell, Placed, RunRecord, Store, StoreError, Tenure, Topic};

/// The right to drive a run.
pub struct Claim {
    pub(super) parts: Parts,
    pub(super) record: RunRecord,
    pub(super) past: Past,
    pub(super) bells: Bells,
}

/// What a run had done when it was claimed.
pub(super) enum Past {
    /// Nothing. These are the messages of its thread.
    Fresh(Vec<Placed>),
    /// Among other things, it started these children and waited for them.
    Resumed(Vec<RunRecord>),
}

/// Made before the run is claimed, so that no ring falls in between.
pub(super) struct Bells {
    stop: Bell,
    mail: Bell,
}

impl Bells {
    pub fn new(store: &Store, thread: &ThreadId) -> Self {
        Self { stop: store.listen(thread, Topic::Stop), mail: store.listen(thread, Topic::Mail) }
    }
}

impl Claim {
    /// The run that it is for.
    pub fn run(&self) -> &RunId {
        &self.record.new.id
    }
    /// What it takes to let go of the run.
    pub fn tenure(&self) -> Tenure {
        (&self.record).into()
    }

    /// Whether its root session can have no jobs from before it.
    pub(super) fn is_alone(&self) -> bool {
        self.record.start == 0
            || self.parts.host.config().bots[&self.record.new.bot].delegates.is_empty()
    }
    /// Runs it until it ends, or is parked, which gives `None`. Either is on disk by then.
    ///
    /// Dropping the future is like a crash: nothing more is recorded, and the run can be resumed
    /// once `Store::release` has let go of it.
    pub(super) async fn drive(
        self,
        observer: Arc<dyn Observer>,
        births: UnboundedSender<Box<Self>>,
    ) -> Result<Option<Finished>, StoreError> {
        let Self { parts, record, past, bells } = self;
        // Only now, since the claim settles what was in flight, and a failure here releases the run.
        let is_wake_up = record.new.parent.is_none() && record.new.turn != record.new.id;
        if is_wake_up || matches!(past, Past::Resumed(_)) {
            Box::pin(parts.ledger.catch_up(parts.host.store())).await?;
        }
        let (history, children) = match past {
            Past::Fresh(history) => (Some(history), Vec::new()),
            Past::Resumed(children) => (None, children),
        };
        let tree = Arc::new(Tree {
            pen: parts.host.store().pen(&record),
            earlier: children.into_iter().map(|child| (child.new.id.clone(), child)).collect(),
            result_bytes: Default::default(),
            stops: Default::default(),
            observer,
            births,
            parts,
        });
        let head = Leash(Run::new(&tree, record, None));
        tokio::select! {
            biased;
            error = tree.relay_stops(&head.0.record.new, bells.stop) => Err(error),
            driven = driver::drive(head.0.clone(), history, Some(bells.mail)) => driven,
        }
    }
}

/// Subtasks are tasks of their own. This ends them with their parent's future.
struct Leash(Arc<Run>);

impl Drop for Leash {
    fn drop(&mut self) {
        self.0.tree.pen.abandon();
        self.0.cancel.cancel();
    }
}
