//! [`Mail`] between jobs and their supervisors.
//!
//! What is unread joins the thread before each model step. If a job returns with some, or a root
//! session gets some between turns, the Bot is started on it: see [`Turn::mail`].

use std::time::Duration;

use serde::Deserialize;

use crate::jobs::Report;
use crate::raw::delegation;
use crate::{Result, Turn, Value, tools};

/// One piece of mail.
#[derive(Debug, Deserialize)]
pub struct Mail {
    /// A job's name, `parent` or `host`. The host vouches for it.
    pub from: String,
    /// What it says.
    #[serde(flatten)]
    pub news: News,
}

/// What a piece of mail says.
#[derive(Debug, Deserialize)]
#[serde(tag = "kind", rename_all = "camelCase", rename_all_fields = "camelCase")]
#[non_exhaustive]
pub enum News {
    /// The parent, a child or a sibling wrote this.
    Message {
        /// The text.
        message: String,
    },
    /// A running job's first words after it was written to.
    Answer {
        /// The text.
        answer: String,
    },
    /// A job has ended.
    Result(Report),
    /// A job below asks for a yes. Answer with [`jobs::decide`](crate::jobs::decide).
    Approval {
        /// The request's id.
        approval_id: String,
        /// The tool's name.
        tool: String,
        /// Its arguments, or the start of their text if they are over 100 KB.
        args: Value,
        /// The rule that asks.
        rule: String,
    },
    /// This job has long been kept from ending by these jobs of its own.
    Unfinished {
        /// Their names.
        jobs: Vec<String>,
    },
    /// A kind that a later host sends.
    #[serde(other)]
    Other,
}

/// One reading of the inbox.
#[derive(Debug, Deserialize)]
pub struct Inbox {
    /// Oldest first. It is empty after a timeout.
    pub mail: Vec<Mail>,
    /// There is more than fitted, or the person has written, which is said once.
    pub more: bool,
    /// The names of this run's jobs that are still running.
    pub running: Vec<String>,
}

/// Writes to `parent`, a sibling or a child. Only a job may.
pub fn send(to: &str, message: &str) -> Result<()> {
    tools::only::<Value>(delegation::send(to, message)?).map(drop)
}

/// Takes the unread mail.
pub fn inbox() -> Result<Inbox> {
    tools::only(delegation::inbox()?)
}

/// Waits for mail, for a day at most, and takes it. A long wait holds no sandbox.
pub fn wait(timeout: Duration) -> Result<Inbox> {
    tools::only(delegation::wait_for_message(timeout.as_millis().min(86_400_000) as u32)?)
}

impl Turn {
    /// The mail that the Bot is started on. A parent's message is no part of it, but is [`Turn::text`].
    pub fn mail(&self) -> Result<Vec<Mail>> {
        self.mail.iter().map(|json| Ok(serde_json::from_str(json)?)).collect()
    }
}
