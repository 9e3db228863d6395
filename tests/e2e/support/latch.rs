//! [`Latch`]: a count that threads raise and wait for, so that tests wait on events.

use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

/// Only a test that has failed waits this long.
pub const PATIENCE: Duration = Duration::from_secs(90);

#[derive(Clone, Default)]
pub struct Latch(Arc<(Mutex<usize>, Condvar)>);

impl Latch {
    pub fn raise(&self) {
        *self.0.0.lock().unwrap() += 1;
        self.0.1.notify_all();
    }

    pub fn count(&self) -> usize {
        *self.0.0.lock().unwrap()
    }

    #[track_caller]
    pub fn wait_for(&self, count: usize) {
        let waited =
            self.0.1.wait_timeout_while(self.0.0.lock().unwrap(), PATIENCE, |n| *n < count);
        assert!(!waited.unwrap().1.timed_out(), "the latch never reached {count}");
    }
}

/// Holds calls open: each says that it has arrived, then waits until the test lets go.
#[derive(Clone, Default)]
pub struct Hold {
    pub arrived: Latch,
    released: Latch,
}

impl Hold {
    pub fn enter(&self) {
        self.arrived.raise();
        self.released.wait_for(1);
    }

    pub fn release(&self) {
        self.released.raise();
    }
}
