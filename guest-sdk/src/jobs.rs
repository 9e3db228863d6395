//! Jobs: children that are other Bots, which may delegate in turn and can be written to.
//!
//! ```no_run
//! use bothy_sdk::{Answer, Result, Turn, jobs};
//!
//! fn run(turn: Turn) -> Result<Answer> {
//!     Ok(jobs::ask("auditor", turn.text())?.text().into())
//! }
//! ```

use serde::Deserialize;

pub use crate::raw::approvals::Decision;
pub use crate::raw::delegation::Assignment;
use crate::raw::{approvals, delegation};
use crate::{Error, Outcome, Result, Value, tools};

/// How a job's run ended.
#[derive(Debug, Deserialize)]
pub struct Report {
    /// Every final answer that it gave, in order. Mail that keeps it from ending leads to more.
    #[serde(default)]
    pub answers: Vec<Final>,
    /// Why it failed, was stopped, or could not start.
    pub error: Option<String>,
}

/// One final answer of a job.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Final {
    /// Its id in the job's thread.
    pub message_id: String,
    /// A string, unless the job gave a JSON answer.
    pub answer: Value,
}

/// Starts `bot` in the background, and returns the job's name. Its report comes as [mail](crate::mail).
pub fn spawn(bot: &str, task: impl Into<String>) -> Result<String> {
    let started: Value = tools::only(delegation::spawn(&[Assignment::new(bot, task)])?)?;
    Ok(started["job"].as_str().unwrap_or_default().into())
}

/// Starts `bot` and waits for it. Anything but success is an error.
pub fn ask(bot: &str, task: impl Into<String>) -> Result<Report> {
    tools::only(delegation::ask(&[Assignment::new(bot, task)])?)
}

/// Runs several jobs side by side, and waits for all. The reports are in the same order.
pub fn ask_all(jobs: &[Assignment]) -> Result<Vec<Report>> {
    let report = |outcome: Outcome| {
        outcome
            .json()
            .unwrap_or_else(|_| Report { answers: Vec::new(), error: Some(outcome.text()) })
    };
    Ok(tools::finish(delegation::ask(jobs)?).into_iter().map(report).collect())
}

/// Writes to a running job of this run's, or continues a finished one.
pub fn message(job: &str, message: &str) -> Result<()> {
    tools::only::<Value>(delegation::message(job, message)?).map(drop)
}

/// Stops a job and all below it, and returns what it had answered. One that had finished has
/// made its report already.
pub fn cancel(job: &str) -> Result<Report> {
    tools::only(delegation::cancel(job)?)
}

/// Answers a request that came as mail. An `Allow` that does not count is an error, and leaves the
/// request pending.
pub fn decide(approval_id: &str, decision: Decision, reason: Option<&str>) -> Result<()> {
    tools::only::<Value>(approvals::decide(approval_id, decision, reason)).map(drop)
}

/// Sets how many children, of all generations, may run at once. Only a top run may.
pub fn set_budget(count: u32) -> Result<()> {
    tools::only::<Value>(delegation::max_subagents(count)?).map(drop)
}

impl Assignment {
    /// `bot` is one of this Bot's `delegates`, and `task` is all that the job will know.
    pub fn new(bot: &str, task: impl Into<String>) -> Self {
        Self { bot: bot.into(), task: task.into() }
    }
}

impl Report {
    /// Itself if the job finished, else its error.
    pub fn ok(self) -> Result<Self> {
        self.error.as_ref().map(Error::new).map_or(Ok(self), Err)
    }

    /// All its answers, a paragraph each.
    pub fn text(&self) -> String {
        let text = |Final { answer, .. }: &Final| {
            answer.as_str().map_or_else(|| answer.to_string(), Into::into)
        };
        self.answers.iter().map(text).collect::<Vec<_>>().join("\n\n")
    }
}
