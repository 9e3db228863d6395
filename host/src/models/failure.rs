//! [`Failure`]: why one attempt gave no reply. It holds the server's words unmasked, so it leaves
//! this module only through `Endpoint::explain`.

use serde_json::Value;

use super::refusal::{Cause, Refusal};
use crate::net::cause_of;

/// Why an attempt failed.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("cannot be reached")]
    Unreachable { cause: String, timed_out: bool },
    #[error("sent nothing for {} minutes", super::endpoint::MAX_SILENCE.as_secs() / 60)]
    Silent,
    #[error("broke off")]
    Broken(String),
    #[error("ended its stream before the reply was finished")]
    Unfinished,
    #[error("sent an event that cannot be read")]
    Garbled(String),
    #[error("sent a reply of more than {0}")]
    TooLarge(String),
    #[error("redirects to another address")]
    Redirect(String),
    #[error("answered with an HTML page instead of a stream")]
    Html,
    #[error("answered with something other than a stream")]
    NotStream(String),
    #[error(transparent)]
    Refused(#[from] Refusal),
}

impl Failure {
    /// What it means that a successful response holds `body`, a page or JSON.
    pub fn instead_of_stream(body: String) -> Self {
        let json: Value = serde_json::from_str(&body).unwrap_or_default();
        if body.trim_start().starts_with('<') {
            Self::Html
        } else if !json.get(0).unwrap_or(&json)["error"].is_null() {
            Refusal::in_stream(&body).into()
        } else {
            Self::NotStream(body)
        }
    }

    /// The cause that the server gave, if it gave one.
    pub fn cause(&self) -> Option<Cause> {
        match self {
            Self::Refused(refusal) => Some(refusal.cause),
            _ => None,
        }
    }

    /// The words of the server or the network, of any length.
    pub fn detail(&self) -> &str {
        match self {
            Self::Unreachable { cause: text, .. }
            | Self::Broken(text)
            | Self::Garbled(text)
            | Self::Redirect(text)
            | Self::NotStream(text)
            | Self::Refused(Refusal { message: text, .. }) => text,
            Self::Silent | Self::Unfinished | Self::TooLarge(_) | Self::Html => "",
        }
    }
}

impl From<reqwest::Error> for Failure {
    fn from(error: reqwest::Error) -> Self {
        let error = error.without_url();
        if error.is_connect() {
            Self::Unreachable { cause: cause_of(&error), timed_out: error.is_timeout() }
        } else if error.is_timeout() {
            Self::Silent
        } else {
            Self::Broken(cause_of(&error))
        }
    }
}

impl From<sse_stream::Error> for Failure {
    fn from(error: sse_stream::Error) -> Self {
        match error {
            sse_stream::Error::Body(error) => {
                error.downcast().map_or_else(|other| Self::Broken(other.to_string()), |own| *own)
            }
            // A stream that is cut inside a line looks like this too.
            other => Self::Garbled(other.to_string()),
        }
    }
}
