//! [`Budget`]: bounds what all clients together have yet to read.

use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use prometheus_client::metrics::gauge::Gauge;
use tokio::time::Instant;

/// A stream that can be made to give up its backlog.
pub(super) trait Debtor: Send + Sync {
    /// Since when its client has taken nothing, if its backlog is worth taking away.
    fn stalled_since(&self) -> Option<Instant>;
    fn evict(&self);
}

pub(in crate::server) struct Budget {
    limit: i64,
    pub(super) used: Gauge,
    debtors: Mutex<Vec<Weak<dyn Debtor>>>,
}

impl Budget {
    pub fn new(limit: i64, used: Gauge) -> Self {
        Self { limit, used, debtors: Mutex::default() }
    }

    pub(super) fn enlist(&self, debtor: Weak<dyn Debtor>) {
        let mut debtors = self.debtors.lock();
        debtors.retain(|debtor| debtor.strong_count() > 0);
        debtors.push(debtor);
    }

    /// Evicts the longest stalled until the rest fit. The last is spared, or a snapshot that is
    /// larger than the budget could never be read.
    pub(super) fn enforce(&self) {
        if self.used.get() <= self.limit {
            return;
        }
        let debtors: Vec<Arc<_>> = self.debtors.lock().iter().filter_map(Weak::upgrade).collect();
        let mut stalled: Vec<_> =
            debtors.iter().filter_map(|debtor| Some((debtor.stalled_since()?, debtor))).collect();
        stalled.sort_by_key(|(since, _)| *since);
        stalled.pop();
        for (_, debtor) in stalled {
            if self.used.get() > self.limit {
                debtor.evict();
            }
        }
    }
}
