//! Where granted tools come from. A [`Source`] lists tools and runs them: an [`Mcp`] server, or a
//! Bot's [`Computer`].

mod computer;
mod mcp;
mod source;

pub use computer::Computer;
pub use mcp::Mcp;
pub use source::{Listed, Lost, Source};
