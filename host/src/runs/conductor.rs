//! [`Conductor`]: sees a root session through. It drives whatever can go on there, each run as a task
//! of its own, and reports the session's [`Standing`].
//!
//! Any number of them, in any processes, may attend one session, since a claim goes to only one.

use std::collections::{BTreeSet, HashSet};
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use indexmap::IndexMap;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, sleep_until};

use super::driver::Finished;
use super::watch::Watcher;
use super::{Claim, Error, Host, Reloader};
use crate::domain::{Ending, Event, Observer, RunId, RunStatus, ThreadId};
use crate::store::{Approval, Awaited, Bell, Opening, Store, Survey, Tenure, Topic};

/// A process that dies rings no bell, so look now and then.
const LOOK_AGAIN: Duration = Duration::from_millis(250);
const RETRY_RELEASE: Duration = Duration::from_secs(1);

/// Gives the host once any edit of its files has been tried. What runs after a wait must pass the
/// rules as they are then.
pub type Refresh = Arc<dyn Fn() -> BoxFuture<'static, Result<Arc<Host>, Error>> + Send + Sync>;

/// Where a root session stands.
pub struct Standing {
    /// The conversation's newest run.
    pub run: RunId,
    pub ending: Option<Ending>,
    /// That run had finished, and a Stop has since reached the jobs that were being followed.
    pub jobs_stopped: bool,
    /// That run is executing or about to, a new turn is beginning, or a Stop is taking effect.
    pub is_busy: bool,
    /// Some run is executing in this process, or about to.
    pub is_here: bool,
    /// Some run is executing in another process.
    pub is_elsewhere: bool,
    /// Some run has not ended.
    pub is_unfinished: bool,
    /// Those that have reached the person.
    pub requests: Vec<Approval>,
    /// The calls that wait for the client.
    pub awaited: Vec<Awaited>,
    /// Why some run cannot go on, once all the others that it drives have come to rest.
    pub trouble: Option<Error>,
}

/// A task's name, and how the run that it drove ended, if it got one and that was not parked.
type Driven = (RunId, Result<Option<(RunId, Finished)>, Error>);

/// Dropping it while it [is driving](Self::is_driving) is like a crash of those runs.
pub struct Conductor {
    hosts: Arc<Reloader>,
    refresh: Refresh,
    root: ThreadId,
    observer: Arc<dyn Observer>,
    watcher: Option<Watcher>,
    /// Whether it starts the turns that mail and queued messages call for.
    pub begins_turns: bool,
    bell: Bell,
    births: (UnboundedSender<Box<Claim>>, UnboundedReceiver<Box<Claim>>),
    tasks: JoinSet<Driven>,
    /// The runs that its tasks have or are claiming. The turn after a run goes by that run's id.
    taken: HashSet<RunId>,
    /// Those that it failed to drive, and will not try again.
    troubled: IndexMap<RunId, Error>,
    /// Those that had not ended at the last look.
    unfinished: BTreeSet<RunId>,
    /// When to look again if nothing else calls for that.
    due: Option<Instant>,
    must_look: bool,
    /// The finished turn that was last seen with jobs running.
    outlived: Option<RunId>,
    is_elsewhere: bool,
}

impl Conductor {
    /// `observer` gets the events of the runs that it drives.
    pub fn new(
        hosts: Arc<Reloader>,
        refresh: Refresh,
        root: ThreadId,
        observer: Arc<dyn Observer>,
    ) -> Self {
        let (tasks, taken, troubled, unfinished) = Default::default();
        Self {
            bell: hosts.store().listen(&root, Topic::Session),
            hosts,
            refresh,
            root,
            observer,
            watcher: None,
            begins_turns: true,
            births: unbounded_channel(),
            tasks,
            taken,
            troubled,
            unfinished,
            due: None,
            must_look: true,
            outlived: None,
            is_elsewhere: false,
        }
    }

    /// Shows `observer` the runs that other processes have, or with `None` stops that.
    pub fn watch(&mut self, observer: Option<Arc<dyn Observer>>) {
        self.watcher = observer.map(Watcher::new);
    }

    /// Drives a turn that has just been begun. Alone in its session it needs no look at the store.
    pub fn begin(&mut self, claim: Box<Claim>) {
        self.must_look = !claim.is_alone();
        self.adopt(claim);
    }

