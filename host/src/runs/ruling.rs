//! Takes one call through the gate. An [`Action`] gets a [`Ruling`] when its batch is planned, and
//! another at the moment that it would run.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::judging::{self, Case};
use super::run::Run;
use super::thread::Pending;
use crate::config::Then;
use crate::domain::{Outcome, Schema, Status, ToolCall};
use crate::gate::{self, Admitted};
use crate::store::{Approval, ApprovalStatus, RunRecord, StoreError};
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
    pub write: bool,
}

/// What is to be done with a call.
pub(super) enum Ruling<'a> {
    Run(Admitted<'a>),
    /// Its child was started before a crash or a pause, and is picked up again.
    Rejoin(&'a RunRecord),
    Ask(Need),
    /// It is the client's to run.
    Client,
    /// It does not run, and this is its result.
    Settled(Outcome),
}

pub(super) struct Action<'a> {
    pub run: &'a Run,
    pub pending: &'a Pending,
    /// The answer, if anyone was asked.
    pub answer: Option<&'a Approval>,
}

impl<'a> Action<'a> {
    /// What began before a crash is finished as what it was, whatever the rules say by now.
    pub async fn ruling(&self) -> Result<Ruling<'a>, StoreError> {
        let (id, position) = (self.run.id(), self.pending.position);
        if let Some(child) = self.run.earlier_child(position) {
            return Ok(Ruling::Rejoin(child));
        }
        let cut_off = self.run.ledger().was_cut_off(id, position);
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
        let (run, config) = (self.run, self.run.tree.parts.host.latest());
        let Some(first_holder) =
            judging::first_holder(&config, run.record.new.lineage(), call.tool)
        else {
            let name = &call.tool.spec.name;
            return Ok(refused(
                Status::Denied,
                format!("`{name}` is no longer granted to this Bot."),
            ));
        };
        let (position, is_write) = (self.pending.position, call.tool.is_write(&call.args));
        let case = Case { run, config: &config, call: &call, position, is_write, first_holder };
        let verdict = case.verdict_at(run.record.new.depth).await?;
        let need = |rule, always_offered| {
            Ruling::Ask(Need {
                rule,
                always_offered,
                source: call.tool.fingerprint(),
                write: is_write,
            })
        };
        if let Some(depth) =
            self.answer.and_then(|yes| yes.decided_by).filter(|_| verdict.then == Then::Ask)
            && let Some(why) = case.obstacle_at(depth).await?
        {
            return Ok(refused(
                Status::Denied,
                format!("Not run: the yes no longer counts, as {why}. Call it again to ask."),
            ));
        }
        Ok(match verdict.then {
            Then::Deny => refused(Status::Denied, format!("Denied by {}.", verdict.basis)),
            _ if self.answer.is_some() => Ruling::Run(call),
            _ if matches!(call.tool.runner, Runner::Interrupt) => need(INTERRUPT.into(), false),
            Then::Ask => need(verdict.basis.to_string(), verdict.always_offered()),
            Then::Allow => Ruling::Run(call),
        })
    }
}

fn refused<'a>(status: Status, why: impl Into<String>) -> Ruling<'a> {
    Ruling::Settled(Outcome::new(status, why))
}

/// The arguments of a call that has been admitted.
pub(super) fn arguments(call: &ToolCall) -> Value {
    serde_json::from_str(&call.args).unwrap_or_else(|_| Value::Object(Default::default()))
}

/// What the Bot is told about an answer that is not a yes.
fn refusal(answer: &Approval) -> Option<String> {
    let who = if answer.decided_by.is_some() { "Your supervisor" } else { "The person" };
    Some(match (answer.status, &answer.reason) {
        (ApprovalStatus::Allowed, _) => return None,
        (ApprovalStatus::Denied, Some(reason)) => format!("{who} denied this: {reason}"),
        (ApprovalStatus::Denied, None) => format!("{who} denied this."),
        (ApprovalStatus::Expired, _) => "Denied: nobody answered the request in time.".into(),
        (other, _) => format!("Denied: the request is {other}."),
    })
}
