//! A tool as a model sees it ([`ToolSpec`]), and what a call of it returns ([`ToolOutput`]).

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Part;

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
