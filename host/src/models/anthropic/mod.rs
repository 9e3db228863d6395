//! Anthropic Messages. [`Anthropic`] writes requests; `reply` reads the events.
//!
//! An entry is cached as its content blocks alone, because neighbours of one role share a message.

mod reply;

use std::borrow::Cow;
use std::collections::HashMap;

use serde_json::{Map, Value, json};

use super::body::{self, Body, Job, Wire};
use super::history::{self, CONTINUE, Content};
use super::layout::{self, Piece};
use super::schema;
use super::stream::Reader;
use crate::domain::{Message, Part, Status, ToolSpec};

/// The API demands a limit. Every current model can write this much.
const DEFAULT_MAX_TOKENS: u64 = 16_384;

/// The largest image that the API takes, as base64.
const IMAGE_LIMIT: usize = 5 << 20;

/// Calls in the history need some tool to be defined, even when none may be called.
const NO_TOOL: &str =
    r#"{"name":"none","description":"Not available.","input_schema":{"type":"object"}}"#;

/// The Messages wire.
pub struct Anthropic;

impl Wire for Anthropic {
    fn tool(&self, tool: &ToolSpec, schema: Value) -> Value {
        json!({ "name": tool.name, "description": tool.description, "input_schema": schema })
    }

    fn body(&self, job: &Job<'_>) -> Body {
        let request = &job.request;
        // Forbidden tools are still sent: without them the cache and the signatures would be void.
        let mut tools = &*request.tools.0;
        if tools.is_empty() && request.messages.iter().any(|e| !e.message.calls().is_empty()) {
            tools = NO_TOOL.as_bytes();
        }
        let mut fields = fields(job);
        if !tools.is_empty() && job.callable_tools().is_empty() {
            fields.insert("tool_choice".into(), json!({ "type": "none" }));
        }
        let breakpoint = |body: &mut Body| {
            if !request.cache_key.is_empty() {
                body.reopen().raw(r#","cache_control":{"type":"ephemeral"}}"#);
            }
        };
        let mut body = Body::open(&fields, request);
        if !tools.is_empty() {
            breakpoint(body.raw(r#","tools":["#).raw(tools));
            body.raw("]");
        }
        if !request.instructions.trim().is_empty() {
            body.raw(r#","system":[{"type":"text","text":"#).json(request.instructions);
            breakpoint(body.raw("}"));
            body.raw("]");
        }
        body.raw(r#","messages":["#);
        messages(job, &mut body);
        breakpoint(&mut body);
        body.raw("]}]}");
        body
    }

    fn reader(&self, _: &Job<'_>) -> Box<dyn Reader> {
        Box::<reply::Reply>::default()
    }
}

fn fields(job: &Job<'_>) -> Map<String, Value> {
    let mut fields = job.fields(Value::Null, "max_tokens");
    // The limit includes the thinking, and the API refuses one that leaves no room beside it.
    let budget = fields.get("thinking").and_then(|thinking| thinking["budget_tokens"].as_u64());
    let default = DEFAULT_MAX_TOKENS.saturating_add(budget.unwrap_or(0));
    let limit = fields.entry("max_tokens").or_insert(default.into()).as_u64();
    if budget.is_some() && limit <= budget {
        fields.shift_remove("thinking");
    }
    if let Some(schema) = job.request.schema {
        let format = json!({ "type": "json_schema", "schema": schema::for_anthropic(schema) });
        body::set_in(&mut fields, "output_config", "format", format);
    }
    fields
}

/// Writes the history up to the last block of its last message, which is always the user's.
fn messages(job: &Job<'_>, body: &mut Body) {
    let mut current = None;
    let mut turn = |role: &'static str, body: &mut Body| {
        if current != Some(role) {
            let close = if current.replace(role).is_some() { "]}," } else { "" };
            body.raw(close).raw(r#"{"role":""#).raw(role).raw(r#"","content":["#);
        }
    };
    let (mut uses, mut user_is_last) = (Uses::default(), false);
    for entry in job.request.messages {
        for call in entry.message.calls() {
            *uses.0.entry(&call.id).or_default() += 1;
        }
        user_is_last = !matches!(entry.message, Message::Assistant { .. });
        turn(if user_is_last { "user" } else { "assistant" }, body);
        body.next().raw(job.encoded(entry, |out, echo| blocks(&entry.message, echo, &uses, out)));
    }
    if !user_is_last {
        turn("user", body);
        body.item(&block(&Content::Text(CONTINUE.into())));
    }
}

/// How often each call id has occurred so far. The API wants ids that are unique in the whole
/// history, while some other servers start again at `call_0` in each reply.
#[derive(Default)]
struct Uses<'a>(HashMap<&'a str, u32>);

impl Uses<'_> {
    fn call_id<'a>(&self, id: &'a str) -> Cow<'a, str> {
        match self.0.get(id) {
            Some(uses @ 2..) => {
                history::call_id(&format!("{id} {uses}"), false).into_owned().into()
            }
            _ => history::call_id(id, id.len() <= 64 && id.chars().all(history::is_plain)),
        }
    }
}

/// Writes the one or more blocks of a message.
fn blocks(message: &Message, echo: Option<&Value>, uses: &Uses<'_>, out: &mut Body) {
    let content = |parts, out: &mut Body| {
        history::contents(parts, IMAGE_LIMIT).iter().for_each(|one| _ = out.item(&block(one)));
    };
    match message {
        Message::User { parts } => content(parts, out),
        Message::Assistant { text, calls, .. } => {
            for piece in layout::pieces(text, calls, echo) {
                match piece {
                    Piece::Opaque(thinking) => out.item(thinking),
                    Piece::Text { text, .. } => out.item(&block(&Content::Text(text.into()))),
                    Piece::Call(call) => out.item(&json!({
                        "type": "tool_use",
                        "id": uses.call_id(&call.id),
                        "name": history::tool_name(&call.name),
                        "input": history::args_object(&call.args),
                    })),
                };
            }
        }
        Message::Tool { call_id, parts, status, .. } => {
            out.raw(r#"{"type":"tool_result","tool_use_id":"#).json(&uses.call_id(call_id));
            // The API takes only text under this flag, and an image says more than the flag.
            if *status != Status::Ok && parts.iter().all(|part| matches!(part, Part::Text { .. })) {
                out.raw(r#","is_error":true"#);
            }
            content(parts, out.raw(r#","content":["#));
            out.raw("]}");
        }
    }
}

fn block(content: &Content<'_>) -> Value {
    let (kind, media_type, data) = match content {
        Content::Text(text) => return json!({ "type": "text", "text": text }),
        Content::Image { media_type, base64 } => ("image", *media_type, base64),
        Content::Pdf { base64, .. } => ("document", "application/pdf", base64),
    };
    json!({ "type": kind, "source": { "type": "base64", "media_type": media_type, "data": data } })
}
