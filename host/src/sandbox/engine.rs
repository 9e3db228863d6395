//! [`Sandboxes`]: the engine, its pool, and the [`Slot`]s that share the pool out.

use std::path::PathBuf;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use wasmtime::{Config, Enabled, Engine, PoolingAllocationConfig};

use super::LoadError;
use super::imports::Linkers;
use super::limits::{MAX_INSTANCES, MAX_MEMORIES, MAX_TABLE_ELEMENTS, MAX_TABLES};

/// How long a guest may compute before it yields and its limits are checked.
const TICK: Duration = Duration::from_millis(10);
/// How much of a sandbox is reset by copying rather than by a system call.
const KEEP_RESIDENT: usize = 1 << 20;

/// Calls of tool plugins at once.
const MAX_BRIEF: u32 = 256;

/// The right to have one sandbox.
pub struct Slot {
    _permit: Option<OwnedSemaphorePermit>,
}

/// Makes sandboxes.
pub struct Sandboxes {
    pub(super) engine: Engine,
    pub(super) cache: PathBuf,
    pub(super) linkers: Linkers,
    bots: Arc<Semaphore>,
    /// Apart from the Bots', so that Bots which wait for tools cannot starve those tools.
    tools: Arc<Semaphore>,
}

impl Sandboxes {
    /// Room for `capacity` Bots at once, and for calls of tool plugins besides. Compiled code is kept
    /// in `cache`.
    pub fn new(capacity: u32, cache: PathBuf) -> Result<Self, LoadError> {
        let brief = capacity.min(MAX_BRIEF);
        // The pool reserves terabytes of address space, which a capped process does not get.
        let engine = Engine::new(base().allocation_strategy(pool(capacity + brief)))
            .or_else(|_| Engine::new(&frugal()))
            .map_err(|error| LoadError(format!("cannot set up the sandbox: {error:#}")))?;
        let weak = engine.weak();
        let tick = move || {
            while weak.upgrade().inspect(Engine::increment_epoch).is_some() {
                thread::sleep(TICK);
            }
        };
        thread::Builder::new()
            .name("epoch".into())
            .spawn(tick)
            .map_err(|error| LoadError(format!("cannot start a thread: {error}")))?;
        let slots = |count| Arc::new(Semaphore::new(count as usize));
        Ok(Self {
            engine,
            cache,
            linkers: Linkers::default(),
            bots: slots(capacity),
            tools: slots(brief),
        })
    }

    /// Waits for room for a Bot.
    pub async fn slot(&self) -> Slot {
        Slot { _permit: self.bots.clone().acquire_owned().await.ok() }
    }

    /// Whether the next Bot would have to wait.
    pub fn is_full(&self) -> bool {
        self.bots.available_permits() == 0
    }

    /// Waits for room for a guest that needs nothing from another sandbox.
    pub(super) async fn brief_slot(&self) -> Slot {
        Slot { _permit: self.tools.clone().acquire_owned().await.ok() }
    }
}

fn base() -> Config {
    let mut config = Config::new();
    config.epoch_interruption(true).wasm_memory64(false).wasm_backtrace_max_frames(None);
    // A replay must compute the same bits.
    config.cranelift_nan_canonicalization(true).relaxed_simd_deterministic(true);
    config
}

fn pool(sandboxes: u32) -> PoolingAllocationConfig {
    let mut pool = PoolingAllocationConfig::new();
    pool.total_component_instances(sandboxes)
        .total_stacks(sandboxes)
        .total_core_instances(sandboxes * MAX_INSTANCES)
        .total_memories(sandboxes * MAX_MEMORIES)
        .total_tables(sandboxes * MAX_TABLES)
        .max_core_instances_per_component(MAX_INSTANCES)
        .max_memories_per_component(MAX_MEMORIES)
        .max_memories_per_module(MAX_MEMORIES)
        .max_tables_per_component(MAX_TABLES)
        .max_tables_per_module(MAX_TABLES)
        .table_elements(MAX_TABLE_ELEMENTS)
        .linear_memory_keep_resident(KEEP_RESIDENT)
        .table_keep_resident(KEEP_RESIDENT)
        .pagemap_scan(Enabled::Auto);
    pool
}

/// No pool, and memories that reserve little and move when they grow.
fn frugal() -> Config {
    let mut config = base();
    config.memory_reservation(0).memory_reservation_for_growth(16 << 20).memory_guard_size(1 << 16);
    config
}
