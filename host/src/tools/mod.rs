//! Where granted tools come from. A [`Source`] lists tools and runs them: an [`Mcp`] server, or a
//! Bot's [`Computer`]. A [`Catalog`] holds the tools that one Bot is granted.

mod catalog;
mod computer;
mod mcp;
mod output;
mod source;

pub use catalog::{Catalog, Listing, Runner, Supply, Tool, is_valid_name};
pub use computer::Computer;
pub use mcp::Mcp;
pub use output::{MAX_TEXT, mask, tidy};
pub use source::{Listed, Lost, Source};
