//! Write Bots and tool plugins for Bothy.
//!
//! A Bot is a function from a [`Turn`] to an [`Answer`], exported with [`bot!`]:
//!
//! ```no_run
//! use bothy_sdk::{Agent, Answer, Result, Turn};
//!
//! fn run(_: Turn) -> Result<Answer> {
//!     Agent::new().instructions("Answer in one sentence.").run()
//! }
//! bothy_sdk::bot!(run);
//! ```
//!
//! [`Agent`] is the usual loop. A loop of your own is made of [`model`], [`tools`], [`subtasks`],
//! [`jobs`], [`mail`], [`conversation`], [`state`] and [`application`]. A tool plugin is a list of
//! [`Tool`]s, exported with [`tools!`].
//! Build either as a `cdylib` for `wasm32-wasip2`.
#![deny(missing_docs)]

mod agent;
pub mod application;
mod bot;
mod compaction;
pub mod conversation;
mod error;
pub mod jobs;
pub mod mail;
pub mod model;
mod part;
pub mod raw;
pub mod state;
pub mod subtasks;
mod tool;
pub mod tools;

pub use agent::Agent;
pub use error::{Error, Result};
pub use part::{Parts, text_of};
pub use raw::bot::{Answer, Manifest, Turn};
pub use raw::types::{File, Image, Outcome, Part, Status, ToolCall, ToolSpec};
pub use serde_json::{Value, json};
pub use tool::Tool;
