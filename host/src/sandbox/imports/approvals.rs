//! The `approvals` interface.

use wasmtime::Result;
use wasmtime::component::Resource;

use crate::sandbox::guest::Guest;
use crate::sandbox::wit::approvals::{Action, Host, HostHeld, Outcome};
use crate::sandbox::{Call, Held, convert};

impl HostHeld for Guest {
    async fn actions(&mut self, held: Resource<Held>) -> Result<Vec<Action>> {
        Ok(self.table.get(&held)?.actions.clone())
    }

    async fn drop(&mut self, held: Resource<Held>) -> Result<()> {
        Ok(self.table.delete(held).map(drop)?)
    }
}

impl Host for Guest {
    async fn ask(&mut self, held: Resource<Held>) -> Result<Vec<Outcome>> {
        let batch = self.table.delete(held)?.batch;
        self.request(|reply| Call::Ask(batch, reply)).await.map(convert::all)
    }
}
