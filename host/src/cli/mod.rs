//! The terminal. [`main`] reads the arguments, runs one command, and gives the exit code.

mod approvals;
mod args;
mod attach;
mod chat;
mod check;
mod output;
mod progress;
mod prompt;
mod request;
mod runs;
mod setup;
mod show;
mod text;
mod turn;
mod watch;

use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use clap::Parser;

use crate::config::ConfigError;
use crate::runs::{Error, Host};
use crate::store::Store;
use args::{Args, Command};
use setup::Setup;
use turn::Turns;

/// How long a read of standard input that nobody wants any more may delay the exit.
const SHUTDOWN: Duration = Duration::from_millis(100);

/// How a command ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Exit {
    Done = 0,
    Failed = 1,
    Usage = 2,
    Waiting = 3,
    /// A second Ctrl-C did not wait for the Stop. This is the shell's code for that key.
    Abandoned = 130,
}

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    let args = Args::parse();
    let exit = tokio::runtime::Runtime::new().map_err(Into::into).and_then(|runtime| {
        let exit = runtime.block_on(dispatch(args));
        runtime.shutdown_timeout(SHUTDOWN);
        exit
    });
    ExitCode::from(exit.unwrap_or_else(|error| report(&error)) as u8)
}

fn report(error: &anyhow::Error) -> Exit {
    output::error(&format!("{error:#}"));
    match error.downcast_ref() {
        Some(Error::Setup(_) | Error::Usage(_)) => Exit::Usage,
        _ if error.is::<ConfigError>() => Exit::Usage,
        _ => Exit::Failed,
    }
}

/// An error in how the command was called.
fn usage(message: impl Into<String>) -> anyhow::Error {
    Error::Usage(message.into()).into()
}

async fn dispatch(Args { options, command }: Args) -> Result<Exit> {
    let setup = Setup::load(options)?;
    let store = || Store::open_existing(&setup.config.store);
    match command {
        Command::Approvals { all, json } => approvals::list(&store()?, all, json.json).await,
        Command::Decide(answer) => approvals::decide(&store()?, &setup.program, answer).await,
        Command::Allowed { revoke: Some(id), .. } => approvals::revoke(&store()?, &id).await,
        Command::Allowed { json, .. } => approvals::allowed(&store()?, json.json).await,
        Command::Runs { limit, json } => runs::list(&store()?, limit, json.json).await,
        Command::Stop { run } => runs::stop(&store()?, &run).await,
        Command::Show { thread, json } => show::show(&store()?, &thread, json.json).await,
        Command::Check => {
            with_host(setup, Store::open_existing, async |host, _| check::check(host).await).await
        }
        Command::Run(run) => {
            let message = attach::message(&attach::prompt(run.prompt)?, &run.attach.files)?;
            let thread = run.thread.unwrap_or_else(crate::domain::ThreadId::fresh);
            let work = async |host: &Host, program: &str| {
                Turns::new(host, program)?.send(&run.bot, &thread, message).await
            };
            with_host(setup, Store::open, work).await
        }
        Command::Resume { thread } => {
            let work =
                async |host: &Host, program: &str| Turns::new(host, program)?.resume(&thread).await;
            with_host(setup, Store::open_existing, work).await
        }
        Command::Chat(options) => {
            let work = async |host: &Host, program: &str| {
                chat::chat(Turns::new(host, program)?, options).await
            };
            with_host(setup, Store::open, work).await
        }
    }
}

/// Runs `work` with a host, and ends the host's tool servers however that goes.
async fn with_host(
    setup: Setup,
    open: fn(&std::path::Path) -> Result<Store, crate::store::StoreError>,
    work: impl AsyncFnOnce(&Host, &str) -> Result<Exit>,
) -> Result<Exit> {
    setup.expect_bots()?;
    setup.config.warnings.iter().for_each(|warning| output::warning(warning));
    let store = open(&setup.config.store)?;
    let host = Host::new(setup.config, store)?;
    let exit = work(&host, &setup.program).await;
    host.close().await;
    exit
}
