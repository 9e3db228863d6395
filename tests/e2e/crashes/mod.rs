//! Processes that die, stall, are upgraded or are replaced, on either store.

mod boundaries;
mod kills;
pub mod scenario;
mod upgrades;
mod upkeep;
mod workers;
