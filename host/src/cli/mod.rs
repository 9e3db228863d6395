//! The terminal. [`main`] reads the arguments, runs one command, and gives the exit code.

mod approvals;
mod args;
mod attach;
mod chat;
mod check;
mod follow;
mod output;
mod progress;
mod prompt;
mod request;
mod runs;
mod serve;
mod setup;
mod show;
mod text;
mod turn;
mod upkeep;

use std::process::ExitCode;

use std::time::Duration;

use anyhow::Result;
use clap::Parser;

use crate::config::ConfigError;
use crate::domain::ThreadId;
use crate::runs::{Error, Reloader};
use crate::server;
use crate::store::Store;
use args::{Args, Command, Serve};
use setup::Setup;
use turn::Turns;

/// How long a read of standard input that nobody wants any more may delay the exit.
const SHUTDOWN: Duration = Duration::from_millis(100);

/// Enough for one turn and the default ceiling of children. More wait for their turn.
const SANDBOXES: u32 = 40;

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
    let setup = Setup::new(options);
    let program = setup.program.clone();
    let store = || setup.store().map(|(store, _)| store);
    match command {
        Command::Approvals { all, limit, json } => {
            approvals::list(&store()?, all, limit, json.json).await
        }
        Command::Decide(mut answer) => {
            let (store, secrets) = setup.store()?;
            answer.reason = answer.reason.map(|reason| secrets.mask(reason));
            approvals::decide(&store, &program, answer).await
        }
        Command::Allowed { revoke: Some(id), .. } => approvals::revoke(&store()?, &id).await,
        Command::Allowed { json, .. } => approvals::allowed(&store()?, json.json).await,
        Command::Runs { limit, json } => runs::list(&store()?, limit, json.json).await,
        Command::Stop { run } => runs::stop(&store()?, &run).await,
        Command::Show { thread, json } => show::show(&store()?, &thread, json.json).await,
        Command::Check => {
            let hosts = setup.host(Store::open_existing, SANDBOXES)?;
            closing(&hosts, check::check(&hosts.host())).await
        }
        Command::Run(run) => {
            let message = attach::message(&attach::prompt(run.prompt)?, &run.attach.files)?;
            let thread = run.thread.unwrap_or_else(ThreadId::fresh);
            let hosts = setup.host(Store::open, SANDBOXES)?;
            let mut turns = Turns::new(&hosts, &program)?;
            match run.detach {
                true => closing(&hosts, turns.detach(&run.bot, &thread, message)).await,
                false => closing(&hosts, turns.send(&run.bot, &thread, message)).await,
            }
        }
        Command::Resume { thread } => {
            let hosts = setup.host(Store::open_existing, SANDBOXES)?;
            closing(&hosts, Turns::new(&hosts, &program)?.resume(&thread)).await
        }
        Command::Chat(options) => {
            let hosts = setup.host(Store::open, SANDBOXES)?;
            closing(&hosts, chat::chat(Turns::new(&hosts, &program)?, options)).await
        }
        Command::Serve(Serve { listen, drain }) => {
            let hosts = setup.host(Store::open, server::SANDBOXES)?;
            closing(&hosts, serve::serve(hosts.clone(), Some(listen), drain)).await
        }
        Command::Worker(drain) => {
            let hosts = setup.host(Store::open, server::SANDBOXES)?;
            closing(&hosts, serve::serve(hosts.clone(), None, drain)).await
        }
        Command::Backup { folder } => upkeep::backup(setup.store_config()?.0, folder).await,
        Command::Restore { folder, resume } => {
            upkeep::restore(setup.store_config()?.0, folder, resume).await
        }
        Command::Prune { older_than, dry_run } => {
            upkeep::prune(&store()?, older_than, dry_run).await
        }
    }
}

/// Does `work`, and ends the host's tool servers however that goes.
async fn closing(hosts: &Reloader, work: impl Future<Output = Result<Exit>>) -> Result<Exit> {
    let exit = work.await;
    hosts.host().close().await;
    exit
}
