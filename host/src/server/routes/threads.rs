//! `/api/threads`.

use axum::Json;
use axum::extract::{Path, State};
use axum::response::Response;
use http::StatusCode;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::agui::new_stream;
use super::paging::PageQuery;
use super::{Refusals, Reply, Shared, detached, runs};
use crate::agui;
use crate::domain::ThreadId;
use crate::runs::PERSON;
use crate::server::app::App;
use crate::server::error::{ApiError, Params};
use crate::server::follow::Follower;
use crate::server::history;
use crate::store::{Page, RunRecord, ThreadInfo};

#[derive(Serialize, ToSchema)]
pub(super) struct Threads {
    threads: Vec<ThreadInfo>,
    #[serde(skip_serializing_if = "Option::is_none")]
    next: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Messages {
    /// Oldest first, whichever way the pages go.
    messages: Vec<agui::Message>,
    #[serde(skip_serializing_if = "Option::is_none")]
    next: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Direction {
    /// Start with the newest page, and go back.
    #[serde(default)]
    backwards: bool,
}

async fn last_run(app: &App, thread: &ThreadId) -> Result<RunRecord, ApiError> {
    app.store().last_run(thread).await?.ok_or_else(|| ApiError::missing("thread", thread))
}

/// Lists the person's conversations, the latest first.
#[utoipa::path(get, path = "/api/threads", params(PageQuery), responses((status = 200, body = Threads), Refusals))]
pub(super) async fn list_threads(
    State(app): Shared,
    Params(page): Params<PageQuery>,
) -> Reply<Threads> {
    let Page { items: threads, next } = app.store().threads(PERSON, page.checked()?).await?;
    Ok(Json(Threads { threads, next }))
}

/// Stops a conversation's run and jobs, and erases the conversation with its descendants.
#[utoipa::path(delete, path = "/api/threads/{id}", params(("id" = String, Path)), responses(
    (status = 204, description = "It is gone."),
    (status = 409, description = "A new turn began on it meanwhile.", body = ApiError),
    Refusals,
))]
pub(super) async fn erase_thread(
    State(app): Shared,
    Path(thread): Path<ThreadId>,
) -> Result<StatusCode, ApiError> {
    let run = last_run(&app, &thread).await?;
    if run.new.parent.is_some() {
        return Err(ApiError::bad("a child's thread is erased only with its conversation"));
    }
    runs::stop(&app, &run).await?;
    let erased = app.store().erase_thread(&thread).await?;
    erased
        .then_some(StatusCode::NO_CONTENT)
        .ok_or_else(|| ApiError::conflict("a new turn began on the thread; try again"))
}

/// Gives a thread's history as AG-UI messages, a child's too, from its first step.
#[utoipa::path(get, path = "/api/threads/{id}/messages", params(("id" = String, Path), PageQuery, Direction), responses(
    (status = 200, body = Messages),
    Refusals,
))]
pub(super) async fn list_messages(
    State(app): Shared,
    Path(thread): Path<ThreadId>,
    Params(mut page): Params<PageQuery>,
    Params(Direction { backwards }): Params<Direction>,
) -> Reply<Messages> {
    page.limit.get_or_insert(1000);
    let (paging, end) = (page.checked()?, app.store().thread_end(&thread).await?);
    if end == 0 {
        return Err(ApiError::missing("thread", thread));
    }
    let cursor = paging.number().map(|cursor| cursor.clamp(0, end.into()) as u32);
    let (positions, next) = if backwards {
        let start = cursor.unwrap_or(end).saturating_sub(paging.limit);
        (start..cursor.unwrap_or(end), Some(start).filter(|&start| start > 0))
    } else {
        let stop = cursor.unwrap_or(0).saturating_add(paging.limit);
        (cursor.unwrap_or(0)..stop, Some(stop).filter(|&stop| stop < end))
    };
    let placed = app.store().messages(&thread, positions, paging.limit).await?;
    Ok(Json(Messages {
        messages: history::messages(&thread, &placed, None),
        next: next.map(|next| next.to_string()),
    }))
}

/// Attaches to a thread: a snapshot of what has happened, then live events until its turn rests.
/// Closing this stream stops nothing.
#[utoipa::path(get, path = "/api/threads/{id}/events", params(("id" = String, Path)), responses(
    (status = 200, description = "AG-UI events.", body = String, content_type = "text/event-stream"),
    Refusals,
))]
pub(super) async fn attach(
    State(app): Shared,
    Path(thread): Path<ThreadId>,
) -> Result<Response, ApiError> {
    let run = last_run(&app, &thread).await?.new;
    let follower = Follower::new(&app, &thread);
    detached(&app, async move {
        let stream = new_stream(&follower, &run.bot, run.id.to_string(), Default::default())?;
        follower.channel.subscribe(&stream);
        let response = stream.open(Some(history::snapshot(follower.app.store(), &thread).await?));
        Ok((response, follower.watched(None, stream, None)))
    })
    .await
}
