//! Puts a [`Case`] to the rules: gathers what the gate needs to know of a run's ancestors.

use super::run::Run;
use crate::config::{Config, Then};
use crate::gate::{self, Admitted, Ancestor, Basis, Question, Verdict};
use crate::store::{AllowanceKey, NewRun, StoreError};
use crate::tools::{JobTool, Runner, Tool};

/// A call, to be judged under the newest configuration.
pub(super) struct Case<'a> {
    pub run: &'a Run,
    pub config: &'a Config,
    pub call: &'a Admitted<'a>,
    pub position: u32,
    pub is_write: bool,
    /// See [`first_holder`].
    pub first_holder: usize,
}

impl<'a> Case<'a> {
    /// The verdict if the run's ancestor at `depth`, or the run itself, made the call.
    pub async fn verdict_at(&self, depth: u32) -> Result<Verdict<'a>, StoreError> {
        let Self { run, config, call, is_write, .. } = *self;
        let (new, tool) = (&run.record.new, &call.tool.spec.name);
        let question = Question {
            tool,
            args: &call.args,
            allowed_by_default: !is_write,
            person: &new.person,
            initiator: new.initiator,
            repeats_unknown: is_write
                && run.ledger().repeats_unknown((run.id(), self.position), || call.identity()),
        };
        let ancestor = |(depth, bot): (u32, &'a String)| Ancestor {
            bot,
            depth,
            rules: &config.bots[bot].rules,
            lends: (depth as usize) < self.first_holder,
            always: false,
        };
        let mut ancestry: Vec<_> = (0..=depth).zip(&new.inputs.ancestry).map(ancestor).collect();
        let verdict = gate::judge(&question, &config.rules, &ancestry);
        if !matches!(verdict.basis, Basis::WriteByDefault { .. }) {
            return Ok(verdict);
        }
        let source = call.tool.fingerprint();
        for ancestor in &mut ancestry {
            let key = allowance_key(new, ancestor.depth as usize, tool, source.clone());
            ancestor.always = run.store().is_allowed(key).await?;
        }
        let has_always = ancestry.iter().any(|ancestor| ancestor.always);
        Ok(if has_always { gate::judge(&question, &config.rules, &ancestry) } else { verdict })
    }

    /// Why a yes from the supervisor at `depth` does not count, if it does not.
    pub async fn obstacle_at(&self, depth: u32) -> Result<Option<String>, StoreError> {
        if self.first_holder > depth as usize {
            return Ok(Some("the tool is lent to the job".into()));
        }
        let verdict = self.verdict_at(depth).await?;
        Ok((verdict.then != Then::Allow)
            .then(|| format!("the supervisor could not run it without asking ({})", verdict.basis)))
    }
}

/// If the last of `lineage` still holds `tool`, the depth above which it is lent.
pub(super) fn first_holder(config: &Config, lineage: &[String], tool: &Tool) -> Option<usize> {
    let bot = config
        .bots
        .get(lineage.last()?)
        .filter(|_| lineage.iter().all(|bot| config.bots.contains_key(bot)))?;
    match &tool.runner {
        Runner::Source { .. } => gate::first_holder(config, lineage, &tool.spec.name),
        Runner::Job(JobTool::Spawn(delegate) | JobTool::Ask(delegate)) => {
            bot.delegates.get(delegate).map(|_| 0)
        }
        _ => Some(0),
    }
}

/// What an `always` answer for `tool` would cover, for the ancestor of `run` at `depth`.
pub(super) fn allowance_key(
    run: &NewRun,
    depth: usize,
    tool: &str,
    source: String,
) -> AllowanceKey {
    let (bot, component) = (run.inputs.ancestry[depth].clone(), run.inputs.versions[depth].clone());
    AllowanceKey { person: run.person.clone(), bot, component, tool: tool.into(), source }
}
