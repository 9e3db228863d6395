//! [`StoreError`], and the [`Place`] that it names.

use std::sync::Arc;

use crate::config::StoreConfig;

/// Why the store could not do something.
#[derive(Clone, Debug, thiserror::Error)]
#[error("the store {}: {cause}", place.0)]
pub struct StoreError {
    place: Place,
    cause: String,
    /// The run is no longer this process's. The store itself is in order.
    pub is_lease_lost: bool,
}

/// Where a store is, with no password.
#[derive(Clone, Debug)]
pub(super) struct Place(Arc<str>);

impl Place {
    pub fn of(config: &StoreConfig) -> Self {
        Self(config.to_string().into())
    }

    pub fn error(&self, cause: impl ToString) -> StoreError {
        StoreError { place: self.clone(), cause: cause.to_string(), is_lease_lost: false }
    }

    pub fn lease_lost(&self) -> StoreError {
        StoreError { is_lease_lost: true, ..self.error("this process has lost its lease") }
    }
}
