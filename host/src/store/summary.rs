//! [`RunSummary`]: a run as listings show it.

use jiff::Timestamp;
use serde::Serialize;
use utoipa::ToSchema;

use super::{Metadata, RunRecord};
use crate::domain::{Ending, Initiator, RunId, RunStatus, ThreadId, Usage};

/// One run, of any depth.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct RunSummary {
    pub id: RunId,
    pub thread_id: ThreadId,
    pub bot: String,
    pub depth: u32,
    pub status: RunStatus,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent_run: Option<RunId>,
    pub person: String,
    pub initiator: Initiator,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub routine: Option<String>,
    /// A subtask's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task: Option<String>,
    /// Its tool calls so far.
    pub steps: u32,
    /// Its own, without its children's.
    pub usage: Usage,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    pub created_at: Timestamp,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ended_at: Option<Timestamp>,
    pub component_digest: String,
    #[serde(flatten)]
    pub metadata: Metadata,
}

impl From<RunRecord> for RunSummary {
    fn from(RunRecord { new, status, steps, usage, ended_at, ending, .. }: RunRecord) -> Self {
        Self {
            id: new.id,
            thread_id: new.thread,
            bot: new.bot,
            depth: new.depth,
            status,
            parent_run: new.parent,
            person: new.person,
            initiator: new.initiator,
            routine: new.routine,
            task: new.inputs.task,
            steps,
            usage,
            error: if let Some(Ending::Failed(why)) = ending { Some(why) } else { None },
            created_at: new.created_at,
            ended_at,
            component_digest: format!("sha256:{}", new.component),
            metadata: new.metadata,
        }
    }
}
