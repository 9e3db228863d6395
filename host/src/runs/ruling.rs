//! Takes one call through the gate. An [`Action`] gets a [`Ruling`] when its batch is planned, and
//! another at the moment that it would run.

use std::sync::atomic::AtomicU32;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::run::Run;
use super::thread::Pending;
use crate::config::{Config, Then};
use crate::domain::{Outcome, Schema, Status, ToolCall};
use crate::gate::{self, Admitted, Ancestor, Question, Verdict};
use crate::store::{AllowanceKey, Approval, ApprovalStatus, StoreError};
use crate::tools::Runner;

const INTERRUPT: &str = "the remote agent stopped to ask the person about a step of its own";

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
    /// It is the client's to run.
    Client,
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
        let limit = run.record.new.inputs.step_limit;
        if pending.step > limit {
            let why = format!(
                "Not run: the limit of {limit} steps is reached. Answer with what you have."
            );
            return Ok(refused(Status::Error, why));
        }
        if let Some(tool) = run.surface.lock().tool(&pending.call().name) {
            let schema = Schema::new(tool.schema.clone());
            let checked = gate::arguments(pending.call(), schema.as_ref().map_err(String::as_str));
            return Ok(checked.map_or_else(|why| refused(Status::Error, why), |_| Ruling::Client));
        }
        if let Some(why) = answer.and_then(refusal) {
            return Ok(refused(Status::Denied, run.config().secrets.mask(why)));
        }
        let shown = answer
            .map(|yes| ToolCall { args: yes.request.args.to_string(), ..pending.call().clone() });
        let call = match gate::admit(
            &run.equipment().catalog,
            run.menu(),
            shown.as_ref().unwrap_or(pending.call()),
        ) {
            Ok(call) => call,
            Err(why) => return Ok(refused(Status::Error, why)),
        };
        if answer.is_some_and(|yes| yes.request.key.source != call.tool.fingerprint()) {
            return Ok(refused(
                Status::Denied,
                "Not run: the tool changed after the yes. Call it again to ask.",
            ));
        }
        self.judge(call).await
    }

    /// The configuration may have been reloaded since the run began, and the newest counts.
    async fn judge(&self, call: Admitted<'a>) -> Result<Ruling<'a>, StoreError> {
        let (run, name) = (self.run, &call.tool.spec.name);
        let config = run.tree.parts.latest.read().clone();
        let needs_grant = matches!(call.tool.runner, Runner::Source { .. });
        if !config
            .bots
            .get(&run.record.new.bot)
            .is_some_and(|bot| !needs_grant || bot.tools.matches(name))
        {
            return Ok(refused(
                Status::Denied,
                format!("`{name}` is no longer granted to this Bot."),
            ));
        }
        let mut verdict = self.verdict(&config, &call, false);
        if verdict.always_offered()
            && run.store().is_allowed(allowance_key(run, name, call.tool.fingerprint())).await?
        {
            verdict = self.verdict(&config, &call, true);
        }
        let need = |rule, always_offered| {
            Ruling::Ask(Need { rule, always_offered, source: call.tool.fingerprint() })
        };
        Ok(match verdict.then {
            Then::Deny => refused(Status::Denied, format!("Denied by {}.", verdict.basis)),
            _ if self.answer.is_some() => Ruling::Run(call),
            _ if matches!(call.tool.runner, Runner::Interrupt) => need(INTERRUPT.into(), false),
            Then::Ask => need(verdict.basis.to_string(), verdict.always_offered()),
            Then::Allow => Ruling::Run(call),
        })
    }

    fn verdict<'c>(&'c self, config: &'c Config, call: &Admitted, always: bool) -> Verdict<'c> {
        let (run, is_write) = (self.run, call.tool.is_write(&call.args));
        let ancestor = |(depth, bot): (u32, &'c String)| Ancestor {
            bot,
            depth,
            rules: &config.bots[bot].rules,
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
        gate::judge(&question, &config.rules, &ancestry)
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
}

fn refused<'a>(status: Status, why: impl Into<String>) -> Ruling<'a> {
    Ruling::Settled(Outcome::new(status, why))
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
