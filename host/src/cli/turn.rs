//! [`Turns`]: sees a turn and its jobs through from the terminal, for `run`, `resume` and `chat`.

use std::io::{self, IsTerminal};
use std::pin::pin;
use std::sync::Arc;

use anyhow::Result;
use console::Term;
use tokio::signal::unix::{Signal, SignalKind, signal};

use super::progress::Progress;
use super::prompt::{self, Reply};
use super::{Exit, output, request, text, usage};
use crate::domain::{ApprovalId, Ending, Part, RunId, ThreadId};
use crate::runs::{self, Claim, Conductor, Error, Host, Refresh, Reloader, Standing};
use crate::store::{Approval, ApprovalStatus, Decided, Opening, Remarks, Store};

pub(super) struct Turns<'a> {
    pub hosts: &'a Arc<Reloader>,
    /// How to start a command on the same configuration.
    pub program: &'a str,
    pub interrupts: Signal,
    /// Whether to name the thread when a turn starts.
    pub announce: bool,
}

impl<'a> Turns<'a> {
    pub fn new(hosts: &'a Arc<Reloader>, program: &'a str) -> Result<Self> {
        Ok(Self { hosts, program, interrupts: signal(SignalKind::interrupt())?, announce: true })
    }

    /// Loads a Bot. Returns false on Ctrl-C.
    pub async fn load(&mut self, bot: &str) -> Result<bool> {
        let loading =
            Progress::while_loading(bot, async { current(self.hosts).await?.load(bot).await });
        tokio::select! {
            loaded = loading => Ok(loaded.map(|()| true)?),
            _ = self.interrupts.recv() => Ok(false),
        }
    }

    /// Starts a turn on `message`. If the thread is busy, follows the run that will get it.
    pub async fn send(&mut self, bot: &str, thread: &ThreadId, message: Vec<Part>) -> Result<Exit> {
        if !self.load(bot).await? {
            return Ok(Exit::Failed);
        }
        let opening = Opening { messages: vec![message.into()], ..Opening::default() };
        let claim = self.hosts.host().send(bot, thread, opening).await?.claim();
        if claim.is_none() {
            output::note(
                "The thread has a run already. Your message is queued for it, and answers no request.",
            );
        }
        self.follow(thread, claim).await
    }

    pub async fn resume(&mut self, thread: &ThreadId) -> Result<Exit> {
        let run = self.hosts.store().last_run(thread).await?;
        let run = run
            .ok_or_else(|| usage(format!("there is no thread {thread}; `bothy runs` lists them")))?
            .new;
        if run.parent.is_some() {
            let kind = if run.is_subtask() { "subtask" } else { "job" };
            return Err(usage(format!("{thread} is a {kind}'s thread; resume {}", thread.root())));
        }
        self.follow(thread, None).await
    }

    /// Follows a turn, its jobs, and the turns that mail and queued messages start. Ctrl-C is Stop,
    /// and a second one leaves at once.
    async fn follow(&mut self, thread: &ThreadId, claim: Option<Box<Claim>>) -> Result<Exit> {
        if std::mem::take(&mut self.announce) {
            output::note(console::style(format!("Thread {thread}")).for_stderr().dim());
        }
        let mut work = pin!(Following::new(self.hosts, self.program, thread, claim).see_through());
        tokio::select! {
            exit = &mut work => return exit,
            _ = self.interrupts.recv() => {}
        }
        tokio::select! {
            (exit, stopped) = async { tokio::join!(work, stop(self.hosts.store(), thread)) } => {
                let Ok(Exit::Done) = exit else { return exit };
                // The turn had ended well, and left jobs running.
                stopped.map(|stopped| if stopped { conclude_stopped() } else { Exit::Done })
            }
            _ = self.interrupts.recv() => Ok(Exit::Abandoned),
        }
    }
}

/// Returns whether anything was running.
async fn stop(store: &Store, thread: &ThreadId) -> Result<bool> {
    let Some(last) = store.last_run(thread).await? else { return Ok(false) };
    Ok(runs::stop(store, &last.new.id).await? != runs::Stopped::Nothing)
}

/// One root session, until it rests.
struct Following<'a> {
    hosts: &'a Reloader,
    program: &'a str,
    thread: &'a ThreadId,
    conductor: Conductor,
    progress: Arc<Progress>,
    /// The ends of top runs, oldest first, until they are shown.
    endings: Vec<(RunId, Ending)>,
    last_ended: Option<RunId>,
    /// Whether there is a person who has not put the requests off.
    can_ask: bool,
    has_said_elsewhere: bool,
}

impl<'a> Following<'a> {
    fn new(
        hosts: &'a Arc<Reloader>,
        program: &'a str,
        thread: &'a ThreadId,
        claim: Option<Box<Claim>>,
    ) -> Self {
        let (progress, reloader) = (Arc::new(Progress::new()), hosts.clone());
        let refresh: Refresh = Arc::new(move || {
            let hosts = reloader.clone();
            Box::pin(async move { current(&hosts).await })
        });
        let mut conductor =
            Conductor::new(hosts.clone(), refresh, thread.clone(), progress.observer());
        conductor.watch(Some(progress.observer()));
        claim.into_iter().for_each(|claim| conductor.begin(claim));
        let (endings, last_ended, can_ask) = (Vec::new(), None, has_terminal());
        Self {
            hosts,
            program,
            thread,
            conductor,
            progress,
            endings,
            last_ended,
            can_ask,
            has_said_elsewhere: false,
        }
    }

