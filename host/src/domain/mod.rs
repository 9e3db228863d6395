//! The words that every other module shares: ids, messages, tools, endings and events.

mod digest;
mod message;
mod secrets;
mod tool;

pub use digest::Digest;
pub use message::{Author, Blob, Echo, Entry, Message, Part, ToolCall, Usage, text_of};
pub use secrets::Secrets;
pub use tool::{ToolOutput, ToolSpec};
