//! Bothy runs AI agents whose code need not be trusted.
//!
//! Each module imports only from those below it:
//!
//! | Module | Job |
//! |---|---|
//! | [`cli`] | The terminal. No rules live here. |
//! | [`runs`] | A run's life: start, park, resume, stop; subtasks. |
//! | [`sandbox`] | wasmtime: the engine, limits and imports. |
//! | [`gate`] | Grants, schemas and rules, as pure functions. |
//! | [`tools`], [`models`] | The outside world. |
//! | [`store`] | The journal and the tables. |
//! | [`config`] | `bothy.toml`. |
//! | [`net`], [`domain`] | Outgoing HTTP; ids, messages and events. |

pub mod cli;
pub mod config;
pub mod domain;
pub mod gate;
pub mod models;
pub mod net;
pub mod runs;
pub mod sandbox;
pub mod store;
pub mod tools;
