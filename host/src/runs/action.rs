//! One call, from the gate to its result. An [`Action`] gets a [`Ruling`] when its batch is planned,
//! and another at the moment that it would run.

use std::sync::atomic::AtomicU32;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::subtask;
use super::thread::Pending;
use super::tree::Run;
use crate::config::Then;
use crate::domain::{Author, Event, Outcome, Status, ToolCall};
use crate::gate::{self, Admitted, Ancestor, Question, Verdict};
use crate::store::{AllowanceKey, Approval, ApprovalStatus, Placed, StoreError, Write};
use crate::tools::{self, Lost, Runner, Source};

/// Why a call needs a yes, and for what.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Need {
    pub rule: String,
    pub always_offered: bool,
    /// The tool's fingerprint.
    pub source: String,
}

/// What is to be done with a call.
pub(super) enum Ruling<'a> {
    Run(Admitted<'a>),
    /// Its child was started before a crash, and is picked up again.
    Rejoin,
    Ask(Need),
    /// It does not run, and this is its result.
    Settled(Outcome),
}

pub(super) struct Action<'a> {
    pub run: &'a Run,
    pub pending: &'a Pending,
    /// The person's answer, if they were asked.
    pub answer: Option<&'a Approval>,
    pub subtasks: &'a AtomicU32,
}

impl<'a> Action<'a> {
    /// Gives the call its result and stores it. Returns `None` if the run was stopped before the
    /// call could start.
    pub async fn perform(self) -> Result<Option<Placed>, StoreError> {
        let Self { run, pending, .. } = self;
        if run.cancel.is_cancelled() {
            return Ok(None);
        }
        let ruling = self.ruling().await?;
        run.emit(Event::CallStarted { position: pending.position, call: pending.call() });
        let outcome = match ruling {
            Ruling::Settled(outcome) => outcome,
            Ruling::Ask(Need { rule, .. }) => {
                let why = format!("Not run: it now needs a yes ({rule}). Call it again to ask.");
                Outcome::new(Status::Denied, why)
            }
            Ruling::Rejoin => subtask::rejoin(run, pending.position).await?,
            Ruling::Run(call) => match &call.tool.runner {
                Runner::Subtask => {
                    subtask::start(run, pending.position, &call.args, self.subtasks).await?
                }
                Runner::Source { supply, own_name } if call.tool.is_write(&call.args) => {
                    return self.write(&*supply.source, own_name, &call).await.map(Some);
                }
                Runner::Source { supply, own_name } => {
                    let failed =
                        |Lost(why)| Outcome::new(Status::Error, format!("The call failed: {why}."));
                    self.invoke(&*supply.source, own_name, &call).await.unwrap_or_else(failed)
                }
            },
        };
        let result = pending.answered(Author::Host, outcome);
        run.tree.pen.append(run.changes(vec![result.clone()]))?;
        Ok(Some(result))
    }

