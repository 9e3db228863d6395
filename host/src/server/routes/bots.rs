//! `/api/bots`.

use axum::Json;
use axum::extract::{Path, State};
use serde::Serialize;
use utoipa::ToSchema;

use super::paging::PageQuery;
use super::{Refusals, Reply, Shared};
use crate::config::BotConfig;
use crate::runs::Reach;
use crate::server::error::{ApiError, Params};

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Bots {
    bots: Vec<Bot>,
    /// Why the files, as they are now, are not in force.
    #[serde(skip_serializing_if = "Option::is_none")]
    config_error: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    next: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct Bot {
    name: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    description: String,
    /// Whether it is a remote AG-UI agent.
    remote: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    model: Option<String>,
    /// The globs of its granted tools.
    tools: Vec<String>,
}

/// Lists the Bots, once any edit of the configuration has been tried.
#[utoipa::path(get, path = "/api/bots", params(PageQuery), responses((status = 200, body = Bots), Refusals))]
pub(super) async fn list_bots(State(app): Shared, Params(page): Params<PageQuery>) -> Reply<Bots> {
    let host = app.refreshed().await;
    let (bots, next) = page.of(host.config().bots.iter())?;
    let describe = |(name, bot): (&String, &BotConfig)| Bot {
        name: name.clone(),
        description: bot.description.clone(),
        remote: bot.remote.is_some(),
        model: bot.model.clone(),
        tools: bot.tools.patterns().into(),
    };
    Ok(Json(Bots {
        bots: bots.into_iter().map(describe).collect(),
        config_error: app.hosts.problem(),
        next,
    }))
}

/// Says what a Bot can reach, and which of its tools will ask.
#[utoipa::path(get, path = "/api/bots/{bot}", params(("bot" = String, Path)), responses((status = 200, body = Reach), Refusals))]
pub(super) async fn describe_bot(State(app): Shared, Path(bot): Path<String>) -> Reply<Reach> {
    let host = app.hosts.host();
    host.config().bots.get(&bot).ok_or_else(|| ApiError::missing("Bot", &bot))?;
    Ok(Json(host.reach(&bot).await))
}
