//! [`Clock`]: the time that is charged to a run's limit. Waiting for a person or a sandbox is not,
//! nor is a replay.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::{Instant, sleep};

pub(super) struct Clock(Mutex<State>);

struct State {
    banked: Duration,
    running_since: Option<Instant>,
}

impl Clock {
    /// A paused clock that shows `elapsed`.
    pub fn new(elapsed: Duration) -> Self {
        Self(Mutex::new(State { banked: elapsed, running_since: None }))
    }

    pub fn set_running(&self, running: bool) {
        let mut state = self.0.lock();
        if running {
            state.running_since.get_or_insert_with(Instant::now);
        } else if let Some(since) = state.running_since.take() {
            state.banked += since.elapsed();
        }
    }

    pub fn elapsed(&self) -> Duration {
        let state = self.0.lock();
        state.banked + state.running_since.map(|since| since.elapsed()).unwrap_or_default()
    }

    /// Returns once the clock shows `limit`.
    pub async fn reaches(&self, limit: Duration) {
        while let Some(left) = limit.checked_sub(self.elapsed()).filter(|left| !left.is_zero()) {
            sleep(left).await;
        }
    }
}
