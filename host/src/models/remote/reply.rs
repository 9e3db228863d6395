//! [`Reply`]: gathers a remote agent's events into its messages, and those into one completion.

use std::collections::HashSet;

use serde::Deserialize;
use serde_json::{Value, json};

use super::state::SharedState;
use super::{ORIGIN, RemoteReply};
use crate::agui::{self, Call, Content, Input, Interrupt, Outcome, Role, TokenUsage};
use crate::domain::{Echo, Message, REMOTE_INTERRUPT, Secrets, ToolCall, Usage};
use crate::models::{Completion, Delta, Finish};

const MAX_MESSAGES: usize = 10_000;

/// Any event. Each kind uses a few of these fields.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Event {
    #[serde(rename = "type")]
    kind: String,
    subagent_run_id: Option<String>,
    message_id: Option<String>,
    parent_message_id: Option<String>,
    tool_call_id: Option<String>,
    tool_call_name: Option<String>,
    role: Option<Role>,
    delta: Value,
    content: Option<Content>,
    snapshot: Value,
    messages: Vec<agui::Message>,
    outcome: Value,
    result: Value,
    usage: Option<Vec<TokenUsage>>,
    message: Option<String>,
    entity_id: Option<String>,
    encrypted_value: Option<String>,
}

pub(super) struct Reply {
    /// The ids of the messages that were sent, which a snapshot repeats.
    sent: HashSet<String>,
    run_id: String,
    messages: Vec<agui::Message>,
    state: SharedState,
    /// The message whose text was last passed on.
    speaking: Option<String>,
    /// The last terminal event. A stream may replay earlier runs before the one asked for.
    end: Option<Event>,
}

impl Reply {
    pub fn new(input: Input) -> Self {
        let sent = input.messages.into_iter().map(|message| message.id).collect();
        let (run_id, state) = (input.run_id, SharedState::new(input.state));
        Self { sent, run_id, messages: Vec::new(), state, speaking: None, end: None }
    }

