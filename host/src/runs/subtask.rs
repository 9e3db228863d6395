//! `run_subagent`: starts a child, and turns its end into the little that its parent gets.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use jiff::Timestamp;
use serde_json::{Map, Value, json};

use super::driver::{self, Finished};
use super::run::Run;
use crate::domain::{Author, Ending, Entry, Message, Outcome, Status, Surface};
use crate::store::{Inputs, NewRun, Placed, RunRecord, StoreError};

const MAX_PER_RUN: u32 = 5;

/// Starts the child of the call at `position`, and waits for it. `started` counts the parent's.
pub(super) async fn start(
    parent: &Run,
    position: u32,
    args: &Map<String, Value>,
    started: &AtomicU32,
) -> Result<Outcome, StoreError> {
    let refuse = |why: String| Ok(Outcome::new(Status::Error, json!({"error": why}).to_string()));
    let text = |key| args.get(key).and_then(Value::as_str).unwrap_or_default();
    let (task, wanted) = (text("task"), text("answer"));
    if !parent.may_delegate() {
        return refuse("A task from a check-in starts no subtasks. Do the work yourself.".into());
    }
    if task.trim().is_empty() {
        return refuse("The task is empty.".into());
    }
    if started.load(Relaxed) >= MAX_PER_RUN {
        return refuse(format!(
            "A run may start at most {MAX_PER_RUN} subtasks. Do the rest yourself."
        ));
    }
    let Ok(_slot) = parent.tree.budget.try_acquire() else {
        let budget = parent.config().max_subagents;
        return refuse(format!(
            "All {budget} places for subagents are taken (`max_subagents`). Try again later."
        ));
    };
    started.fetch_add(1, Relaxed);

    let from = &parent.record.new;
    let child = NewRun {
        id: from.id.child(position),
        thread: from.thread.child(position),
        parent: Some(from.id.clone()),
        depth: from.depth + 1,
        inputs: Inputs {
            messages: 1,
            seed: rand::random(),
            task: Some(task.into()),
            wanted: Some(wanted.into()),
            ..from.inputs.clone()
        },
        surface: Surface::default(),
        routine: None,
        created_at: Timestamp::now(),
        ..from.clone()
    };
    let message = Message::user(format!("{task}\n\nThe answer wanted: {wanted}"));
    let message = Arc::new(Entry::new(Author::Bot, message));
    parent.tree.pen.start_child(child.clone(), message.clone())?;
    follow(parent, child.starting_at(0), Some(vec![(0, message)])).await
}

/// Waits for the child that the call at `position` started before a crash.
pub(super) async fn rejoin(parent: &Run, position: u32) -> Result<Outcome, StoreError> {
    let _slot = parent.tree.budget.acquire().await;
    follow(parent, parent.tree.earlier[&parent.id().child(position)].clone(), None).await
}

async fn follow(
    parent: &Run,
    child: RunRecord,
    history: Option<Vec<Placed>>,
) -> Result<Outcome, StoreError> {
    let (id, thread) = (child.new.id.clone(), child.new.thread.clone());
    let Finished { ending, steps } = match child.ending.clone() {
        Some(ending) => Finished { ending, steps: child.steps },
        None => {
            let driven =
                tokio::spawn(driver::drive(Run::new(&parent.tree, child, Some(parent)), history))
                    .await;
            let finished =
                driven.unwrap_or_else(|failure| std::panic::resume_unwind(failure.into_panic()));
            finished?.expect("a subtask is never parked")
        }
    };
    let writes = match ending {
        Ending::Failed(_) | Ending::Stopped => parent.store().write_summary(&id).await?,
        Ending::Done(_) | Ending::HandedBack { .. } => Vec::new(),
    };
    Ok(ending.report(&thread, steps, &writes))
}
