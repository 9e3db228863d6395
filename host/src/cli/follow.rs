//! [`Following`]: one root session at the terminal. It shows answers and asks about requests until
//! nothing more will happen by itself.

use std::io::{self, IsTerminal};
use std::sync::Arc;

use anyhow::Result;
use console::Term;

use super::progress::Progress;
use super::prompt::{self, Reply};
use super::{Exit, output, request, text};
use crate::domain::{ApprovalId, Ending, Part, RunId, ThreadId};
use crate::runs::{Claim, Conductor, Error, Host, Refresh, Reloader, Standing};
use crate::store::{Approval, ApprovalStatus, Decided, Remarks};

pub(super) struct Following<'a> {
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
    /// Whether Enter lets them write a message.
    may_write: bool,
    has_said_elsewhere: bool,
}

impl<'a> Following<'a> {
    pub fn new(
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
            may_write: false,
            has_said_elsewhere: false,
        }
    }

    /// In a chat the person can write while the jobs of a finished turn run.
    pub async fn see_through(mut self, is_chat: bool) -> Result<Exit> {
        let (mut exit, mut known) = (Exit::Done, None);
        loop {
            let standing = match known.take().filter(|standing| self.needs_screen(standing)) {
                Some(standing) => standing,
                None => self.show_progress().await?,
            };
            if standing.is_elsewhere && !std::mem::replace(&mut self.has_said_elsewhere, true) {
                output::note("Another process has this turn or its jobs. Following it.");
            }
            for (run, ending) in self.endings.drain(..) {
                exit = conclude(ending, self.progress.showed_answer(&run))?;
            }
            if self.must_ask(&standing) {
                known = self.ask(standing).await?;
            } else if let Some(trouble) = standing.trouble {
                return Err(trouble.into());
            } else if is_at_rest(&standing) {
                return self.leave(&standing, exit);
            } else if is_chat
                && has_terminal()
                && standing.ending.is_some()
                && standing.is_unfinished
            {
                self.may_write = true;
                self.progress.hint("Enter writes a message");
            }
        }
    }

    /// Shows what is running until the screen is needed for something else.
    async fn show_progress(&mut self) -> Result<Standing> {
        let (progress, may_write) = (self.progress.clone(), self.may_write);
        loop {
            let next = async {
                tokio::select! {
                    standing = self.until_screen_is_needed() => Some(standing),
                    Ok(Some(_)) = prompt::line(""), if may_write => None,
                }
            };
            match progress.during(next).await {
                Some(standing) => return Ok(standing?),
                None => self.take_message().await?,
            }
        }
    }

    /// `exit` is that of the last turn to end.
    fn leave(&self, standing: &Standing, exit: Exit) -> Result<Exit> {
        Ok(match (&standing.requests[..], standing.is_unfinished) {
            (_, false) if standing.jobs_stopped => conclude(Ending::Stopped, false)?,
            (_, false) => exit,
            ([], true) => {
                output::note(
                    "Waiting for the application that declared its tools. A new message moves the turn on.",
                );
                Exit::Waiting
            }
            (requests, true) => self.leave_waiting(requests),
        })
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

    async fn until_screen_is_needed(&mut self) -> Result<Standing, Error> {
        loop {
            let standing = self.next().await?;
            if self.needs_screen(&standing) {
                return Ok(standing);
            }
        }
    }

    /// Reads a message while jobs go on, and queues it.
    async fn take_message(&mut self) -> Result<()> {
        let going_on = async { while self.next().await.is_ok() {} };
        let line = tokio::select! {
            line = prompt::line("> ") => line?,
            () = going_on => None,
        };
        self.conductor.look_again();
        match line.filter(|line| !line.trim().is_empty()) {
            Some(line)
                if ["/exit", "/quit", "/attach"]
                    .contains(&line.split_whitespace().next().unwrap_or_default()) =>
            {
                output::note(
                    "That command has to wait until the jobs have ended. Ctrl-C stops them.",
                );
                Ok(())
            }
            Some(line) => self.enqueue(line).await,
            None => Ok(()),
        }
    }

    async fn enqueue(&self, message: String) -> Result<()> {
        let message = self.hosts.host().config().secrets.mask(message);
        Ok(self.hosts.store().enqueue(self.thread, vec![Part::text(message)].into()).await?)
    }

    fn needs_screen(&self, standing: &Standing) -> bool {
        !self.endings.is_empty()
            || standing.is_elsewhere && !self.has_said_elsewhere
            || self.must_ask(standing)
            || standing.trouble.is_some()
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
                self.enqueue(message).await?;
                let reader =
                    if request.request.job.is_some() { "the Bot at the top" } else { "the Bot" };
                output::note(format_args!("Queued for {reader}. The request is still pending."));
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
    let waits_for_a_timeout = *is_unfinished && requests.is_empty() && awaited.is_empty();
    !(*is_here || *is_elsewhere || waits_for_a_timeout)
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
        Ending::Stopped | Ending::HandedBack { .. } => {
            output::note("Stopped.");
            Ok(Exit::Failed)
        }
    }
}

/// A prompt can wait for a day. What runs after it must pass the rules as they are then.
pub(super) async fn current(hosts: &Reloader) -> Result<Arc<Host>, Error> {
    hosts.refresh(|_| false).await;
    hosts.problem().map_or_else(|| Ok(hosts.host()), |why| Err(Error::Setup(why)))
}

/// Whether a person can both see a question and answer it.
fn has_terminal() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}
