//! [`Turns`]: sees a turn and its jobs through from the terminal, for `run`, `resume` and `chat`.

use std::pin::pin;
use std::sync::Arc;

use anyhow::Result;
use tokio::signal::unix::{Signal, SignalKind, signal};

use super::follow::{Following, current};
use super::progress::Progress;
use super::{Exit, output, text, usage};
use crate::domain::{Part, ThreadId};
use crate::runs::{self, Claim, Reloader};
use crate::store::{Opening, Store};

const QUEUED: &str =
    "The thread has a run already. Your message is queued for it, and answers no request.";

pub(super) struct Turns<'a> {
    pub hosts: &'a Arc<Reloader>,
    /// How to start a command on the same configuration.
    pub program: &'a str,
    pub interrupts: Signal,
    /// A chat has named its thread already, and takes messages while jobs run.
    pub is_chat: bool,
}

impl<'a> Turns<'a> {
    pub fn new(hosts: &'a Arc<Reloader>, program: &'a str) -> Result<Self> {
        Ok(Self { hosts, program, interrupts: signal(SignalKind::interrupt())?, is_chat: false })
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
            output::note(QUEUED);
        }
        self.follow(thread, claim).await
    }

    /// Records a turn on `message` for another process to run.
    pub async fn detach(&self, bot: &str, thread: &ThreadId, message: Vec<Part>) -> Result<Exit> {
        if !self.hosts.host().detach(bot, thread, message.into()).await? {
            output::note(QUEUED);
        }
        let program = text::exact(self.program);
        output::note(format_args!(
            "Left to `serve` or `worker`. To follow it, or run it here: {program} resume {thread}"
        ));
        output::print(thread.as_str()).map(|()| Exit::Done)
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
        if !self.is_chat {
            output::note(console::style(format!("Thread {thread}")).for_stderr().dim());
        }
        let mut work =
            pin!(Following::new(self.hosts, self.program, thread, claim).see_through(self.is_chat));
        tokio::select! {
            exit = &mut work => return exit,
            _ = self.interrupts.recv() => {}
        }
        tokio::select! {
            (exit, _) = async { tokio::join!(work, stop(self.hosts.store(), thread)) } => exit,
            _ = self.interrupts.recv() => Ok(Exit::Abandoned),
        }
    }
}

async fn stop(store: &Store, thread: &ThreadId) -> Result<()> {
    if let Some(last) = store.last_run(thread).await? {
        runs::stop(store, &last.new.id).await?;
    }
    Ok(())
}