    pub fn read(&mut self, data: &str, on_delta: &mut dyn FnMut(Delta<'_>)) -> Result<(), String> {
        let mut event: Event = serde_json::from_str(data)
            .map_err(|error| format!("it sent a malformed event: {error}"))?;
        if self.messages.len() > MAX_MESSAGES {
            return Err("it sent more than 10,000 messages".into());
        }
        let delta = event.delta.as_str().unwrap_or_default();
        match event.kind.as_str() {
            "RUN_STARTED" => self.end = None,
            "RUN_FINISHED" | "RUN_ERROR" => self.end = Some(event),
            "TEXT_MESSAGE_START" | "TEXT_MESSAGE_CONTENT" | "TEXT_MESSAGE_CHUNK" => {
                let message = self.write(&event, event.role.unwrap_or_default(), delta);
                if is_its_own_word(message) && !delta.is_empty() {
                    let id = message.id.clone();
                    if self.speaking.replace(id.clone()).is_some_and(|last| last != id) {
                        on_delta(Delta::Text("\n\n"));
                    }
                    on_delta(Delta::Text(delta));
                }
            }
            "REASONING_MESSAGE_CONTENT" | "REASONING_MESSAGE_CHUNK" => {
                let is_its_own =
                    self.write(&event, Role::Reasoning, delta).subagent_run_id.is_none();
                on_delta(Delta::Reasoning(if is_its_own { delta } else { "" }));
            }
            "TOOL_CALL_START" | "TOOL_CALL_ARGS" | "TOOL_CALL_CHUNK" => {
                self.call(&event)?.function.arguments += delta
            }
            "TOOL_CALL_RESULT" => {
                let content = event.content.take().unwrap_or("".into());
                let message = self.message(
                    event.message_id.as_ref().or(event.tool_call_id.as_ref()),
                    Role::Tool,
                    &event,
                );
                (message.content, message.tool_call_id) = (Some(content), event.tool_call_id);
            }
            "REASONING_ENCRYPTED_VALUE" => self.keep_encrypted(event),
            "MESSAGES_SNAPSHOT" => {
                event.messages.retain(|message| !self.sent.contains(&message.id));
                self.messages = event.messages;
            }
            "STATE_SNAPSHOT" => self.state.replace(event.snapshot),
            "STATE_DELTA" => {
                let patch: json_patch::Patch = serde_json::from_value(event.delta)
                    .map_err(|error| format!("it sent a malformed patch: {error}"))?;
                self.state.patch(&patch)?;
            }
            _ => {}
        }
        Ok(())
    }

    pub fn has_ended(&self) -> bool {
        self.end.is_some()
    }

    /// `None` if the stream had no terminal event. The error is the agent's own.
    pub fn finish(mut self, secrets: &Secrets) -> Option<Result<RemoteReply, String>> {
        let end = self.end.take()?;
        let interrupts = match serde_json::from_value(end.outcome) {
            _ if end.kind == "RUN_ERROR" => return Some(Err(end.message.unwrap_or_default())),
            Ok(Outcome::Cancelled) => return Some(Err("it cancelled the run".into())),
            Ok(Outcome::Interrupt { interrupts }) => interrupts,
            _ => Vec::new(),
        };
        self.messages.retain(|message| {
            matches!(message.role, Role::Assistant | Role::Tool | Role::Reasoning)
        });
        let mut text = self.text(is_its_own_word);
        if text.is_empty() && !end.result.is_null() {
            text = end.result.as_str().map_or_else(|| end.result.to_string(), Into::into);
        }
        let calls = self.calls(interrupts);
        let mut usage = Usage::default();
        end.usage.into_iter().flatten().for_each(|more| usage += more.into());
        let finish = if calls.is_empty() { Finish::Stop } else { Finish::ToolCalls };
        // A secret that came in pieces is whole only now.
        let data = secrets.mask(json!(self.messages).to_string()).parse().unwrap_or_default();
        let message = Message::Assistant {
            text: secrets.mask(text),
            calls: calls
                .into_iter()
                .map(|call| ToolCall { args: secrets.mask(call.args), ..call })
                .collect(),
            reasoning: secrets.mask(self.text(|message| message.role == Role::Reasoning)),
            echo: Some(Echo { origin: ORIGIN.into(), data }),
        };
        let state = self.state.if_changed();
        Some(Ok(RemoteReply { completion: Completion { message, usage, finish }, state }))
    }

    fn text(&self, wanted: impl Fn(&agui::Message) -> bool) -> String {
        let texts = self
            .messages
            .iter()
            .filter(|message| wanted(message))
            .filter_map(|message| message.content.as_ref()?.as_text());
        texts.filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n\n")
    }

    /// The calls that it left to us, and then its interrupts, each with the call that it is about.
    fn calls(&self, interrupts: Vec<Interrupt>) -> Vec<ToolCall> {
        let answered = self.messages.iter().filter_map(|message| message.tool_call_id.as_ref());
        let mut not_ours: HashSet<_> = answered
            .chain(interrupts.iter().filter_map(|each| each.tool_call_id.as_ref()))
            .collect();
        let all = || self.messages.iter().flat_map(agui::Message::calls);
        let left =
            all().filter(|call| not_ours.insert(&call.id)).map(|Call { id, function, .. }| {
                // Only an interrupt may have that name.
                let name = if function.name == REMOTE_INTERRUPT {
                    format!("{REMOTE_INTERRUPT}_")
                } else {
                    function.name.clone()
                };
                ToolCall { id: id.clone(), name, args: function.arguments.clone() }
            });
        let mut calls: Vec<_> = left.collect();
        calls.extend(interrupts.iter().map(|interrupt| {
            let mut args = json!(interrupt);
            if let Some(call) = all().find(|call| Some(&call.id) == interrupt.tool_call_id.as_ref())
            {
                args["call"] = json!(call.function);
            }
            ToolCall {
                id: interrupt.id.clone(),
                name: REMOTE_INTERRUPT.into(),
                args: args.to_string(),
            }
        }));
        calls
    }

    /// The message with `id`, made if need be. A chunk with no id continues the last of its role.
    fn message(&mut self, id: Option<&String>, role: Role, event: &Event) -> &mut agui::Message {
        let same_kind = |message: &agui::Message| {
            (message.role == Role::Reasoning) == (role == Role::Reasoning)
        };
        let wanted = |message: &agui::Message| {
            id.map_or(message.role == role, |id| message.id == *id && same_kind(message))
        };
        let index = self.messages.iter().rposition(wanted).unwrap_or_else(|| {
            let id =
                id.cloned().unwrap_or_else(|| format!("{}-{}", self.run_id, self.messages.len()));
            self.messages.push(agui::Message {
                id,
                role,
                subagent_run_id: event.subagent_run_id.clone(),
                ..Default::default()
            });
            self.messages.len() - 1
        });
        &mut self.messages[index]
    }

    fn write(&mut self, event: &Event, role: Role, more: &str) -> &agui::Message {
        let message = self.message(event.message_id.as_ref(), role, event);
        if let Content::Text(text) = message.content.get_or_insert("".into()) {
            text.push_str(more);
        }
        message
    }

    fn call(&mut self, event: &Event) -> Result<&mut Call, String> {
        let wanted = |call: &Call| event.tool_call_id.as_ref().is_none_or(|id| call.id == *id);
        if !self.messages.iter().rev().flat_map(agui::Message::calls).any(wanted)
            && let (Some(id), Some(name)) = (&event.tool_call_id, &event.tool_call_name)
        {
            // Calls that name no message belong together, as a model's API needs them to.
            let last = self
                .messages
                .last()
                .filter(|last| last.role == Role::Assistant)
                .map(|last| last.id.clone());
            let parent =
                event.parent_message_id.clone().or(last).unwrap_or_else(|| format!("{id}-message"));
            let call = ToolCall { id: id.clone(), name: name.clone(), args: String::new() };
            self.message(Some(&parent), Role::Assistant, event)
                .tool_calls
                .get_or_insert_default()
                .push(call.into());
        }
        self.all_calls()
            .rfind(|call| wanted(call))
            .ok_or_else(|| "it continued a tool call that it never started".into())
    }

    fn all_calls(&mut self) -> impl DoubleEndedIterator<Item = &mut Call> {
        self.messages.iter_mut().flat_map(|message| message.tool_calls.iter_mut().flatten())
    }

    fn keep_encrypted(&mut self, Event { entity_id, encrypted_value, .. }: Event) {
        if let Some(message) =
            self.messages.iter_mut().rfind(|message| Some(&message.id) == entity_id.as_ref())
        {
            message.encrypted_value = encrypted_value;
        } else if let Some(call) =
            self.all_calls().rfind(|call| Some(&call.id) == entity_id.as_ref())
        {
            call.encrypted_value = encrypted_value;
        }
    }
}

/// Whether the agent itself says this to the person, rather than a subagent of its own.
fn is_its_own_word(message: &agui::Message) -> bool {
    message.role == Role::Assistant && message.subagent_run_id.is_none()
}
