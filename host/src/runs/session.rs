//! [`Session`]: answers one run's guest. This file routes each call and serves `conversation`; the
//! other interfaces have files of their own.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use serde::Serialize;

use super::batch::HeldBatch;
use super::error::Halt;
use super::hook::Hook;
use super::journal::Journal;
use super::mailbox::Mailbox;
use super::modelling::Modelling;
use super::run::Run;
use super::thread::Thread;
use crate::domain::{Author, Blob, Entry, Mail, Message, Part, ToolSpec};
use crate::sandbox::{Call, Refusal, Role};
use crate::store::{Bell, Changes, Placed, StoreError};

/// One read gives a guest at most this many messages and, unless one is larger, bytes.
const PIECE_MESSAGES: u32 = 64;
const PIECE_BYTES: usize = 4 << 20;

pub(super) struct Session {
    pub run: Arc<Run>,
    pub journal: Journal,
    pub thread: Thread,
    pub guest: GuestState,
    pub mailbox: Mailbox,
}

/// What a guest's calls have built up, and a replay builds again.
#[derive(Default)]
pub(super) struct GuestState {
    pub held: HashMap<u32, HeldBatch>,
    pub own_tools: Vec<ToolSpec>,
    /// A call has been refused for want of steps.
    pub out_of_steps: bool,
    pub model: Modelling,
    pub hook: Hook,
}

impl Session {
    /// A run that has just begun brings its `history`. Any other is read from the store.
    pub async fn open(
        run: Arc<Run>,
        history: Option<Vec<Placed>>,
        bell: Option<Bell>,
    ) -> Result<Self, StoreError> {
        let (store, record) = (run.store(), &run.record);
        let mailbox = Mailbox::new(bell, history.is_none());
        let (messages, records) = match history {
            Some(history) => (history, Vec::new()),
            None => tokio::try_join!(
                store.working_set(&record.new.thread, record.start),
                store.journal(run.id())
            )?,
        };
        let results = messages
            .iter()
            .filter(|(at, entry)| *at > record.start && entry.author == Author::Host);
        let bytes = results.flat_map(|(_, entry)| entry.message.parts()).map(Part::size).sum();
        run.tree.result_bytes.fetch_add(bytes, Relaxed);
        Ok(Self {
            journal: Journal::new(records, record.new.created_at.as_millisecond()),
            thread: Thread::new(messages, record.start..record.start + record.new.inputs.messages),
            guest: GuestState::default(),
            mailbox,
            run,
        })
    }

    /// What a fresh sandbox starts on: the parts, and the mail among them.
    pub fn input(&self) -> (Vec<Part>, Vec<String>) {
        let input = || self.thread.read(self.thread.input_range()).map(|(_, entry)| entry);
        let parts = match &self.run.record.new.inputs.task {
            Some(task) if self.run.role() == Role::Subtask => vec![Part::text(task)],
            _ => input().flat_map(|entry| entry.message.parts()).cloned().collect(),
        };
        (parts, input().filter_map(|entry| Mail::json_in(entry)).collect())
    }

    /// Goes back to the start, for a fresh sandbox to replay.
    pub fn rewind(&mut self) {
        self.journal.rewind();
        self.thread.rewind();
        self.guest = GuestState::default();
    }

