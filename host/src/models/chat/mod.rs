//! OpenAI Chat Completions, and the many servers that speak it. [`Chat`] writes requests in the
//! server's [`Dialect`]; `reply` and `calls` read the chunks.

mod calls;
mod dialect;
mod reply;

use serde_json::{Value, json};

use self::dialect::Dialect;
use super::body::{Body, Job, Wire};
use super::history::{self, CONTINUE, Content, EMPTY, OPENAI_IMAGE_LIMIT};
use super::schema;
use super::stream::Reader;
use crate::config::ModelConfig;
use crate::domain::{Message, Part, ToolCall, ToolSpec};

/// The Chat Completions wire.
pub struct Chat(Dialect);

impl Wire for Chat {
    fn tool(&self, tool: &ToolSpec, schema: Value) -> Value {
        let ToolSpec { name, description, .. } = tool;
        let function = json!({ "name": name, "description": description, "parameters": schema });
        json!({ "type": "function", "function": function })
    }

    fn body(&self, job: &Job<'_>) -> Body {
        let mut defaults = json!({});
        if self.0.stream_options {
            defaults["stream_options"] = json!({ "include_usage": true });
        }
        if self.0.cache_key
            && let Some(key) = job.cache_key()
        {
            defaults["prompt_cache_key"] = key.into();
        }
        let mut fields = job.fields(defaults, self.0.limit_key);
        if let Some(schema) = job.request.schema {
            let format = schema::openai_format(schema);
            let format = json!({ "type": "json_schema", "json_schema": format });
            fields.insert("response_format".into(), format);
        }
        let mut body = Body::open(&fields, &job.request);
        if !job.callable_tools().is_empty() {
            body.raw(r#","tools":["#).raw(job.callable_tools()).raw("]");
        }
        body.raw(r#","messages":["#);
        if !job.request.instructions.is_empty() {
            body.raw(r#"{"role":"system","content":"#).json(job.request.instructions).raw("}");
        }
        self.history(job, &mut body);
        body.raw("]}");
        body
    }

    fn reader(&self, _: &Job<'_>) -> Box<dyn Reader> {
        Box::<reply::Reply>::default()
    }
}

impl Chat {
    /// The wire for the server that `config` names.
    pub fn new(config: &ModelConfig) -> Self {
        Self(Dialect::of(config))
    }

    fn history(&self, job: &Job<'_>, body: &mut Body) {
        // The tool role takes only text, so a batch's images and files follow it as a user message.
        let mut attached = Vec::new();
        let mut entries = job.request.messages.iter().peekable();
        while let Some(entry) = entries.next() {
            let bytes = job.encoded(entry, |out, echo| self.message(&entry.message, echo, out));
            let Message::Tool { parts, .. } = &entry.message else {
                body.next().raw(bytes);
                continue;
            };
            let only_text = parts.iter().all(|part| matches!(part, Part::Text { .. }));
            let end = if only_text { None } else { bytes.iter().position(|&b| b == b'\n') };
            body.next().raw(&bytes[..end.unwrap_or(bytes.len())]);
            attached.extend(end.map(|end| (bytes, end + 1)));

            let next = entries.peek().map(|entry| &entry.message);
            if matches!(next, Some(Message::Tool { .. })) {
                continue;
            }
            let user_follows = !attached.is_empty() || matches!(next, Some(Message::User { .. }));
            if self.0.mistral && user_follows {
                body.item(&json!({ "role": "assistant", "content": "I have the results." }));
            }
            if !attached.is_empty() {
                body.raw(r#",{"role":"user","content":["#);
                attached.drain(..).for_each(|(bytes, start)| _ = body.next().raw(&bytes[start..]));
                body.raw("]}");
            }
        }
        let last = job.request.messages.last().map(|entry| &entry.message);
        if self.0.mistral && matches!(last, Some(Message::Assistant { .. })) {
            body.item(&json!({ "role": "user", "content": CONTINUE }));
        }
    }

    /// Writes one message. A result's images and files follow it after a line break, which
    /// compact JSON has nowhere else.
    fn message(&self, message: &Message, echo: Option<&Value>, out: &mut Body) {
        match message {
            Message::User { parts } => {
                let contents = history::contents(parts, OPENAI_IMAGE_LIMIT);
                let content: Value = if contents.iter().all(Content::is_text) {
                    history::text_in(&contents).into()
                } else {
                    contents.iter().map(part).collect()
                };
                out.raw(r#"{"role":"user","content":"#).json(&content).raw("}");
            }
            Message::Assistant { text, calls, reasoning, .. } => {
                out.json(&self.assistant(text, calls, reasoning, echo.unwrap_or(&Value::Null)));
            }
            Message::Tool { call_id, name, parts, .. } => {
                let (mut texts, media): (Vec<_>, Vec<_>) =
                    history::contents(parts, OPENAI_IMAGE_LIMIT)
                        .into_iter()
                        .partition(Content::is_text);
                if !media.is_empty() {
                    texts.push(Content::Text("(Attachments follow in a user message.)".into()));
                }
                let id = self.0.call_id(call_id);
                out.raw(r#"{"role":"tool","tool_call_id":"#).json(&id);
                out.raw(r#","content":"#).json(&history::text_in(&texts)).raw("}");
                if !media.is_empty() {
                    let label = format!("Attachments of the result of {name}, call {id}:");
                    out.raw("\n").item(&part(&Content::Text(label.into())));
                    media.iter().for_each(|content| _ = out.item(&part(content)));
                }
            }
        }
    }

    fn assistant(&self, text: &str, calls: &[ToolCall], reasoning: &str, echo: &Value) -> Value {
        let content = match text.trim() {
            "" if calls.is_empty() => Some(EMPTY),
            "" => None,
            _ => Some(text),
        };
        let mut message = json!({ "role": "assistant", "content": content });
        if echo["reasoning_content"] == true {
            message["reasoning_content"] = reasoning.into();
        }
        for key in ["reasoning_details", "extra_content"] {
            if let Some(value) = echo.get(key) {
                message[key] = value.clone();
            }
        }
        let encode = |(at, call): (usize, &ToolCall)| {
            let (name, args) = (history::tool_name(&call.name), history::args_text(&call.args));
            let function = json!({ "name": name, "arguments": args });
            let id = self.0.call_id(&call.id);
            let mut call = json!({ "id": id, "type": "function", "function": function });
            let own = Some(&echo["calls"][at]).filter(|extra| !extra.is_null()).cloned();
            if let Some(extra) = own.or_else(|| self.0.unsigned_call().filter(|_| at == 0)) {
                call["extra_content"] = extra;
            }
            call
        };
        if !calls.is_empty() {
            message["tool_calls"] = calls.iter().enumerate().map(encode).collect();
        }
        message
    }
}

fn part(content: &Content<'_>) -> Value {
    match content {
        Content::Text(text) => json!({ "type": "text", "text": text }),
        Content::Image { media_type, base64 } => {
            let url = history::data_url(media_type, base64);
            json!({ "type": "image_url", "image_url": { "url": url } })
        }
        Content::Pdf { name, base64 } => {
            let data = history::data_url("application/pdf", base64);
            json!({ "type": "file", "file": { "filename": name, "file_data": data } })
        }
    }
}
