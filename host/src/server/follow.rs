//! [`Follower`]: conducts a root session for a stream, or for nobody, and says where a stream ends.

use std::sync::Arc;

use futures_util::future::{join, join_all};

use super::app::App;
use super::error::ApiError;
use super::history;
use super::hub::Channel;
use super::stream::{Rest, Stream};
use crate::domain::{Ending, RunId, ThreadId};
use crate::runs::{self, Claim, Conductor, Refresh, Standing};
use crate::store::Stake;

pub(super) struct Follower {
    pub app: Arc<App>,
    pub channel: Arc<Channel>,
    /// The conversation's own, or a child's.
    pub thread: ThreadId,
}

impl Follower {
    pub fn new(app: &Arc<App>, thread: &ThreadId) -> Self {
        Self { app: app.clone(), channel: app.hub.channel(&thread.root()), thread: thread.clone() }
    }

    /// Drives what can go on, with nobody watching. Returns whether it went without trouble.
    pub async fn unwatched(self, claim: Option<Box<Claim>>) -> bool {
        let mut conductor = self.conductor(claim);
        self.app.ending.run_until_cancelled(self.while_driving(&mut conductor)).await == Some(true)
    }

    /// Follows for `stream`, and ends it. The client's leaving stops the run that has its `stake`.
    /// Jobs may go on after that.
    pub async fn watched(
        self,
        claim: Option<Box<Claim>>,
        stream: Arc<Stream>,
        stake: Option<Stake>,
    ) {
        let began = claim.is_some();
        let mut conductor = self.conductor(claim);
        conductor.watch(Some(stream.clone()));
        // Boxed, so that the wrappers around it do not each hold a copy.
        let following = Box::pin(async {
            let rest = tokio::select! {
                biased;
                () = stream.closed.cancelled() => None,
                rest = self.until_rest(&mut conductor, began) => Some(rest),
            };
            let rest = rest.map(|rest| rest.unwrap_or_else(|trouble| Rest::Trouble(trouble.error)));
            let goes_on = rest.is_none() || conductor.is_driving();
            conductor.watch(None);
            conductor.look_again();
            let driving = async { goes_on && self.while_driving(&mut conductor).await };
            Box::pin(join(self.part(&stream, rest, stake), driving)).await;
        });
        if self.app.ending.run_until_cancelled(following).await.is_none() {
            stream.finish(&Rest::Trouble(ApiError::draining().error), None);
        }
    }

    fn conductor(&self, claim: Option<Box<Claim>>) -> Conductor {
        let app = self.app.clone();
        let refresh: Refresh = Arc::new(move || {
            let app = app.clone();
            Box::pin(async move { Ok(app.refreshed().await) })
        });
        let mut conductor = Conductor::new(
            self.app.hosts.clone(),
            refresh,
            self.thread.root(),
            self.channel.clone(),
        );
        claim.into_iter().for_each(|claim| conductor.begin(claim));
        conductor
    }

    async fn next(&self, conductor: &mut Conductor) -> Result<Standing, ApiError> {
        if conductor.begins_turns {
            match self.app.draining.run_until_cancelled(conductor.next()).await {
                Some(standing) => return Ok(standing?),
                None => {
                    conductor.begins_turns = false;
                    conductor.look_again();
                }
            }
        }
        Ok(conductor.next().await?)
    }

    async fn while_driving(&self, conductor: &mut Conductor) -> bool {
        let mut went_well = true;
        loop {
            if let Err(trouble) =
                self.next(conductor).await.and_then(|standing| self.can_go_on(&standing))
            {
                went_well = false;
                if !self.app.draining.is_cancelled() {
                    (self.app.log)(&format!(
                        "Thread {} cannot go on: {}",
                        self.thread, trouble.error
                    ));
                }
            }
            if !conductor.is_driving() {
                return went_well;
            }
        }
    }

    /// Unless it `began` a turn, one that had ended at the start is followed on through its jobs.
    async fn until_rest(&self, conductor: &mut Conductor, began: bool) -> Result<Rest, ApiError> {
        if self.thread.parent_call().is_some() {
            return Box::pin(self.until_child_rests(conductor)).await;
        }
        let mut ended_before: Option<Option<RunId>> = began.then_some(None);
        loop {
            let standing = self.next(conductor).await?;
            let can_go_on = self.can_go_on(&standing);
            let Standing {
                run,
                ending,
                jobs_stopped,
                is_busy,
                is_unfinished,
                requests,
                awaited,
                ..
            } = standing;
            let is_news = *ended_before.get_or_insert_with(|| ending.as_ref().map(|_| run.clone()))
                != Some(run);
            match ending {
                _ if is_busy => {}
                _ if jobs_stopped => return Ok(Rest::Ended(Ending::Stopped)),
                Some(ending) if is_news && !matches!(ending, Ending::Done(_)) => {
                    return Ok(Rest::Ended(ending));
                }
                _ if !requests.is_empty() => return Ok(Rest::Answer(requests)),
                Some(ending) if is_news || !is_unfinished => return Ok(Rest::Ended(ending)),
                _ if !awaited.is_empty() => return Ok(Rest::Client(awaited)),
                _ => {}
            }
            can_go_on?;
        }
    }

    async fn until_child_rests(&self, conductor: &mut Conductor) -> Result<Rest, ApiError> {
        let mut ended = self.channel.ended.subscribe();
        loop {
            let standing = tokio::select! {
                standing = self.next(conductor) => Some(standing?),
                _ = ended.changed() => None,
            };
            let run = self.app.store().last_run(&self.thread).await?;
            if let Some(ending) =
                run.ok_or_else(|| ApiError::missing("thread", &self.thread))?.ending
            {
                return Ok(Rest::Ended(ending));
            }
            let Some(mut standing) = standing else { continue };
            standing.requests.retain(|each| each.request.thread_id.is_within(&self.thread));
            if !standing.requests.is_empty() {
                return Ok(Rest::Answer(standing.requests));
            }
            self.can_go_on(&standing)?;
        }
    }

    /// Fails if some run cannot go on, or the server is shutting down with nothing here to finish.
    fn can_go_on(&self, standing: &Standing) -> Result<(), ApiError> {
        match &standing.trouble {
            Some(trouble) => Err(trouble.clone().into()),
            None if self.app.draining.is_cancelled() && !standing.is_here => {
                Err(ApiError::draining())
            }
            None => Ok(()),
        }
    }

    /// Ends `stream`. With no `rest`, its client has gone.
    async fn part(&self, stream: &Stream, rest: Option<Rest>, stake: Option<Stake>) {
        let mut snapshot = None;
        if rest.is_none() {
            self.withdraw(stake.filter(|_| stream.is_abandoned())).await;
        } else if stream.needs_snapshot() {
            snapshot = history::snapshot(self.app.store(), &self.thread).await.ok();
        }
        stream.finish(&rest.unwrap_or(Rest::Elsewhere), snapshot);
    }

    async fn withdraw(&self, stake: Option<Stake>) {
        let Some(stake) = stake else { return };
        let (store, turns) = (self.app.store(), stake.turns.clone());
        let unfinished = store.withdraw(&self.thread, stake).await.unwrap_or_default();
        join_all(unfinished.iter().chain(&turns).map(|run| runs::stop(store, run))).await;
    }
}
