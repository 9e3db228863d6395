//! What a caller hands to a model ([`Request`], [`Toolset`]) and gets back ([`Delta`],
//! [`Completion`], [`ModelError`]).

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::domain::{Entry, Message, Usage};

/// Tool definitions, encoded for the model that made this. A clone is cheap; the default is empty.
#[derive(Clone, Debug, Default)]
pub struct Toolset(pub(super) Bytes);

/// One question to a model.
#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    /// The system prompt. It may be empty.
    pub instructions: &'a str,
    /// Each assistant message's calls are directly followed by their results, in order. An entry
    /// keeps its first encoding, so it must not go to two different models.
    pub messages: &'a [Arc<Entry>],
    /// The tools on offer.
    pub tools: &'a Toolset,
    /// The model must answer in words.
    pub forbid_tools: bool,
    /// Asks for JSON of this schema. The caller validates the reply.
    pub schema: Option<&'a Value>,
    /// The smaller of this and the configured limit holds.
    pub max_output_tokens: Option<u32>,
    /// The thread's id, or empty for a one-off request that is not worth caching.
    pub cache_key: &'a str,
}

/// What happens while a reply is on its way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Delta<'a> {
    /// More of the answer.
    Text(&'a str),
    /// More of the readable reasoning.
    Reasoning(&'a str),
    /// The request failed and goes out again after `wait`. Earlier deltas are void.
    Retry { reason: &'a str, wait: Duration },
}

pub(super) type OnDelta<'a> = dyn FnMut(Delta<'_>) + Send + 'a;

/// A whole reply.
#[derive(Clone, Debug, PartialEq)]
pub struct Completion {
    /// Always a [`Message::Assistant`].
    pub message: Message,
    /// Zero where the server reports none.
    pub usage: Usage,
    /// Why the reply ended.
    pub finish: Finish,
}

/// Why a reply ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Finish {
    /// The model was done.
    Stop,
    /// The message has calls. No other finish has any.
    ToolCalls,
    /// A token limit cut it off. Its calls may be incomplete, so they are dropped.
    Length,
    /// The model refused, or the provider's filter stopped it.
    Filtered,
}

/// Why there is no reply. It displays as a whole sentence, with secrets masked.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ModelError {
    /// The request does not fit the model's context. A shorter history may.
    #[error("{0}")]
    ContextTooLong(String),
    /// Anything else, after the retries that could help.
    #[error("{0}")]
    Failed(String),
}
