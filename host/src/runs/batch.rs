//! Serves `tools.call`: which calls of a batch run now, in what order, and which make it a
//! [`HeldBatch`].

use futures_util::future::join_all;
use serde::{Deserialize, Serialize};

use super::action::Performed;
use super::error::Halt;
use super::ruling::{Action, Need, Ruling};
use super::session::Session;
use super::thread::Pending;
use crate::domain::{Author, Entry, Message, Outcome, ToolCall};
use crate::sandbox::{self, Held, Progress, Requested, Role};
use crate::store::Approval;

const MAX_BATCH: usize = 1024;

/// A batch that stopped at its first call that needs a yes.
pub(super) struct HeldBatch {
    pub calls: Vec<Pending>,
    pub asks: Vec<Ask>,
    pub with_parts: bool,
}

/// A call that needs a yes. A batch's record is the list of these.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Ask {
    pub index: usize,
    pub need: Need,
}

impl Session {
    pub(super) async fn batch(
        &mut self,
        requested: Vec<Requested>,
        with_parts: bool,
    ) -> Result<Progress, Halt> {
        let (number, calls) = (self.journal.sequence(), self.take_calls(requested)?);
        let limit = self.run.record.new.inputs.step_limit;
        // The first time it is refused, and may still answer.
        if calls.iter().any(|call| call.step > limit)
            && std::mem::replace(&mut self.guest.out_of_steps, true)
        {
            return Err(Halt::failed(format!(
                "the Bot reached its limit of {limit} steps (`limits.steps`)"
            )));
        }
        let asks: Vec<Ask> = match self.journal.replayed::<Vec<Ask>>()? {
            Some(asks) => asks,
            None => self.start_batch(&calls).await?,
        };
        if asks.is_empty() {
            return self.outcomes(&calls, with_parts).map(Progress::Done);
        }
        let action = |Ask { index, need }: &Ask| {
            let ToolCall { name, args, .. } = calls.get(*index)?.call().clone();
            Some(sandbox::Action {
                index: *index as u32,
                tool: name,
                args,
                reason: need.rule.clone(),
            })
        };
        let actions = asks.iter().map(action).collect::<Option<_>>().ok_or_else(Halt::diverged)?;
        self.guest.held.insert(number, HeldBatch { calls, asks, with_parts });
        Ok(Progress::Held(Held { batch: number, actions }))
    }

    /// Closes calls that all have their results.
    pub(super) fn outcomes(
        &mut self,
        calls: &[Pending],
        with_parts: bool,
    ) -> Result<Vec<Outcome>, Halt> {
        let close = |call: &Pending| {
            self.thread.close(call.position);
            self.thread.outcome(call.position, with_parts)
        };
        calls.iter().map(close).collect()
    }

    /// Runs the calls that have no result yet. Concurrent ones start together, where the first of
    /// them stands; the others go one at a time. That order is the same after a crash, so no later
    /// call can overtake a child that is still running.
    pub(super) async fn run_calls(
        &mut self,
        calls: impl IntoIterator<Item = &Pending>,
        answers: &[Approval],
    ) -> Result<(), Halt> {
        let run = self.run.clone();
        let catalog = &run.equipment().catalog;
        let mut stages: Vec<Vec<Action>> = Vec::new();
        let mut together = None;
        for pending in calls {
            let answer = answers.iter().find(|answer| answer.position == pending.position);
            let stage = match catalog.get(&pending.call().name) {
                Some(tool) if tool.concurrent => *together.get_or_insert(stages.len()),
                _ => stages.len(),
            };
            stages.resize_with(stages.len().max(stage + 1), Vec::new);
            if self.thread.stored(pending.position).is_none() {
                stages[stage].push(Action { run: &run, pending, answer });
            }
        }
        for stage in stages {
            let mut asked = Vec::new();
            for performed in join_all(stage.into_iter().map(Action::perform)).await {
                match performed? {
                    Performed::Answered(result) => self.thread.keep([result]),
                    Performed::Left => {}
                    Performed::AwaitsJob(caller) => asked.push(caller),
                    Performed::AwaitsMail(caller, timeout) => {
                        let result = self
                            .wait(|pen, waiter| {
                                Box::pin(pen.await_mail(waiter, caller.clone(), timeout))
                            })
                            .await?;
                        self.receive(vec![result]);
                    }
                }
            }
            // Only now, since a run cannot be parked with a tool in flight.
            if !asked.is_empty() {
                let results = self
                    .wait(|pen, waiter| Box::pin(pen.await_jobs(waiter, asked.clone())))
                    .await?;
                self.receive(results);
            }
        }
        if self.run.cancel.is_cancelled() { Err(Halt::STOPPED) } else { Ok(()) }
    }

    async fn start_batch(&mut self, calls: &[Pending]) -> Result<Vec<Ask>, Halt> {
        let mut asks = Vec::new();
        for (index, pending) in calls.iter().enumerate() {
            let action = Action { run: &self.run, pending, answer: None };
            if self.thread.stored(pending.position).is_none()
                && let Ruling::Ask(need) = action.ruling().await?
            {
                asks.push(Ask { index, need });
            }
        }
        if self.run.role() == Role::Subtask && !asks.is_empty() {
            return Err(self.hand_back(calls, &asks).await?);
        }
        // A call that asks only since a crash may stand before one whose child had started.
        let (first, held) = calls.split_at(before_first(calls, &asks).len());
        let begun = held.iter().filter(|call| self.run.earlier_child(call.position).is_some());
        self.run_calls(Vec::from_iter(first.iter().chain(begun)), &[]).await?;
        if asks.is_empty() {
            self.await_client(calls).await?;
        }
        self.commit(&asks, Vec::new()).map(|()| asks)
    }

    /// Finds the model's calls in the thread, and adds the Bot's own to it.
    fn take_calls(&mut self, requested: Vec<Requested>) -> Result<Vec<Pending>, Halt> {
        if requested.len() > MAX_BATCH {
            return Err(Halt::failed("the Bot made a batch of more than 1,024 calls"));
        }
        let own_at = self.thread.end();
        let own = (own_at + 1..).zip(requested.iter().filter(|call| call.id.is_none()));
        let own = own.map(|(position, Requested { name, args, .. })| ToolCall {
            id: format!("bot_{position}"),
            name: name.clone(),
            args: args.clone(),
        });
        let own = Message::assistant("", own.collect());
        if !own.calls().is_empty()
            && let Some(new) = self.thread.append(Entry::new(Author::Bot, own))?
        {
            self.store(self.run.changes(vec![new]))?;
        }
        let take = |Requested { id, name, args }| match id {
            None => self.thread.take(own_at, |_| true).ok_or_else(Halt::diverged),
            Some(id) => self
                .thread
                .take(0, |call| call.id == id && call.name == name && call.args == args)
                .ok_or_else(|| {
                    let why = "the model did not make in that form, or which was passed before";
                    Halt::failed(format!("the Bot passed the call `{id:.80}`, which {why}"))
                }),
        };
        requested.into_iter().map(take).collect()
    }
}

/// The calls that do not wait for an answer.
pub(super) fn before_first<'a>(calls: &'a [Pending], asks: &[Ask]) -> &'a [Pending] {
    asks.first().and_then(|first| calls.get(..first.index)).unwrap_or(calls)
}
