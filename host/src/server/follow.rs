//! [`Follower`]: sees a thread's turn through until it rests. It drives the turn if it can claim it,
//! and otherwise waits for whoever has it.

use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;

use super::app::App;
use super::error::ApiError;
use super::history;
use super::hub::Channel;
use super::stream::{Rest, Stream};
use crate::domain::{Ending, RunId, RunStatus, ThreadId};
use crate::runs::{self, Claim, Next, Watcher};
use crate::store::{NewRun, RunRecord, Stake};

/// How often to look at a run whose owner tells this process nothing.
const LOOK_AGAIN: Duration = Duration::from_secs(1);

pub(super) struct Follower {
    pub app: Arc<App>,
    pub channel: Arc<Channel>,
    pub bot: String,
    pub thread: ThreadId,
}

impl Follower {
    /// For a conversation's own thread.
    pub fn new(app: &Arc<App>, bot: &str, thread: &ThreadId) -> Self {
        Self {
            app: app.clone(),
            channel: app.hub.channel(thread),
            bot: bot.into(),
            thread: thread.clone(),
        }
    }

    /// For the thread of `run`, which may be a child.
    pub fn of(app: &Arc<App>, run: &NewRun) -> Self {
        Self { thread: run.thread.clone(), ..Self::new(app, &run.bot, run.root_session()) }
    }

    /// Follows with nobody watching. Returns whether it went without trouble.
    pub async fn unwatched(self, claim: Option<Box<Claim>>) -> bool {
        let rest = self.until_rest(claim, None).await;
        if let (Rest::Trouble(why), false) = (&rest, self.app.draining.is_cancelled()) {
            (self.app.log)(&format!("Thread {} cannot go on: {why}", self.thread));
        }
        !matches!(rest, Rest::Trouble(_))
    }

    /// Follows for `stream`, and ends it. The client's leaving stops the run that has its `stake`.
    pub async fn watched(
        self,
        claim: Option<Box<Claim>>,
        stream: Arc<Stream>,
        stake: Option<Stake>,
    ) {
        let mut following = pin!(self.until_rest(claim, Some(&stream)));
        let rest = tokio::select! {
            biased;
            () = stream.closed.cancelled() => {
                let stake = stake.filter(|_| stream.is_abandoned());
                tokio::join!(following, self.withdraw(stake)).0
            }
            rest = &mut following => rest,
        };
        let snapshot = match stream.needs_snapshot() && !stream.closed.is_cancelled() {
            true => history::snapshot(self.app.store(), &self.thread).await.ok(),
            false => None,
        };
        stream.finish(&rest, snapshot);
    }

    async fn withdraw(&self, stake: Option<Stake>) {
        if let Some(stake) = stake
            && let Ok(Some(run)) = self.app.store().withdraw(&self.thread, stake).await
        {
            _ = runs::stop(self.app.store(), &run).await;
        }
    }

    async fn until_rest(&self, claim: Option<Box<Claim>>, stream: Option<&Stream>) -> Rest {
        let followed = self.app.ending.run_until_cancelled(self.follow(claim, stream)).await;
        followed
            .unwrap_or_else(|| Err(ApiError::draining()))
            .unwrap_or_else(|trouble| Rest::Trouble(trouble.error))
    }

    async fn follow(
        &self,
        mut claim: Option<Box<Claim>>,
        stream: Option<&Stream>,
    ) -> Result<Rest, ApiError> {
        let mut watcher = None;
        loop {
            let mut rested = self.channel.rested.subscribe();
            let mut seen = None;
            let ending = if let Some(claim) = claim.take() {
                let Some(ending) = self.drive(claim).await? else { continue };
                ending
            } else {
                let run = self.app.store().last_run(&self.thread).await?;
                let run = run.ok_or_else(|| ApiError::missing("thread", &self.thread))?;
                seen = Some(run.new.id.clone());
                match self.next(&run).await? {
                    Next::Ended(ending) => ending,
                    Next::Answer(requests) => return Ok(Rest::Answer(requests)),
                    Next::Client(calls) => return Ok(Rest::Client(calls)),
                    Next::Drive(claimed) => {
                        claim = Some(claimed);
                        continue;
                    }
                    Next::Watch { here } => {
                        let Some(stream) = stream.filter(|stream| !stream.closed.is_cancelled())
                        else {
                            return Ok(Rest::Elsewhere);
                        };
                        if here || run.status != RunStatus::Running {
                            _ = tokio::time::timeout(LOOK_AGAIN, rested.changed()).await;
                        } else {
                            self.watch(watcher.get_or_insert_default(), &run.new, stream).await?;
                        }
                        continue;
                    }
                }
            };
            // A message that was queued during the turn, and not read by it, starts the next.
            if self.app.store().has_mail(&self.thread) && !self.app.draining.is_cancelled() {
                claim = self.app.hosts.host().follow_up(&self.bot, &self.thread).await?;
            } else if !self.is_superseded(seen).await? {
                return Ok(Rest::Ended(ending));
            }
        }
    }

    /// Whether another follower has begun the next turn since `run` was seen to be the last.
    async fn is_superseded(&self, run: Option<RunId>) -> Result<bool, ApiError> {
        let Some(run) = run else { return Ok(false) };
        Ok(self.app.store().last_run(&self.thread).await?.is_some_and(|last| last.new.id != run))
    }

    async fn next(&self, run: &RunRecord) -> Result<Next, ApiError> {
        match (&run.ending, run.status) {
            (Some(ending), _) => Ok(Next::Ended(ending.clone())),
            // A child goes on only when its parent does.
            (None, status) if status == RunStatus::Running || run.new.parent.is_some() => {
                Ok(Next::Watch { here: run.here })
            }
            _ => match self.app.hosts.host().waits_for(&run.new).await? {
                Some(wait) => Ok(wait),
                // What runs after a yes must pass the rules as the files have them now.
                None => Ok(self.app.refreshed().await.next(&run.new.id).await?),
            },
        }
    }

    async fn watch(
        &self,
        watcher: &mut Watcher,
        run: &NewRun,
        stream: &Stream,
    ) -> Result<(), ApiError> {
        tokio::select! {
            watched = watcher.watch(self.app.store(), &run.turn, &run.id, stream) => Ok(watched?),
            () = stream.closed.cancelled() => Ok(()),
            () = self.app.draining.cancelled() => Err(ApiError::draining()),
        }
    }

    /// Returns `None` if the turn is parked.
    async fn drive(&self, claim: Box<Claim>) -> Result<Option<Ending>, ApiError> {
        let (turn, turns) = (claim.run().clone(), &self.app.hub.metrics.turns);
        turns.inc();
        let driven = AssertUnwindSafe(claim.drive(self.channel.clone())).catch_unwind().await;
        turns.dec();
        self.channel.rest(&turn);
        let driven = driven
            .unwrap_or_else(|_| Err(runs::Error::Setup("the host has a bug, and panicked".into())));
        driven
            .map_err(Into::into)
            .inspect_err(|_| _ = tokio::spawn(release(self.app.clone(), turn)))
    }
}

/// Lets go of a turn as soon as the store works again, so that it can be resumed.
async fn release(app: Arc<App>, turn: RunId) {
    while app.store().release(&turn).await.is_err() {
        tokio::time::sleep(LOOK_AGAIN).await;
    }
}
