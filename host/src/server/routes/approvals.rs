//! `/api/approvals`.

use axum::Json;
use axum::extract::{Path, State};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use super::paging::PageQuery;
use super::{Refusals, Reply, Shared};
use crate::domain::ApprovalId;
use crate::server::error::{ApiError, Body, Params};
use crate::server::follow::Follower;
use crate::store::{Approval, Decided, Decision, Page, Remarks};

pub(super) const ALWAYS_NOT_OFFERED: &str =
    "this request does not offer `always`, and is still pending";

#[derive(Serialize, ToSchema)]
pub(super) struct Approvals {
    approvals: Vec<Approval>,
    #[serde(skip_serializing_if = "Option::is_none")]
    next: Option<String>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Answer {
    decision: Decision,
    /// With `deny`, what the Bot is told.
    reason: Option<String>,
    /// With `allow` on a remote agent's interrupt, the answer that it asked for.
    payload: Option<Value>,
}

/// Lists the pending requests, those that time out first at the top.
#[utoipa::path(get, path = "/api/approvals", params(PageQuery), responses((status = 200, body = Approvals), Refusals))]
pub(super) async fn list_approvals(
    State(app): Shared,
    Params(page): Params<PageQuery>,
) -> Reply<Approvals> {
    let Page { items: approvals, next } = app.store().pending_page(page.checked()?).await?;
    Ok(Json(Approvals { approvals, next }))
}

/// Answers a request. After the last of its batch, the run goes on in the background.
#[utoipa::path(post, path = "/api/approvals/{id}", params(("id" = String, Path)), request_body = Answer, responses(
    (status = 200, body = Approval),
    (status = 409, description = "It is settled already.", body = ApiError),
    Refusals,
))]
pub(super) async fn decide(
    State(app): Shared,
    Path(id): Path<ApprovalId>,
    Body(answer): Body<Answer>,
) -> Reply<Approval> {
    let reason = answer.reason.map(|reason| app.hosts.host().config().secrets.mask(reason));
    match app
        .store()
        .decide(&id, answer.decision, Remarks { reason, payload: answer.payload })
        .await?
    {
        Decided::NoSuchRequest => Err(ApiError::missing("request", id)),
        Decided::TooLate(status) => {
            Err(ApiError::conflict(format!("the request is settled already: it was {status}")))
        }
        Decided::AlwaysNotOffered => Err(ApiError::bad(ALWAYS_NOT_OFFERED)),
        Decided::Recorded(approval) => {
            if !app.draining.is_cancelled() {
                app.tasks.spawn(Follower::new(&app, &approval.request.thread_id).unwatched(None));
            }
            Ok(Json(*approval))
        }
    }
}
