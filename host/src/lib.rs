//! Bothy runs AI agents whose code need not be trusted.

pub mod config;
pub mod domain;
pub mod models;
pub mod net;
pub mod tools;
