//! [`Run`]: one run of a tree while this process has it: who it is, what it may use, and the way
//! that its changes reach the store and the observer.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::bots::Equipment;
use super::clock::Clock;
use super::ledger::Ledger;
use super::tree::Tree;
use crate::config::{BotConfig, Config};
use crate::domain::{Event, Initiator, RunId, Surface, Usage};
use crate::sandbox::Role;
use crate::store::{Changes, Placed, RunRecord, Store, StoreError, Waiter};
use crate::tools::Menu;

pub(super) struct Run {
    pub tree: Arc<Tree>,
    pub record: RunRecord,

    /// Cancelled by Stop and by the time limit, this run's or, for a subtask, its parent's.
    pub cancel: CancellationToken,
    pub clock: Clock,
    /// Runs while its guest replays, which a Bot that parks itself could otherwise do for free.
    pub replays: Clock,
    pub surface: Mutex<Surface>,
}

impl Run {
    pub fn new(tree: &Arc<Tree>, record: RunRecord, parent: Option<&Run>) -> Arc<Self> {
        let cancel = parent.map(|parent| parent.cancel.child_token()).unwrap_or_default();
        // A Stop can arrive before a replay has reached its run.
        let earlier = tree.stops.lock().insert(record.new.id.clone(), cancel.clone());
        if record.stop_requested || earlier.is_some_and(|earlier| earlier.is_cancelled()) {
            cancel.cancel();
        }
        Arc::new(Self {
            tree: tree.clone(),
            clock: Clock::new(record.elapsed),
            replays: Clock::new(record.replayed),
            surface: Mutex::new(record.new.surface.clone()),
            record,
            cancel,
        })
    }

    pub fn id(&self) -> &RunId {
        &self.record.new.id
    }

    pub fn role(&self) -> Role {
        let new = &self.record.new;
        match (&new.job, &new.parent, new.initiator) {
            (Some(_), ..) => Role::Job,
            (None, Some(_), _) => Role::Subtask,
            (None, None, Initiator::CheckIn) => Role::CheckIn,
            (None, None, _) => Role::Top,
        }
    }

    /// Which tools it is offered.
    pub fn menu(&self) -> Menu {
        match self.role() {
            Role::CheckIn => Menu::CheckIn,
            Role::Subtask => Menu::Leaf,
            _ if self.record.new.depth < self.config().max_delegate_depth => Menu::Full,
            Role::Top | Role::Job => Menu::AtDepthLimit,
        }
    }

    /// Whether the tools that start children are offered and do not refuse.
    pub fn may_delegate(&self) -> bool {
        self.menu() == Menu::Full && self.record.new.initiator != Initiator::CheckInTask
    }

    pub fn config(&self) -> &Config {
        self.tree.parts.host.config()
    }

    pub fn bot(&self) -> &BotConfig {
        &self.config().bots[&self.record.new.bot]
    }

    pub fn equipment(&self) -> &Equipment {
        &self.tree.parts.equipment
    }

    pub fn store(&self) -> &Store {
        self.tree.parts.host.store()
    }

    /// The child that its call at `position` started, and waited for, before this process took over.
    pub fn earlier_child(&self, position: u32) -> Option<&RunRecord> {
        let earlier = Some(&self.tree.earlier).filter(|earlier| !earlier.is_empty())?;
        earlier.get(&self.id().child(position))
    }

    pub fn ledger(&self) -> &Ledger {
        &self.tree.parts.ledger
    }

    /// Its time limit, and the key that sets it.
    pub fn time_limit(&self) -> (Duration, &'static str) {
        match self.role() {
            Role::Top | Role::CheckIn | Role::Job => (self.bot().limits.turn, "limits.turn"),
            Role::Subtask => (self.bot().limits.subtask, "limits.subtask"),
        }
    }

    pub fn emit(&self, event: Event<'_>) {
        self.tree.observer.event(self.id(), event);
    }

    /// Itself, about to wait.
    pub fn waiter(&self, park: bool) -> Waiter {
        let (run, thread) = (self.id().clone(), self.record.new.thread.clone());
        Waiter {
            run,
            thread,
            elapsed: self.clock.elapsed(),
            replayed: self.replays.elapsed(),
            park,
        }
    }

    /// `messages`, wrapped for the store.
    pub fn changes(&self, messages: Vec<Placed>) -> Changes {
        let (run, thread, elapsed) =
            (self.id().clone(), self.record.new.thread.clone(), self.clock.elapsed());
        Changes {
            run,
            thread,
            record: None,
            messages,
            usage: Usage::default(),
            elapsed,
            write: None,
        }
    }

    /// Stores `changes` and announces them, without waiting for the disk.
    pub fn save(&self, changes: Changes) -> Result<(), StoreError> {
        let (messages, usage) = (changes.messages.clone(), changes.usage);
        self.tree.pen.append(changes)?;
        self.announce(&messages);
        if usage != Usage::default() {
            self.ledger().spend(usage);
            self.emit(Event::Used(usage));
        }
        Ok(())
    }

    pub fn announce(&self, messages: &[Placed]) {
        for (position, entry) in messages {
            self.emit(Event::Message { position: *position, entry });
        }
    }

    /// Replaces the state that it shares with the client.
    pub fn share_state(&self, state: serde_json::Value) -> Result<(), StoreError> {
        let surface = Surface { state, ..self.surface.lock().clone() };
        self.tree.pen.set_surface(self.id(), surface.clone())?;
        // A remote agent in a child has a state too, but not the client's.
        if self.record.new.parent.is_none() {
            self.emit(Event::State(&surface.state));
        }
        *self.surface.lock() = surface;
        Ok(())
    }
}
