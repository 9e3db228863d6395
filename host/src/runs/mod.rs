//! A run's life: start, park, resume and stop.
//!
//! The [`Host`] loads Bots and hands out a [`Claim`] on a turn, and a [`Conductor`] drives that and
//! the jobs that follow. Inside, a `Tree` is what a run and its subtasks share, a `Run` is one of
//! them, and its `Session` answers the guest's calls, from the `Journal` while there are records and
//! for real after that.

mod action;
mod asking;
mod batch;
mod bots;
mod children;
mod claim;
mod clock;
mod completion;
mod conductor;
mod context;
mod driver;
mod error;
mod hook;
mod host;
mod jobs;
mod journal;
mod judging;
mod ledger;
mod mailbox;
mod modelling;
mod own_tools;
mod reach;
mod reload;
mod remote;
mod routines;
mod ruling;
mod run;
mod session;
mod state;
mod stop;
mod supplies;
mod thread;
mod tree;
mod watch;

pub use bots::Code;
pub use claim::Claim;
pub use conductor::{Conductor, Refresh, Standing};
pub use error::Error;
pub use host::{Delivery, Host, PERSON};
pub use reach::{Fact, Outlook, Reach};
pub use reload::{Load, Reloader};
pub use routines::Schedule;
pub use stop::{Stopped, stop};
