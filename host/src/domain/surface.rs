//! [`Surface`]: what the client's application brings to a top run. No child sees it.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::ToolSpec;

/// The application's side of a conversation.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Surface {
    /// Tools that the client runs.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tools: Vec<ToolSpec>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub context: Vec<ContextItem>,
    /// A value that the Bot and the application keep in step. Null if there is none.
    #[serde(skip_serializing_if = "Value::is_null")]
    pub state: Value,
}

/// Something that the application wants the model to know.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct ContextItem {
    pub description: String,
    pub value: String,
}

impl Surface {
    /// The client's tool of this name.
    pub fn tool(&self, name: &str) -> Option<&ToolSpec> {
        self.tools.iter().find(|tool| tool.name == name)
    }
}
