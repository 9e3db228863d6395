//! [`Watcher`]: follows runs that other processes have, by turning what they store into events.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use crate::domain::{Event, Observer, RunId, RunStatus};
use crate::store::{RunRecord, Store, StoreError};

/// Remembers what it has shown.
pub(super) struct Watcher {
    observer: Arc<dyn Observer>,
    /// Those in which it has yet to see every run end.
    turns: BTreeSet<RunId>,
    runs: HashMap<RunId, Seen>,
}

#[derive(Default)]
struct Seen {
    /// Everything before this position has been shown, and so have the `later` ones.
    up_to: u32,
    later: HashSet<u32>,
    /// It has ended, or this process has had it and shown it that way.
    closed: bool,
}

impl Watcher {
    pub fn new(observer: Arc<dyn Observer>) -> Self {
        Self { observer, turns: BTreeSet::new(), runs: HashMap::new() }
    }

    /// Shows what is new in `turns`, and in those that it was shown before.
    pub async fn look(&mut self, store: &Store, turns: &BTreeSet<RunId>) -> Result<(), StoreError> {
        self.turns.extend(turns.iter().cloned());
        for turn in self.turns.clone() {
            let runs = store.runs_of(&turn).await?;
            for run in &runs {
                self.show_messages(store, run).await?;
            }
            // Children end before their parents.
            for run in runs.iter().rev() {
                if let (Some(ending), Some(seen)) = (&run.ending, self.runs.get_mut(&run.new.id))
                    && !std::mem::replace(&mut seen.closed, true)
                {
                    self.observer.event(&run.new.id, Event::Ended(ending));
                }
            }
            if !turns.contains(&turn) {
                self.turns.remove(&turn);
            }
        }
        Ok(())
    }

    /// Notes that this process shows `run` by itself.
    pub fn leave(&mut self, run: &RunId) {
        self.runs.get_mut(run).into_iter().for_each(|seen| seen.closed = true);
    }

    async fn show_messages(&mut self, store: &Store, run: &RunRecord) -> Result<(), StoreError> {
        let (new, observer) = (&run.new, &self.observer);
        // A child may come and go between two looks.
        let parent = new.parent.as_ref().and_then(|parent| self.runs.get(parent));
        let is_foreign =
            run.status == RunStatus::Running || parent.is_some_and(|parent| !parent.closed);
        if run.here || !is_foreign && !self.runs.contains_key(&new.id) {
            return Ok(());
        }
        let seen = self.runs.entry(new.id.clone()).or_insert_with(|| {
            observer.event(&new.id, Event::Started(&new.who()));
            Seen { up_to: run.start + new.inputs.messages, ..Seen::default() }
        });
        if seen.closed {
            return Ok(());
        }
        for (position, entry) in store.messages_of(run, seen.up_to, u32::MAX).await? {
            if seen.later.insert(position) {
                observer.event(&new.id, Event::Message { position, entry: &entry });
                for (position, call) in (position + 1..).zip(entry.message.calls()) {
                    observer.event(&new.id, Event::CallStarted { position, call });
                }
            }
        }
        while seen.later.remove(&seen.up_to) {
            seen.up_to += 1;
        }
        Ok(())
    }
}
