//! [`Watcher`]: follows a turn that another process has, by turning what it stores into events.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use crate::domain::{Event, Observer, RunId, RunStatus};
use crate::store::{RunRecord, Store, StoreError};

/// A process that dies writes nothing, so look now and then.
const LOOK_AGAIN: Duration = Duration::from_millis(250);

/// Remembers what it has shown.
#[derive(Default)]
pub struct Watcher {
    runs: HashMap<RunId, Seen>,
}

#[derive(Default)]
struct Seen {
    /// Everything before this position has been shown, and so have the `later` ones.
    up_to: u32,
    later: HashSet<u32>,
    ended: bool,
}

impl Watcher {
    /// Returns when the other process no longer has `until`, a run in the tree of `turn`.
    pub async fn watch(
        &mut self,
        store: &Store,
        turn: &RunId,
        until: &RunId,
        observer: &dyn Observer,
    ) -> Result<(), StoreError> {
        let mut changes = store.changes();
        loop {
            let tree = store.tree(turn).await?;
            for run in &tree {
                self.show_messages(store, run, observer).await?;
            }
            // Children end before their parents.
            for run in tree.iter().rev() {
                if let (Some(ending), Some(seen)) = (&run.ending, self.runs.get_mut(&run.new.id))
                    && !std::mem::replace(&mut seen.ended, true)
                {
                    observer.event(&run.new.id, Event::Ended(ending));
                }
            }
            if tree
                .iter()
                .find(|run| run.new.id == *until)
                .is_none_or(|run| run.status != RunStatus::Running)
            {
                return Ok(());
            }
            _ = tokio::time::timeout(LOOK_AGAIN, changes.changed()).await;
        }
    }

    async fn show_messages(
        &mut self,
        store: &Store,
        run: &RunRecord,
        observer: &dyn Observer,
    ) -> Result<(), StoreError> {
        let new = &run.new;
        let seen = self.runs.entry(new.id.clone()).or_insert_with(|| {
            observer.event(&new.id, new.started());
            Seen { up_to: run.start + new.inputs.messages, ..Seen::default() }
        });
        if seen.ended {
            return Ok(());
        }
        for (position, entry) in store.messages(&new.thread, seen.up_to..u32::MAX, u32::MAX).await?
        {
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
