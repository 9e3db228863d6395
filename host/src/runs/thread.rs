//! [`Thread`]: the messages of a run's thread, as far as its guest has got.
//!
//! After a resume, stored messages lie beyond that point. The guest does the same things again,
//! and each then finds its message already in place.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use serde_json::Value;

use super::error::Halt;
use crate::domain::{Answer, Author, Entry, Message, Outcome, Status, ToolCall};
use crate::sandbox::Window;
use crate::store::Placed;

/// A call of this run.
#[derive(Clone)]
pub(super) struct Pending {
    /// Where its result goes.
    pub position: u32,
    /// Which of the run's calls it is, from 1.
    pub step: u32,
    asking: Arc<Entry>,
    index: usize,
}

impl Pending {
    pub fn call(&self) -> &ToolCall {
        &self.asking.message.calls()[self.index]
    }

    /// The position of the message that made it.
    pub fn asked_at(&self) -> u32 {
        self.position - 1 - self.index as u32
    }

    /// Its result as a message.
    pub fn answered(&self, author: Author, outcome: Outcome) -> Placed {
        (self.position, Arc::new(Entry::new(author, outcome.answering(self.call()))))
    }
}

pub(super) struct Thread {
    stored: BTreeMap<u32, Arc<Entry>>,
    first_input: Range<u32>,
    /// What the guest was last started on. The Stop hook starts a job's again.
    input: Range<u32>,
    end: u32,
    /// The calls that have no result yet, and whether a batch has taken each.
    open: BTreeMap<u32, (Pending, bool)>,
    steps: u32,
    summary: Option<Arc<Entry>>,
}

impl Thread {
    pub fn new(stored: Vec<Placed>, input: Range<u32>) -> Self {
        let stored = stored.into_iter().collect();
        let mut thread = Self {
            stored,
            first_input: input.clone(),
            input,
            end: 0,
            open: BTreeMap::new(),
            steps: 0,
            summary: None,
        };
        thread.rewind();
        thread
    }

    /// Goes back to just after the run's input.
    pub fn rewind(&mut self) {
        (self.input, self.end, self.steps) = (self.first_input.clone(), self.first_input.end, 0);
        self.open.clear();
        let mut earlier = self.stored.range(..self.end).map(|(_, entry)| entry);
        self.summary = earlier.rfind(|entry| entry.summary_up_to.is_some()).cloned();
    }

    /// Makes the messages from `start` on the input.
    pub fn restart(&mut self, start: u32) {
        self.input = start..self.end;
    }

    /// Where this turn's input is.
    pub fn input_range(&self) -> Range<u32> {
        self.input.clone()
    }

    pub fn end(&self) -> u32 {
        self.end
    }

    /// The tool calls of this run so far.
    pub fn steps(&self) -> u32 {
        self.steps
    }

    pub fn summary(&self) -> Option<&Entry> {
        self.summary.as_deref()
    }

    pub fn window(&self) -> Window {
        let summary = self.summary().map(|entry| entry.message.text().into_owned());
        Window { summary, start: self.start(), turn_start: self.input.start, end: self.end }
    }

    /// The first position that no summary stands for.
    pub fn start(&self) -> u32 {
        self.summary().and_then(|entry| entry.summary_up_to).unwrap_or(0)
    }

    /// Messages before this are in the store only.
    pub fn first_loaded(&self) -> u32 {
        self.stored.keys().next().copied().unwrap_or(0)
    }

    /// The messages at `positions` that the guest has got to.
    pub fn read(
        &self,
        positions: Range<u32>,
    ) -> impl DoubleEndedIterator<Item = (u32, &Arc<Entry>)> {
        let end = positions.end.min(self.end);
        let stored = self.stored.range(positions.start.min(end)..end);
        stored.map(|(at, entry)| (*at, entry)).filter(|(at, _)| !self.open.contains_key(at))
    }

    /// The stored message at `position`, whether or not the guest has got to it.
    pub fn stored(&self, position: u32) -> Option<&Arc<Entry>> {
        self.stored.get(&position)
    }

    /// Keeps messages that have gone to the store.
    pub fn keep(&mut self, placed: impl IntoIterator<Item = Placed>) {
        self.stored.extend(placed);
    }

