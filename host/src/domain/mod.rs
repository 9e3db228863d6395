//! The words that every other module shares: ids, messages, tools, runs and events.

mod digest;
mod event;
mod ids;
mod message;
mod run;
mod schema;
mod secrets;
mod tool;

pub use digest::Digest;
pub use event::{Event, Observer};
pub use ids::{ApprovalId, RunId, ThreadId};
pub use message::{Author, Blob, Echo, Entry, Message, Part, ToolCall, Usage, text_of};
pub use run::{Action, Answer, Ending, Initiator, RunStatus};
pub use schema::Schema;
pub use secrets::{MASK, Secrets};
pub use tool::{Outcome, RUN_SUBAGENT, Status, ToolOutput, ToolSpec};
