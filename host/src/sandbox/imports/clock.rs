//! WASI's monotonic clock, changed so that a sleep moves the guest's time on, and is skipped in a
//! replay.

use std::sync::atomic::Ordering::Relaxed;

use wasmtime::Result;
use wasmtime::component::Resource;
use wasmtime_wasi::clocks::WasiClocksView;
use wasmtime_wasi::p2::DynPollable;
use wasmtime_wasi::p2::bindings::clocks::monotonic_clock::Host;

use crate::sandbox::guest::Guest;

/// A timer further off than any run lasts stands for "never", and leaves the clock alone.
const NEVER: u64 = 366 * 24 * 3600 * 1_000_000_000;

impl Host for Guest {
    fn now(&mut self) -> Result<u64> {
        self.clocks().now()
    }

    fn resolution(&mut self) -> Result<u64> {
        self.clocks().resolution()
    }

    fn subscribe_instant(&mut self, when: u64) -> Result<Resource<DynPollable>> {
        self.subscribe_duration(when.saturating_sub(self.link.now.load(Relaxed)))
    }

    fn subscribe_duration(&mut self, nanoseconds: u64) -> Result<Resource<DynPollable>> {
        let mut wait = nanoseconds;
        if nanoseconds < NEVER {
            self.link.now.fetch_add(nanoseconds, Relaxed);
            if self.link.replaying.load(Relaxed) {
                wait = 0;
            }
        }
        self.clocks().subscribe_duration(wait)
    }
}
