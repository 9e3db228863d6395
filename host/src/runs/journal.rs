//! [`Journal`]: a run's records and how far its guest has got through them. While records lie
//! ahead, the run is a replay.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::error::Halt;
use crate::domain::{Digest, read_own};

use crate::store::Record;

/// What the host keeps for a guest needs a budget, or a loop of cheap calls would fill the disk.
const MAX_RECORDS: usize = 100_000;
const MAX_BYTES: usize = 128 << 20;

pub(super) struct Journal {
    records: Vec<Record>,
    next: usize,
    bytes: usize,
    started_at: i64,
    /// Of the call that is being answered.
    request: [u8; 16],
}

impl Journal {
    pub fn new(records: Vec<Record>, started_at: i64) -> Self {
        Self { records, next: 0, bytes: 0, started_at, request: [0; 16] }
    }

    pub fn rewind(&mut self) {
        (self.next, self.bytes) = (0, 0);
    }

    pub fn is_replaying(&self) -> bool {
        self.next < self.records.len()
    }

    /// The number of the call that is being answered.
    pub fn sequence(&self) -> u32 {
        self.next as u32
    }

    /// When the guest's last call was answered, in milliseconds.
    pub fn time(&self) -> i64 {
        self.records[..self.next].last().map_or(self.started_at, |record| record.at)
    }

    /// Starts on `call`, which in a replay must be the one that was recorded.
    pub fn begin(&mut self, call: &impl Serialize) -> Result<(), Halt> {
        let request = serde_json::to_vec(call).expect("calls have no maps");
        self.bytes += request.len();
        if self.next >= MAX_RECORDS || self.bytes > MAX_BYTES {
            return Err(Halt::failed(
                "the Bot passed the limit of 100,000 calls or 128 MiB sent to the host",
            ));
        }
        self.request.copy_from_slice(&Digest::of(request).0[..16]);
        match self.records.get(self.next) {
            Some(record) if record.request != self.request => Err(Halt::diverged()),
            _ => Ok(()),
        }
    }

    /// In a replay, the call's recorded result.
    pub fn replayed<T: DeserializeOwned>(&mut self) -> Result<Option<T>, Halt> {
        let Some(record) = self.records.get(self.next) else { return Ok(None) };
        self.next += 1;
        self.bytes += record.result.len();
        let damaged = |error| Halt::failed(format!("the run's journal is damaged: {error}"));
        read_own(record.result.as_bytes()).map(Some).map_err(damaged)
    }

    /// Ends the call with `result`. Returns the record to store, or `None` in a replay.
    pub fn record(&mut self, result: &impl Serialize) -> Option<Record> {
        let new = (!self.is_replaying()).then(|| self.draft(result));
        self.records.extend(new.clone());
        self.bytes += self.records[self.next].result.len();
        self.next += 1;
        new
    }

    /// The record that would end the call with `result`.
    pub fn draft(&self, result: &impl Serialize) -> Record {
        let result = serde_json::to_string(result).expect("results have string keys").into();
        let at = jiff::Timestamp::now().as_millisecond();
        Record { sequence: self.sequence(), at, request: self.request, result }
    }

    /// Adds a record that the store has finished, to be read with [`Self::replayed`].
    pub fn adopt(&mut self, record: Record) {
        self.records.push(record);
    }
}
