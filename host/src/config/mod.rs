//! `bothy.toml`, read and checked. A [`Config`] is valid: its paths are absolute, its globs and
//! rules are compiled, and every name in it points somewhere.

mod globs;
mod types;
mod value;

pub use globs::Globs;
pub use types::*;
pub use value::{MissingVariable, Setting};
