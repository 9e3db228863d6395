//! What a thread is made of. A [`Message`] is a list of [`Part`]s; an [`Entry`] is a message that
//! remembers its encoding for the model, so that a history is never serialised twice.

use std::borrow::Cow;
use std::ops::AddAssign;
use std::sync::{Arc, OnceLock};

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Status;

/// Bytes, held as the base64 that the store, MCP and every model API want.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Blob(String);

impl Blob {
    /// Encodes `bytes`.
    pub fn new(bytes: &[u8]) -> Self {
        Self(BASE64_STANDARD.encode(bytes))
    }

    /// Accepts base64 from outside, if it is valid.
    pub fn from_base64(text: String) -> Result<Self, base64::DecodeError> {
        BASE64_STANDARD.decode(&text).map(|_| Self(text))
    }

    /// The standard, padded base64.
    pub fn base64(&self) -> &str {
        &self.0
    }

    /// The bytes.
    pub fn bytes(&self) -> Vec<u8> {
        BASE64_STANDARD.decode(&self.0).unwrap_or_default()
    }

    /// The number of bytes.
    pub fn size(&self) -> usize {
        self.0.trim_end_matches('=').len() * 3 / 4
    }
}

/// One piece of a message or of a tool's result.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Part {
    Text { text: String },
    Image { media_type: String, data: Blob },
    File { name: String, media_type: String, data: Blob },
}

impl Part {
    /// A text part.
    pub fn text(text: impl Into<String>) -> Self {
        Self::Text { text: text.into() }
    }

    /// The bytes of its text or data.
    pub fn size(&self) -> usize {
        match self {
            Self::Text { text } => text.len(),
            Self::Image { data, .. } | Self::File { data, .. } => data.size(),
        }
    }

    /// The text, or a short description of an image or file.
    pub fn as_text(&self) -> Cow<'_, str> {
        match self {
            Self::Text { text } => text.into(),
            Self::Image { media_type, data } => {
                format!("[image, {media_type}, {} bytes]", data.size()).into()
            }
            Self::File { name, media_type, data } => {
                format!("[file {name}, {media_type}, {} bytes]", data.size()).into()
            }
        }
    }
}

/// The parts as one text, a line or more each.
pub fn text_of(parts: &[Part]) -> Cow<'_, str> {
    match parts {
        [only] => only.as_text(),
        _ => parts.iter().map(Part::as_text).collect::<Vec<_>>().join("\n").into(),
    }
}

/// A request to run a tool.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolCall {
    /// Never empty, and unique within its message.
    pub id: String,
    pub name: String,
    /// The arguments as they were written. They need not be valid JSON.
    pub args: String,
}

/// What a provider wants to see again with its own message: reasoning blocks and signatures.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Echo {
    /// Names the API and model that wrote `data`. No other is sent it.
    pub origin: String,
    /// Opaque outside that API's client.
    pub data: Value,
}

/// Who wrote a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Author {
    Person,
    Model,
    /// The Bot's own code.
    Bot,
    Host,
    /// The parent of a subtask or a job.
    Parent,
    /// Other [`Mail`](super::Mail).
    Mail,
}

/// One message of a thread.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "role", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Message {
    User {
        parts: Vec<Part>,
    },
    /// The results of `calls` follow it directly, in the same order.
    Assistant {
        #[serde(default, skip_serializing_if = "String::is_empty")]
        text: String,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        calls: Vec<ToolCall>,
        /// The readable part of the model's reasoning.
        #[serde(default, skip_serializing_if = "String::is_empty")]
        reasoning: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        echo: Option<Echo>,
    },
    Tool {
        call_id: String,
        name: String,
        parts: Vec<Part>,
        status: Status,
    },
}

impl Message {
    /// A user message of one text part.
    pub fn user(text: impl Into<String>) -> Self {
        Self::User { parts: vec![Part::text(text)] }
    }

    /// An assistant message without reasoning.
    pub fn assistant(text: impl Into<String>, calls: Vec<ToolCall>) -> Self {
        Self::Assistant { text: text.into(), calls, reasoning: String::new(), echo: None }
    }

    /// The tool calls that it makes.
    pub fn calls(&self) -> &[ToolCall] {
        match self {
            Self::Assistant { calls, .. } => calls,
            _ => &[],
        }
    }

    /// Its parts. An assistant message has its text elsewhere.
    pub fn parts(&self) -> &[Part] {
        match self {
            Self::User { parts } | Self::Tool { parts, .. } => parts,
            Self::Assistant { .. } => &[],
        }
    }

    /// The bytes of its text and its calls' arguments.
    pub fn text_size(&self) -> usize {
        match self {
            Self::Assistant { text, calls, .. } => {
                text.len()
                    + calls.iter().map(|call| call.name.len() + call.args.len()).sum::<usize>()
            }
            _ => self.parts().iter().map(|part| part.as_text().len()).sum(),
        }
    }

    /// The images and files in it.
    pub fn blobs(&self) -> impl Iterator<Item = &Blob> {
        self.parts().iter().filter_map(|part| match part {
            Part::Text { .. } => None,
            Part::Image { data, .. } | Part::File { data, .. } => Some(data),
        })
    }

    /// Its content as text, without calls or reasoning.
    pub fn text(&self) -> Cow<'_, str> {
        match self {
            Self::User { parts } | Self::Tool { parts, .. } => text_of(parts),
            Self::Assistant { text, .. } => text.into(),
        }
    }
}

/// A message, its author, and its encoding for the one model that its run uses.
#[derive(Debug)]
pub struct Entry {
    pub author: Author,
    pub message: Message,
    /// Set on a summary: the model sees it in place of the messages before this position.
    pub summary_up_to: Option<u32>,
    /// The id under which a client sent it.
    pub client_id: Option<String>,
    /// Filled by the model client on first use.
    pub encoded: OnceLock<Box<[u8]>>,
    /// What the model gets instead, once it has refused this one's images or files.
    pub stand_in: OnceLock<Arc<Entry>>,
}

impl Entry {
    /// An entry that is not encoded yet.
    pub fn new(author: Author, message: Message) -> Self {
        Self {
            author,
            message,
            summary_up_to: None,
            client_id: None,
            encoded: OnceLock::new(),
            stand_in: OnceLock::new(),
        }
    }
}

/// A message from the person, on its way to a thread.
#[derive(Clone, Debug)]
pub struct Sent {
    pub parts: Vec<Part>,
    /// A message whose id the thread has seen is not added again.
    pub client_id: Option<String>,
}

impl From<Vec<Part>> for Sent {
    fn from(parts: Vec<Part>) -> Self {
        Self { parts, client_id: None }
    }
}

/// Tokens that model calls used.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Usage {
    /// The whole prompt, cached tokens included.
    pub input_tokens: u64,
    /// The part of the prompt that was read from the provider's cache.
    pub cached_tokens: u64,
    /// The whole reply, reasoning included.
    pub output_tokens: u64,
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.input_tokens = self.input_tokens.saturating_add(other.input_tokens);
        self.cached_tokens = self.cached_tokens.saturating_add(other.cached_tokens);
        self.output_tokens = self.output_tokens.saturating_add(other.output_tokens);
    }
}
