//! The `components` interface.

use wasmtime::Result;

use super::Denied;
use crate::domain;
use crate::sandbox::guest::Guest;
use crate::sandbox::wit::components::{Application, Host, Part, Refusal, ToolSpec};
use crate::sandbox::{Call, convert};

impl Host for Guest {
    async fn get_application(&mut self) -> Result<Result<Application, Refusal>> {
        let surface = self.request(Call::GetApplication).await?;
        let context = surface.context.into_iter().map(|item| (item.description, item.value));
        Ok(Ok(Application { context: context.collect(), state: surface.state.to_string() }))
    }

    async fn set_state(&mut self, state: String) -> Result<Result<(), Refusal>> {
        match serde_json::from_str(&state) {
            Ok(state) => self.request(|reply| Call::ShareState(state, reply)).await.map(Ok),
            Err(error) => Ok(Err(Refusal::Invalid(format!("the state is not JSON: {error}")))),
        }
    }

    async fn offer(&mut self, tools: Vec<ToolSpec>) -> Result<Result<(), Refusal>> {
        match tools.into_iter().map(TryInto::try_into).collect() {
            Ok(tools) => self.request(|reply| Call::Offer(tools, reply)).await,
            Err(why) => Ok(Err(Refusal::Invalid(why))),
        }
    }

    async fn answer(
        &mut self,
        id: String,
        output: Result<Vec<Part>, String>,
    ) -> Result<Result<(), Refusal>> {
        let is_error = output.is_err();
        let parts = output.map_or_else(|why| vec![domain::Part::text(why)], convert::all);
        self.request(|reply| Call::Answer(id, parts, is_error, reply)).await
    }
}

impl Host for Denied {
    async fn get_application(&mut self) -> Result<Result<Application, Refusal>> {
        Ok(Err(denied()))
    }

    async fn set_state(&mut self, _: String) -> Result<Result<(), Refusal>> {
        Ok(Err(denied()))
    }

    async fn offer(&mut self, _: Vec<ToolSpec>) -> Result<Result<(), Refusal>> {
        Ok(Err(denied()))
    }

    async fn answer(
        &mut self,
        _: String,
        _: Result<Vec<Part>, String>,
    ) -> Result<Result<(), Refusal>> {
        Ok(Err(denied()))
    }
}

fn denied() -> Refusal {
    Refusal::Denied("a child has no component tools".into())
}
