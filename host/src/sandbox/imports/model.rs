//! The `model` interface.

use wasmtime::Result;

use crate::sandbox::guest::Guest;
use crate::sandbox::wit::model::{Draft, Host, ModelError, Options, Reply};
use crate::sandbox::{self, Call, convert};

impl Host for Guest {
    async fn complete(&mut self, options: Options) -> Result<Result<Reply, ModelError>> {
        Ok(self.request(|reply| Call::Complete(options.into(), reply)).await?.map(Into::into))
    }

    async fn complete_quietly(
        &mut self,
        messages: Vec<Draft>,
        options: Options,
    ) -> Result<Result<Reply, ModelError>> {
        let call = |reply| Call::CompleteQuietly(convert::all(messages), options.into(), reply);
        Ok(self.request(call).await?.map(Into::into))
    }
}

impl From<Options> for sandbox::Options {
    fn from(options: Options) -> Self {
        let Options { instructions, orchestrate, tools, schema, max_output_tokens } = options;
        Self { instructions, orchestrate, tools, schema, max_output_tokens }
    }
}
