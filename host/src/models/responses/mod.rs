//! OpenAI Responses, used without state on the server. [`Responses`] writes requests; `reply` reads
//! the events.

mod reply;

use std::borrow::Cow;

use serde_json::{Value, json};

use super::body::{self, Body, Job, Wire};
use super::history::{self, Content, OPENAI_IMAGE_LIMIT};
use super::layout::{self, Piece};
use super::schema;
use super::stream::Reader;
use crate::domain::{Message, Part, ToolSpec};

const LIMIT_KEY: &str = "max_output_tokens";

/// The Responses wire.
pub struct Responses;

impl Wire for Responses {
    fn tool(&self, tool: &ToolSpec, schema: Value) -> Value {
        json!({
            "type": "function",
            "name": tool.name,
            "description": tool.description,
            "parameters": schema,
            // The default here is strict, which makes every optional argument required.
            "strict": false,
        })
    }

    fn body(&self, job: &Job<'_>) -> Body {
        let mut defaults = json!({ "store": false, "include": ["reasoning.encrypted_content"] });
        if let Some(key) = job.cache_key() {
            defaults["prompt_cache_key"] = key.into();
        }
        let mut fields = job.fields(defaults, LIMIT_KEY);
        if let Some(schema) = job.request.schema {
            let mut format = schema::openai_format(schema);
            format["type"] = "json_schema".into();
            body::set_in(&mut fields, "text", "format", format);
        }
        let mut body = Body::open(&fields, &job.request);
        if !job.request.instructions.is_empty() {
            body.raw(r#","instructions":"#).json(job.request.instructions);
        }
        if !job.callable_tools().is_empty() {
            body.raw(r#","tools":["#).raw(job.callable_tools()).raw("]");
        }
        body.raw(r#","input":["#);
        for entry in job.request.messages {
            body.next().raw(job.encoded(entry, |out, echo| items(&entry.message, echo, out)));
        }
        body.raw("]}");
        body
    }

    fn reader(&self, job: &Job<'_>) -> Box<dyn Reader> {
        Box::new(reply::Reply::new(job.limit(LIMIT_KEY)))
    }
}

/// Writes the one or more items of a message.
fn items(message: &Message, echo: Option<&Value>, out: &mut Body) {
    match message {
        Message::User { parts } => {
            out.raw(r#"{"type":"message","role":"user","content":"#).json(&content(parts)).raw("}");
        }
        Message::Assistant { text, calls, .. } => {
            layout::pieces(text, calls, echo).into_iter().for_each(|p| _ = out.item(&item(p)));
        }
        Message::Tool { call_id: id, parts, .. } => {
            out.raw(r#"{"type":"function_call_output","call_id":"#).json(&call_id(id));
            out.raw(r#","output":"#).json(&content(parts)).raw("}");
        }
    }
}

fn item(piece: Piece<'_>) -> Value {
    match piece {
        Piece::Opaque(reasoning) => reasoning.clone(),
        Piece::Text { text, phase } => {
            let mut item = json!({ "type": "message", "role": "assistant", "content": text });
            if let Some(phase) = phase {
                item["phase"] = phase.into();
            }
            item
        }
        Piece::Call(call) => json!({
            "type": "function_call",
            "call_id": call_id(&call.id),
            "name": history::tool_name(&call.name),
            "arguments": history::args_text(&call.args),
        }),
    }
}

fn call_id(id: &str) -> Cow<'_, str> {
    history::call_id(id, id.len() <= 64)
}

/// A plain string where that will do, since every server takes one.
fn content(parts: &[Part]) -> Value {
    let contents = history::contents(parts, OPENAI_IMAGE_LIMIT);
    if contents.iter().all(Content::is_text) {
        return history::text_in(&contents).into();
    }
    let encode = |content: &Content<'_>| match content {
        Content::Text(text) => json!({ "type": "input_text", "text": text }),
        Content::Image { media_type, base64 } => {
            let url = history::data_url(media_type, base64);
            json!({ "type": "input_image", "image_url": url, "detail": "auto" })
        }
        Content::Pdf { name, base64 } => {
            let data = history::data_url("application/pdf", base64);
            json!({ "type": "input_file", "filename": name, "file_data": data })
        }
    };
    contents.iter().map(encode).collect()
}
