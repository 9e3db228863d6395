//! Stop, from any process.

use std::time::Duration;

use tokio::time::timeout;

use crate::domain::RunId;
use crate::store::{Store, StoreError, Topic};

/// A process that dies while it stops rings no bell.
const LOOK_AGAIN: Duration = Duration::from_millis(20);
/// A process that takes longer than this is paused or stuck.
const PATIENCE: Duration = Duration::from_secs(10);

/// What came of a Stop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stopped {
    /// Nothing was running.
    Nothing,
    All,
    /// A process does not react. What it has can start no write all the same.
    Unheeded,
}

/// Stops `run` and everything below it, and waits until they have ended. `run` itself may have ended.
pub async fn stop(store: &Store, run: &RunId) -> Result<Stopped, StoreError> {
    stop_and_wait(store, run, false).await
}

/// With `quietly` a job's parent gets no mail about it.
pub(super) async fn stop_and_wait(
    store: &Store,
    run: &RunId,
    quietly: bool,
) -> Result<Stopped, StoreError> {
    let stopping = store.request_stop(run, quietly).await?;
    let Some(stopping) = stopping.filter(|stopping| !stopping.runs.is_empty()) else {
        return Ok(Stopped::Nothing);
    };
    let mut bell = store.listen(&stopping.root, Topic::Session);
    let ended = async {
        while !store.has_stopped(&stopping).await? {
            _ = timeout(LOOK_AGAIN, bell.rings()).await;
        }
        Ok(Stopped::All)
    };
    timeout(PATIENCE, ended).await.unwrap_or(Ok(Stopped::Unheeded))
}
