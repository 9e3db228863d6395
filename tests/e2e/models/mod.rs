//! The model clients, against loopback servers. `rig` holds what the topics share.

mod anthropic;
mod chat;
mod connections;
mod errors;
mod history;
mod requests;
mod responses;
mod retries;
mod rig;
mod splits;
