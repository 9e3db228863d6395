//! The `delegation` interface: typed doors to the same tools that a model calls.

use serde_json::{Value, json};
use wasmtime::Result;

use super::Denied;
use crate::domain::RUN_SUBAGENT;
use crate::sandbox::guest::Guest;
use crate::sandbox::wit::delegation::{Assignment, Host, Progress, Refusal, Subtask};
use crate::tools::JobTool;

type Reply = Result<Result<Progress, Refusal>>;

/// What lies behind the doors.
trait Calls: Send {
    fn calls(&mut self, calls: Vec<(String, Value)>) -> impl Future<Output = Reply> + Send;

    fn one(&mut self, tool: JobTool, args: Value) -> impl Future<Output = Reply> + Send {
        self.calls(vec![(tool.name(), args)])
    }
}

impl Calls for Guest {
    async fn calls(&mut self, calls: Vec<(String, Value)>) -> Reply {
        self.call_own(calls).await.map(Ok)
    }
}

impl Calls for Denied {
    async fn calls(&mut self, _: Vec<(String, Value)>) -> Reply {
        Ok(Err(Refusal::Denied(
            "a subtask or a check-in cannot start children, and has no mail".into(),
        )))
    }
}

fn starts(tool: fn(String) -> JobTool, jobs: Vec<Assignment>) -> Vec<(String, Value)> {
    jobs.into_iter()
        .map(|Assignment { bot, task }| (tool(bot).name(), json!({"task": task})))
        .collect()
}

/// The generated code has a blanket implementation of its own, which rules out one over [`Calls`].
macro_rules! doors {
    ($($host:ty),*) => {$(
        impl Host for $host {
            async fn run_subagents(&mut self, subtasks: Vec<Subtask>) -> Reply {
                let call = |Subtask { task, answer }| {
                    (RUN_SUBAGENT.into(), json!({"task": task, "answer": answer}))
                };
                self.calls(subtasks.into_iter().map(call).collect()).await
            }

            async fn spawn(&mut self, jobs: Vec<Assignment>) -> Reply {
                self.calls(starts(JobTool::Spawn, jobs)).await
            }

            async fn ask(&mut self, jobs: Vec<Assignment>) -> Reply {
                self.calls(starts(JobTool::Ask, jobs)).await
            }

            async fn message(&mut self, job: String, message: String) -> Reply {
                self.one(JobTool::Message, json!({"job": job, "message": message})).await
            }

            async fn cancel(&mut self, job: String) -> Reply {
                self.one(JobTool::Cancel, json!({"job": job})).await
            }

            async fn send(&mut self, to: String, message: String) -> Reply {
                self.one(JobTool::Send, json!({"to": to, "message": message})).await
            }

            async fn inbox(&mut self) -> Reply {
                self.one(JobTool::Inbox, json!({})).await
            }

            async fn wait_for_message(&mut self, timeout_ms: u32) -> Reply {
                self.one(JobTool::Wait, json!({"timeout_sec": f64::from(timeout_ms) / 1e3})).await
            }

            async fn max_subagents(&mut self, count: u32) -> Reply {
                self.one(JobTool::Budget, json!({"count": count})).await
            }
        }
    )*};
}

doors!(Guest, Denied);