    /// What began before a crash is finished as what it was, whatever the rules say by now.
    pub async fn ruling(&self) -> Result<Ruling<'a>, StoreError> {
        let (tree, id, position) = (&self.run.tree, self.run.id(), self.pending.position);
        if !tree.earlier.is_empty() && tree.earlier.contains_key(&id.child(position)) {
            return Ok(Ruling::Rejoin);
        }
        let cut_off = tree.unknown.lock().contains_key(&(id.clone(), position));
        Ok(match self.gate().await? {
            Ruling::Run(call) if call.tool.idempotent => Ruling::Run(call),
            _ if cut_off => Ruling::Settled(Outcome::unknown("the process that ran it died")),
            ruling => ruling,
        })
    }

    async fn gate(&self) -> Result<Ruling<'a>, StoreError> {
        let Self { run, pending, answer, .. } = *self;
        let refuse = |status, why| Ok(Ruling::Settled(Outcome::new(status, why)));
        let limit = run.record.new.inputs.step_limit;
        if pending.step > limit {
            return refuse(
                Status::Error,
                format!("Not run: the limit of {limit} steps is reached."),
            );
        }
        if let Some(why) = answer.and_then(refusal) {
            return refuse(Status::Denied, why);
        }
        let shown = answer
            .map(|yes| ToolCall { args: yes.request.args.to_string(), ..pending.call().clone() });
        let written = shown.as_ref().unwrap_or(pending.call());
        let call = match gate::admit(&run.equipment().catalog, run.may_delegate(), written) {
            Ok(call) => call,
            Err(why) => return refuse(Status::Error, why),
        };
        if answer.is_some_and(|yes| yes.request.key.source != call.tool.fingerprint()) {
            let why = "Not run: the tool changed after the yes. Call it again to ask.";
            return refuse(Status::Denied, why.into());
        }
        let verdict = self.verdict(&call).await?;
        match verdict.then {
            Then::Deny => refuse(Status::Denied, format!("Denied by {}.", verdict.basis)),
            Then::Ask if answer.is_none() => {
                let (rule, always_offered) = (verdict.basis.to_string(), verdict.always_offered());
                Ok(Ruling::Ask(Need { rule, always_offered, source: call.tool.fingerprint() }))
            }
            Then::Ask | Then::Allow => Ok(Ruling::Run(call)),
        }
    }

    async fn verdict(&self, call: &Admitted<'_>) -> Result<Verdict<'a>, StoreError> {
        let (run, is_write) = (self.run, call.tool.is_write(&call.args));
        let judge = |always| {
            let ancestor = |(depth, bot): (u32, &'a String)| Ancestor {
                bot,
                depth,
                rules: &run.config().bots[bot].rules,
            };
            let ancestry: Vec<_> = (0..).zip(&run.ancestry).map(ancestor).collect();
            let question = Question {
                tool: &call.tool.spec.name,
                args: &call.args,
                allowed_by_default: !is_write,
                person: &run.record.new.person,
                initiator: run.record.new.initiator,
                always,
                repeats_unknown: is_write && self.repeats_unknown(call),
            };
            gate::judge(&question, &run.config().rules, &ancestry)
        };
        let verdict = judge(false);
        let key = || allowance_key(run, &call.tool.spec.name, call.tool.fingerprint());
        Ok(if verdict.always_offered() && run.store().is_allowed(key()).await? {
            judge(true)
        } else {
            verdict
        })
    }

    fn repeats_unknown(&self, call: &Admitted) -> bool {
        let unknown = self.run.tree.unknown.lock();
        let mut others = unknown
            .iter()
            .filter(|((run, at), _)| (run, *at) != (self.run.id(), self.pending.position));
        !unknown.is_empty() && {
            let identity = call.identity();
            others.any(|(_, other)| *other == identity)
        }
    }

    /// The intent is on disk before the tool starts, and the result before anything else does.
    async fn write(
        &self,
        source: &dyn Source,
        own_name: &str,
        call: &Admitted<'_>,
    ) -> Result<Placed, StoreError> {
        let (run, position, identity) = (self.run, self.pending.position, call.identity());
        let tool = call.tool.spec.name.clone();
        let intent = Write {
            run: run.id().clone(),
            position,
            tool,
            call: identity,
            status: Status::Unknown,
        };
        if !run.tree.pen.begin_write(intent).await? {
            run.cancel.cancel();
        }
        let key = (run.id().clone(), position);
        let outcome = if run.cancel.is_cancelled() && !run.tree.unknown.lock().contains_key(&key) {
            Outcome::new(Status::Error, "Not run: the run was stopped.")
        } else {
            self.invoke(source, own_name, call)
                .await
                .unwrap_or_else(|Lost(why)| Outcome::unknown(&why))
        };
        let status = outcome.status;
        match status {
            Status::Unknown => run.tree.unknown.lock().insert(key, identity),
            _ => run.tree.unknown.lock().remove(&key),
        };
        let result = self.pending.answered(Author::Host, outcome);
        run.tree.pen.finish_write(position, status, run.changes(vec![result.clone()])).await?;
        Ok(result)
    }

    async fn invoke(
        &self,
        source: &dyn Source,
        own_name: &str,
        call: &Admitted<'_>,
    ) -> Result<Outcome, Lost> {
        let config = self.run.config();
        let timed = tokio::time::timeout(config.tool_timeout, source.call(own_name, &call.args));
        match self.run.cancel.run_until_cancelled(timed).await {
            Some(Ok(Ok(mut output))) => {
                output.parts = tools::tidy(output.parts, &config.secrets);
                Ok(output.into())
            }
            Some(Ok(Err(Lost(why)))) => {
                let why = config.secrets.mask(why);
                Err(Lost(format!("{:.4000}", why.trim_end_matches('.'))))
            }
            Some(Err(_)) => {
                let limit = humantime::format_duration(config.tool_timeout);
                Err(Lost(format!("the tool did not answer within {limit} (`tool_timeout`)")))
            }
            None => Err(Lost("the run ended while it was in flight".into())),
        }
    }
}

/// What an `always` answer for `tool` would cover.
pub(super) fn allowance_key(run: &Run, tool: &str, source: String) -> AllowanceKey {
    let new = &run.record.new;
    let (person, bot, component) =
        (new.person.clone(), new.bot.clone(), new.inputs.version.clone());
    AllowanceKey { person, bot, component, tool: tool.into(), source }
}

/// The arguments of a call that has been admitted.
pub(super) fn arguments(call: &ToolCall) -> Value {
    serde_json::from_str(&call.args).unwrap_or_else(|_| Value::Object(Default::default()))
}

/// What the Bot is told about an answer that is not a yes.
fn refusal(answer: &Approval) -> Option<String> {
    Some(match (answer.status, &answer.reason) {
        (ApprovalStatus::Allowed, _) => return None,
        (ApprovalStatus::Denied, Some(reason)) => format!("The person denied this: {reason}"),
        (ApprovalStatus::Denied, None) => "The person denied this.".into(),
        (ApprovalStatus::Expired, _) => "Denied: nobody answered the request in time.".into(),
        (other, _) => format!("Denied: the request is {other}."),
    })
}
