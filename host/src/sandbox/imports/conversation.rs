//! The `conversation` interface.

use wasmtime::Result;

use crate::sandbox::guest::Guest;
use crate::sandbox::wit::conversation::{Draft, Host, Message, Refusal, Window};
use crate::sandbox::{Call, convert};

impl Host for Guest {
    async fn view(&mut self) -> Result<Window> {
        self.request(Call::View).await
    }

    async fn read(&mut self, start: u32, end: u32) -> Result<Vec<Message>> {
        let placed = self.request(|reply| Call::Read(start, end, reply)).await?;
        Ok(placed.iter().map(|(position, entry)| convert::message(*position, entry)).collect())
    }

    async fn append(&mut self, message: Draft) -> Result<()> {
        self.request(|reply| Call::Append(message.into(), reply)).await
    }

    async fn compact(&mut self, start: u32, summary: String) -> Result<Result<(), Refusal>> {
        self.request(|reply| Call::Compact(start, summary, reply)).await
    }
}
