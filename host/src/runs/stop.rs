//! Stop, from any process.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use crate::domain::RunId;
use crate::store::{Store, StoreError};

const POLL: Duration = Duration::from_millis(20);
/// A process that takes longer than this is paused or stuck.
const PATIENCE: Duration = Duration::from_secs(10);

/// Stops `run` and everything below it, and waits until they have ended.
///
/// Returns false if the process that has them does not react. They can start no write all the same.
pub async fn stop(store: &Store, run: &RunId) -> Result<bool, StoreError> {
    let deadline = Instant::now() + PATIENCE;
    // Asked again each time, since the process may die before it has finished stopping.
    while !store.request_stop(run).await? {
        if Instant::now() > deadline {
            return Ok(false);
        }
        sleep(POLL).await;
    }
    Ok(true)
}
