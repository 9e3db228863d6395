//! [`Guest`]: the host's side of one sandbox, and [`Link`], which it shares with whoever drives it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use chacha20::ChaCha12Rng;
use parking_lot::Mutex;
use rand::{Rng, SeedableRng};
use tokio::sync::oneshot;
use wasmtime::component::ResourceTable;
use wasmtime::{Engine, Store, format_err};
use wasmtime_wasi::{HostMonotonicClock, HostWallClock, WasiCtx, WasiCtxView, WasiView};

use super::http::Http;
use super::limits::{MAX_CALL, MAX_HANDLES, MAX_RANDOM, MemoryBudget};
use super::log::Log;
use super::{Call, Reply};

/// Each reading moves the clock on by this much, so that a guest which watches it sees time pass.
const CLOCK_STEP: u64 = 1000;

/// What passes between a guest and its driver.
#[derive(Default)]
pub(super) struct Link {
    /// The call that the guest is waiting on.
    pub call: Mutex<Option<Call>>,
    /// The guest's time, in nanoseconds since 1970. It comes from the journal, never from the
    /// system, so a replay reads the same.
    pub now: AtomicU64,
    /// In a replay, sleeping takes no time.
    pub replaying: AtomicBool,
    pub log: Log,
}

pub(super) struct Guest {
    pub link: Arc<Link>,
    pub table: ResourceTable,
    /// Only a tool plugin's linker reaches this.
    pub http: Http,
    wasi: WasiCtx,
    memory: MemoryBudget,
}

impl Guest {
    /// An empty sandbox: no files, sockets or environment, and randomness from `seed`.
    pub fn store(engine: &Engine, memory: usize, seed: [u64; 4], http: Http) -> Store<Self> {
        let link = Arc::new(Link::default());
        let seed = std::array::from_fn(|i| seed[i / 8].to_le_bytes()[i % 8]);
        let mut random = ChaCha12Rng::from_seed(seed);
        let wasi = WasiCtx::builder()
            .stdout(link.log.clone())
            .stderr(link.log.clone())
            .wall_clock(Clock(link.clone()))
            .monotonic_clock(Clock(link.clone()))
            .insecure_random_seed(random.next_u64().into())
            .insecure_random(ChaCha12Rng::from_rng(&mut random))
            .secure_random(random)
            .max_random_size(MAX_RANDOM)
            .allow_tcp(false)
            .allow_udp(false)
            .allow_ip_name_lookup(false)
            .build();
        let mut table = ResourceTable::new();
        table.set_max_capacity(MAX_HANDLES);
        let mut store =
            Store::new(engine, Self { link, table, http, wasi, memory: MemoryBudget::new(memory) });
        store.limiter(|guest| &mut guest.memory);
        store.set_hostcall_fuel(MAX_CALL);
        store.set_epoch_deadline(1);
        store.epoch_deadline_async_yield_and_update(1);
        store
    }

    /// Hands a call to the driver and waits for its reply.
    pub async fn request<T>(&mut self, call: impl FnOnce(Reply<T>) -> Call) -> wasmtime::Result<T> {
        let (reply, answer) = oneshot::channel();
        *self.link.call.lock() = Some(call(Reply(reply)));
        answer.await.map_err(|_| format_err!("it called the host outside a run"))
    }
}

impl WasiView for Guest {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.wasi, table: &mut self.table }
    }
}

struct Clock(Arc<Link>);

impl HostMonotonicClock for Clock {
    fn resolution(&self) -> u64 {
        CLOCK_STEP
    }

    fn now(&self) -> u64 {
        self.0.now.fetch_add(CLOCK_STEP, Relaxed)
    }
}

impl HostWallClock for Clock {
    fn resolution(&self) -> Duration {
        Duration::from_nanos(CLOCK_STEP)
    }

    fn now(&self) -> Duration {
        Duration::from_nanos(HostMonotonicClock::now(self))
    }
}
