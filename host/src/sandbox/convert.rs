//! Between the WIT's types and the host's.

use super::wit::{conversation, model, types};
use crate::domain::{Author, Blob, Entry, Message, Outcome, Part, Status, ToolCall, ToolSpec};
use crate::models::{Completion, Finish};

pub(super) fn all<A: Into<B>, B>(items: impl IntoIterator<Item = A>) -> Vec<B> {
    items.into_iter().map(Into::into).collect()
}

impl From<types::Part> for Part {
    fn from(part: types::Part) -> Self {
        match part {
            types::Part::Text(text) => Self::Text { text },
            types::Part::Image(types::Image { media_type, data }) => {
                Self::Image { media_type, data: Blob::new(&data) }
            }
            types::Part::File(types::File { name, media_type, data }) => {
                Self::File { name, media_type, data: Blob::new(&data) }
            }
        }
    }
}

impl From<Part> for types::Part {
    fn from(part: Part) -> Self {
        match part {
            Part::Text { text } => Self::Text(text),
            Part::Image { media_type, data } => {
                Self::Image(types::Image { media_type, data: data.bytes() })
            }
            Part::File { name, media_type, data } => {
                Self::File(types::File { name, media_type, data: data.bytes() })
            }
        }
    }
}

impl From<types::Draft> for Message {
    fn from(draft: types::Draft) -> Self {
        match draft {
            types::Draft::User(parts) => Self::User { parts: all(parts) },
            types::Draft::Assistant(text) => Self::assistant(text, Vec::new()),
        }
    }
}

impl From<ToolCall> for types::ToolCall {
    fn from(ToolCall { id, name, args }: ToolCall) -> Self {
        Self { id: Some(id), name, args }
    }
}

impl From<ToolSpec> for types::ToolSpec {
    fn from(ToolSpec { name, description, schema }: ToolSpec) -> Self {
        Self { name, description, schema: schema.to_string() }
    }
}

impl TryFrom<types::ToolSpec> for ToolSpec {
    type Error = String;

    fn try_from(
        types::ToolSpec { name, description, schema }: types::ToolSpec,
    ) -> Result<Self, String> {
        match serde_json::from_str(&schema) {
            Ok(schema) => Ok(Self { name, description, schema: serde_json::Value::Object(schema) }),
            Err(error) => Err(format!("the schema of `{name}` is not a JSON object: {error}")),
        }
    }
}

impl From<Outcome> for types::Outcome {
    fn from(Outcome { status, parts }: Outcome) -> Self {
        let status = match status {
            Status::Ok => types::Status::Ok,
            Status::Error => types::Status::Error,
            Status::Denied => types::Status::Denied,
            Status::Unknown => types::Status::Unknown,
        };
        Self { status, parts: all(parts) }
    }
}

impl From<Completion> for model::Reply {
    fn from(Completion { message, usage, finish }: Completion) -> Self {
        Self {
            text: message.text().into_owned(),
            calls: all(message.calls().iter().cloned()),
            finish: match finish {
                Finish::Stop => model::Finish::Stop,
                Finish::ToolCalls => model::Finish::ToolCalls,
                Finish::Length => model::Finish::Length,
                Finish::Filtered => model::Finish::Filtered,
            },
            usage: model::Usage {
                input_tokens: usage.input_tokens,
                cached_tokens: usage.cached_tokens,
                output_tokens: usage.output_tokens,
            },
        }
    }
}

pub(super) fn message(position: u32, entry: &Entry) -> conversation::Message {
    use conversation::Body;

    let author = match entry.author {
        Author::Person => conversation::Author::Person,
        Author::Model => conversation::Author::Model,
        Author::Bot => conversation::Author::Bot,
        Author::Host => conversation::Author::Host,
        Author::Parent => conversation::Author::Parent,
        Author::Mail => conversation::Author::Mail,
    };
    let body = match entry.message.clone() {
        summary if entry.summary_up_to.is_some() => Body::Summary(summary.text().into_owned()),
        Message::User { parts } => Body::User(all(parts)),
        Message::Assistant { text, calls, .. } => {
            Body::Assistant(conversation::Said { text, calls: all(calls) })
        }
        Message::Tool { call_id, name, parts, status } => {
            let outcome = Outcome { status, parts }.into();
            Body::Tool(conversation::ToolResult { call_id, name, outcome })
        }
    };
    conversation::Message { position, author, body }
}
