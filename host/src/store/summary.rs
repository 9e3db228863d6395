//! [`RunSummary`] and [`JobSummary`]: a run and a job as listings show them.

use jiff::Timestamp;
use serde::Serialize;
use utoipa::ToSchema;

use super::columns::Json;
use super::{Metadata, Result, RunRecord, Store};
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
    /// The job of which it is a run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub job: Option<String>,
    pub person: String,
    pub initiator: Initiator,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub routine: Option<String>,
    /// A child's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task: Option<String>,
    /// The position of its first message in its thread.
    pub start: u32,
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
    fn from(
        RunRecord { new, start, status, steps, usage, ended_at, ending, .. }: RunRecord,
    ) -> Self {
        Self {
            id: new.id,
            thread_id: new.thread,
            bot: new.bot,
            depth: new.depth,
            status,
            parent_run: new.parent,
            job: new.job,
            person: new.person,
            initiator: new.initiator,
            routine: new.routine,
            task: new.inputs.task,
            start,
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

/// A job, as of its newest run.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct JobSummary {
    /// No other job of its root session has it.
    pub name: String,
    pub bot: String,
    pub thread_id: ThreadId,
    pub run_id: RunId,
    pub depth: u32,
    pub status: RunStatus,
    /// The Bot of the root supervisor.
    pub root_name: String,
    pub component_digest: String,
    #[serde(flatten)]
    pub metadata: Metadata,
}

impl Store {
    /// The jobs whose newest runs are among `runs`, newest first.
    pub async fn jobs_among(&self, runs: &[RunRecord]) -> Result<Vec<JobSummary>> {
        const NEWEST: &str = "id IN (SELECT value FROM json_each(?))
            AND start = (SELECT max(start) FROM runs AS others WHERE thread = runs.thread) ORDER BY rowid DESC";
        let ids: Vec<_> =
            runs.iter().filter(|run| run.new.job.is_some()).map(|run| run.new.id.clone()).collect();
        let describe = |RunRecord { mut new, status, .. }| JobSummary {
            name: new.job.unwrap_or_default(),
            bot: new.bot,
            thread_id: new.thread,
            run_id: new.id,
            depth: new.depth,
            status,
            root_name: new.inputs.ancestry.swap_remove(0),
            component_digest: format!("sha256:{}", new.component),
            metadata: new.metadata,
        };
        Ok(self.runs_where(NEWEST, [Json(ids)]).await?.into_iter().map(describe).collect())
    }
}