    /// Makes the next standing a fresh one, without waiting for a change.
    pub fn look_again(&mut self) {
        self.must_look = true;
    }

    /// Whether it has runs.
    pub fn is_driving(&self) -> bool {
        !self.tasks.is_empty()
    }

    /// Keeps things going until the standing may have changed. The future can be dropped at any time.
    /// An error is the store's, and its runs go on.
    pub async fn next(&mut self) -> Result<Standing, Error> {
        let mut changes = self.hosts.store().changes();
        while !self.must_look {
            let is_watching = self.is_elsewhere && self.watcher.is_some();
            tokio::select! {
                biased;
                Some(claim) = self.births.1.recv() => self.adopt(claim),
                Some(driven) = self.tasks.join_next() => {
                    if let Some(standing) = self.settle(driven.expect("a task catches its panic")) {
                        return Ok(standing);
                    }
                }
                () = self.bell.rings() => self.must_look = true,
                _ = changes.changed(), if is_watching => self.must_look = true,
                () = sleep_until(self.due.unwrap_or_else(Instant::now)), if self.due.is_some() => {
                    self.must_look = true
                }
            }
        }
        // Boxed, since most of those that wait here never look.
        let looked = Box::pin(self.look()).await;
        self.must_look = false;
        looked.inspect_err(|_| self.due = Some(Instant::now() + LOOK_AGAIN))
    }

    /// Takes in a task's end. Gives the standing if that follows from it.
    fn settle(&mut self, (name, driven): Driven) -> Option<Standing> {
        // Its last jobs may have been born since the channel was looked at.
        while let Ok(claim) = self.births.1.try_recv() {
            self.adopt(claim);
        }
        self.taken.remove(&name);
        let finished = driven.unwrap_or_else(|error| self.troubled.insert(name, error).and(None));
        // A job that finishes rings the bell itself where that lets another run go on.
        let is_job_done = finished.as_ref().is_some_and(|(run, Finished { ending, .. })| {
            run.parent().is_some() && matches!(ending, Ending::Done(_))
        });
        if !is_job_done || self.tasks.is_empty() {
            self.bell.ring_here();
        }
        let (run, Finished { ending, was_last, .. }) = finished?;
        self.unfinished.remove(&run);
        (was_last && run.parent().is_none() && self.tasks.is_empty() && self.unfinished.is_empty())
            .then(|| Standing {
                run,
                ending: Some(ending),
                jobs_stopped: false,
                is_busy: false,
                is_here: false,
                is_elsewhere: false,
                is_unfinished: false,
                requests: Vec::new(),
                awaited: Vec::new(),
                trouble: None,
            })
    }

    async fn look(&mut self) -> Result<Standing, Error> {
        let store = self.hosts.store().clone();
        let survey = loop {
            self.bell.has_rung();
            let survey = store.survey(&self.root).await?;
            let survey =
                survey.ok_or_else(|| Error::Usage(format!("there is no thread {}", self.root)))?;
            if !survey.overdue {
                break survey;
            }
            store.climb_overdue(&self.root).await?;
        };
        if let Some(watcher) = &mut self.watcher {
            watcher.look(&store, &survey.elsewhere).await?;
        }
        if self.is_driving() {
            self.hosts.host().catch_up(&survey.elsewhere).await?;
        }
        // A run that no process has is ended by the store, which has no observer to tell.
        for gone in
            self.unfinished.difference(&survey.unfinished).filter(|run| !self.taken.contains(run))
        {
            if let Some(ending @ (Ending::Stopped | Ending::Failed(_))) =
                store.run(gone).await?.and_then(|run| run.ending)
            {
                self.observer.event(gone, Event::Ended(&ending));
            }
        }
        Ok(self.act_on(survey))
    }