    pub async fn serve(&mut self, call: Call) -> Result<(), Halt> {
        // These two read only what earlier records determine.
        if !matches!(call, Call::View(..) | Call::Read(..)) {
            self.journal.begin(&call)?;
        }
        match call {
            Call::View(reply) => reply.send(self.thread.window()),
            Call::Read(start, end, reply) => reply.send(self.read(start, end).await?),
            Call::Append(message, reply) => {
                let is_new = !self.journal.is_replaying();
                self.append(Entry::new(Author::Bot, message))?;
                if is_new {
                    self.reply_to_parent(self.thread.end() - 1).await?;
                }
                reply.send(());
            }
            Call::Compact(start, summary, reply) => reply.send(self.compact(start, summary)?),
            Call::Complete(options, reply) => reply.send(self.complete(options).await?),
            Call::CompleteQuietly(messages, options, reply) => {
                reply.send(self.complete_quietly(messages, options).await?);
            }
            Call::ListTools(reply) => reply.send(self.list_tools()?),
            Call::Batch(calls, with_parts, reply) => {
                reply.send(self.batch(calls, with_parts).await?)
            }
            Call::Ask(batch, reply) => reply.send(self.ask(batch).await?),
            Call::Offer(tools, reply) => reply.send(self.offer(tools)?),
            Call::Answer(id, parts, is_error, reply) => {
                reply.send(self.answer(&id, parts, is_error)?)
            }
            Call::GetApplication(reply) => reply.send(self.application()?),
            Call::ShareState(state, reply) => reply.send(self.share_state(state)?),
            Call::GetState(scope, key, reply) => reply.send(self.get_state(scope, key).await?),
            Call::SetState(scope, key, value, expected, reply) => {
                reply.send(self.set_state(scope, key, value, expected).await?);
            }
        }
        Ok(())
    }

    /// Ends the guest's call: stores its record with the `messages` that it added.
    pub fn commit(&mut self, result: &impl Serialize, messages: Vec<Placed>) -> Result<(), Halt> {
        match self.journal.record(result) {
            Some(record) => {
                self.store(Changes { record: Some(record), ..self.run.changes(messages) })
            }
            None if messages.is_empty() => Ok(()),
            None => Err(Halt::diverged()),
        }
    }

    pub fn store(&self, changes: Changes) -> Result<(), Halt> {
        Ok(self.run.save(changes)?)
    }

    fn append(&mut self, entry: Entry) -> Result<(), Halt> {
        let new = self.thread.append(entry)?;
        self.commit(&(), new.into_iter().collect())
    }

    async fn read(&self, start: u32, end: u32) -> Result<Vec<Placed>, Halt> {
        let loaded = self.thread.first_loaded();
        let mut piece = if start < loaded {
            let thread = &self.run.record.new.thread;
            self.run.store().messages(thread, start..end.min(loaded), PIECE_MESSAGES).await?
        } else {
            let messages = self.thread.read(start..end).take(PIECE_MESSAGES as usize);
            messages.map(|(position, entry)| (position, entry.clone())).collect()
        };
        let mut bytes = 0;
        piece.retain(|(_, entry)| {
            let has_room = bytes < PIECE_BYTES;
            bytes +=
                entry.message.text_size() + entry.message.blobs().map(Blob::size).sum::<usize>();
            has_room
        });
        Ok(piece)
    }

    fn compact(&mut self, start: u32, summary: String) -> Result<Result<(), Refusal>, Halt> {
        let (earliest, end) = (self.thread.start(), self.thread.end());
        if !(earliest..=end).contains(&start) {
            self.commit(&(), Vec::new())?;
            return Ok(Err(Refusal::Invalid(format!("`start` must be from {earliest} to {end}"))));
        }
        let mut whole = self.thread.read(start..end);
        let first = whole.find(|(_, entry)| !matches!(entry.message, Message::Tool { .. }));
        let summary_up_to = Some(first.map_or(end, |(position, _)| position));
        drop(whole);
        self.guest.model.forget_size();
        self.append(Entry { summary_up_to, ..Entry::new(Author::Bot, Message::user(summary)) })
            .map(Ok)
    }

    fn list_tools(&mut self) -> Result<Vec<ToolSpec>, Halt> {
        if let Some(tools) = self.journal.replayed()? {
            return Ok(tools);
        }
        let offered = self.run.equipment().catalog.offered(self.run.menu());
        let tools: Vec<_> =
            offered.map(|tool| &tool.spec).chain(&self.run.surface.lock().tools).cloned().collect();
        self.commit(&tools, Vec::new()).map(|()| tools)
    }
}
