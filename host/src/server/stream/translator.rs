//! [`Translator`]: turns a tree's events into AG-UI's. Each run has a [`Lane`], which knows what it
//! has open.

use std::collections::HashSet;

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::wire::Wire;
use crate::agui::{self, Event as Out, SubagentOutcome};
use crate::domain::{
    Answer, Author, Ending, Entry, Event, Message, RunId, ThreadId, ToolCall, Usage, Who,
};
use crate::server::history::{call_id, reasoning_id, status_note};

/// Whose stream it is.
pub(in crate::server) struct Identity {
    pub thread: ThreadId,
    pub run_id: String,
    /// The provider's name for the Bot's model.
    pub model: Option<String>,
    /// The client's own tools. A call of one is held back until the stream ends for its sake, so
    /// that the client never runs it while an approval is pending.
    pub client_tools: HashSet<String>,
}

pub(super) struct Translator {
    pub wire: Wire,
    pub identity: Identity,
    pub lanes: IndexMap<RunId, Lane>,
    pub usage: Usage,
    /// What was streamed of some reply is not what the reply came to be.
    pub is_astray: bool,
    /// Until it is opened, the ids of the messages that it has written about.
    touched: Option<HashSet<String>>,
    /// The ids of the messages that the client got in a snapshot.
    pub known: HashSet<String>,
}

pub(super) struct Lane {
    thread: ThreadId,
    /// `None` for the run on the stream's own thread.
    pub subagent: Option<RunId>,
    /// The ids of the reply in progress and of its reasoning.
    ids: (String, String),
    open: Option<Kind>,
    /// How many bytes of that reply's text and reasoning have been written.
    written: [usize; 2],
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Text,
    Reasoning,
}

impl Translator {
    pub fn new(identity: Identity) -> Self {
        let (wire, lanes, usage, known) = Default::default();
        Self {
            wire,
            identity,
            lanes,
            usage,
            is_astray: false,
            touched: Some(HashSet::new()),
            known,
        }
    }

    /// A message is either in the snapshot or in the events, whichever way the race between them went.
    pub fn open(&mut self, snapshot: Option<Vec<agui::Message>>) {
        let (gathered, touched) =
            (std::mem::take(&mut self.wire), self.touched.take().unwrap_or_default());
        let Identity { thread, run_id, .. } = &self.identity;
        self.wire.write(
            None,
            Out::RunStarted { thread_id: thread.as_str(), run_id, protocol_version: agui::VERSION },
        );
        if let Some(mut messages) = snapshot {
            messages.retain(|message| !touched.contains(&message.id));
            self.wire.write(None, Out::MessagesSnapshot { messages: &messages });
            self.known = messages.into_iter().map(|message| message.id).collect();
        }
        self.wire.append(gathered);
    }

    pub fn translate(&mut self, run: &RunId, event: Event) {
        if let Event::Started(who) = event {
            return self.start(run, who);
        }
        let Some(lane) = self.lanes.get_mut(run) else { return };
        let wire = &mut self.wire;
        match event {
            Event::Thinking { position } => {
                self.is_astray |= lane.written != [0; 2];
                lane.expect(wire, position);
                self.touched
                    .iter_mut()
                    .for_each(|touched| touched.extend([lane.ids.0.clone(), lane.ids.1.clone()]));
            }
            Event::Text(more) => lane.write(wire, Kind::Text, more),
            Event::Reasoning(more) => lane.write(wire, Kind::Reasoning, more),
            Event::Retry { reason, wait } => {
                lane.close(wire);
                let value = json!({"reason": reason, "seconds": wait.as_secs_f64()});
                wire.write(lane.subagent.as_ref(), Out::Custom { name: "bothy.retry", value });
            }
            Event::Message { position, entry } => self.message(run, position, entry),
            Event::Used(usage) => self.usage += usage,
            Event::State(snapshot) => wire.write(None, Out::StateSnapshot { snapshot }),
            Event::Ended(ending) => {
                self.is_astray |= matches!(ending, Ending::Failed(_)) && lane.written != [0; 2];
                lane.end(wire, ending);
                self.lanes.shift_remove(run);
            }
            Event::Started(_) | Event::Paused | Event::CallStarted { .. } => {}
        }
    }

    /// Opens the lane of `run`, after those of any ancestors that are parked.
    pub fn start(&mut self, run: &RunId, who: &Who) {
        let thread = &who.thread;
        if self.lanes.contains_key(run) || !thread.is_within(&self.identity.thread) {
            return;
        }
        let mut subagent = None;
        if *thread != self.identity.thread {
            let (Some(parent), Some(above), Some(at)) =
                (run.parent(), who.parent(), run.position())
            else {
                return;
            };
            self.start(&parent, &above);
            let mut metadata = json!({"threadId": thread});
            who.job.iter().for_each(|job| metadata["job"] = job.as_str().into());
            let started = Out::SubagentStarted {
                name: who.bot(),
                description: &who.task,
                parent_tool_call_id: &call_id(&above.thread, at),
                parent_subagent_run_id: (above.thread != self.identity.thread)
                    .then_some(parent.as_str()),
                metadata,
            };
            self.wire.write(Some(run), started);
            subagent = Some(run.clone());
        }
        self.lanes.insert(
            run.clone(),
            Lane {
                thread: thread.clone(),
                subagent,
                ids: Default::default(),
                open: None,
                written: [0; 2],
            },
        );
    }

