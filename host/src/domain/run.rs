//! What causes a run ([`Initiator`]), where it stands ([`RunStatus`]) and how it ends ([`Ending`]).

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

/// What caused a run. Children inherit it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Initiator {
    Person,
    Routine,
    /// A routine that may only read.
    CheckIn,
    /// Work that a check-in suggested and the person started. Every write asks.
    CheckInTask,
}

impl Initiator {
    /// The initiator of the person's next turn on a thread. What a check-in read unattended is still
    /// in that thread, so its writes go on asking.
    pub fn followed_up(self) -> Self {
        match self {
            Self::Person | Self::Routine => Self::Person,
            Self::CheckIn | Self::CheckInTask => Self::CheckInTask,
        }
    }
}

/// Where a run stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum RunStatus {
    Running,
    /// Parked for an answer, a job or mail. No process has it.
    Waiting,
    /// It waits for a place in its root session's budget.
    Queued,
    /// The process that had it has died.
    Interrupted,
    Done,
    Failed,
    Stopped,
    HandedBack,
}

impl fmt::Display for Initiator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl fmt::Display for RunStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// The result of a run that finished.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Answer {
    Text(String),
    Json(Value),
}

impl fmt::Display for Answer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text(text) => f.write_str(text),
            Self::Json(value) => write!(f, "{value}"),
        }
    }
}

/// A tool call that a subtask reports to its parent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Action {
    pub tool: String,
    pub args: Value,
    /// Why it is handed back.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

/// How a run ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Ending {
    Done(Answer),
    Failed(String),
    Stopped,
    /// A subtask reached `actions` that need a yes, after completing the writes in `done`.
    HandedBack {
        actions: Vec<Action>,
        done: Vec<Action>,
    },
}

impl Ending {
    /// The status of a run that ended so.
    pub fn status(&self) -> RunStatus {
        match self {
            Self::Done(_) => RunStatus::Done,
            Self::Failed(_) => RunStatus::Failed,
            Self::Stopped => RunStatus::Stopped,
            Self::HandedBack { .. } => RunStatus::HandedBack,
        }
    }
}

/// One of a job's final answers. It gives another each time that mail keeps it from ending.
#[derive(Clone, Debug, PartialEq)]
pub struct Final {
    /// Of the message that holds it.
    pub position: u32,
    pub answer: Answer,
}
