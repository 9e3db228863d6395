//! What becomes of calls that need a yes. A top run opens requests and is parked; a subtask hands
//! the calls back.

use jiff::Timestamp;

use super::action::{allowance_key, arguments};
use super::batch::{Ask, HeldBatch, before_first};
use super::error::Halt;
use super::session::Session;
use super::thread::Pending;
use crate::domain::{Action, Ending, Outcome, Status, ToolCall};
use crate::store::{Approval, ApprovalStatus, Request};

const UNKNOWN: &str = "outcome unknown: it was cut off in flight; check before you repeat it";

impl Session {
    /// Serves `approvals.ask`. The first time it parks the run. The replay then finds the answers.
    pub(super) async fn ask(&mut self, batch: u32) -> Result<Vec<Outcome>, Halt> {
        let HeldBatch { calls, asks } =
            self.guest.held.remove(&batch).ok_or_else(Halt::diverged)?;
        let waiting = &calls[before_first(&calls, &asks).len()..];
        // If the Bot asked the model in between, the calls were closed unrun.
        if !self.journal.is_replaying()
            && waiting.iter().all(|call| self.thread.is_open(call.position))
        {
            let mut answers = self.run.store().approvals_of(self.run.id()).await?;
            answers.retain(|answer| waiting.iter().any(|call| call.position == answer.position));
            if answers.is_empty() {
                let (run, requests) = (&self.run, self.requests(&calls, &asks));
                let parked = run.tree.pen.park(run.id(), requests, run.clock.elapsed()).await?;
                return Err(if parked { Halt::Parked } else { Halt::STOPPED });
            }
            self.run_calls(waiting, &answers).await?;
        }
        waiting.iter().for_each(|call| self.thread.close(call.position));
        self.commit(&(), Vec::new())?;
        self.outcomes(&calls)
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
        let asked = |ask: &Ask| action(calls[ask.index].call(), Some(&ask.need.rule));
        let (mut actions, mut done): (Vec<_>, _) = (asks.iter().map(asked).collect(), Vec::new());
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
        let (run, now) = (&self.run, Timestamp::now());
        let new = &run.record.new;
        let request = |Ask { index, need }: &Ask| {
            let (position, call) = (calls[*index].position, calls[*index].call());
            Approval {
                id: new.id.approval(position),
                run_id: new.id.clone(),
                position,
                request: Request {
                    key: allowance_key(run, &call.name, need.source.clone()),
                    args: arguments(call),
                    rule: need.rule.clone(),
                    always_offered: need.always_offered,
                    thread_id: new.thread.clone(),
                    ancestry: run.ancestry.clone(),
                    owner: run.ancestry[0].clone(),
                    root_session: new.metadata.root_session.as_ref().unwrap_or(&new.thread).clone(),
                    created_at: now,
                },
                status: ApprovalStatus::Pending,
                reason: None,
                expires_at: now
                    .checked_add(run.config().approval_timeout)
                    .unwrap_or(Timestamp::MAX),
            }
        };
        asks.iter().map(request).collect()
    }
}