    fn act_on(&mut self, survey: Survey) -> Standing {
        let Survey {
            last,
            unfinished,
            ready,
            is_called,
            here,
            elsewhere,
            stopping,
            requests,
            awaited,
            due,
            ..
        } = survey;
        for run in ready {
            let (refresh, id) = (self.refresh.clone(), run.clone());
            self.launch(run, async move {
                refresh().await?.take_over(&id).await.map_err(|error| naming_job(error, &id))
            });
        }
        let (top, is_called) = (last.new.id, is_called && self.begins_turns);
        if is_called {
            let (host, bot, root) = (self.hosts.host(), last.new.bot, self.root.clone());
            self.launch(top.clone(), async move {
                Ok(host.send(&bot, &root, Opening::default()).await?.claim())
            });
        }
        self.is_elsewhere = !elsewhere.is_empty();
        self.due = due
            .into_iter()
            .chain(self.is_elsewhere.then_some(LOOK_AGAIN))
            .min()
            .map(|due| Instant::now() + due);
        let is_unfinished = !unfinished.is_empty();
        // One whose task is yet to be settled may have been parked, and then ended by the store.
        self.unfinished.retain(|run| self.taken.contains(run));
        self.unfinished.extend(unfinished);
        if matches!(last.ending, Some(Ending::Done(_))) && is_unfinished {
            self.outlived = Some(top.clone());
        }
        let is_called = is_called && !self.troubled.contains_key(&top);
        Standing {
            is_busy: last.status == RunStatus::Running
                || self.taken.contains(&top)
                || is_called
                || stopping && last.ending.is_some(),
            is_here: here || self.is_driving(),
            is_elsewhere: self.is_elsewhere,
            is_unfinished,
            jobs_stopped: last.stop_requested && self.outlived.as_ref() == Some(&top),
            run: top,
            ending: last.ending,
            trouble: self.troubled.values().next().filter(|_| !self.is_driving()).cloned(),
            requests,
            awaited,
        }
    }

    fn adopt(&mut self, claim: Box<Claim>) {
        self.unfinished.insert(claim.run().clone());
        self.spawn(claim.run().clone(), async { Ok(Some(claim)) });
    }

    fn launch(
        &mut self,
        name: RunId,
        claim: impl Future<Output = Result<Option<Box<Claim>>, Error>> + Send + 'static,
    ) {
        if !self.taken.contains(&name) && !self.troubled.contains_key(&name) {
            self.watcher.iter_mut().for_each(|watcher| watcher.leave(&name));
            self.spawn(name, claim);
        }
    }

    fn spawn(
        &mut self,
        name: RunId,
        claim: impl Future<Output = Result<Option<Box<Claim>>, Error>> + Send + 'static,
    ) {
        let (observer, births) = (self.observer.clone(), self.births.0.clone());
        let work = async move {
            let Some(claim) = claim.await? else { return Ok(None) };
            drive(claim, observer, births).await
        };
        self.taken.insert(name.clone());
        self.tasks.spawn(
            AssertUnwindSafe(work.boxed())
                .catch_unwind()
                .map(|driven| (name, driven.unwrap_or_else(|_| Err(panicked())))),
        );
    }
}

async fn drive(
    claim: Box<Claim>,
    observer: Arc<dyn Observer>,
    births: UnboundedSender<Box<Claim>>,
) -> Result<Option<(RunId, Finished)>, Error> {
    let (store, tenure, run) =
        (claim.parts.host.store().clone(), claim.tenure(), claim.run().clone());
    let driven = AssertUnwindSafe(claim.drive(observer.clone(), births)).catch_unwind().await;
    let driven = match driven {
        // Whoever claims it next goes on with it, as if it had been parked.
        Ok(Err(error)) if error.is_lease_lost => Ok(None),
        Ok(driven) => driven.map_err(Error::from),
        Err(_) => Err(panicked()),
    };
    if !matches!(driven, Ok(Some(_))) {
        observer.event(&run, Event::Paused);
    }
    if driven.is_err() {
        tokio::spawn(release(store, tenure));
    }
    Ok(driven?.map(|finished| (run, finished)))
}

/// A job that cannot be resumed would otherwise trouble every later turn with no hint of a way out.
fn naming_job(error: Error, run: &RunId) -> Error {
    match error {
        Error::Setup(why) | Error::Usage(why) if run.parent().is_some() => Error::Setup(format!(
            "a job cannot go on until this is mended or its run {run} is stopped: {why}"
        )),
        other => other,
    }
}

fn panicked() -> Error {
    Error::Setup("the host has a bug, and panicked".into())
}

/// Lets go of a run as soon as the store works again, so that it can be resumed.
async fn release(store: Store, tenure: Tenure) {
    while store.release(tenure.clone()).await.is_err() {
        sleep(RETRY_RELEASE).await;
    }
}
