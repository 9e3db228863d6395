//! The `delegation` interface: a typed door to the same tool that a model calls.

use serde_json::json;
use wasmtime::Result;

use super::Denied;
use crate::domain::RUN_SUBAGENT;
use crate::sandbox::guest::Guest;
use crate::sandbox::wit::delegation::{Host, Progress, Refusal, Subtask};
use crate::sandbox::wit::tools::{self, ToolCall};

impl Host for Guest {
    async fn run_subagents(&mut self, subtasks: Vec<Subtask>) -> Result<Result<Progress, Refusal>> {
        let call = |Subtask { task, answer }| {
            let args = json!({"task": task, "answer": answer}).to_string();
            ToolCall { id: None, name: RUN_SUBAGENT.into(), args }
        };
        tools::Host::call(self, subtasks.into_iter().map(call).collect()).await.map(Ok)
    }
}

impl Host for Denied {
    async fn run_subagents(&mut self, _: Vec<Subtask>) -> Result<Result<Progress, Refusal>> {
        Ok(Err(Refusal::Denied("a subtask or a check-in cannot start children".into())))
    }
}
