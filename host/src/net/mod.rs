//! Outgoing HTTP: the one way to build a client, and the list of [`Hosts`] that a Bot or a tool
//! plugin may reach.

mod client;
mod hosts;

pub use client::{cause_of, client_for};
pub use hosts::Hosts;
