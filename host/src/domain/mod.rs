//! The words that every other module shares: ids, messages, tools, runs and events.

mod digest;
mod event;
mod ids;
mod in_use;
mod json;
mod mail;
mod message;
mod report;
mod run;
mod schema;
mod secrets;
mod surface;
mod tool;
mod tool_name;

pub use digest::Digest;
pub use event::{Event, Observer, Who};
pub use ids::{ApprovalId, RunId, ThreadId};
pub use in_use::InUse;
pub use json::{depth, read_own};
pub use mail::{Mail, News, PARENT};
pub use message::{Author, Blob, Echo, Entry, Message, Part, Sent, ToolCall, Usage, text_of};
pub use report::within_limit;
pub use run::{Action, Answer, Ending, Final, Initiator, RunStatus};
pub use schema::Schema;
pub use secrets::{MASK, Secrets};
pub use surface::{ContextItem, Surface};
pub use tool::{
    MAX_DEPTH, MAX_RESULT, NOT_RUN_STOPPED, Outcome, REMOTE_INTERRUPT, RUN_SUBAGENT, SUGGEST_TASK,
    Status, ToolOutput, ToolSpec,
};
pub use tool_name::{full_name, is_name_char, is_valid_name};
