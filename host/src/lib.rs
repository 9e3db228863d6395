//! Bothy runs AI agents whose code need not be trusted.
//!
//! Each module imports only from those below it:
//!
//! | Module | Job |
//! |---|---|
//! | [`cli`], [`server`] | The ways in: the terminal; HTTP and AG-UI. No rules live here. |
//! | [`runs`] | A run's life: start, park, resume, stop; subtasks, jobs, routines. |
//! | [`sandbox`] | wasmtime: the engine, limits and imports. |
//! | [`gate`] | Grants, schemas and rules, as pure functions. |
//! | [`tools`], [`models`] | The outside world. |
//! | [`store`] | The journal and the tables. |
//! | [`config`] | `bothy.toml`. |
//! | [`agui`], [`net`], [`domain`] | AG-UI's shapes; outgoing HTTP; ids, messages and events. |

pub mod agui;
pub mod cli;
pub mod config;
pub mod domain;
pub mod gate;
pub mod models;
pub mod net;
pub mod runs;
pub mod sandbox;
pub mod server;
pub mod store;
pub mod tools;
