//! Runs components on wasmtime.
//!
//! [`Sandboxes`] holds the engine and its pool, and compiles a [`BotComponent`] or a [`Plugin`].
//! Starting one gives a [`Running`] guest, which is a coroutine: it runs until it makes a [`Call`],
//! and goes on once that is answered. So this module knows nothing of runs, and a run can drop its
//! sandbox at any moment without losing the work that it is doing for it.

mod bot;
mod call;
mod compile;
mod convert;
mod engine;
mod guest;
mod http;
mod imports;
mod limits;
mod log;
mod plugin;
mod running;
mod wit;

pub use bot::{BotComponent, Role, Start};
pub use call::{Call, Held, Options, Progress, Reply, Requested, Scope};
pub use compile::{LoadError, read_component};
pub use engine::{Sandboxes, Slot};
pub use plugin::Plugin;
pub use running::{Running, Step};
pub use wit::{Action, Manifest, ModelError, Refusal, StateEntry, StateError, Window};
