//! How a request becomes bytes. Each API is a [`Wire`] that writes a [`Job`] into a [`Body`]: a few
//! fields that are serialised anew, then the cached bytes of the tools and of each message.

use std::borrow::Cow;

use bytes::Bytes;
use serde::Serialize;
use serde_json::{Map, Value};

use super::Request;
use super::stream::Reader;
use crate::config::ModelConfig;
use crate::domain::{Digest, Entry, Message, ToolSpec};

/// The fields that `options` cannot set.
pub const RESERVED: [&str; 6] = ["messages", "input", "system", "instructions", "tools", "stream"];

/// One API's formats.
pub trait Wire: Send + Sync {
    /// The definition of `tool`, whose arguments fit `schema`.
    fn tool(&self, tool: &ToolSpec, schema: Value) -> Value;

    /// The whole body of a request.
    fn body(&self, job: &Job<'_>) -> Body;

    /// A reader for one reply to `job`.
    fn reader(&self, job: &Job<'_>) -> Box<dyn Reader>;
}

/// A request and the model that it goes to.
pub struct Job<'a> {
    pub request: Request<'a>,
    pub config: &'a ModelConfig,
    pub origin: &'a str,
    /// False once the server has refused the echoes.
    pub echoes: bool,
}

impl<'a> Job<'a> {
    /// The echo of `message`, if this model wrote it.
    fn own_echo(&self, message: &'a Message) -> Option<&'a Value> {
        match message {
            Message::Assistant { echo: Some(echo), .. } if echo.origin == self.origin => {
                Some(&echo.data)
            }
            _ => None,
        }
    }

    /// Whether leaving out the echoes would change the request.
    pub fn sends_an_echo(&self) -> bool {
        self.echoes && self.request.messages.iter().any(|e| self.own_echo(&e.message).is_some())
    }

    /// The bytes of `entry`. `encode` makes them on first use, given the echo to send.
    pub fn encoded(
        &self,
        entry: &'a Entry,
        encode: impl FnOnce(&mut Body, Option<&'a Value>),
    ) -> Cow<'a, [u8]> {
        let make = |echo| {
            let mut body = Body::default();
            encode(&mut body, echo);
            body.0
        };
        if !self.echoes && self.own_echo(&entry.message).is_some() {
            return make(None).into();
        }
        Cow::Borrowed(entry.encoded.get_or_init(|| make(self.own_echo(&entry.message)).into()))
    }

    /// The encoded tools that the model may call; empty if there are none.
    pub fn callable_tools(&self) -> &'a [u8] {
        if self.request.forbid_tools { &[] } else { &self.request.tools.0 }
    }

    /// The thread's key, within the 64 characters that OpenAI takes.
    pub fn cache_key(&self) -> Option<String> {
        let key = self.request.cache_key;
        let fit = || if key.len() > 64 { Digest::of(key).to_string() } else { key.to_owned() };
        (!key.is_empty()).then(fit)
    }

    /// The smallest of all output limits, the option `key` among them.
    pub fn limit(&self, key: &str) -> Option<u64> {
        let limits = [self.request.max_output_tokens, self.config.max_output_tokens];
        let option = self.config.options.get(key).and_then(Value::as_u64);
        limits.into_iter().flatten().map(u64::from).chain(option).min()
    }

    /// The model's name and `defaults` under the operator's options, and the limit as `limit_key`.
    pub fn fields(&self, defaults: Value, limit_key: &str) -> Map<String, Value> {
        let mut fields = Map::new();
        fields.insert("model".into(), self.config.name.as_str().into());
        fields.insert("stream".into(), true.into());
        if let Value::Object(defaults) = defaults {
            fields.extend(defaults);
        }
        for (key, value) in &self.config.options {
            merge(&mut fields, key, value.clone());
        }
        if let Some(limit) = self.limit(limit_key) {
            fields.insert(limit_key.into(), limit.into());
        }
        if self.callable_tools().is_empty() {
            // Servers refuse these without tools.
            fields.retain(|key, _| key != "tool_choice" && key != "parallel_tool_calls");
        }
        fields
    }
}

/// Lays `value` over `fields[key]`. Tables and lists are joined, and `false` removes one, since
/// TOML has no null.
fn merge(fields: &mut Map<String, Value>, key: &str, value: Value) {
    match (fields.get_mut(key), value) {
        (Some(Value::Object(old)), Value::Object(new)) => {
            new.into_iter().for_each(|(key, value)| merge(old, &key, value));
        }
        (Some(Value::Array(old)), Value::Array(mut new)) => {
            new.retain(|item| !old.contains(item));
            old.append(&mut new);
        }
        (Some(Value::Object(_) | Value::Array(_)), Value::Bool(false)) => {
            fields.shift_remove(key);
        }
        (_, value) => _ = fields.insert(key.into(), value),
    }
}

/// Sets `fields[table][key]`, and keeps what else the options put in that table.
pub fn set_in(fields: &mut Map<String, Value>, table: &str, key: &str, value: Value) {
    let mut inner = fields.get(table).and_then(Value::as_object).cloned().unwrap_or_default();
    inner.insert(key.into(), value);
    fields.insert(table.into(), inner.into());
}

/// JSON under construction: a whole body, or items of a list without the brackets.
#[derive(Default)]
pub struct Body(Vec<u8>);

impl Body {
    /// An object that holds `fields` and is still open, with room for the rest of `request`.
    pub fn open(fields: &Map<String, Value>, request: &Request<'_>) -> Self {
        // Enough for the fields, or for a typical message that is not encoded yet.
        const SLACK: usize = 1024;
        let size = |entry: &Entry| entry.encoded.get().map_or(SLACK, |bytes| bytes.len() + 32);
        let history: usize = request.messages.iter().map(|entry| size(entry)).sum();
        let room = history + request.tools.0.len() + request.instructions.len() + SLACK;
        let mut body = Self(Vec::with_capacity(room));
        body.json(fields).reopen();
        body
    }

    /// Appends JSON text as it is.
    pub fn raw(&mut self, text: impl AsRef<[u8]>) -> &mut Self {
        self.0.extend_from_slice(text.as_ref());
        self
    }

    /// Appends a value.
    pub fn json(&mut self, value: &(impl Serialize + ?Sized)) -> &mut Self {
        serde_json::to_writer(&mut self.0, value).expect("strings and JSON values serialise");
        self
    }

    /// Starts the next item of a list.
    pub fn next(&mut self) -> &mut Self {
        if matches!(self.0.last(), None | Some(b'[' | b'\n')) { self } else { self.raw(",") }
    }

    /// Appends an item to a list.
    pub fn item(&mut self, value: &Value) -> &mut Self {
        self.next().json(value)
    }

    /// Takes back the brace that closed the last object, so that it can get one more field.
    pub fn reopen(&mut self) -> &mut Self {
        self.0.pop();
        self
    }

    /// The finished JSON.
    pub fn into_bytes(self) -> Bytes {
        self.0.into()
    }
}
