//! [`Tree`]: what a turn and its subtasks share while this process has them.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use parking_lot::{Mutex, RwLock};
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use super::bots::Equipment;
use crate::config::Config;
use crate::domain::{Digest, Observer, RunId};
use crate::sandbox::{BotComponent, Sandboxes};
use crate::store::{Pen, RunRecord, Store};

/// What a turn needs of the host.
pub(super) struct Parts {
    /// As it was when this process took the turn.
    pub config: Arc<Config>,
    /// As it is now, for grants and rules.
    pub latest: Arc<RwLock<Arc<Config>>>,
    pub store: Store,
    pub sandboxes: Arc<Sandboxes>,
    pub component: Arc<BotComponent>,
    pub equipment: Arc<Equipment>,
}

pub(super) struct Tree {
    pub parts: Parts,
    pub pen: Pen,
    pub observer: Arc<dyn Observer>,
    /// The children that were started before this process took over.
    pub earlier: HashMap<RunId, RunRecord>,
    /// The writes that were cut off in flight, by run and position.
    pub unknown: Mutex<HashMap<(RunId, u32), Digest>>,
    /// One permit for each child that may be executing.
    pub budget: Semaphore,
    /// The bytes of all tool results so far.
    pub result_bytes: AtomicUsize,
    pub stops: Mutex<HashMap<RunId, CancellationToken>>,
}

impl Tree {
    /// Passes on each Stop in the store, whichever process recorded it.
    pub async fn relay_stops<T>(&self, turn: &RunId) -> T {
        let mut alerts = self.parts.store.alerts();
        loop {
            for run in alerts.borrow_and_update().stops.iter().filter(|run| run.is_within(turn)) {
                self.stops.lock().entry(run.clone()).or_default().cancel();
            }
            if alerts.changed().await.is_err() {
                return std::future::pending().await;
            }
        }
    }
}
