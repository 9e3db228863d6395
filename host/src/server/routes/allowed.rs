//! `/api/allowed`.

use axum::Json;
use axum::extract::{Path, State};
use http::StatusCode;
use serde::Serialize;
use utoipa::ToSchema;

use super::paging::PageQuery;
use super::{Refusals, Reply, Shared};
use crate::server::error::{ApiError, Params};
use crate::store::Allowance;

#[derive(Serialize, ToSchema)]
pub(super) struct Allowed {
    allowed: Vec<Allowance>,
    #[serde(skip_serializing_if = "Option::is_none")]
    next: Option<String>,
}

/// Lists the `always` answers, oldest first.
#[utoipa::path(get, path = "/api/allowed", params(PageQuery), responses((status = 200, body = Allowed), Refusals))]
pub(super) async fn list_allowed(
    State(app): Shared,
    Params(page): Params<PageQuery>,
) -> Reply<Allowed> {
    let (allowed, next) = page.of(app.store().allowances().await?.into_iter())?;
    Ok(Json(Allowed { allowed, next }))
}

/// Takes an `always` answer back.
#[utoipa::path(delete, path = "/api/allowed/{id}", params(("id" = String, Path)), responses(
    (status = 204, description = "The tool asks again from its next call."),
    Refusals,
))]
pub(super) async fn revoke(
    State(app): Shared,
    Path(id): Path<String>,
) -> Result<StatusCode, ApiError> {
    let was_there = app.store().revoke(&id).await?;
    was_there
        .then_some(StatusCode::NO_CONTENT)
        .ok_or_else(|| ApiError::missing("`always` answer", id))
}
