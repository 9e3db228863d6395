//! Outgoing HTTP: the one way to build a client, the list of [`Hosts`] that a Bot or a tool plugin
//! may reach, and the [`Guarded`] client that holds them to it.

mod address;
mod client;
mod guarded;
mod hosts;

pub use client::{cause_of, client_for};
pub use guarded::{Guarded, SendError};
pub use hosts::Hosts;
