//! The one stream of [`Event`]s that a run and its descendants emit. Every view is an [`Observer`].

use std::time::Duration;

use serde_json::Value;

use super::{Ending, Entry, RunId, ThreadId, ToolCall, Usage};

/// Something that just happened in a run. A replay emits nothing.
///
/// What an event reports has been handed to the store, so a read that starts later sees it.
#[derive(Clone, Copy, Debug)]
pub enum Event<'a> {
    /// The run starts, or goes on after a pause. A subtask has a parent and a task.
    Started { thread: &'a ThreadId, bot: &'a str, parent: Option<&'a RunId>, task: &'a str },
    /// The model is being asked. Its reply will have `position`.
    Thinking { position: u32 },
    /// More of the model's reply.
    Text(&'a str),
    /// More of the model's reasoning.
    Reasoning(&'a str),
    /// The model will be asked again. The text and reasoning since `Thinking` are void.
    Retry { reason: &'a str, wait: Duration },
    /// A tool starts. Its result will have `position`.
    CallStarted { position: u32, call: &'a ToolCall },
    /// A message joined the thread. That includes each call's result.
    Message { position: u32, entry: &'a Entry },
    /// A model call used these tokens.
    Used(Usage),
    /// The state that the run shares with its client has a new value.
    State(&'a Value),
    /// The run is over.
    Ended(&'a Ending),
}

/// A view of runs.
pub trait Observer: Send + Sync {
    /// Called on the run's own task, so it must be quick.
    fn event(&self, run: &RunId, event: Event<'_>);
}
