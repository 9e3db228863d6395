//! JSON values that outlast a run.

use serde::Serialize;
use serde::de::DeserializeOwned;

pub use crate::raw::state::Scope;
use crate::raw::state::{self, StateError};
use crate::{Result, bail};

/// The value under `key`.
pub fn get<T: DeserializeOwned>(scope: Scope, key: &str) -> Result<Option<T>> {
    Ok(state::get(scope, key).map(|entry| serde_json::from_slice(&entry.value)).transpose()?)
}

/// Stores `value`, whatever was there.
pub fn set(scope: Scope, key: &str, value: &impl Serialize) -> Result<()> {
    write(scope, key, Some(&serde_json::to_vec(value)?), None).map(drop)
}

/// Removes `key`.
pub fn remove(scope: Scope, key: &str) -> Result<()> {
    write(scope, key, None, None).map(drop)
}

/// Changes the value under `key` and returns the new one. If another run wrote it meanwhile,
/// `change` is called again on that run's value, so no update is lost.
pub fn update<T: Default + Serialize + DeserializeOwned>(
    scope: Scope,
    key: &str,
    mut change: impl FnMut(&mut T),
) -> Result<T> {
    loop {
        let (mut value, version) = match state::get(scope, key) {
            Some(entry) => (serde_json::from_slice(&entry.value)?, entry.version),
            None => (T::default(), 0),
        };
        change(&mut value);
        if write(scope, key, Some(&serde_json::to_vec(&value)?), Some(version))? {
            return Ok(value);
        }
    }
}

/// Returns false on a conflict.
fn write(scope: Scope, key: &str, value: Option<&[u8]>, expected: Option<u64>) -> Result<bool> {
    match state::set(scope, key, value, expected) {
        Ok(()) => Ok(true),
        Err(StateError::Conflict) => Ok(false),
        Err(StateError::TooLarge(why)) => bail!("{why}"),
        Err(StateError::ReadOnly) => bail!("this run may not change state"),
    }
}
