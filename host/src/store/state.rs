//! The `state` table: values that a Bot keeps between runs.

use rusqlite::params;
use serde::{Deserialize, Serialize};

use super::columns::Json;
use super::db::{self, Db, Lock};
use super::{Pen, Record, Result, Store};
use crate::domain::RunId;

const MAX_KEY: usize = 256;
const MAX_VALUE: usize = 1 << 20;
const MAX_KEYS: u32 = 4096;
const MAX_SCOPE: i64 = 16 << 20;

/// A change to one key.
#[derive(Clone)]
pub struct StateWrite {
    pub scope: String,
    pub key: String,
    /// `None` removes the key.
    pub value: Option<Vec<u8>>,
    /// The version that the key must have, where 0 is absent.
    pub expected: Option<u64>,
}

/// Why a [`StateWrite`] did not happen.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum StateRefusal {
    Conflict,
    TooLarge(String),
}

impl Store {
    /// The value under `key`, and its version.
    pub async fn state(&self, scope: String, key: String) -> Result<Option<(Vec<u8>, u64)>> {
        const SELECT: &str = "SELECT value, version FROM state WHERE scope = ? AND key = ?";
        let found = self.read(|db| db.first(SELECT, [scope, key], |row| row.try_into())).await?;
        Ok(found.map(|(value, version): (_, i64)| (value, version.unsigned_abs())))
    }
}

impl Pen {
    /// Tries `write`, and in the same step stores `record` with the JSON of what came of it, so that
    /// a replay neither repeats nor misses it. Returns that record.
    pub async fn set_state(
        &self,
        run: &RunId,
        record: Record,
        write: StateWrite,
    ) -> Result<Record> {
        let run = run.clone();
        self.now_with(Some(Lock::named(&write.scope)), move |db| {
            let result = Json(write.apply(db)?).text()?.into();
            let record = Record { result, ..record };
            record.insert(db, &run).map(|()| record)
        })
        .await
    }
}

impl StateWrite {
    fn apply(&self, db: &Db) -> db::Result<Result<(), StateRefusal>> {
        const VERSION: &str = "SELECT version FROM state WHERE scope = ? AND key = ?";
        const OTHERS: &str = "SELECT count(*), coalesce(sum(length(value)), 0) FROM state
            WHERE scope = ? AND key != ?";
        const UPSERT: &str = "INSERT INTO state VALUES (?1, ?2, ?3, ?4)
            ON CONFLICT (scope, key) DO UPDATE SET version = ?3, value = ?4";
        let Self { scope, key, value, expected } = self;
        let version: i64 = db.value(VERSION, [scope, key])?.unwrap_or(0);
        if expected.is_some_and(|expected| expected != version.unsigned_abs()) {
            return Ok(Err(StateRefusal::Conflict));
        }
        let Some(value) = value else {
            return db.run("DELETE FROM state WHERE scope = ? AND key = ?", [scope, key]).map(Ok);
        };
        let (keys, size): (u32, i64) =
            db.first(OTHERS, [scope, key], |row| row.try_into())?.unwrap_or_default();
        let too_large =
            |limit: &str| Ok(Err(StateRefusal::TooLarge(format!("state holds {limit}"))));
        if key.len() > MAX_KEY || value.len() > MAX_VALUE {
            return too_large("keys of up to 256 bytes and values of up to 1 MiB");
        }
        if keys >= MAX_KEYS || size + value.len() as i64 > MAX_SCOPE {
            return too_large("up to 4,096 keys and 16 MiB in one scope");
        }
        // Random, so that a key which was removed and set again never repeats a version.
        let next = rand::random_range(1..1i64 << 53);
        db.run(UPSERT, params![scope, key, next, value]).map(Ok)
    }
}
