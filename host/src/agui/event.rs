//! [`Event`]: what Bothy writes to a stream. A field with no value is left out, never null.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Content, Message};
use crate::domain::Usage;

/// One event, less its `subagentRunId`.
#[derive(Serialize)]
#[serde(tag = "type", rename_all = "SCREAMING_SNAKE_CASE", rename_all_fields = "camelCase")]
pub enum Event<'a> {
    RunStarted {
        thread_id: &'a str,
        run_id: &'a str,
        protocol_version: &'a str,
    },
    RunFinished {
        thread_id: &'a str,
        run_id: &'a str,
        outcome: Outcome,
        #[serde(skip_serializing_if = "Value::is_null")]
        result: Value,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        usage: Vec<TokenUsage>,
    },
    RunError {
        message: &'a str,
        code: &'a str,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        usage: Vec<TokenUsage>,
    },
    TextMessageStart {
        message_id: &'a str,
        role: &'a str,
    },
    TextMessageContent {
        message_id: &'a str,
        delta: &'a str,
    },
    TextMessageEnd {
        message_id: &'a str,
    },
    ReasoningStart {
        message_id: &'a str,
    },
    ReasoningMessageStart {
        message_id: &'a str,
        role: &'a str,
    },
    ReasoningMessageContent {
        message_id: &'a str,
        delta: &'a str,
    },
    ReasoningMessageEnd {
        message_id: &'a str,
    },
    ReasoningEnd {
        message_id: &'a str,
    },
    ToolCallStart {
        tool_call_id: &'a str,
        tool_call_name: &'a str,
        parent_message_id: &'a str,
    },
    ToolCallArgs {
        tool_call_id: &'a str,
        delta: &'a str,
    },
    ToolCallEnd {
        tool_call_id: &'a str,
    },
    ToolCallResult {
        message_id: &'a str,
        tool_call_id: &'a str,
        content: Content,
        #[serde(skip_serializing_if = "Value::is_null")]
        metadata: Value,
    },
    StateSnapshot {
        snapshot: &'a Value,
    },
    MessagesSnapshot {
        messages: &'a [Message],
    },
    SubagentStarted {
        name: &'a str,
        #[serde(skip_serializing_if = "str::is_empty")]
        description: &'a str,
        parent_tool_call_id: &'a str,
        #[serde(skip_serializing_if = "Option::is_none")]
        parent_subagent_run_id: Option<&'a str>,
        metadata: Value,
    },
    SubagentFinished {
        outcome: SubagentOutcome,
        #[serde(skip_serializing_if = "Value::is_null")]
        result: Value,
    },
    SubagentError {
        message: &'a str,
        code: &'a str,
    },
    Custom {
        name: &'a str,
        value: Value,
    },
}

/// How a run that did not fail ended.
#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "lowercase", rename_all_fields = "camelCase")]
pub enum Outcome {
    Success {
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pending_tool_call_ids: Vec<String>,
    },
    Interrupt {
        interrupts: Vec<Interrupt>,
    },
    Cancelled,
    /// One of a later version, which counts as success.
    #[serde(other)]
    Other,
}

/// How a subagent's part of a stream ended.
#[derive(Serialize)]
#[serde(tag = "type", rename_all = "lowercase")]
pub enum SubagentOutcome {
    Success,
    Suspended,
}

/// Something that a run has stopped to ask.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Interrupt {
    pub id: String,
    pub reason: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tool_call_id: Option<String>,
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub response_schema: Value,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subagent_run_id: Option<String>,
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub metadata: Value,
}

/// The tokens of one model.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct TokenUsage {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub total_tokens: u64,
    /// Left out when 0, since most servers that report none have no cache to report on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cached_input_tokens: Option<u64>,
}

impl From<Usage> for TokenUsage {
    fn from(Usage { input_tokens, cached_tokens, output_tokens }: Usage) -> Self {
        let (total_tokens, cached_input_tokens) =
            (input_tokens.saturating_add(output_tokens), Some(cached_tokens).filter(|&n| n > 0));
        Self { model: None, input_tokens, output_tokens, total_tokens, cached_input_tokens }
    }
}

impl From<TokenUsage> for Usage {
    fn from(
        TokenUsage { input_tokens, output_tokens, cached_input_tokens, .. }: TokenUsage,
    ) -> Self {
        Self { input_tokens, output_tokens, cached_tokens: cached_input_tokens.unwrap_or(0) }
    }
}
