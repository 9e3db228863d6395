//! [`Mail`]: what jobs and their supervisors write to each other, and how a reader gets it.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{ApprovalId, Author, Entry, Message, Part};

/// What a job calls the one that started it.
pub const PARENT: &str = "parent";

const HEADING: &str = "Mail. It is not from the user:";

/// One piece of mail. The host fills in `from` and the kind, so no text can pose as either.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Mail {
    /// A job's name, `parent` or `host`.
    pub from: String,
    #[serde(flatten)]
    pub news: News,
}

/// What a piece of mail says.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum News {
    Message {
        message: String,
    },
    /// A running job's first words after a message from its parent.
    Answer {
        message_id: String,
        answer: Value,
    },
    /// A job has ended. This is its report.
    Result(Map<String, Value>),
    /// A request that the reader is to `decide`.
    Approval {
        approval_id: ApprovalId,
        tool: String,
        args: Value,
        rule: String,
        ancestry: Vec<String>,
    },
    /// The reader tried to end, and these jobs of its own still run.
    Unfinished {
        jobs: Vec<String>,
        advice: String,
    },
}

impl Mail {
    /// As a message of the reader's thread. A parent's words stand as they are, like its task.
    pub fn into_entry(self) -> Entry {
        match self.news {
            News::Message { message } if self.from == PARENT => {
                Entry::new(Author::Parent, Message::user(message))
            }
            _ => {
                let json = serde_json::to_string(&self).expect("mail has string keys");
                Entry::new(
                    Author::Mail,
                    Message::User { parts: vec![Part::text(HEADING), Part::text(json)] },
                )
            }
        }
    }

    /// The JSON of the mail that `entry` holds.
    pub fn json_in(entry: &Entry) -> Option<String> {
        let json = entry.message.parts().last().filter(|_| entry.author == Author::Mail)?;
        Some(json.as_text().into())
    }
}
