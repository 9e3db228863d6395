//! Fresh turns of this same Bot, which run side by side: a [`Subtask`] in, a [`Report`] out.

use serde::Deserialize;

use crate::raw::delegation;
pub use crate::raw::delegation::Subtask;
use crate::{Outcome, Result, ToolCall, Value, tools};

/// How a subtask ended.
#[derive(Debug, Deserialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
pub enum Report {
    /// It reached actions that need a yes. Make those calls yourself to ask the person.
    HandedBack {
        /// What it could not do.
        handed_back: Vec<Action>,
        /// The writes that it had completed.
        done: Vec<Action>,
    },
    /// It failed, was stopped, or could not start.
    Failed {
        /// Why.
        error: String,
    },
    /// It finished.
    Answered {
        /// A string, unless the child gave a JSON answer.
        answer: Value,
    },
}

/// A tool call in a [`Report`].
#[derive(Debug, Deserialize)]
pub struct Action {
    /// The tool's name.
    pub tool: String,
    /// Its arguments.
    pub args: Value,
    /// Why it was handed back.
    #[serde(default)]
    pub reason: String,
}

/// Runs the subtasks together. A run may start 5 in all, and a subtask none.
pub fn run(subtasks: &[Subtask]) -> Result<Vec<Report>> {
    let report = |outcome: Outcome| {
        outcome.json().unwrap_or_else(|_| Report::Failed { error: outcome.text() })
    };
    Ok(tools::finish(delegation::run_subagents(subtasks)?).into_iter().map(report).collect())
}

impl Subtask {
    /// `task` is all that the child will know, and `answer` says what reply is wanted.
    pub fn new(task: impl Into<String>, answer: impl Into<String>) -> Self {
        Self { task: task.into(), answer: answer.into() }
    }
}

impl From<Action> for ToolCall {
    fn from(action: Action) -> Self {
        Self::new(&action.tool, action.args)
    }
}