    /// Adds a message at the end. Returns it if it is new, and so has to be stored.
    pub fn append(&mut self, entry: Entry) -> Result<Option<Placed>, Halt> {
        let new = match self.stored(self.end) {
            Some(stored) if stored.message == entry.message => None,
            Some(_) => return Err(Halt::diverged()),
            None => Some((self.end, Arc::new(entry))),
        };
        self.keep(new.clone());
        self.advance().map(|_| new)
    }

    /// Steps over the stored message at the end, and opens its calls.
    pub fn advance(&mut self) -> Result<Arc<Entry>, Halt> {
        let entry = self.stored(self.end).ok_or_else(Halt::diverged)?.clone();
        self.end += 1;
        for index in 0..entry.message.calls().len() {
            self.steps += 1;
            let pending =
                Pending { position: self.end, step: self.steps, asking: entry.clone(), index };
            self.open.insert(self.end, (pending, false));
            self.end += 1;
        }
        if entry.summary_up_to.is_some() {
            self.summary = Some(entry.clone());
        }
        Ok(entry)
    }

    /// Steps over the stored messages before `end`.
    pub fn advance_to(&mut self, end: u32) -> Result<(), Halt> {
        while self.end < end {
            self.advance()?;
        }
        Ok(())
    }

    /// Takes the first open call that `wanted` accepts and nothing has taken yet.
    pub fn take(&mut self, from: u32, wanted: impl Fn(&ToolCall) -> bool) -> Option<Pending> {
        let mut open = self.open.range_mut(from..).map(|(_, open)| open);
        let (pending, taken) = open.find(|(pending, taken)| !taken && wanted(pending.call()))?;
        *taken = true;
        Some(pending.clone())
    }

    pub fn is_open(&self, position: u32) -> bool {
        self.open.contains_key(&position)
    }

    /// Marks a call as answered, if its result is stored.
    pub fn close(&mut self, position: u32) {
        if self.stored.contains_key(&position) {
            self.open.remove(&position);
        }
    }

    /// Gives every open call a result that says it did not run. Returns those that are new.
    pub fn close_all(&mut self) -> Vec<Placed> {
        let not_run = || Outcome::new(Status::Error, "Not run: the Bot went on without this call.");
        let mut open = std::mem::take(&mut self.open);
        open.retain(|position, _| !self.stored.contains_key(position));
        let new: Vec<_> =
            open.values().map(|(call, _)| call.answered(Author::Host, not_run())).collect();
        self.keep(new.clone());
        new
    }

    /// The result at `position`.
    pub fn outcome(&self, position: u32, with_parts: bool) -> Result<Outcome, Halt> {
        match self.stored(position).map(|entry| &entry.message) {
            Some(Message::Tool { status, parts, .. }) => Ok(Outcome {
                status: *status,
                parts: if with_parts { parts.clone() } else { Vec::new() },
            }),
            _ => Err(Halt::diverged()),
        }
    }

    /// The call whose result is at `position`.
    pub fn call_at(&self, position: u32) -> Option<&ToolCall> {
        let mut before = self.stored.range(..position);
        let (at, asking) = before.rfind(|(_, entry)| !entry.message.calls().is_empty())?;
        asking.message.calls().get((position - at - 1) as usize)
    }

    /// Whether every call has its result and no stored message lies ahead.
    pub fn is_tidy(&self) -> bool {
        self.open.is_empty() && self.stored.range(self.end..).next().is_none()
    }

    /// Adds the guest's answer, unless it is empty or is there already. Returns it if it is new.
    pub fn add_answer(&mut self, answer: &Answer) -> Result<Option<Placed>, Halt> {
        let text = answer.to_string();
        let is_there = self.last_words().is_some_and(|said| match answer {
            Answer::Text(text) => !said.is_empty() && text.ends_with(said),
            Answer::Json(value) => {
                serde_json::from_str::<Value>(said).is_ok_and(|said| said == *value)
            }
        });
        if text.is_empty() || is_there {
            return Ok(None);
        }
        self.append(Entry::new(Author::Bot, Message::assistant(text, Vec::new())))
    }

    /// The text of the last message since the input, if that is an assistant's.
    fn last_words(&self) -> Option<&str> {
        match &self.read(self.input.end..self.end).next_back()?.1.message {
            Message::Assistant { text, .. } => Some(text),
            _ => None,
        }
    }
}
