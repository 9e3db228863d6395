//! The one integration-test binary. `cli`, `jobs` and `server` drive the real executable; the other topics
//! test one layer of the library against real servers and files. `support` is what they share.

mod cli;
mod config;
mod gate;
mod jobs;
mod models;
mod server;
mod support;
mod tools;
