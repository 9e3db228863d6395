//! The `tools` interface.

use serde_json::Value;
use wasmtime::Result;

use crate::sandbox::guest::Guest;
use crate::sandbox::wit::tools::{Host, Progress, ToolCall, ToolSpec};
use crate::sandbox::{self, Call, Requested, convert};

impl Host for Guest {
    async fn list(&mut self) -> Result<Vec<ToolSpec>> {
        self.request(Call::ListTools).await.map(convert::all)
    }

    async fn call(&mut self, batch: Vec<ToolCall>) -> Result<Progress> {
        self.batch(batch, true).await
    }

    async fn relay(&mut self, batch: Vec<ToolCall>) -> Result<Progress> {
        self.batch(batch, false).await
    }
}

impl Guest {
    /// Calls the host's own tools, each a name and arguments, as the Bot's own batch.
    pub(super) async fn call_own(
        &mut self,
        calls: impl IntoIterator<Item = (String, Value)>,
    ) -> Result<Progress> {
        let call = |(name, args): (_, Value)| ToolCall { id: None, name, args: args.to_string() };
        self.batch(calls.into_iter().map(call).collect(), true).await
    }
    async fn batch(&mut self, batch: Vec<ToolCall>, with_parts: bool) -> Result<Progress> {
        let batch =
            batch.into_iter().map(|ToolCall { id, name, args }| Requested { id, name, args });
        Ok(match self.request(|reply| Call::Batch(batch.collect(), with_parts, reply)).await? {
            sandbox::Progress::Done(outcomes) => Progress::Done(convert::all(outcomes)),
            sandbox::Progress::Held(held) => Progress::Held(self.table.push(held)?),
        })
    }
}
