//! The AG-UI endpoint. The server's history is the truth, so of all that a client sends, only
//! [`News`] counts.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use axum::extract::{Path, State};
use axum::response::Response;
use http::StatusCode;
use serde_json::Value;

use super::approvals::ALWAYS_NOT_OFFERED;
use super::{Refusals, Shared, detached};
use crate::agui::{self, Input, Resume, ResumeStatus, Role};
use crate::domain::{Outcome, Part, REMOTE_INTERRUPT, Sent, Status, Surface, ThreadId};
use crate::runs::{Claim, Delivery, Host};
use crate::server::error::{ApiError, Body};
use crate::server::follow::Follower;
use crate::server::history::{self, position_in};
use crate::server::stream::{Identity, Stream};
use crate::store::{
    Approval, ApprovalStatus, ClientResult, Decided, Decision, Opening, Remarks, RunRecord, Stake,
};

const MAX_STREAMS: i64 = 50_000;
const MAX_ID: usize = 256;
/// Each costs a look at the store, and a batch asks for no more than this.
const MAX_ANSWERS: usize = 1024;

/// What an input can add to a thread.
struct News {
    /// The user messages after the last assistant message. The store drops those that it has seen.
    messages: Vec<Sent>,
    /// Tool messages that name a call of this thread. The store drops all but the awaited ones.
    results: Vec<(u32, agui::Message)>,
    resume: Vec<Resume>,
    surface: Surface,
}

/// What came of the [`News`].
#[derive(Default)]
struct Delivered {
    /// The turn that it began.
    claim: Option<Box<Claim>>,
    /// It began a turn or let one go on.
    moved_on: bool,
    stake: Stake,
}

/// Runs a turn, or continues one, and streams it. Closing the stream stops the run, unless
/// `forwardedProps.detach` is true.
#[utoipa::path(post, path = "/api/bots/{bot}/agui", params(("bot" = String, Path)), request_body = Input, responses(
    (status = 200, description = "AG-UI 1.0 events.", body = String, content_type = "text/event-stream"),
    (status = 413, description = "The body is over 32 MiB.", body = ApiError),
    (status = 429, description = "Too many streams are open.", body = ApiError),
    Refusals,
))]
pub(super) async fn run_bot(
    State(app): Shared,
    Path(bot): Path<String>,
    Body(mut input): Body<Input>,
) -> Result<Response, ApiError> {
    let host = app.hosts.host();
    if !host.config().bots.contains_key(&bot) {
        return Err(ApiError::missing("Bot", bot));
    }
    let follower = Follower::new(&app, &input.thread_id.as_str().into());
    let client_tools = input.tools.iter().map(|tool| tool.name.clone()).collect();
    let stream = new_stream(&follower, &bot, std::mem::take(&mut input.run_id), client_tools)?;
    let detach = input.forwarded_props["detach"] == true;
    let news = News::of(input, &follower.thread)?;
    detached(&app, async move {
        let Delivered { claim, moved_on, stake } =
            news.deliver(&host, &bot, &follower, &stream).await?;
        // A client that did not move the turn on has missed what did.
        let snapshot = if moved_on {
            None
        } else {
            Some(history::snapshot(host.store(), &follower.thread).await?)
        };
        Ok((stream.open(snapshot), follower.watched(claim, stream, (!detach).then_some(stake))))
    })
    .await
}

pub(super) fn new_stream(
    follower: &Follower,
    bot: &str,
    run_id: String,
    client_tools: HashSet<String>,
) -> Result<Arc<Stream>, ApiError> {
    let (host, metrics) = (follower.app.hosts.host(), &follower.app.hub.metrics);
    if metrics.streams.get() >= MAX_STREAMS {
        return Err(ApiError::new(
            StatusCode::TOO_MANY_REQUESTS,
            "50,000 streams are open already",
        ));
    }
    let model = host
        .config()
        .bots
        .get(bot)
        .and_then(|bot| Some(host.config().models[bot.model.as_ref()?].name.clone()));
    Ok(Stream::new(
        Identity { thread: follower.thread.clone(), run_id, model, client_tools },
        metrics.clone(),
        follower.app.hub.budget.clone(),
    ))
}

impl News {
    fn of(input: Input, thread: &ThreadId) -> Result<Self, ApiError> {
        let Input { messages: all, tools, context, state, resume, .. } = input;
        let surface =
            Surface { tools: tools.into_iter().map(Into::into).collect(), context, state };
        if resume.len() > MAX_ANSWERS {
            return Err(ApiError::bad("`resume` has more than 1,024 entries"));
        }
        let (mut messages, mut results, mut ids) = (Vec::new(), Vec::new(), HashSet::new());
        let replied = all.iter().rposition(|message| message.role == Role::Assistant);
        for (index, message) in all.into_iter().enumerate() {
            if message.subagent_run_id.is_some() || position_in(&message.id, 'm', thread).is_some()
            {
                continue;
            }
            if message.id.len() > MAX_ID {
                return Err(ApiError::bad("a message's `id` is over 256 bytes"));
            }
            match (
                message.role,
                message.tool_call_id.as_ref().and_then(|id| position_in(id, 'c', thread)),
            ) {
                (Role::User, _) if Some(index) > replied && ids.insert(message.id.clone()) => {
                    let (client_id, parts) = (Some(message.id.clone()), parts_of(message)?);
                    if parts.iter().all(|part| part.as_text().trim().is_empty()) {
                        return Err(ApiError::bad("a user message is empty"));
                    }
                    messages.push(Sent { parts, client_id });
                }
                (Role::Tool, Some(position)) => results.push((position, message)),
                _ => {}
            }
        }
        Ok(Self { messages, results, resume, surface })
    }

