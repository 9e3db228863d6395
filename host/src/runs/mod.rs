//! A run's life: start, park, resume and stop.
//!
//! The [`Host`] loads Bots and hands out a [`Claim`] on a turn, which drives it. Inside, a `Tree` is
//! what a turn and its subtasks share, a `Run` is one of them, and its `Session` answers the guest's
//! calls, from the `Journal` while there are records and for real after that.

mod action;
mod asking;
mod batch;
mod bots;
mod claim;
mod clock;
mod completion;
mod context;
mod driver;
mod error;
mod host;
mod journal;
mod modelling;
mod own_tools;
mod reload;
mod remote;
mod routines;
mod ruling;
mod run;
mod session;
mod state;
mod stop;
mod subtask;
mod supplies;
mod thread;
mod tree;
mod watch;

pub use bots::Code;
pub use claim::Claim;
pub use error::Error;
pub use host::{Delivery, Host, Next, PERSON};
pub use reload::{Load, Reloader};
pub use routines::Schedule;
pub use stop::stop;
pub use watch::Watcher;
