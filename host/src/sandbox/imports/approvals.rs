//! The `approvals` interface.

use serde_json::json;
use wasmtime::Result;
use wasmtime::component::Resource;

use crate::sandbox::guest::Guest;
use crate::sandbox::wit::approvals::{Action, Decision, Host, HostHeld, Outcome, Progress};
use crate::sandbox::{Call, Held, convert};
use crate::tools::JobTool;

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

    async fn decide(
        &mut self,
        id: String,
        decision: Decision,
        reason: Option<String>,
    ) -> Result<Progress> {
        let decision = match decision {
            Decision::Allow => "allow",
            Decision::Deny => "deny",
            Decision::Escalate => "escalate",
        };
        let args =
            json!({"approval_id": id, "decision": decision, "reason": reason.unwrap_or_default()});
        self.call_own([(JobTool::Decide.name(), args)]).await
    }
}
