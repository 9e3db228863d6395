//! The one integration-test binary. `cli`, `crashes`, `jobs` and `server` drive the real executable on
//! the store that `BOTHY_TEST_STORE` names, and `stores` on particular ones. The other topics test one
//! layer of the library against real servers and files. `support` is what they share.

mod cli;
mod config;
mod crashes;
mod gate;
mod jobs;
mod models;
mod server;
mod stores;
mod support;
mod tools;
