//! [`Input`]: the one message that goes from an application to an agent.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use utoipa::ToSchema;

use super::Content;
use crate::domain::{ContextItem, Part, Status, ToolCall, ToolSpec, text_of};

/// AG-UI's `RunAgentInput`.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = RunAgentInput)]
pub struct Input {
    pub thread_id: String,
    pub run_id: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub protocol_version: Option<String>,
    pub messages: Vec<Message>,
    #[serde(default)]
    pub tools: Vec<Tool>,
    #[serde(default)]
    pub context: Vec<ContextItem>,
    #[serde(default)]
    pub state: Value,
    #[serde(default)]
    pub forwarded_props: Value,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub resume: Vec<Resume>,
}

/// Who a [`Message`] is from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    User,
    #[default]
    Assistant,
    Tool,
    System,
    Developer,
    Reasoning,
    /// `activity`, or a role of a later version.
    #[serde(other, rename = "activity")]
    Other,
}

/// One message of a conversation.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Message {
    pub id: String,
    pub role: Role,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub content: Option<Content>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tool_calls: Option<Vec<Call>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tool_call_id: Option<String>,
    /// Set on the result of a call that failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subagent_run_id: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub encrypted_value: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub metadata: Option<Map<String, Value>>,
}

impl Message {
    /// A message with `content` and nothing else.
    pub fn new(id: String, role: Role, content: impl Into<Content>) -> Self {
        Self { id, role, content: Some(content.into()), ..Self::default() }
    }

    /// What an agent said, and the calls that it made.
    pub fn assistant(id: String, text: &str, calls: Vec<Call>) -> Self {
        let content = (!text.is_empty() || calls.is_empty()).then(|| text.into());
        Self {
            id,
            content,
            tool_calls: Some(calls).filter(|calls| !calls.is_empty()),
            ..Self::default()
        }
    }

    /// The result of the call `call_id`.
    pub fn result(id: String, call_id: String, parts: &[Part], status: Status) -> Self {
        let error = (status != Status::Ok).then(|| text_of(parts).into_owned());
        Self { tool_call_id: Some(call_id), error, ..Self::new(id, Role::Tool, parts) }
    }

    /// The calls that it makes.
    pub fn calls(&self) -> &[Call] {
        self.tool_calls.as_deref().unwrap_or_default()
    }
}

/// A tool call in a [`Message`].
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = ToolCall)]
pub struct Call {
    pub id: String,
    /// Always `function`.
    #[serde(rename = "type", default)]
    pub kind: String,
    pub function: Function,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub encrypted_value: Option<String>,
}

/// What a [`Call`] calls.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Function {
    pub name: String,
    /// JSON text.
    pub arguments: String,
}

impl From<ToolCall> for Call {
    fn from(ToolCall { id, name, args }: ToolCall) -> Self {
        Self {
            id,
            kind: "function".into(),
            function: Function { name, arguments: args },
            encrypted_value: None,
        }
    }
}

/// A tool that the sender of an [`Input`] runs.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Tool {
    pub name: String,
    #[serde(default)]
    pub description: String,
    /// A JSON Schema.
    #[serde(default)]
    pub parameters: Value,
}

impl From<Tool> for ToolSpec {
    fn from(Tool { name, description, parameters }: Tool) -> Self {
        let schema = if parameters.is_null() { json!({"type": "object"}) } else { parameters };
        Self { name, description, schema }
    }
}

impl From<ToolSpec> for Tool {
    fn from(ToolSpec { name, description, schema }: ToolSpec) -> Self {
        Self { name, description, parameters: schema }
    }
}

/// The answer to an interrupt.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Resume {
    pub interrupt_id: String,
    pub status: ResumeStatus,
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub payload: Value,
}

/// Whether an interrupt was answered or abandoned.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum ResumeStatus {
    Resolved,
    Cancelled,
}
