//! The model clients: OpenAI Chat Completions, OpenAI Responses and Anthropic Messages.
//!
//! A [`Model`] turns a [`Request`] into a [`Completion`] and reports each [`Delta`] on the way.
//! Each API has a folder that writes its requests and reads its events. The rest is shared: `body`,
//! `history` and `schema` on the way out, `endpoint`, `stream` and `draft` on the way back, and
//! `failure`, `refusal` and `retry` when it goes wrong. A [`Remote`] agent can take a model's place.

mod anthropic;
mod body;
mod chat;
mod draft;
mod endpoint;
mod failure;
mod history;
mod layout;
mod media;
mod model;
mod refusal;
mod remote;
mod responses;
mod retry;
mod schema;
mod stream;
mod types;

pub use model::Model;
pub use remote::{Remote, RemoteError, RemoteReply, RemoteRequest};
pub use types::{Completion, Delta, Finish, ModelError, Request, Toolset};
