//! `run_subagent`: starts a child, and turns its end into the little that its parent gets.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use jiff::Timestamp;
use serde_json::{Map, Value, json};

use super::driver::{self, Finished};
use super::tree::Run;
use crate::domain::{Answer, Author, Ending, Entry, Message, Outcome, RunId, Status};
use crate::store::{Inputs, NewRun, RunRecord, StoreError};
use crate::tools::MAX_TEXT;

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
        created_at: Timestamp::now(),
        ..from.clone()
    };
    let message = Message::user(format!("{task}\n\nThe answer wanted: {wanted}"));
    let message = Arc::new(Entry::new(Author::Bot, message));
    parent.tree.pen.start_child(child.clone(), message.clone())?;
    follow(parent, child.starting_at(0), Some(message)).await
}

/// Waits for the child that the call at `position` started before a crash.
pub(super) async fn rejoin(parent: &Run, position: u32) -> Result<Outcome, StoreError> {
    let _slot = parent.tree.budget.acquire().await;
    follow(parent, parent.tree.earlier[&parent.id().child(position)].clone(), None).await
}

async fn follow(
    parent: &Run,
    child: RunRecord,
    task: Option<Arc<Entry>>,
) -> Result<Outcome, StoreError> {
    let (id, thread) = (child.new.id.clone(), child.new.thread.clone());
    let Finished { ending, steps } = match child.ending.clone() {
        Some(ending) => Finished { ending, steps: child.steps },
        None => {
            let driven =
                tokio::spawn(driver::drive(Run::new(&parent.tree, child, Some(parent)), task))
                    .await;
            let finished =
                driven.unwrap_or_else(|failure| std::panic::resume_unwind(failure.into_panic()));
            finished?.expect("a subtask is never parked")
        }
    };
    let (status, mut report) = match ending {
        Ending::Done(answer) => (Status::Ok, json!({"answer": within_limit(answer)})),
        Ending::HandedBack { actions, done } => {
            (Status::Ok, json!({"handedBack": actions, "done": done}))
        }
        Ending::Failed(why) => (Status::Error, failure(parent, &id, &why).await?),
        Ending::Stopped => (Status::Error, failure(parent, &id, "it was stopped").await?),
    };
    report["threadId"] = thread.as_str().into();
    report["steps"] = steps.into();
    Ok(Outcome::new(status, report.to_string()))
}

/// The answer is cut, not the report, which has to stay JSON.
fn within_limit(answer: Answer) -> Value {
    let text = answer.to_string();
    match answer {
        _ if text.len() > MAX_TEXT => {
            let kept = &text[..text.floor_char_boundary(MAX_TEXT)];
            format!("{kept}\n[cut: the answer has {} bytes and the limit is 100 KB]", text.len())
                .into()
        }
        Answer::Text(text) => text.into(),
        Answer::Json(value) => value,
    }
}

/// Names the child's writes, so that the parent does not simply do the task again.
async fn failure(parent: &Run, child: &RunId, why: &str) -> Result<Value, StoreError> {
    let writes = parent.store().writes(child).await?;
    let mut error = why.to_owned();
    for (status, heading) in
        [(Status::Ok, "Writes it completed"), (Status::Unknown, "Writes with outcome unknown")]
    {
        let tools: Vec<_> = writes
            .iter()
            .filter(|write| write.status == status)
            .map(|write| &*write.tool)
            .collect();
        if !tools.is_empty() {
            error += &format!("\n{heading}: {}", tools.join(", "));
        }
    }
    Ok(json!({"error": error}))
}
