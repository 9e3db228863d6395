//! [`Ledger`]: what binds all the runs of one root turn. Those in this process share it, and it is
//! brought up to date from the store whenever one of them is claimed.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;

use crate::domain::{Digest, InUse, RunId, Status, Usage};
use crate::store::{Store, StoreError, Write};

/// The ledgers that are in use, by turn.
#[derive(Default)]
pub(super) struct Ledgers(InUse<RunId, Ledger>);

pub(super) struct Ledger {
    ledgers: Arc<Ledgers>,
    turn: RunId,
    tokens: AtomicU64,
    /// The writes that were cut off in flight, by run and position.
    unknown: Mutex<HashMap<(RunId, u32), Digest>>,
}

impl Ledgers {
    pub fn of(self: &Arc<Self>, turn: &RunId) -> Arc<Ledger> {
        self.0.get_or_make(turn, || {
            let (tokens, unknown) = Default::default();
            Ledger { ledgers: self.clone(), turn: turn.clone(), tokens, unknown }
        })
    }
}

impl Ledger {
    pub async fn catch_up(&self, store: &Store) -> Result<(), StoreError> {
        let (tokens, unknown) = store.account(&self.turn).await?;
        self.tokens.fetch_max(tokens, Relaxed);
        unknown.into_iter().for_each(|write| self.note(write));
        Ok(())
    }

    pub fn spend(&self, Usage { input_tokens, cached_tokens, output_tokens }: Usage) {
        let spent = input_tokens.saturating_sub(cached_tokens).saturating_add(output_tokens);
        self.tokens.fetch_add(spent.min(u32::MAX.into()), Relaxed);
    }

    pub fn tokens(&self) -> u64 {
        self.tokens.load(Relaxed)
    }

    /// Takes in what is now known of a write.
    pub fn note(&self, Write { run, position, call, status, .. }: Write) {
        match status {
            Status::Unknown => self.unknown.lock().insert((run, position), call),
            _ => self.unknown.lock().remove(&(run, position)),
        };
    }

    /// Whether the write at `position` of `run` was cut off.
    pub fn was_cut_off(&self, run: &RunId, position: u32) -> bool {
        self.unknown.lock().contains_key(&(run.clone(), position))
    }

    /// Whether a write of this `identity` was cut off, other than the one at `own`.
    pub fn repeats_unknown(&self, own: (&RunId, u32), identity: impl FnOnce() -> Digest) -> bool {
        let unknown = self.unknown.lock();
        !unknown.is_empty() && {
            let identity = identity();
            unknown.iter().any(|((run, at), other)| *other == identity && (run, *at) != own)
        }
    }
}

impl Drop for Ledger {
    fn drop(&mut self) {
        self.ledgers.0.forget(&self.turn);
    }
}
