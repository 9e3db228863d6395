//! Serves the tools with which a run supervises its jobs and writes mail.

use std::time::Duration;

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::action::Performed;
use super::judging::{self, Case};
use super::ruling::Action;
use super::stop::{Stopped, stop_and_wait};
use crate::domain::{ApprovalId, MAX_RESULT, Mail, News, Outcome, PARENT, Status, ToolCall};
use crate::gate;
use crate::store::{Addressee, Approval, Kind, NewRun, Ruled, StoreError};
use crate::tools::{JobTool, Runner};

const DEFAULT_WAIT: f64 = 60.0;

impl Action<'_> {
    /// `args` fit the tool's schema.
    pub(super) async fn use_job_tool(
        &self,
        tool: &JobTool,
        args: &Map<String, Value>,
    ) -> Result<Performed, StoreError> {
        let text = |key| args.get(key).and_then(Value::as_str).unwrap_or_default();
        let number = |key| args.get(key).and_then(Value::as_f64);
        match tool {
            JobTool::Spawn(bot) => self.start_job(Kind::Spawned, bot, text("task")).await,
            JobTool::Ask(bot) => self.start_job(Kind::Asked, bot, text("task")).await,
            JobTool::Message => self.send(text("job"), text("message"), false).await,
            JobTool::Send => self.send(text("to"), text("message"), true).await,
            JobTool::Cancel => self.cancel(text("job")).await,
            JobTool::Inbox => Ok(Performed::AwaitsMail(self.caller(), Duration::ZERO)),
            JobTool::Wait => {
                let timeout =
                    Duration::try_from_secs_f64(number("timeout_sec").unwrap_or(DEFAULT_WAIT));
                Ok(Performed::AwaitsMail(self.caller(), timeout.unwrap_or_default()))
            }
            JobTool::Decide => {
                let ruled = Ruled::deserialize(&args["decision"]).unwrap_or(Ruled::Escalate);
                self.decide(text("approval_id").into(), ruled, text("reason")).await
            }
            JobTool::Budget => self.set_budget(number("count").unwrap_or_default() as u32).await,
        }
    }

    /// The newest run of the job `name`, whoever in the root session started it.
    async fn job(&self, name: &str) -> Result<Option<NewRun>, StoreError> {
        Ok(self.run.store().job(&self.run.record.new.thread, name).await?.map(|run| run.new))
    }

    fn is_own(&self, job: &NewRun) -> bool {
        job.thread.parent().as_ref() == Some(&self.run.record.new.thread)
    }

    fn no_such_job(&self, name: &str) -> Result<Performed, StoreError> {
        let why =
            format!("You have started no job `{name:.80}`. `inbox` lists those that are running.");
        self.answer_with(Outcome::refusal(why))
    }

    /// With `any_relative` the addressee may be the parent or a sibling, and else only a child.
    async fn send(
        &self,
        name: &str,
        message: &str,
        any_relative: bool,
    ) -> Result<Performed, StoreError> {
        if message.trim().is_empty() || message.len() > MAX_RESULT {
            return self.answer_with(Outcome::refusal(
                "A message must have some text, and 100 KB at most.",
            ));
        }
        let me = &self.run.record.new;
        let parent = me.thread.parent().filter(|_| any_relative);
        let parents_name = me.metadata.parent_job.as_ref().unwrap_or(&me.inputs.ancestry[0]);
        let mut named = self.job(name).await?;
        let (from, to) = if let Some(job) = named.take_if(|job| self.is_own(job)) {
            match self.continuation(job, message).await {
                Ok(child) => (PARENT, child),
                Err(why) => return self.answer_with(Outcome::refusal(why)),
            }
        } else if let Some(parent) = parent {
            let sibling = named.filter(|job| {
                job.thread.parent().as_ref() == Some(&parent) && job.thread != me.thread
            });
            let to = match sibling {
                Some(sibling) => Addressee::Sibling(sibling.thread),
                None if name == PARENT || name == parents_name => Addressee::Parent(parent),
                None => {
                    let why = format!(
                        "`{name:.80}` is not your `parent`, a job that you started, or a sibling."
                    );
                    return self.answer_with(Outcome::refusal(why));
                }
            };
            (me.job.as_deref().unwrap_or_default(), to)
        } else {
            return self.no_such_job(name);
        };
        let mail = Mail { from: from.into(), news: News::Message { message: message.into() } };
        let sent = self
            .run
            .tree
            .pen
            .send(self.caller(), name.into(), to, mail, self.run.config().caps)
            .await?;
        Ok(self.answered(sent))
    }

    /// Whether the job has finished is known only in the transaction, so its next run is made ready.
    async fn continuation(&self, job: NewRun, message: &str) -> Result<Addressee, String> {
        let (latest, me) = (self.run.tree.parts.host.latest(), &self.run.record.new.bot);
        if !latest.bots.get(me).is_some_and(|bot| bot.delegates.contains_key(&job.bot)) {
            return Err(format!("`{}` is no longer among this Bot's `delegates`.", job.bot));
        }
        let mut child = self.prepare(&job.bot, message).await?.child;
        (child.run.thread, child.run.job, child.run.metadata.other) =
            (job.thread, job.job, job.metadata.other);
        Ok(Addressee::Child(Box::new(child)))
    }

    async fn cancel(&self, name: &str) -> Result<Performed, StoreError> {
        let Some(job) = self.job(name).await?.filter(|job| self.is_own(job)) else {
            return self.no_such_job(name);
        };

        let status = match stop_and_wait(self.run.store(), &job.id, true).await? {
            Stopped::Nothing => {
                return self.answer_with(Outcome::new(
                    Status::Ok,
                    json!({"job": name, "status": "finished already"}).to_string(),
                ));
            }
            Stopped::All => "cancelled",
            Stopped::Unheeded => "stopping",
        };
        let mut report = self.run.store().job_report(&job.id).await?;
        report.extend([("job".into(), name.into()), ("status".into(), status.into())]);
        self.answer_with(Outcome::new(Status::Ok, json!(report).to_string()))
    }

    async fn decide(
        &self,
        id: ApprovalId,
        ruled: Ruled,
        reason: &str,
    ) -> Result<Performed, StoreError> {
        let obstacle = match ruled {
            Ruled::Allow => match self.run.store().approval(&id).await? {
                Some(approval) => self.obstacle_to_allowing(&approval).await?,
                None => Some("it was not made yet".into()),
            },
            Ruled::Deny | Ruled::Escalate => None,
        };
        let reason = Some(format!("{reason:.8000}")).filter(|reason| !reason.is_empty());
        Ok(self
            .answered(self.run.tree.pen.decide(self.caller(), id, ruled, reason, obstacle).await?))
    }

    /// A supervisor's yes counts only if it could run that very action itself without asking.
    async fn obstacle_to_allowing(
        &self,
        Approval { request, .. }: &Approval,
    ) -> Result<Option<String>, StoreError> {
        let (run, config) = (self.run, self.run.tree.parts.host.latest());
        let call = ToolCall {
            id: String::new(),
            name: request.key.tool.clone(),
            args: request.args.to_string(),
        };
        let call = gate::admit(&run.equipment().catalog, run.menu(), &call).ok();
        let call = call.filter(|call| {
            call.tool.fingerprint() == request.key.source
                && !matches!(call.tool.runner, Runner::Interrupt)
        });
        let holders = call.as_ref().and_then(|call| {
            judging::first_holder(&config, run.record.new.lineage(), call.tool)?;
            judging::first_holder(&config, &request.ancestry, call.tool)
        });
        let Some((call, first_holder)) = call.zip(holders) else {
            return Ok(Some("you do not hold that tool yourself".into()));
        };
        let is_write = request.write || call.tool.is_write(&call.args);
        let case = Case {
            run,
            config: &config,
            call: &call,
            position: self.pending.position,
            is_write,
            first_holder,
        };
        case.obstacle_at(run.record.new.depth).await
    }

    async fn set_budget(&self, count: u32) -> Result<Performed, StoreError> {
        let ceiling = self.run.tree.parts.host.latest().budget.ceiling;
        if count > ceiling {
            return self.answer_with(Outcome::refusal(format!(
                "The operator's ceiling is {ceiling} (`max_subagents_ceiling`)."
            )));
        }
        Ok(self.answered(self.run.tree.pen.set_budget(self.caller(), count).await?))
    }
}
