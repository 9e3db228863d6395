//! A run's life: start, park, resume and stop.
//!
//! The [`Host`] loads Bots and hands out a [`Claim`] on a turn, which drives it. Inside, a `Tree` is
//! what a turn and its subtasks share, a `Run` is one of them, and its `Session` answers the guest's
//! calls, from the `Journal` while there are records and for real after that.

mod action;
mod asking;
mod batch;
mod bots;
mod clock;
mod completion;
mod context;
mod driver;
mod error;
mod host;
mod journal;
mod own_tools;
mod session;
mod state;
mod stop;
mod subtask;
mod supplies;
mod thread;
mod tree;

pub use bots::Code;
pub use error::Error;
pub use host::{Host, Next, PERSON};
pub use stop::stop;
pub use tree::Claim;