    /// Hands it to the host, and subscribes `stream`.
    async fn deliver(
        self,
        host: &Arc<Host>,
        bot: &str,
        follower: &Follower,
        stream: &Arc<Stream>,
    ) -> Result<Delivered, ApiError> {
        let Self { messages, results, resume, surface } = self;
        let Follower { thread, channel, .. } = follower;
        let may_answer = !resume.is_empty() || !results.is_empty();
        let mut delivered = Delivered::default();
        if may_answer {
            // Before the answers, since anyone may continue the turn once they are in.
            channel.subscribe(stream);
            delivered = answer(host, bot, thread, stream, surface.clone(), results, resume).await?;
        }
        let ids: Vec<_> = messages.iter().filter_map(|message| message.client_id.clone()).collect();
        let delivery = host
            .send(bot, thread, Opening { messages, surface: Some(surface), ..Opening::default() })
            .await?;
        if !may_answer {
            channel.subscribe(stream);
        }
        match delivery {
            Delivery::Started(claim) => (delivered.claim, delivered.moved_on) = (Some(claim), true),
            Delivery::Queued => {}
            Delivery::NothingNew
                if ids.is_empty() && host.store().thread_end(thread).await? == 0 =>
            {
                return Err(ApiError::bad(
                    "the thread is new, and `messages` does not end in a user message",
                ));
            }
            Delivery::NothingNew => return Ok(delivered),
        }
        delivered.stake.messages = ids;
        Ok(delivered)
    }
}

fn parts_of(message: agui::Message) -> Result<Vec<Part>, ApiError> {
    let parts = message.content.map_or(Ok(Vec::new()), agui::Content::into_parts);
    parts.map_err(|why| ApiError::bad(format!("the message `{}`: {why}", message.id)))
}

/// Gives the thread's parked run and its jobs what they wait for, as far as the input has that. Nothing is recorded
/// unless all of it is well-formed.
async fn answer(
    host: &Host,
    bot: &str,
    thread: &ThreadId,
    stream: &Stream,
    mut surface: Surface,
    results: Vec<(u32, agui::Message)>,
    resume: Vec<Resume>,
) -> Result<Delivered, ApiError> {
    let store = host.store();
    let is_own = |run: &RunRecord| run.new.bot == bot && run.new.parent.is_none();
    let Some(run) = store.last_run(thread).await?.filter(is_own) else {
        return Ok(Delivered::default());
    };
    let awaited = store.awaited(thread).await?;

    // The turn keeps what a client that only answers does not send again.
    let before = run.new.surface;
    stream.hold_back(before.tools.iter().map(|tool| tool.name.clone()));
    if surface.tools.is_empty() {
        surface.tools = before.tools;
    }
    if surface.context.is_empty() {
        surface.context = before.context;
    }

    let (mut decisions, mut names_request) = (Vec::new(), false);
    for entry in resume {
        let named = store.approval(&entry.interrupt_id.as_str().into()).await?;
        let Some(request) = named.filter(|named| named.request.thread_id.is_within(thread)) else {
            continue;
        };
        // One from an earlier turn gives the client no stake in this one.
        names_request |= request.run_id.is_within(&run.new.id);
        if request.status == ApprovalStatus::Pending {
            decisions.push((decision(host, &request, entry)?, request.id));
        }
    }
    let mut outcomes = Vec::new();
    for (position, mut message) in
        results.into_iter().filter(|(at, _)| awaited.iter().any(|call| call.position == *at))
    {
        let (client_id, error) = (Some(message.id.clone()), message.error.take());
        let (status, mut parts) =
            (if error.is_some() { Status::Error } else { Status::Ok }, parts_of(message)?);
        parts.extend(error.map(Part::text).filter(|error| !parts.contains(error)));
        outcomes.push(ClientResult { position, outcome: Outcome { status, parts }, client_id });
    }

    let mut any = host.hear_from_client(bot, thread, surface, outcomes).await? > 0;
    let mut turns = BTreeSet::from_iter(names_request.then(|| run.new.id.clone()));
    for ((decision, remarks), id) in decisions {
        if let Decided::Recorded(request) = store.decide(&id, decision, remarks).await? {
            any = true;
            turns.insert(request.run_id.top());
        }
    }
    // A turn that has not ended is stopped as the run, which spares what others have queued.
    turns.retain(|turn| *turn != run.new.id || run.ending.is_some());
    let stake = Stake {
        run: (any || names_request).then_some(run.new.id),
        turns: turns.into_iter().collect(),
        messages: Vec::new(),
    };
    Ok(Delivered { claim: None, moved_on: any, stake })
}

fn decision(
    host: &Host,
    approval: &Approval,
    Resume { interrupt_id, status, payload }: Resume,
) -> Result<(Decision, Remarks), ApiError> {
    let is_remote = approval.request.key.tool == REMOTE_INTERRUPT;
    let decision = match (status, &payload["approved"]) {
        (ResumeStatus::Cancelled, _) | (_, Value::Bool(false)) => Decision::Deny,
        // A remote agent may ask for something other than a yes.
        _ if is_remote && !payload.is_null() => Decision::Allow,
        (_, Value::Bool(true)) if payload["always"] != true => Decision::Allow,
        (_, Value::Bool(true)) if approval.request.always_offered => Decision::Always,
        (_, Value::Bool(true)) => return Err(ApiError::bad(ALWAYS_NOT_OFFERED)),
        _ => {
            return Err(ApiError::bad(format!(
                "the `payload` for `{interrupt_id}` needs `approved`: true or false"
            )));
        }
    };
    let reason = payload["reason"].as_str().map(|reason| host.config().secrets.mask(reason.into()));
    Ok((
        decision,
        Remarks {
            reason,
            payload: Some(payload).filter(|payload| is_remote && !payload.is_null()),
        },
    ))
}