    fn message(&mut self, run: &RunId, position: u32, entry: &Entry) {
        let (lane, wire) = (&mut self.lanes[run], &mut self.wire);
        let id = entry.client_id.clone().unwrap_or_else(|| lane.thread.message(position));
        if self.known.contains(&id) {
            return;
        }
        let is_top = lane.subagent.is_none();
        let is_held_back = |name: &String| is_top && self.identity.client_tools.contains(name);
        match &entry.message {
            Message::Assistant { text, calls, reasoning, .. } => {
                if lane.ids.0 != id {
                    lane.expect(wire, position);
                }
                for (kind, whole) in [(Kind::Reasoning, reasoning), (Kind::Text, text)] {
                    match lane.written[kind as usize] {
                        0 => lane.write(wire, kind, whole),
                        written => self.is_astray |= written != whole.len(),
                    }
                }
                lane.close(wire);
                lane.written = [0; 2];
                for (at, call) in
                    (position + 1..).zip(calls).filter(|(_, call)| !is_held_back(&call.name))
                {
                    write_call(wire, lane.subagent.as_ref(), &call_id(&lane.thread, at), call, &id);
                }
                self.touched
                    .iter_mut()
                    .for_each(|touched| touched.extend([id.clone(), lane.ids.1.clone()]));
            }
            Message::Tool { name, parts, status, .. } if !is_held_back(name) => {
                let (tool_call_id, content) = (&call_id(&lane.thread, position), parts[..].into());
                wire.write(
                    lane.subagent.as_ref(),
                    Out::ToolCallResult {
                        message_id: &id,
                        tool_call_id,
                        content,
                        metadata: status_note(*status),
                    },
                );
                self.touched.iter_mut().for_each(|touched| _ = touched.insert(id.clone()));
            }
            // A queued message may be another client's.
            Message::User { .. } => self.is_astray |= entry.author == Author::Person,
            Message::Tool { .. } => {}
        }
    }
}

pub(super) fn write_call(
    wire: &mut Wire,
    subagent: Option<&RunId>,
    tool_call_id: &str,
    call: &ToolCall,
    parent_message_id: &str,
) {
    wire.write(
        subagent,
        Out::ToolCallStart { tool_call_id, tool_call_name: &call.name, parent_message_id },
    );
    wire.write(subagent, Out::ToolCallArgs { tool_call_id, delta: &call.args });
    wire.write(subagent, Out::ToolCallEnd { tool_call_id });
}

impl Lane {
    /// Gets ready for the reply at `position`.
    fn expect(&mut self, wire: &mut Wire, position: u32) {
        self.close(wire);
        self.ids = (self.thread.message(position), reasoning_id(&self.thread, position));
        self.written = [0; 2];
    }

    fn write(&mut self, wire: &mut Wire, kind: Kind, delta: &str) {
        if delta.is_empty() {
            return;
        }
        let opens = self.open != Some(kind);
        if opens {
            self.close(wire);
        }
        let (subagent, (text, reasoning)) = (self.subagent.as_ref(), &self.ids);
        if kind == Kind::Text {
            if opens {
                wire.write(subagent, Out::TextMessageStart { message_id: text, role: "assistant" });
            }
            wire.write(subagent, Out::TextMessageContent { message_id: text, delta });
        } else {
            if opens {
                wire.write(subagent, Out::ReasoningStart { message_id: reasoning });
                wire.write(
                    subagent,
                    Out::ReasoningMessageStart { message_id: reasoning, role: "reasoning" },
                );
            }
            wire.write(subagent, Out::ReasoningMessageContent { message_id: reasoning, delta });
        }
        self.open = Some(kind);
        self.written[kind as usize] += delta.len();
    }

    /// Ends the message that it has open.
    pub fn close(&mut self, wire: &mut Wire) {
        let (subagent, (text, reasoning)) = (self.subagent.as_ref(), &self.ids);
        match self.open.take() {
            Some(Kind::Text) => wire.write(subagent, Out::TextMessageEnd { message_id: text }),
            Some(Kind::Reasoning) => {
                wire.write(subagent, Out::ReasoningMessageEnd { message_id: reasoning });
                wire.write(subagent, Out::ReasoningEnd { message_id: reasoning });
            }
            None => {}
        }
    }

    fn end(&mut self, wire: &mut Wire, ending: &Ending) {
        self.close(wire);
        if self.subagent.is_some() {
            let finished =
                |result| Out::SubagentFinished { outcome: SubagentOutcome::Success, result };
            let event = match ending {
                Ending::Failed(message) => Out::SubagentError { message, code: "failed" },
                Ending::Stopped => {
                    Out::SubagentError { message: "it was stopped", code: "stopped" }
                }
                other => finished(result_of(other)),
            };
            wire.write(self.subagent.as_ref(), event);
        }
    }
}

/// A run's return value. It is null if it has none.
pub(super) fn result_of(ending: &Ending) -> Value {
    match ending {
        Ending::Done(Answer::Text(text)) => text.as_str().into(),
        Ending::Done(Answer::Json(value)) => value.clone(),
        Ending::HandedBack { actions, done } => json!({"handedBack": actions, "done": done}),
        Ending::Failed(_) | Ending::Stopped => Value::Null,
    }
}
