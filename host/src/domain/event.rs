//! The one stream of [`Event`]s that a run and its descendants emit. Every view is an [`Observer`].

use std::time::Duration;

use serde_json::Value;

use super::{Ending, Entry, RunId, ThreadId, ToolCall, Usage};

/// Something that just happened in a run. A replay emits nothing.
///
/// What an event reports has been handed to the store, so a read that starts later sees it.
#[derive(Clone, Copy, Debug)]
pub enum Event<'a> {
    /// The run starts, or goes on after a pause.
    Started(&'a Who),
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
    /// This process has let go of the run and its subtasks. They have not ended.
    Paused,
    /// The run is over. This may be said more than once.
    Ended(&'a Ending),
}

/// What a view needs to know about a run.
#[derive(Clone, Debug)]
pub struct Who {
    pub thread: ThreadId,
    /// The Bots from the top run down to this one.
    pub ancestry: Vec<String>,
    pub job: Option<String>,
    /// Empty for a top run.
    pub task: String,
}

impl Who {
    /// Its own Bot.
    pub fn bot(&self) -> &str {
        self.ancestry.last().map_or("", String::as_str)
    }

    /// Whether it is a turn of the conversation itself.
    pub fn is_top(&self) -> bool {
        self.ancestry.len() <= 1
    }

    /// Its parent, as far as that follows from it. A view may meet a child while its parent is parked.
    pub fn parent(&self) -> Option<Self> {
        let ancestry = self.ancestry.split_last()?.1.into();
        Some(Self { thread: self.thread.parent()?, ancestry, job: None, task: String::new() })
    }
}

/// A view of runs.
pub trait Observer: Send + Sync {
    /// Called on the run's own task, so it must be quick.
    fn event(&self, run: &RunId, event: Event<'_>);
}
