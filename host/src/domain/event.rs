//! The one stream of [`Event`]s that a run and its descendants emit. Every view is an [`Observer`].

use std::time::Duration;

use super::{Ending, Entry, RunId, ThreadId, ToolCall};

/// Something that just happened in a run. A replay emits nothing.
#[derive(Clone, Copy, Debug)]
pub enum Event<'a> {
    /// The run starts, or goes on after a pause. A subtask has a parent and a task.
    Started { thread: &'a ThreadId, bot: &'a str, parent: Option<&'a RunId>, task: &'a str },
    /// The model is being asked.
    Thinking,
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
    /// The run is over.
    Ended(&'a Ending),
}

/// A view of runs.
pub trait Observer: Send + Sync {
    /// Called on the run's own task, so it must be quick.
    fn event(&self, run: &RunId, event: Event<'_>);
}
