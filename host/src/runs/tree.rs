//! A turn while this process has it. The [`Claim`] drives it, the `Tree` is what all its runs
//! share, and a `Run` is one of them.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{Semaphore, watch};
use tokio_util::sync::CancellationToken;

use super::bots::Equipment;
use super::clock::Clock;
use super::{Error, driver};
use crate::config::{BotConfig, Config};
use crate::domain::{Digest, Event, Observer, RunId, Usage};
use crate::sandbox::{BotComponent, Role, Sandboxes};
use crate::store::{Changes, Pen, Placed, RunRecord, Store, Write};

/// What a turn needs of the host.
pub(super) struct Parts {
    pub config: Arc<Config>,
    pub store: Store,
    pub sandboxes: Arc<Sandboxes>,
    pub component: Arc<BotComponent>,
    pub equipment: Arc<Equipment>,
}

/// The right to drive a turn.
pub struct Claim {
    parts: Parts,
    /// Subscribed before the claim was made, so that no Stop after it is missed.
    changes: watch::Receiver<()>,
    top: RunRecord,
    children: Vec<RunRecord>,
    unknown: Vec<Write>,
}

pub(super) struct Tree {
    pub parts: Parts,
    pub pen: Pen,
    observer: Arc<dyn Observer>,
    /// The children that were started before this process took over.
    pub earlier: HashMap<RunId, RunRecord>,
    /// The writes that were cut off in flight, by run and position.
    pub unknown: Mutex<HashMap<(RunId, u32), Digest>>,
    /// One permit for each child that may be executing.
    pub budget: Semaphore,
    stops: Mutex<HashMap<RunId, CancellationToken>>,
}

pub(super) struct Run {
    pub tree: Arc<Tree>,
    pub record: RunRecord,
    /// The Bots from the top run down to this one.
    pub ancestry: Vec<String>,
    /// Cancelled by Stop and by the time limit, this run's or an ancestor's.
    pub cancel: CancellationToken,
    pub clock: Clock,
}

impl Claim {
    pub(super) fn new(
        parts: Parts,
        changes: watch::Receiver<()>,
        top: RunRecord,
        children: Vec<RunRecord>,
        unknown: Vec<Write>,
    ) -> Box<Self> {
        Box::new(Self { parts, changes, top, children, unknown })
    }

    /// The top run.
    pub fn run(&self) -> &RunId {
        &self.top.new.id
    }

    /// Runs the turn until it ends or is parked. Either is on disk when this returns.
    pub async fn drive(self, observer: Arc<dyn Observer>) -> Result<(), Error> {
        let Self { parts, changes, top, children, unknown } = self;
        let unknown = unknown.into_iter().map(|write| ((write.run, write.position), write.call));
        let tree = Arc::new(Tree {
            pen: parts.store.pen(),
            budget: Semaphore::new(parts.config.max_subagents as usize),
            earlier: children.into_iter().map(|child| (child.new.id.clone(), child)).collect(),
            unknown: Mutex::new(unknown.collect()),
            stops: Mutex::default(),
            observer,
            parts,
        });
        let run = Run::new(&tree, top, None);
        // Children are tasks of their own, and must not outlive this future.
        let _guard = run.cancel.clone().drop_guard();
        tokio::select! {
            driven = driver::drive(run.clone(), None) => Ok(driven.map(drop)?),
            never = tree.relay_stops(changes, run.id()) => never,
        }
    }
}

impl Tree {
    /// Passes on each Stop in the store, whichever process recorded it.
    async fn relay_stops<T>(&self, mut changes: watch::Receiver<()>, turn: &RunId) -> T {
        while changes.changed().await.is_ok() {
            // A store that cannot be read fails the run's own next write too.
            for run in self.parts.store.stop_requests(turn).await.unwrap_or_default() {
                self.stops.lock().entry(run).or_default().cancel();
            }
        }
        std::future::pending().await
    }
}

impl Run {
    pub fn new(tree: &Arc<Tree>, record: RunRecord, parent: Option<&Run>) -> Arc<Self> {
        let cancel = parent.map(|parent| parent.cancel.child_token()).unwrap_or_default();
        // A Stop can arrive before a replay has reached its run.
        let earlier = tree.stops.lock().insert(record.new.id.clone(), cancel.clone());
        if record.stop_requested || earlier.is_some_and(|earlier| earlier.is_cancelled()) {
            cancel.cancel();
        }
        let mut ancestry = parent.map(|parent| parent.ancestry.clone()).unwrap_or_default();
        ancestry.push(record.new.bot.clone());
        Arc::new(Self {
            tree: tree.clone(),
            clock: Clock::new(record.elapsed),
            record,
            ancestry,
            cancel,
        })
    }

    pub fn id(&self) -> &RunId {
        &self.record.new.id
    }

    pub fn role(&self) -> Role {
        if self.record.new.parent.is_some() { Role::Subtask } else { Role::Top }
    }

    pub fn may_delegate(&self) -> bool {
        self.role() == Role::Top && self.record.new.depth < self.config().max_delegate_depth
    }

    pub fn config(&self) -> &Config {
        &self.tree.parts.config
    }

    pub fn bot(&self) -> &BotConfig {
        &self.config().bots[&self.record.new.bot]
    }

    pub fn equipment(&self) -> &Equipment {
        &self.tree.parts.equipment
    }

    pub fn store(&self) -> &Store {
        &self.tree.parts.store
    }

    /// Its time limit, and the key that sets it.
    pub fn time_limit(&self) -> (Duration, &'static str) {
        match self.role() {
            Role::Top => (self.bot().limits.turn, "limits.turn"),
            Role::Subtask => (self.bot().limits.subtask, "limits.subtask"),
        }
    }

    pub fn emit(&self, event: Event<'_>) {
        self.tree.observer.event(self.id(), event);
    }

    /// Announces `messages`, and wraps them for the store.
    pub fn changes(&self, messages: Vec<Placed>) -> Changes {
        for (position, entry) in &messages {
            self.emit(Event::Message { position: *position, entry });
        }
        let (run, thread) = (self.id().clone(), self.record.new.thread.clone());
        Changes { run, thread, record: None, messages, usage: Usage::default() }
    }
}
