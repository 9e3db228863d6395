//! [`Turns`]: sees a turn through from the terminal, for `run`, `resume` and `chat`.

use std::io::{self, IsTerminal};
use std::pin::pin;
use std::sync::Arc;

use anyhow::Result;
use console::Term;
use jiff::Timestamp;
use tokio::signal::unix::{Signal, SignalKind, signal};

use super::progress::Progress;
use super::prompt::{self, Reply};
use super::{Exit, output, request, text, usage};
use crate::domain::{Ending, Part, RunId, ThreadId};
use crate::runs::{self, Claim, Delivery, Error, Host, Next, Reloader, Watcher};
use crate::store::{Approval, ApprovalStatus, Decided, Opening, Remarks};

pub(super) struct Turns<'a> {
    pub hosts: &'a Reloader,
    /// How to start a command on the same configuration.
    pub program: &'a str,
    pub interrupts: Signal,
    /// Whether to name the thread when a turn starts.
    pub announce: bool,
}

impl<'a> Turns<'a> {
    pub fn new(hosts: &'a Reloader, program: &'a str) -> Result<Self> {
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
        let Delivery::Started(claim) = self.hosts.host().send(bot, thread, opening).await? else {
            output::note(
                "The thread has a run already. Your message is queued for it, and answers no request.",
            );
            return self.resume(thread).await;
        };
        self.follow(bot, thread, claim.run().clone(), Some(claim)).await
    }

    pub async fn resume(&mut self, thread: &ThreadId) -> Result<Exit> {
        let run = self.hosts.store().last_run(thread).await?;
        let run = run
            .ok_or_else(|| usage(format!("there is no thread {thread}; `bothy runs` lists them")))?
            .new;
        if let (Some(_), Some(root)) = (&run.parent, &run.metadata.root_session) {
            return Err(usage(format!("{thread} is a subtask's thread; resume {root}")));
        }
        self.follow(&run.bot, thread, run.id, None).await
    }

    /// Follows a turn, and then the turns that messages queued during it start.
    async fn follow(
        &mut self,
        bot: &str,
        thread: &ThreadId,
        mut run: RunId,
        mut claim: Option<Box<Claim>>,
    ) -> Result<Exit> {
        let store = self.hosts.store();
        if std::mem::take(&mut self.announce) {
            output::note(console::style(format!("Thread {thread}")).for_stderr().dim());
        }
        loop {
            let exit = self.with_stop(bot, thread, &run, claim).await?;
            if exit != Exit::Done {
                return Ok(exit);
            }
            claim = self.hosts.host().follow_up(bot, thread).await?;
            // Another process that follows this thread may have started that turn first.
            match store.last_run(thread).await? {
                Some(last) if last.new.id != run => run = last.new.id,
                _ => return Ok(exit),
            }
        }
    }

    /// Ctrl-C is Stop, and a second one leaves at once.
    async fn with_stop(
        &mut self,
        bot: &str,
        thread: &ThreadId,
        run: &RunId,
        claim: Option<Box<Claim>>,
    ) -> Result<Exit> {
        let turn = Turn { hosts: self.hosts, program: self.program, bot, thread, run };
        let mut work = pin!(turn.see_through(claim));
        tokio::select! {
            exit = &mut work => return exit,
            _ = self.interrupts.recv() => {}
        }
        tokio::select! {
            (exit, _) = async { tokio::join!(work, runs::stop(self.hosts.store(), run)) } => exit,
            _ = self.interrupts.recv() => Ok(Exit::Abandoned),
        }
    }
}

/// One top run.
struct Turn<'a> {
    hosts: &'a Reloader,
    program: &'a str,
    bot: &'a str,
    thread: &'a ThreadId,
    run: &'a RunId,
}

impl Turn<'_> {
    async fn see_through(&self, claim: Option<Box<Claim>>) -> Result<Exit> {
        let (progress, mut watcher) = (Progress::new(), Watcher::default());
        let mut first = claim.map(Next::Drive);
        loop {
            let next = match first.take() {
                Some(next) => next,
                None => Progress::while_loading(self.bot, self.next()).await?,
            };
            match next {
                Next::Drive(claim) => _ = progress.during(claim.drive(progress.observer())).await?,
                Next::Watch { .. } => {
                    output::note("Another process has this turn. Following it.");
                    progress
                        .during(watcher.watch(
                            self.hosts.store(),
                            self.run,
                            self.run,
                            &*progress.observer(),
                        ))
                        .await?;
                }
                Next::Client(_) => {
                    output::note(
                        "Waiting for the application that declared its tools. A new message moves the turn on.",
                    );
                    return Ok(Exit::Waiting);
                }
                Next::Answer(requests) => {
                    if !(has_terminal() && self.ask(&requests).await?) {
                        return Ok(self.leave_waiting(&requests));
                    }
                }
                Next::Ended(ending) => return self.conclude(ending, progress.showed_answer()),
            }
        }
    }

    async fn next(&self) -> Result<Next, Error> {
        match self.hosts.store().run(self.run).await?.and_then(|run| run.ending) {
            Some(ending) => Ok(Next::Ended(ending)),
            None => current(self.hosts).await?.next(self.run).await,
        }
    }

    /// Asks about the first of `requests`. Returns false if the person leaves it for later.
    async fn ask(&self, requests: &[Approval]) -> Result<bool> {
        let (store, request) = (self.hosts.store(), &requests[0]);
        let reply = tokio::select! {
            reply = prompt::ask(request, requests.len() - 1) => reply?,
            status = self.settled_elsewhere(request) => {
                output::note(format_args!("\nThe request is {} now.", status?));
                return Ok(true);
            }
        };
        let mask = |text| self.hosts.host().config().secrets.mask(text);
        match reply {
            Reply::Later => return Ok(false),
            Reply::Message(message) => {
                store.enqueue(self.thread, vec![Part::text(mask(message))].into()).await?;
                output::note("Queued for the Bot. The request is still pending.");
            }
            Reply::Decide(decision, reason) => {
                if let Decided::TooLate(status) = store
                    .decide(
                        &request.id,
                        decision,
                        Remarks { reason: reason.map(mask), payload: None },
                    )
                    .await?
                {
                    output::note(format_args!("Too late: the request is {status} already."));
                }
            }
        }
        Ok(true)
    }

    async fn settled_elsewhere(&self, request: &Approval) -> Result<ApprovalStatus> {
        let mut changes = self.hosts.store().changes();
        loop {
            let requests = self.hosts.store().approvals_of(self.run).await?;
            match requests.iter().find(|each| each.id == request.id).map(|each| each.status) {
                Some(ApprovalStatus::Pending) => {}
                settled => return Ok(settled.unwrap_or(ApprovalStatus::Cancelled)),
            }
            let left =
                request.expires_at.duration_since(Timestamp::now()).try_into().unwrap_or_default();
            _ = tokio::time::timeout(left, changes.changed()).await;
        }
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

    fn conclude(&self, ending: Ending, answer_shown: bool) -> Result<Exit> {
        match ending {
            Ending::Done(_) if answer_shown => return Ok(Exit::Done),
            Ending::Done(answer) => {
                return output::print(&text::prose(&answer.to_string())).map(|()| Exit::Done);
            }
            Ending::Failed(why) => output::error(&why),
            Ending::Stopped | Ending::HandedBack { .. } => output::note("Stopped."),
        }
        Ok(Exit::Failed)
    }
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
