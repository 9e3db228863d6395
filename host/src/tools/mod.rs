//! Where granted tools come from. A [`Source`] lists tools and runs them: an [`Mcp`] server, or a
//! Bot's [`Computer`]. A [`Catalog`] holds the tools that one Bot is granted.

mod catalog;
mod computer;
mod host_tools;
mod job_tools;
mod mcp;
mod output;
mod source;

pub use catalog::{Catalog, Listing, Menu, Runner, Supply, Tool};
pub use computer::Computer;
pub use host_tools::Post;
pub use job_tools::JobTool;
pub use mcp::Mcp;
pub use output::{mask, tidy};
pub use source::{Call, Listed, Lost, Source};
