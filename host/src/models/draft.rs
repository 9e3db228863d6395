//! [`Draft`]: a reply while it arrives. Each API's reader adds text, reasoning and [`Call`]s to it,
//! and it becomes the [`Completion`].

use rand::distr::{Alphanumeric, SampleString};
use serde_json::Value;

use super::failure::Failure;
use super::layout::{self, Slot};
use super::types::OnDelta;
use super::{Completion, Delta, Finish};
use crate::domain::{Echo, Message, ToolCall, Usage};

/// Far above what any model writes, so that only a server gone wrong meets them.
const MAX_CALLS: usize = 1000;
const MAX_BLOCKS: usize = 10_000;
const MAX_SIZE: usize = 16 << 20;

/// A tool call, as far as it has come. Any field may still be empty.
#[derive(Default)]
pub struct Call {
    pub id: String,
    /// The server's number for it.
    pub index: Option<u64>,
    pub name: String,
    pub args: String,
}

/// The reply so far.
pub struct Draft<'a> {
    on_delta: &'a mut OnDelta<'a>,
    text: String,
    reasoning: String,
    pub calls: Vec<Call>,
    pub slots: Vec<Slot>,
    pub usage: Usage,
    /// What the server gave as the reason to end, once it has.
    pub finish: Option<Finish>,
    /// The model said that it will not answer.
    pub refused: bool,
}

impl<'a> Draft<'a> {
    /// An empty reply that reports its growth to `on_delta`.
    pub fn new(on_delta: &'a mut OnDelta<'a>) -> Self {
        Self {
            on_delta,
            text: String::new(),
            reasoning: String::new(),
            calls: Vec::new(),
            slots: Vec::new(),
            usage: Usage::default(),
            finish: None,
            refused: false,
        }
    }

    /// Adds to the answer.
    pub fn say(&mut self, text: &str) {
        if text.is_empty() {
            return;
        }
        match self.slots.last_mut() {
            Some(Slot::Text { len, .. }) => *len += text.len(),
            _ => self.slots.push(Slot::Text { len: text.len(), phase: None }),
        }
        self.text.push_str(text);
        (self.on_delta)(Delta::Text(text));
    }

    /// Adds to the readable reasoning.
    pub fn think(&mut self, text: &str) {
        if !text.is_empty() {
            self.reasoning.push_str(text);
            (self.on_delta)(Delta::Reasoning(text));
        }
    }

    /// Sets the next reasoning apart from what there is.
    pub fn new_thought(&mut self) {
        if !self.reasoning.is_empty() && !self.reasoning.ends_with("\n\n") {
            self.think("\n\n");
        }
    }

    /// The answer so far.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The readable reasoning so far.
    pub fn reasoning(&self) -> &str {
        &self.reasoning
    }

    /// Starts a call and gives its place in `calls`.
    pub fn open_call(&mut self, call: Call) -> usize {
        self.slots.push(Slot::Call);
        self.calls.push(call);
        self.calls.len() - 1
    }

    /// Starts a block and gives its place in `slots`.
    pub fn open_slot(&mut self, slot: Slot) -> usize {
        self.slots.push(slot);
        self.slots.len() - 1
    }

    /// Fails if the reply has outgrown its limits.
    pub fn check_size(&self) -> Result<(), Failure> {
        let args: usize = self.calls.iter().map(|call| call.args.len()).sum();
        let limit = if self.calls.len() > MAX_CALLS {
            format!("{MAX_CALLS} tool calls")
        } else if self.slots.len() > MAX_BLOCKS {
            format!("{MAX_BLOCKS} blocks")
        } else if self.text.len() + self.reasoning.len() + args > MAX_SIZE {
            format!("{} MiB", MAX_SIZE >> 20)
        } else {
            return Ok(());
        };
        Err(Failure::TooLarge(limit))
    }

    /// Whether a token limit ended the reply, which voids its calls.
    pub fn is_cut(&self) -> bool {
        self.finish == Some(Finish::Length)
    }

    /// The echo for an API that wants its blocks back in order.
    pub fn take_layout(&mut self) -> Option<Value> {
        layout::echo(std::mem::take(&mut self.slots), !self.is_cut())
    }

    /// The finished reply.
    pub fn complete(self, origin: &str, echo: Option<Value>) -> Completion {
        let finish = match self.finish {
            Some(Finish::Length) => Finish::Length,
            // Several servers say "stop" after calls, and some say "tool_calls" after none.
            _ if !self.calls.is_empty() => Finish::ToolCalls,
            finish if self.refused || finish == Some(Finish::Filtered) => Finish::Filtered,
            _ => Finish::Stop,
        };
        let calls = if finish == Finish::ToolCalls { settle(self.calls) } else { Vec::new() };
        let echo = echo.map(|data| Echo { origin: origin.to_owned(), data });
        let message =
            Message::Assistant { text: self.text, calls, reasoning: self.reasoning, echo };
        Completion { message, usage: self.usage, finish }
    }
}

/// Gives each call an id of its own, and arguments.
fn settle(drafts: Vec<Call>) -> Vec<ToolCall> {
    let mut calls: Vec<ToolCall> = Vec::with_capacity(drafts.len());
    for Call { mut id, name, mut args, .. } in drafts {
        if id.is_empty() || calls.iter().any(|call| call.id == id) {
            // The one form that every provider takes.
            id = Alphanumeric.sample_string(&mut rand::rng(), 9);
        }
        if matches!(args.trim(), "" | "null") {
            args = "{}".into();
        }
        calls.push(ToolCall { id, name, args });
    }
    calls
}
