//! `/api/state` and Stop.

use axum::Json;
use axum::extract::{Path, State};
use http::StatusCode;
use serde::{Deserialize, Serialize};

use utoipa::{IntoParams, ToSchema};

use super::paging::PageQuery;
use super::{Refusals, Reply, Shared};
use crate::domain::{RunId, ThreadId};
use crate::runs::{self, Stopped};
use crate::server::app::App;
use crate::server::error::{ApiError, Params};
use crate::store::{Approval, JobSummary, Page, Paging, RunRecord, RunSummary};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Scope {
    /// Only the runs and the requests of this conversation.
    #[param(value_type = Option<String>)]
    thread: Option<ThreadId>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Overview {
    /// Newest first.
    runs: Vec<RunSummary>,
    /// Those whose newest run is on this page.
    jobs: Vec<JobSummary>,
    /// The first page of `/api/approvals`, or all of one conversation's.
    approvals: Vec<Approval>,
    /// The cursor of the next page of runs.
    #[serde(skip_serializing_if = "Option::is_none")]
    next: Option<String>,
    /// The cursor of the next page of `/api/approvals`.
    #[serde(skip_serializing_if = "Option::is_none")]
    next_approvals: Option<String>,
}

/// Lists runs of every depth, their jobs, and the pending requests.
#[utoipa::path(get, path = "/api/state", params(PageQuery, Scope), responses((status = 200, body = Overview), Refusals))]
pub(super) async fn state(
    State(app): Shared,
    Params(page): Params<PageQuery>,
    Params(scope): Params<Scope>,
) -> Reply<Overview> {
    let (store, paging) = (app.store(), page.checked()?);
    let first = Paging { cursor: None, ..paging.clone() };
    let pending = async {
        match &scope.thread {
            Some(thread) => store.pending_in(thread).await.map(|items| Page { items, next: None }),
            None => store.pending_page(first).await,
        }
    };
    let (Page { items: runs, next }, pending) =
        tokio::try_join!(store.runs_page(scope.thread.clone(), paging), pending)?;
    let jobs = store.jobs_among(&runs).await?;
    let runs = runs.into_iter().map(Into::into).collect();
    Ok(Json(Overview { runs, jobs, approvals: pending.items, next, next_approvals: pending.next }))
}

/// Stops a run and everything below it, the jobs of a finished turn included, and answers once they have ended.
#[utoipa::path(post, path = "/api/runs/{id}/stop",
    params(("id" = String, Path, description = "A run's id, a subagent's, or the `runId` of an open stream.")),
    responses((status = 200, body = RunSummary), Refusals),
)]
pub(super) async fn stop_run(State(app): Shared, Path(id): Path<RunId>) -> Reply<RunSummary> {
    let streamed = || app.hub.streams().into_iter().find(|stream| stream.run_id == id.as_str());
    let run = match app.store().run(&id).await? {
        None if let Some(stream) = streamed() => app.store().last_run(&stream.thread).await?,
        run => run,
    };
    let run = run.ok_or_else(|| ApiError::missing("run", &id))?;
    stop(&app, &run).await?;
    Ok(Json(app.store().run(&run.new.id).await?.unwrap_or(run).into()))
}

pub(super) async fn stop(app: &App, run: &RunRecord) -> Result<(), ApiError> {
    if runs::stop(app.store(), &run.new.id).await? != Stopped::Unheeded {
        return Ok(());
    }
    let why = "the process that has the run does not react; the run can start no more writes";
    Err(ApiError::new(StatusCode::SERVICE_UNAVAILABLE, why))
}
