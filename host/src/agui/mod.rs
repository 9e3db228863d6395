//! The AG-UI 1.0 protocol's shapes: the [`Input`] of a run, its [`Message`]s, and the [`Event`]s that
//! answer it. The server reads inputs and writes events; the client of remote agents does the reverse.

mod content;
mod event;
mod input;

pub use content::{Content, ContentPart, Source};
pub use event::{Event, Interrupt, Outcome, SubagentOutcome, TokenUsage};
pub use input::{Call, Function, Input, Message, Resume, ResumeStatus, Role, Tool};

/// The version that Bothy speaks.
pub const VERSION: &str = "1.0";
