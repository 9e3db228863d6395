//! Writes a thread as a remote agent's input. The agent's own messages go back as it wrote them, and
//! the answers to its interrupts become `resume` entries.

use serde_json::{Value, json};

use super::{ORIGIN, RemoteRequest};
use crate::agui::{self, Input, Resume, ResumeStatus, Role};
use crate::domain::{ContextItem, Message, REMOTE_INTERRUPT, Status, text_of};

pub(super) fn input(request: RemoteRequest) -> Input {
    let RemoteRequest {
        thread,
        run_id,
        instructions,
        messages: entries,
        tools,
        mut context,
        state,
        opens_turn,
    } = request;
    let (mut messages, mut resume) = (Vec::new(), Vec::new());
    if !instructions.is_empty() {
        // Some frameworks drop a client's system message, and others never show the context.
        messages.push(agui::Message::new(
            format!("{thread}-instructions"),
            Role::System,
            instructions,
        ));
        context.insert(
            0,
            ContextItem { description: "Standing instructions".into(), value: instructions.into() },
        );
    }
    for (index, entry) in entries.iter().enumerate() {
        // The same on every request, since agents that keep a thread merge messages by id.
        let id = format!("{thread}-{index}");
        match &entry.message {
            Message::User { parts } => {
                messages.push(agui::Message::new(id, Role::User, &parts[..]))
            }
            Message::Assistant { text, calls, echo, .. } => {
                resume.clear();
                let own = echo.as_ref().filter(|echo| echo.origin == ORIGIN);
                let rebuilt = || {
                    vec![agui::Message::assistant(
                        id,
                        text,
                        calls.iter().cloned().map(Into::into).collect(),
                    )]
                };
                messages.extend(
                    own.and_then(|echo| serde_json::from_value(echo.data.clone()).ok())
                        .unwrap_or_else(rebuilt),
                );
            }
            Message::Tool { call_id, name, parts, status } if name == REMOTE_INTERRUPT => {
                let (status, payload) = match status {
                    Status::Ok => {
                        (ResumeStatus::Resolved, text_of(parts).parse().unwrap_or_default())
                    }
                    _ => (ResumeStatus::Cancelled, Value::Null),
                };
                resume.push(Resume { interrupt_id: call_id.clone(), status, payload });
            }
            Message::Tool { call_id, parts, status, .. } => {
                messages.push(agui::Message::result(id, call_id.clone(), parts, *status));
            }
        }
    }
    // A yes from an earlier turn is void: that turn was stopped, or the agent may have used it.
    if opens_turn {
        resume.iter_mut().for_each(|entry| {
            (entry.status, entry.payload) = (ResumeStatus::Cancelled, Value::Null)
        });
    }
    Input {
        thread_id: thread.to_string(),
        run_id,
        protocol_version: Some(agui::VERSION.into()),
        messages,
        tools: tools.into_iter().map(Into::into).collect(),
        context,
        state: if state.is_null() { json!({}) } else { state },
        forwarded_props: json!({}),
        resume,
    }
}
