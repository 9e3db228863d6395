//! A thread's messages as AG-UI has them. Their ids come from their positions, so they are the same
//! in a stream and in a history, and unique even where a model reuses its own.

use serde_json::{Map, Value, json};
use tokio::sync::Semaphore;

use crate::agui::{self, Role};
use crate::domain::{Author, Entry, Message, RunId, Sent, Status, ThreadId, ToolCall};
use crate::store::{Placed, Store, StoreError};

/// A snapshot of a longer thread has only this many of its newest positions.
const MAX_SNAPSHOT: u32 = 10_000;

/// Each holds a whole thread in memory while it is made.
static SNAPSHOTS: Semaphore = Semaphore::const_new(4);

/// The id of the reasoning that led to the message at `position`.
pub(super) fn reasoning_id(thread: &ThreadId, position: u32) -> String {
    format!("r-{thread}-{position}")
}

/// The id of the call whose result is at `position`.
pub(super) fn call_id(thread: &ThreadId, position: u32) -> String {
    format!("c-{thread}-{position}")
}

/// The position in an id of `kind` that was made for `thread`.
pub(super) fn position_in(id: &str, kind: char, thread: &ThreadId) -> Option<u32> {
    id.strip_prefix(kind)?
        .strip_prefix('-')?
        .strip_prefix(thread.as_str())?
        .strip_prefix('-')?
        .parse()
        .ok()
}

/// What tells a client that a call did not succeed.
pub(super) fn status_note(status: Status) -> Value {
    if status == Status::Ok { Value::Null } else { json!({"status": status}) }
}

/// The messages for `placed`. Mail, the Bot's notes to its model and its summaries are left out.
pub(super) fn messages(
    thread: &ThreadId,
    placed: &[Placed],
    subagent: Option<&RunId>,
) -> Vec<agui::Message> {
    let mut messages = Vec::new();
    for (position, entry) in placed {
        let Entry { author, message, client_id, .. } = &**entry;
        let id = client_id.clone().unwrap_or_else(|| thread.message(*position));
        match message {
            Message::User { parts } if matches!(author, Author::Person | Author::Parent) => {
                messages.push(agui::Message::new(id, Role::User, &parts[..]));
            }
            Message::User { .. } => {}
            Message::Assistant { text, calls, reasoning, .. } => {
                if !reasoning.is_empty() {
                    messages.push(agui::Message::new(
                        reasoning_id(thread, *position),
                        Role::Reasoning,
                        reasoning.as_str(),
                    ));
                }
                let call = |(at, call): (u32, &ToolCall)| {
                    ToolCall { id: call_id(thread, at), ..call.clone() }.into()
                };
                messages.push(agui::Message::assistant(
                    id,
                    text,
                    (position + 1..).zip(calls).map(call).collect(),
                ));
            }
            Message::Tool { parts, status, .. } => {
                let metadata: Option<Map<_, _>> = status_note(*status).as_object().cloned();
                messages.push(agui::Message {
                    metadata,
                    ..agui::Message::result(id, call_id(thread, *position), parts, *status)
                });
            }
        }
    }
    messages
        .iter_mut()
        .for_each(|message| message.subagent_run_id = subagent.map(RunId::to_string));
    messages
}

/// The whole of `thread`, the steps of its last turn's descendants, and what clients have queued.
pub(super) async fn snapshot(
    store: &Store,
    thread: &ThreadId,
) -> Result<Vec<agui::Message>, StoreError> {
    let _turn = SNAPSHOTS.acquire().await;
    // First, so that one that is delivered meanwhile is not missed.
    let queued = store.queued(thread).await?;
    let start = store.thread_end(thread).await?.saturating_sub(MAX_SNAPSHOT);
    let mut all = messages(thread, &store.messages(thread, start..u32::MAX, u32::MAX).await?, None);
    let Some(last) = store.last_run(thread).await? else { return Ok(all) };
    for child in store.runs_of(&last.new.turn).await? {
        if child.new.thread != *thread && child.new.thread.is_within(thread) {
            let steps = store.messages_of(&child, child.start + 1, MAX_SNAPSHOT).await?;
            all.extend(messages(&child.new.thread, &steps, Some(&child.new.id)));
        }
    }
    for Sent { parts, client_id } in queued {
        if let Some(id) = client_id.filter(|id| all.iter().all(|message| message.id != *id)) {
            all.push(agui::Message::new(id, Role::User, &parts[..]));
        }
    }
    Ok(all)
}
