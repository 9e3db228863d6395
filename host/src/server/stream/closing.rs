//! How a stream ends: where its turn came to [`Rest`], as AG-UI's terminal event.

use serde_json::{Value, json};

use super::translator::{Translator, result_of, write_call};
use crate::agui::{self, Event, Interrupt, Outcome, SubagentOutcome, TokenUsage};
use crate::domain::{Ending, REMOTE_INTERRUPT, ThreadId, Usage, Who};
use crate::server::history::call_id;
use crate::store::{Approval, Awaited};

/// Where a turn has got to when nothing more will happen by itself.
pub(in crate::server) enum Rest {
    Ended(Ending),
    Answer(Vec<Approval>),
    Client(Vec<Awaited>),
    /// It goes on, and nobody is waiting here to see how.
    Elsewhere,
    /// The server could not see it through. It has not ended.
    Trouble(String),
}

impl Translator {
    pub fn close(&mut self, rest: &Rest, snapshot: Option<Vec<agui::Message>>) {
        if let Rest::Answer(requests) = rest {
            for Approval { run_id, request, .. } in requests {
                let (thread, ancestry, job) =
                    (request.thread_id.clone(), request.ancestry.clone(), request.job.clone());
                self.start(run_id, &Who { thread, ancestry, job, task: String::new() });
            }
        }
        for mut lane in std::mem::take(&mut self.lanes).into_values().rev() {
            lane.close(&mut self.wire);
            if let Some(subagent) = &lane.subagent {
                self.wire.write(
                    Some(subagent),
                    Event::SubagentFinished {
                        outcome: SubagentOutcome::Suspended,
                        result: Value::Null,
                    },
                );
            }
        }
        let pending_tool_call_ids = match rest {
            Rest::Client(calls) => calls.iter().map(|call| self.hand_over(call)).collect(),
            _ => Vec::new(),
        };
        snapshot
            .iter()
            .for_each(|messages| self.wire.write(None, Event::MessagesSnapshot { messages }));
        let thread = self.identity.thread.clone();
        let (outcome, result) = match rest {
            Rest::Elsewhere => return,
            Rest::Trouble(why) => return self.fail(why, "unavailable"),
            Rest::Ended(Ending::Failed(why)) => return self.fail(why, "failed"),
            Rest::Ended(Ending::Stopped) => (Outcome::Cancelled, Value::Null),
            Rest::Ended(ending) => (Outcome::Success { pending_tool_call_ids }, result_of(ending)),
            Rest::Answer(requests) => {
                let interrupts =
                    requests.iter().map(|request| interrupt(&thread, request)).collect();
                (Outcome::Interrupt { interrupts }, Value::Null)
            }
            Rest::Client(_) => (Outcome::Success { pending_tool_call_ids }, Value::Null),
        };

        let (usage, run_id) = (self.tokens(), &self.identity.run_id);
        self.wire.write(
            None,
            Event::RunFinished { thread_id: thread.as_str(), run_id, outcome, result, usage },
        );
    }

    /// Ends the stream of a client that is too far behind.
    pub fn cut_off(&mut self) {
        self.wire.discard();
        self.fail("this stream was read too slowly; the run goes on, and its thread's events can be attached to", "too-slow");
    }

    /// Writes a call that was held back, and gives its id.
    fn hand_over(&mut self, Awaited { position, asking, call }: &Awaited) -> String {
        let thread = &self.identity.thread;
        let (id, parent) = (call_id(thread, *position), thread.message(*asking));
        if self.identity.client_tools.contains(&call.name) && !self.known.contains(&parent) {
            write_call(&mut self.wire, None, &id, call, &parent);
        }
        id
    }

    fn fail(&mut self, message: &str, code: &str) {
        let usage = self.tokens();
        self.wire.write(None, Event::RunError { message, code, usage });
    }

    fn tokens(&self) -> Vec<TokenUsage> {
        let used = (self.usage != Usage::default())
            .then(|| TokenUsage { model: self.identity.model.clone(), ..self.usage.into() });
        used.into_iter().collect()
    }
}

fn interrupt(thread: &ThreadId, approval: &Approval) -> Interrupt {
    let request = &approval.request;
    let mut fields = json!({"approved": {"type": "boolean"}, "reason": {"type": "string"}});
    if request.always_offered {
        fields["always"] = json!({"type": "boolean"});
    }
    let own_schema = Some(&request.args["responseSchema"])
        .filter(|schema| request.key.tool == REMOTE_INTERRUPT && schema.is_object());
    Interrupt {
        id: approval.id.to_string(),
        reason: "tool_call".into(),
        message: Some(format!(
            "Allow {} for {}? It asks because of: {}.",
            request.key.tool, request.key.bot, request.rule
        )),
        tool_call_id: Some(call_id(&request.thread_id, approval.position)),
        subagent_run_id: (request.thread_id != *thread).then(|| approval.run_id.to_string()),
        response_schema: own_schema
            .cloned()
            .unwrap_or(json!({"type": "object", "properties": fields, "required": ["approved"]})),
        expires_at: Some(approval.expires_at.to_string()),
        metadata: json!(request),
    }
}
