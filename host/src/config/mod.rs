//! `bothy.toml`, read and checked. A [`Config`] is valid: its paths are absolute, its globs and
//! rules are compiled, and every name in it points somewhere.
//!
//! `document` parses a file into a tree that remembers its lines, `field` reads that tree with
//! errors that show them, and `load` hands each table to the module that is named after it.

mod amounts;
mod bots;
mod condition;
mod credentials;
mod document;
mod error;
mod field;
mod flags;
mod globs;
mod load;
mod loader;
mod mcp_file;
mod models;
mod paths;
mod placeholders;
mod providers;
mod redact;
mod routines;
mod rules;
mod settings;
mod sources;
mod store;
mod tool_names;
mod types;
mod value;

pub use error::{ConfigError, closest};
pub use flags::Flags;
pub use globs::Globs;
pub use loader::Environment;
pub use routines::Routine;
pub use store::{PostgresConfig, StoreConfig};
pub use types::*;
pub use value::{MissingVariable, Setting};