    async fn see_through(mut self) -> Result<Exit> {
        let (progress, mut exit, mut known) = (self.progress.clone(), Exit::Done, None);
        loop {
            let standing = match known.take().filter(|standing| self.needs_screen(standing)) {
                Some(standing) => standing,
                None => progress.during(self.until_screen_is_needed()).await?,
            };
            if standing.is_elsewhere && !std::mem::replace(&mut self.has_said_elsewhere, true) {
                output::note("Another process has this turn or its jobs. Following it.");
            }
            for (run, ending) in self.endings.drain(..) {
                exit = conclude(ending, progress.showed_answer(&run))?;
            }
            if self.must_ask(&standing) {
                known = self.ask(standing).await?;
            } else if is_at_rest(&standing) {
                return Ok(match (&standing.requests[..], standing.is_unfinished) {
                    (_, false) => exit,
                    ([], true) => {
                        output::note(
                            "Waiting for the application that declared its tools. A new message moves the turn on.",
                        );
                        Exit::Waiting
                    }
                    (requests, true) => self.leave_waiting(requests),
                });
            }
        }
    }

    async fn next(&mut self) -> Result<Standing, Error> {
        let standing = self.conductor.next().await?;
        if let Some(ending) = &standing.ending
            && self.last_ended.replace(standing.run.clone()).as_ref() != Some(&standing.run)
        {
            self.endings.push((standing.run.clone(), ending.clone()));
        }
        Ok(standing)
    }

    async fn until_settled(&mut self, request: &ApprovalId) -> Result<Standing, Error> {
        loop {
            let standing = self.next().await?;
            if standing.requests.iter().all(|each| each.id != *request) {
                return Ok(standing);
            }
        }
    }

    /// An error in one run lets the others come to rest first.
    async fn until_screen_is_needed(&mut self) -> Result<Standing, Error> {
        loop {
            match self.next().await {
                Ok(standing) if self.needs_screen(&standing) => return Ok(standing),
                Ok(_) => {}
                Err(error) => {
                    while self.conductor.is_driving() {
                        _ = self.conductor.next().await;
                    }
                    return Err(error);
                }
            }
        }
    }

    fn needs_screen(&self, standing: &Standing) -> bool {
        !self.endings.is_empty()
            || standing.is_elsewhere && !self.has_said_elsewhere
            || self.must_ask(standing)
            || is_at_rest(standing)
    }

    fn must_ask(&self, standing: &Standing) -> bool {
        self.can_ask && !standing.is_busy && !standing.requests.is_empty()
    }

    /// Asks about the first request, while jobs go on. Returns the standing, unless a new one is due.
    async fn ask(&mut self, standing: Standing) -> Result<Option<Standing>> {
        let (store, request, more) =
            (self.hosts.store(), standing.requests[0].clone(), standing.requests.len() - 1);
        let reply = tokio::select! {
            reply = prompt::ask(&request, more) => reply?,
            standing = self.until_settled(&request.id) => {
                let status = store.approval(&request.id).await?.map(|request| request.status);
                output::note(format_args!("\nThe request is {} now.", status.unwrap_or(ApprovalStatus::Cancelled)));
                return Ok(Some(standing?));
            }
        };
        let mask = |text| self.hosts.host().config().secrets.mask(text);
        match reply {
            Reply::Later => self.can_ask = false,
            Reply::Message(message) => {
                store.enqueue(self.thread, vec![Part::text(mask(message))].into()).await?;
                output::note("Queued for the Bot. The request is still pending.");
            }
            Reply::Decide(decision, reason) => {
                let remarks = Remarks { reason: reason.map(mask), payload: None };
                if let Decided::TooLate(status) =
                    store.decide(&request.id, decision, remarks).await?
                {
                    output::note(format_args!("Too late: the request is {status} already."));
                }
            }
        }
        self.conductor.look_again();
        Ok(None)
    }

    fn leave_waiting(&self, requests: &[Approval]) -> Exit {
        let program = text::exact(self.program);
        if !has_terminal() {
            for approval in requests {
                output::note(format_args!("\n{}", request::describe(approval, &Term::stderr())));
            }
        }
        output::note(format_args!(
            "\nWaiting for {}. Answer with allow or deny, then resume:",
            text::count(requests.len() as u32, "approval")
        ));
        requests
            .iter()
            .for_each(|each| output::note(format_args!("  {program} decide {} allow", each.id)));
        output::note(format_args!("  {program} resume {}", self.thread));
        Exit::Waiting
    }
}

/// Whether nothing more will happen unless a person or a client acts.
fn is_at_rest(standing: &Standing) -> bool {
    let Standing { is_here, is_elsewhere, is_unfinished, requests, awaited, .. } = standing;
    !(*is_here || *is_elsewhere) && !(*is_unfinished && requests.is_empty() && awaited.is_empty())
}

fn conclude(ending: Ending, answer_shown: bool) -> Result<Exit> {
    match ending {
        Ending::Done(_) if answer_shown => Ok(Exit::Done),
        Ending::Done(answer) => {
            output::print(&text::prose(&answer.to_string())).map(|()| Exit::Done)
        }
        Ending::Failed(why) => {
            output::error(&why);
            Ok(Exit::Failed)
        }
        Ending::Stopped | Ending::HandedBack { .. } => Ok(conclude_stopped()),
    }
}

fn conclude_stopped() -> Exit {
    output::note("Stopped.");
    Exit::Failed
}

/// A prompt can wait for a day. What runs after it must pass the rules as they are then.
async fn current(hosts: &Reloader) -> Result<Arc<Host>, Error> {
    hosts.refresh(|_| false).await;
    hosts.problem().map_or_else(|| Ok(hosts.host()), |why| Err(Error::Setup(why)))
}

/// Whether a person can both see a question and answer it.
fn has_terminal() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}
