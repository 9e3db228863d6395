//! Starts children. A subtask is driven within its parent's call. A job is handed to the conductor,
//! and its parent either waits for its end or gets that as mail.

use std::sync::Arc;

use serde_json::{Map, Value};

use super::action::Performed;
use super::bots::Equipment;
use super::claim::{Bells, Past};
use super::driver::{self, Finished};
use super::ruling::Action;
use super::run::Run;
use super::{Claim, Error};
use crate::domain::{Author, Ending, Entry, Message, NOT_RUN_STOPPED, Outcome, Surface};
use crate::sandbox::BotComponent;
use crate::store::{Birth, Child, Inputs, Kind, Metadata, NewRun, Placed, RunRecord, StoreError};

/// A job's run that is yet to be recorded, and what it will run on.
pub(super) struct Prepared {
    pub child: Child,
    component: Arc<BotComponent>,
    equipment: Arc<Equipment>,
}

impl Action<'_> {
    /// Serves `run_subagent`.
    pub(super) async fn start_subtask(
        &self,
        args: &Map<String, Value>,
    ) -> Result<Performed, StoreError> {
        let [task, wanted] = ["task", "answer"].map(|key| args[key].as_str().unwrap_or_default());
        if let Some(why) = self.objection(task) {
            return self.answer_with(Outcome::refusal(why));
        }
        let parent = &self.run.record.new;
        let own = |all: &[String]| all.last().cloned().into_iter().collect();
        let (ancestry, versions) = (own(&parent.inputs.ancestry), own(&parent.inputs.versions));
        let inputs =
            Inputs { wanted: Some(wanted.into()), ancestry, versions, ..parent.inputs.clone() };
        let text = format!("{task}\n\nThe answer wanted: {wanted}");
        let child = self.child_like(
            NewRun { inputs, ..parent.clone() },
            task,
            text,
            &self.run.tree.parts.component,
        );
        let history = vec![(0, child.task.clone())];
        match self.bear(Kind::Subtask, child).await? {
            Birth { result: Some(refusal), .. } => Ok(self.answered(refusal)),
            Birth { child, .. } => {
                self.follow(child.expect("it was not refused"), Some(history)).await
            }
        }
    }

    /// Serves `spawn_*` and `ask_*`.
    pub(super) async fn start_job(
        &self,
        kind: Kind,
        bot: &str,
        task: &str,
    ) -> Result<Performed, StoreError> {
        let Prepared { child, component, equipment } = match self.prepare(bot, task).await {
            Ok(prepared) => prepared,
            Err(why) => return self.answer_with(Outcome::refusal(why)),
        };
        let (host, past) = (&self.run.tree.parts.host, Past::Fresh(vec![(0, child.task.clone())]));
        let bells = Bells::new(host.store(), &child.run.thread);
        let Birth { child, result } = self.bear(kind, child).await?;
        let performed = result
            .map_or_else(|| Performed::AwaitsJob(self.caller()), |result| self.answered(result));
        if let Some(record) = child {
            let parts = host.parts(&record.new, component, equipment);
            // With no conductor left this process is ending, and the job is resumed like any other.
            _ = self.run.tree.births.send(Box::new(Claim { parts, record, past, bells }));
        }
        Ok(performed)
    }

    /// Waits for the child that this call started before a crash or a pause.
    pub(super) async fn rejoin(&self, child: &RunRecord) -> Result<Performed, StoreError> {
        match child.new.job {
            Some(_) => Ok(Performed::AwaitsJob(self.caller())),
            None => self.follow(child.clone(), None).await,
        }
    }

    /// Loads `bot` as a job of this run. The error is for the model.
    pub(super) async fn prepare(&self, bot: &str, task: &str) -> Result<Prepared, String> {
        self.objection(task).map_or(Ok(()), Err)?;
        let (host, parent) = (&self.run.tree.parts.host, &self.run.record.new);
        let lineage = [&parent.inputs.ancestry[..], &[bot.into()]].concat();
        let failed = |error: Error| {
            host.config().secrets.mask(format!("`{bot}` cannot start: {error:.4000}"))
        };
        let loaded = self.run.cancel.run_until_cancelled(host.bots.load(&lineage)).await;
        let (code, equipment) = loaded.ok_or(NOT_RUN_STOPPED)?.map_err(failed)?;
        host.bots.vet_workspace(&lineage, true).await.map_err(failed)?;
        let child = self.child_like(
            host.new_run(bot, &parent.thread, &code),
            task,
            task.into(),
            &code.component,
        );
        Ok(Prepared { child, component: code.component.clone(), equipment })
    }

    fn objection(&self, task: &str) -> Option<&'static str> {
        if !self.run.may_delegate() {
            Some("A task from a check-in starts no subtasks and no jobs. Do the work yourself.")
        } else {
            task.trim().is_empty().then_some("The task is empty.")
        }
    }

    /// Makes `top`, which is a run of the child's Bot with no ancestors, this call's child.
    fn child_like(&self, top: NewRun, task: &str, text: String, component: &BotComponent) -> Child {
        let (parent, position) = (&self.run.record.new, self.pending.position);
        let thread = parent.thread.child(position);
        let inputs = Inputs {
            messages: 1,
            seed: rand::random(),
            task: Some(task.into()),
            ancestry: [&parent.inputs.ancestry[..], &top.inputs.ancestry].concat(),
            versions: [&parent.inputs.versions[..], &top.inputs.versions].concat(),
            ..top.inputs
        };
        let run = NewRun {
            id: parent.id.child(position),
            turn: parent.turn.clone(),
            parent: Some(parent.id.clone()),
            job: None,
            depth: parent.depth + 1,
            person: parent.person.clone(),
            initiator: parent.initiator,
            surface: Surface::default(),
            routine: None,
            metadata: Metadata::new(&thread, parent.job.clone()),
            created_at: self.run.store().now(),
            thread,
            inputs,
            ..top
        };
        Child {
            run,
            task: Arc::new(Entry::new(Author::Parent, Message::user(text))),
            component: component.bytes.clone(),
        }
    }

    async fn bear(&self, kind: Kind, child: Child) -> Result<Birth, StoreError> {
        self.run.tree.pen.start_child(self.caller(), kind, child, self.run.config().caps).await
    }

    /// Drives a subtask to its end, and gives its parent the little that it gets.
    async fn follow(
        &self,
        child: RunRecord,
        history: Option<Vec<Placed>>,
    ) -> Result<Performed, StoreError> {
        let (parent, id, thread) = (self.run, child.new.id.clone(), child.new.thread.clone());
        let (ending, steps) = match child.ending.clone() {
            Some(ending) => (ending, child.steps),
            None => {
                let driven = tokio::spawn(driver::drive(
                    Run::new(&parent.tree, child, Some(parent)),
                    history,
                    None,
                ))
                .await;
                let finished = driven
                    .unwrap_or_else(|failure| std::panic::resume_unwind(failure.into_panic()));
                let Finished { ending, steps, .. } = finished?.expect("a subtask is never parked");
                (ending, steps)
            }
        };
        let writes = match ending {
            Ending::Failed(_) | Ending::Stopped => parent.store().write_summary(&id).await?,
            Ending::Done(_) | Ending::HandedBack { .. } => Vec::new(),
        };
        self.answer_with(ending.report(&thread, steps, &writes))
    }
}
