//! What becomes of calls that need a yes, or the client. A top run or a job is parked
//! until they are answered; a subtask hands the calls back.

use jiff::Timestamp;

use super::batch::{Ask, HeldBatch, before_first};
use super::error::Halt;
use super::judging::allowance_key;
use super::ruling::{self, Ruling, arguments};
use super::session::Session;
use super::thread::Pending;
use crate::domain::{Action, Ending, Outcome, Status, ToolCall};
use crate::store::{Approval, ApprovalStatus, Awaited, Request, Wait, Waited};

const NOT_REACHED: &str = "not run: it stood after a call that needs a yes";
const UNKNOWN: &str = "outcome unknown: it was cut off in flight; check before you repeat it";

impl Session {
    /// Serves `approvals.ask`. The first time it parks the run. The replay then finds the answers.
    pub(super) async fn ask(&mut self, batch: u32) -> Result<Vec<Outcome>, Halt> {
        let HeldBatch { calls, asks, with_parts } =
            self.guest.held.remove(&batch).ok_or_else(Halt::diverged)?;
        // If the Bot asked the model in between, the calls were closed unrun.
        if !self.journal.is_replaying()
            && calls.iter().all(|call| self.thread.is_open(call.position))
        {
            let mut answers = self.run.store().approvals_of(self.run.id()).await?;
            answers.retain(|answer| calls.iter().any(|call| call.position == answer.position));
            if answers.is_empty() {
                let (requests, patience) =
                    (self.requests(&calls, &asks), self.run.config().escalate_after);
                return self.park(Wait::Answers(requests, patience)).await;
            }
            self.run_calls(&calls[before_first(&calls, &asks).len()..], &answers).await?;
            self.await_client(&calls).await?;
        }
        self.commit(&(), Vec::new())?;
        self.outcomes(&calls, with_parts)
    }

    /// Parks the run if any of `calls`, which have all had their turn, is left for the client.
    pub(super) async fn await_client(&self, calls: &[Pending]) -> Result<(), Halt> {
        let left = calls.iter().filter(|call| self.thread.stored(call.position).is_none());
        let awaited = |call: &Pending| Awaited {
            position: call.position,
            asking: call.asked_at(),
            call: call.call().clone(),
        };
        let awaited: Vec<_> = left.map(awaited).collect();
        if awaited.is_empty() { Ok(()) } else { self.park(Wait::Client(awaited)).await }
    }

    async fn park<T>(&self, wait: Wait) -> Result<T, Halt> {
        let waited = self.run.tree.pen.park(self.run.waiter(true), wait).await?;
        Err(if let Waited::Parked = waited { Halt::Parked } else { Halt::STOPPED })
    }

    /// Lets the calls before the first ask settle, and returns the subtask's end.
    pub(super) async fn hand_back(
        &mut self,
        calls: &[Pending],
        asks: &[Ask],
    ) -> Result<Halt, Halt> {
        self.run.tree.pen.withdraw(self.requests(calls, asks))?;
        self.run_calls(before_first(calls, asks), &[]).await?;

        let action = |call: &ToolCall, reason: Option<&str>| Action {
            tool: call.name.clone(),
            args: arguments(call),
            reason: reason.map(Into::into),
        };
        let (mut actions, mut done) = (Vec::new(), Vec::new());
        for (index, pending) in calls.iter().enumerate().skip(before_first(calls, asks).len()) {
            let unreached = ruling::Action { run: &self.run, pending, answer: None };
            let reason = match asks.iter().find(|ask| ask.index == index) {
                Some(ask) => &ask.need.rule,
                None if matches!(unreached.ruling().await?, Ruling::Run(call) if call.tool.is_write(&call.args)) => {
                    NOT_REACHED
                }
                None => continue,
            };
            actions.push(action(pending.call(), Some(reason)));
        }
        for write in self.run.store().writes(self.run.id()).await? {
            match (write.status, self.thread.call_at(write.position)) {
                (Status::Ok, Some(call)) => done.push(action(call, None)),
                (Status::Unknown, Some(call)) => {
                    let unknown = action(call, Some(UNKNOWN));
                    actions.retain(|other| {
                        (&other.tool, &other.args) != (&unknown.tool, &unknown.args)
                    });
                    actions.push(unknown);
                }
                _ => {}
            }
        }
        Ok(Halt::End(Ending::HandedBack { actions, done }))
    }

    fn requests(&self, calls: &[Pending], asks: &[Ask]) -> Vec<Approval> {
        let (run, now) = (&self.run, self.run.store().now());
        let new = &run.record.new;
        let request = |Ask { index, need }: &Ask| {
            let (position, call) = (calls[*index].position, calls[*index].call());
            Approval {
                id: new.id.approval(position),
                run_id: new.id.clone(),
                position,
                request: Request {
                    key: allowance_key(new, new.depth as usize, &call.name, need.source.clone()),
                    args: arguments(call),
                    rule: need.rule.clone(),
                    always_offered: need.always_offered,
                    thread_id: new.thread.clone(),
                    ancestry: new.inputs.ancestry.clone(),
                    owner: new.inputs.ancestry[0].clone(),
                    root_session: Some(new.thread.root()),
                    job: new.job.clone(),
                    parent_job: new.metadata.parent_job.clone(),
                    write: need.write,
                    created_at: now,
                },
                status: ApprovalStatus::Pending,
                holder: None,
                decided_by: None,
                reason: None,
                payload: None,
                expires_at: now
                    .checked_add(run.config().approval_timeout)
                    .unwrap_or(Timestamp::MAX),
            }
        };
        asks.iter().map(request).collect()
    }
}
