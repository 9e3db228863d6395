//! What the tests share.

pub mod client;
pub mod cluster;
pub mod database;
pub mod http;
pub mod latch;
pub mod model;
pub mod project;
pub mod proxy;
pub mod relay;
pub mod served;
pub mod terminal;

use std::sync::LazyLock;

use tokio::runtime::Runtime;

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

/// Property tests draw the same cases on every run.
pub fn seeded(cases: u32) -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        cases,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}
