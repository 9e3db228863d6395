//! [`Tree`]: what a run and its subtasks share while this process has them. Each job has its own.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use parking_lot::Mutex;
use tokio::sync::mpsc::UnboundedSender;
use tokio_util::sync::CancellationToken;

use super::bots::Equipment;
use super::ledger::Ledger;
use super::{Claim, Host};
use crate::domain::{Observer, RunId};
use crate::sandbox::BotComponent;
use crate::store::{Bell, NewRun, Pen, RunRecord, StoreError};

/// What a run needs of the host.
pub(super) struct Parts {
    /// As it was when this process took the run.
    pub host: Arc<Host>,
    pub component: Arc<BotComponent>,
    pub equipment: Arc<Equipment>,
    pub ledger: Arc<Ledger>,
}

pub(super) struct Tree {
    pub parts: Parts,
    pub pen: Pen,
    pub observer: Arc<dyn Observer>,
    /// Where the jobs that it starts go to be driven.
    pub births: UnboundedSender<Box<Claim>>,
    /// The children that were started, and waited for, before this process took over.
    pub earlier: HashMap<RunId, RunRecord>,
    /// The bytes of all tool results so far.
    pub result_bytes: AtomicUsize,
    pub stops: Mutex<HashMap<RunId, CancellationToken>>,
}

impl Tree {
    /// Passes on each Stop in the store, whichever process recorded it. The loss of the lease rings
    /// the same bell, and ends this.
    pub async fn relay_stops(&self, head: &NewRun, mut bell: Bell) -> StoreError {
        loop {
            bell.rings().await;
            if let Err(error) = self.pen.confirm().await {
                return error;
            }
            match self.parts.host.store().stops_in(&head.id, &head.thread).await {
                Ok(stops) => stops
                    .into_iter()
                    .for_each(|run| self.stops.lock().entry(run).or_default().cancel()),
                Err(error) => return error,
            }
        }
    }
}
