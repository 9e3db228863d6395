//! `/api/routines` and `/api/suggestions`.

use axum::Json;
use axum::extract::{Path, State};
use futures_util::FutureExt;
use http::StatusCode;
use jiff::Timestamp;
use serde::Serialize;
use utoipa::ToSchema;

use super::paging::PageQuery;
use super::{Refusals, Reply, Shared, detached};
use crate::domain::{RunId, ThreadId};
use crate::runs::Claim;
use crate::server::error::{ApiError, Params};
use crate::server::follow::Follower;
use crate::store::{Page, Suggestion};

#[derive(Serialize, ToSchema)]
pub(super) struct Routines {
    routines: Vec<Routine>,
    #[serde(skip_serializing_if = "Option::is_none")]
    next: Option<String>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct Routine {
    name: String,
    bot: String,
    prompt: String,
    cron: String,
    time_zone: String,
    check_in: bool,
    /// False after 10 failures in a row, until it is started by hand.
    enabled: bool,
    /// In a row.
    failures: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_due: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    last_thread_id: Option<ThreadId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    last_error: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Suggestions {
    suggestions: Vec<Suggestion>,
    #[serde(skip_serializing_if = "Option::is_none")]
    next: Option<String>,
}

/// A turn that goes on in the background.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Started {
    thread_id: ThreadId,
    run_id: RunId,
}

type Accepted = (StatusCode, Json<Started>);

fn in_background(follower: Follower, claim: Box<Claim>) -> (Accepted, impl Future<Output = ()>) {
    let started = Started { thread_id: follower.thread.clone(), run_id: claim.run().clone() };
    ((StatusCode::ACCEPTED, Json(started)), follower.unwatched(Some(claim)).map(drop))
}

/// Lists the routines and check-ins.
#[utoipa::path(get, path = "/api/routines", params(PageQuery), responses((status = 200, body = Routines), Refusals))]
pub(super) async fn list_routines(
    State(app): Shared,
    Params(page): Params<PageQuery>,
) -> Reply<Routines> {
    let (host, mut routines) = (app.hosts.host(), Vec::new());
    let (listed, next) = page.of(host.config().routines.iter())?;
    for (name, routine) in listed {
        let state = app.store().routine(name).await?;
        routines.push(Routine {
            name: name.clone(),
            bot: routine.bot.clone(),
            prompt: routine.prompt.clone(),
            cron: routine.cron.as_str().into(),
            time_zone: routine.time_zone.iana_name().unwrap_or("UTC").into(),
            check_in: routine.check_in,
            enabled: state.is_on(),
            failures: state.failures,
            next_due: routine.due_after(Timestamp::now()).filter(|_| state.is_on()),
            last_thread_id: state.last_thread,
            last_error: state.last_error,
        });
    }
    Ok(Json(Routines { routines, next }))
}

/// Starts a routine now, and switches it on if it was off.
#[utoipa::path(post, path = "/api/routines/{name}/start", params(("name" = String, Path)), responses((status = 202, body = Started), Refusals))]
pub(super) async fn start_routine(
    State(app): Shared,
    Path(name): Path<String>,
) -> Result<Accepted, ApiError> {
    detached(&app.clone(), async move {
        let host = app.hosts.host();
        host.config().routines.get(&name).ok_or_else(|| ApiError::missing("routine", &name))?;
        if !app.store().routine(&name).await?.is_on() {
            app.store().note_routine(&name, None).await?;
        }
        let (thread, claim) =
            host.start_routine(&name, None).await?.expect("no due time is needed");
        Ok(in_background(Follower::new(&app, &thread), claim))
    })
    .await
}

/// Lists what check-ins have suggested, newest first.
#[utoipa::path(get, path = "/api/suggestions", params(PageQuery), responses((status = 200, body = Suggestions), Refusals))]
pub(super) async fn list_suggestions(
    State(app): Shared,
    Params(page): Params<PageQuery>,
) -> Reply<Suggestions> {
    let Page { items: suggestions, next } = app.store().suggestions(page.checked()?).await?;
    Ok(Json(Suggestions { suggestions, next }))
}

/// Starts a suggestion as a task, in which every write asks.
#[utoipa::path(post, path = "/api/suggestions/{id}/start", params(("id" = String, Path)), responses(
    (status = 202, body = Started),
    (status = 409, description = "It has been started already.", body = ApiError),
    Refusals,
))]
pub(super) async fn start_suggestion(
    State(app): Shared,
    Path(id): Path<String>,
) -> Result<Accepted, ApiError> {
    detached(&app.clone(), async move {
        let suggestion = app
            .store()
            .suggestion(&id)
            .await?
            .ok_or_else(|| ApiError::missing("suggestion", &id))?;
        let claim = app.hosts.host().start_task(&suggestion).await?;
        let claim = claim.ok_or_else(|| {
            ApiError::conflict(format!("it has been started already, on the thread {id}"))
        })?;
        Ok(in_background(Follower::new(&app, &id.as_str().into()), claim))
    })
    .await
}
