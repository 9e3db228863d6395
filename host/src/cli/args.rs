//! The command line.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Parser, Subcommand, ValueEnum};

use crate::domain::{ApprovalId, ThreadId};

/// Runs AI agents whose code need not be trusted.
#[derive(Parser)]
#[command(name = "bothy", version, after_help = EXIT_CODES)]
pub(super) struct Args {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub options: Options,
}

const EXIT_CODES: &str =
    "Exit codes: 0 done, 1 failed or stopped, 2 usage or configuration, 3 waiting for an approval.";

const TOKEN: &str =
    "Clients send `Authorization: Bearer TOKEN`. Set BOTHY_TOKEN, or one is made and printed.";

#[derive(clap::Args)]
#[command(next_help_heading = "Configuration")]
pub(super) struct Options {
    /// The configuration file [default: ./bothy.toml]
    #[arg(short, long, global = true, value_name = "FILE", conflicts_with = "model")]
    pub config: Option<PathBuf>,
    /// Work without a file: one Bot, `assistant`, on this model, such as ollama/qwen3
    #[arg(long, global = true, value_name = "PROVIDER/NAME")]
    pub model: Option<String>,
    /// With --model: the folder that the assistant may read, and ask to change
    #[arg(long, global = true, value_name = "DIR", requires = "model")]
    pub workspace: Option<PathBuf>,
    /// With --model: an "mcpServers" file whose tools the assistant gets
    #[arg(long, global = true, value_name = "FILE", requires = "model")]
    pub mcp: Option<PathBuf>,
}

#[derive(Subcommand)]
pub(super) enum Command {
    /// Run one turn: the answer goes to stdout, progress to stderr
    #[command(after_help = EXIT_CODES)]
    Run(Run),
    /// Talk with a Bot
    Chat(Chat),
    /// List the requests that wait for an answer
    Approvals {
        /// Include those that are settled
        #[arg(long)]
        all: bool,
        /// How many to list at most
        #[arg(long, default_value_t = 1000, value_name = "N", value_parser = clap::value_parser!(u32).range(1..1 << 31))]
        limit: u32,
        #[command(flatten)]
        json: Json,
    },
    /// Answer a request
    Decide(Decide),
    /// List the `always` answers, or take one back
    Allowed {
        /// Take this answer back
        #[arg(long, value_name = "ID", conflicts_with = "json")]
        revoke: Option<String>,
        #[command(flatten)]
        json: Json,
    },
    /// Continue a waiting or interrupted turn, or attach to a running one
    #[command(after_help = EXIT_CODES)]
    Resume {
        /// As `runs` and `approvals` list it
        thread: ThreadId,
    },
    /// List runs as a tree
    Runs {
        /// How many of the newest turns to list, and how many that have not ended
        #[arg(long, default_value_t = 100, value_name = "N")]
        limit: u32,
        #[command(flatten)]
        json: Json,
    },
    /// Print a thread's transcript
    Show {
        /// A conversation's id, a subtask's or a job's
        thread: ThreadId,
        #[command(flatten)]
        json: Json,
    },
    /// Stop a run and everything below it
    Stop {
        /// A run's id, or its thread's
        run: String,
    },
    /// Serve the Bots over HTTP and AG-UI, run routines, and resume what can go on
    #[command(after_help = TOKEN)]
    Serve(Serve),
    /// Run routines, detached turns and whatever else can go on, with no HTTP
    Worker(Drain),
    /// Validate the configuration, and show what each Bot can reach and what will ask
    Check,
    /// Copy the store and the private workspaces to a new folder, while they are in use
    Backup {
        /// It must not exist yet
        folder: PathBuf,
    },
    /// Make the store, which must not exist yet, from a backup of either database
    Restore {
        /// As `backup` made it
        folder: PathBuf,
        /// Let unfinished runs go on and do not stop them; safe only if nothing has run since the backup
        #[arg(long)]
        resume: bool,
    },
    /// Erase the conversations in which nothing has happened for a time
    Prune {
        /// Such as 90d
        #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
        older_than: Duration,
        /// Only count them
        #[arg(long)]
        dry_run: bool,
    },
}

#[derive(clap::Args)]
pub(super) struct Run {
    /// A Bot of the configuration
    pub bot: String,
    /// The message, or `-` to read it from stdin
    pub prompt: String,
    /// Continue this thread, or start one with this id
    #[arg(long, value_name = "ID")]
    pub thread: Option<ThreadId>,
    /// Leave the turn to a server or a worker, and print its thread's id
    #[arg(long)]
    pub detach: bool,
    #[command(flatten)]
    pub attach: Attach,
}

#[derive(clap::Args)]
pub(super) struct Chat {
    /// A Bot of the configuration [default: the only one, or `assistant`]
    pub bot: Option<String>,
    /// Continue the last conversation with this Bot
    #[arg(long = "continue")]
    pub continue_last: bool,
    #[command(flatten)]
    pub attach: Attach,
}

#[derive(clap::Args)]
pub(super) struct Serve {
    /// The address and port; port 0 takes a free one
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8787")]
    pub listen: String,
    #[command(flatten)]
    pub drain: Drain,
}

#[derive(clap::Args)]
pub(super) struct Drain {
    /// On SIGTERM or Ctrl-C, how long running turns get to finish
    #[arg(long, value_name = "TIME", default_value = "25s", value_parser = humantime::parse_duration)]
    pub drain: Duration,
}

#[derive(clap::Args)]
pub(super) struct Decide {
    /// As `approvals` lists it
    pub id: ApprovalId,
    pub verdict: Verdict,
    /// With allow: stop asking about this tool for this Bot
    #[arg(long)]
    pub always: bool,
    /// With deny: what the Bot is told
    #[arg(long, value_name = "TEXT")]
    pub reason: Option<String>,
}

#[derive(Clone, Copy, ValueEnum)]
pub(super) enum Verdict {
    Allow,
    Deny,
}

#[derive(clap::Args)]
pub(super) struct Attach {
    /// Send an image, a PDF or a text file with the message; may be repeated
    #[arg(long = "attach", value_name = "FILE")]
    pub files: Vec<PathBuf>,
}

#[derive(clap::Args)]
pub(super) struct Json {
    /// Print one JSON array
    #[arg(long)]
    pub json: bool,
}
