//! The `state` interface.

use wasmtime::Result;

use crate::domain::Blob;
use crate::sandbox::guest::Guest;
use crate::sandbox::wit::state::{Entry, Host, Scope, StateError};
use crate::sandbox::{self, Call};

impl Host for Guest {
    async fn get(&mut self, scope: Scope, key: String) -> Result<Option<Entry>> {
        self.request(|reply| Call::GetState(scope.into(), key, reply)).await
    }

    async fn set(
        &mut self,
        scope: Scope,
        key: String,
        value: Option<Vec<u8>>,
        expected: Option<u64>,
    ) -> Result<Result<(), StateError>> {
        let value = value.as_deref().map(Blob::new);
        self.request(|reply| Call::SetState(scope.into(), key, value, expected, reply)).await
    }
}

impl From<Scope> for sandbox::Scope {
    fn from(scope: Scope) -> Self {
        match scope {
            Scope::Thread => Self::Thread,
            Scope::Bot => Self::Bot,
        }
    }
}
