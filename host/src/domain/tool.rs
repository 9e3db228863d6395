//! A tool as a model sees it ([`ToolSpec`]), what its source returns ([`ToolOutput`]), and the one
//! result that every call gets, whether or not the tool ran ([`Outcome`]).

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Message, Part, ToolCall};

/// The most text in a result, in bytes.
pub const MAX_RESULT: usize = 100_000;

/// How deep JSON that the host passes on may nest. It is well within what any parser takes.
pub const MAX_DEPTH: usize = 64;

/// The result of a call that a Stop came before.
pub const NOT_RUN_STOPPED: &str = "Not run: the run was stopped.";

/// The host's tool that starts a subtask.
pub const RUN_SUBAGENT: &str = "run_subagent";
/// The host's tool with which a check-in leaves a suggestion.
pub const SUGGEST_TASK: &str = "suggest_task";
/// A remote agent's own interrupt, as a call that always needs a yes.
pub const REMOTE_INTERRUPT: &str = "remote_interrupt";

/// A tool's name, purpose and arguments.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    /// The JSON Schema of the arguments.
    pub schema: Value,
}

/// The result of a tool call.
#[derive(Clone, Debug, PartialEq)]
pub struct ToolOutput {
    pub parts: Vec<Part>,
    pub is_error: bool,
}

impl ToolOutput {
    /// A result of one text part.
    pub fn text(text: impl Into<String>) -> Self {
        Self { parts: vec![Part::text(text)], is_error: false }
    }

    /// An error, worded so that a model can act on it.
    pub fn error(text: impl Into<String>) -> Self {
        Self { parts: vec![Part::text(text)], is_error: true }
    }
}

/// How a call ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Ok,
    Error,
    /// The gate or the person refused.
    Denied,
    /// A write was cut off in flight.
    Unknown,
}

/// The result of a call.
#[derive(Clone, Debug, PartialEq)]
pub struct Outcome {
    pub status: Status,
    pub parts: Vec<Part>,
}

impl Outcome {
    /// An outcome of one text part.
    pub fn new(status: Status, text: impl Into<String>) -> Self {
        Self { status, parts: vec![Part::text(text)] }
    }

    /// The error of a tool whose results are JSON.
    pub fn refusal(why: impl Into<String>) -> Self {
        Self::new(Status::Error, serde_json::json!({"error": why.into()}).to_string())
    }

    /// The outcome of a write that was cut off by `cause`.
    pub fn unknown(cause: &str) -> Self {
        let advice = "It may or may not have happened. Check before you repeat it.";
        Self::new(Status::Unknown, format!("outcome unknown: {cause}. {advice}"))
    }

    /// The message that answers `call` with this outcome.
    pub fn answering(self, call: &ToolCall) -> Message {
        let (call_id, name) = (call.id.clone(), call.name.clone());
        Message::Tool { call_id, name, parts: self.parts, status: self.status }
    }
}

impl From<ToolOutput> for Outcome {
    fn from(output: ToolOutput) -> Self {
        Self {
            status: if output.is_error { Status::Error } else { Status::Ok },
            parts: output.parts,
        }
    }
}
