//! What one sandbox may hold. [`MemoryBudget`] counts all its memories and tables together.

use wasmtime::{ResourceLimiter, Result, format_err};

/// A Python guest is a few dozen core modules.
pub(super) const MAX_INSTANCES: u32 = 128;
/// A JavaScript guest has two.
pub(super) const MAX_MEMORIES: u32 = 2;
pub(super) const MAX_TABLES: u32 = 8;
pub(super) const MAX_TABLE_ELEMENTS: usize = 100_000;
/// Bytes that the host copies out of a guest for one call.
pub(super) const MAX_CALL: usize = 32 << 20;
/// Handles that a guest may hold at once.
pub(super) const MAX_HANDLES: usize = 1024;
/// Random bytes in one call.
pub(super) const MAX_RANDOM: u64 = 1 << 20;

pub(super) struct MemoryBudget {
    limit: usize,
    used: usize,
}

impl MemoryBudget {
    pub fn new(limit: usize) -> Self {
        Self { limit, used: 0 }
    }

    /// Ends the guest rather than refuse, since a failed allocation would not name the limit.
    fn take(&mut self, bytes: usize) -> Result<bool> {
        self.used = self.used.saturating_add(bytes);
        if self.used > self.limit {
            let mebibytes = self.limit as f64 / f64::from(1 << 20);
            return Err(format_err!(
                "it needs more than its {mebibytes} MiB of memory (`limits.memory`)"
            ));
        }
        Ok(true)
    }
}

impl ResourceLimiter for MemoryBudget {
    fn memory_growing(&mut self, current: usize, desired: usize, _: Option<usize>) -> Result<bool> {
        self.take(desired.saturating_sub(current))
    }

    fn table_growing(&mut self, current: usize, desired: usize, _: Option<usize>) -> Result<bool> {
        self.take(desired.saturating_sub(current).saturating_mul(size_of::<usize>()))
    }

    fn instances(&self) -> usize {
        MAX_INSTANCES as usize
    }

    fn tables(&self) -> usize {
        MAX_TABLES as usize
    }

    fn memories(&self) -> usize {
        MAX_MEMORIES as usize
    }
}
