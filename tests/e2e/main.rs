//! The one integration-test binary. Each module is a topic; `support` is what they share.

mod config;
mod models;
mod support;
mod tools;
