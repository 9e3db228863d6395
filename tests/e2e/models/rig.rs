//! [`Rig`]: a model and its mock server. The rest builds events and messages.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use bothy::config::{Api, ModelConfig, Setting};
use bothy::domain::{Author, Entry, Message, Part, Secrets, Status, ToolCall, ToolSpec};
use bothy::models::{Completion, Delta, Model, ModelError, Request, Toolset};
use serde_json::{Value, json};

use crate::support::http::{Reply, Server};

pub const APIS: [Api; 3] = [Api::OpenaiChat, Api::OpenaiResponses, Api::Anthropic];
pub const KEY: &str = "sk-0123456789abcdef";

pub fn config(api: Api, url: &str) -> ModelConfig {
    ModelConfig {
        api,
        url: url.parse().unwrap(),
        name: "m1".into(),
        key: Some(Setting::Env { variable: "MY_KEY".into(), value: Some(KEY.into()) }),
        headers: Default::default(),
        context_window: None,
        max_output_tokens: None,
        options: Default::default(),
        retries: 0,
    }
}

pub struct Rig {
    pub server: Server,
    pub config: ModelConfig,
}

impl Rig {
    /// `handler` gets the number of earlier requests.
    pub fn new(api: Api, handler: impl Fn(usize, &mut Reply) + Send + Sync + 'static) -> Self {
        let count = AtomicUsize::new(0);
        let server =
            Server::start(move |_, out| handler(count.fetch_add(1, Ordering::SeqCst), out));
        Self { config: config(api, &server.url("/v1")), server }
    }

    pub fn streaming(api: Api, stream: String) -> Self {
        Self::new(api, move |_, reply| reply.sse(&stream))
    }

    pub fn answering(api: Api) -> Self {
        Self::streaming(api, says(api, "ok"))
    }

    pub fn options(mut self, options: Value) -> Self {
        self.config.options = serde_json::from_value(options).unwrap();
        self
    }

    pub fn retries(mut self, retries: u32) -> Self {
        self.config.retries = retries;
        self
    }

    pub async fn ask(&self, ask: Ask) -> Outcome {
        ask.to(&model(&self.config)).await
    }

    pub async fn hello(&self) -> Outcome {
        self.ask(Ask::default()).await
    }

    /// The body that `ask` becomes.
    pub async fn sent(&self, ask: Ask) -> Value {
        self.ask(ask).await.done();
        self.server.requests().last().unwrap().json()
    }

    /// The history that the server sees when `reply` and its results come back to it.
    pub async fn sent_back(&self, reply: &Message) -> Value {
        let results = reply.calls().iter().map(|call| result(&call.id, vec![Part::text("done")]));
        let messages = [Message::user("hi"), reply.clone()].into_iter().chain(results);
        history_of(&self.sent(Ask::about(messages)).await)
    }
}

pub fn model(config: &ModelConfig) -> Model {
    Model::new("main", config, Secrets::new([KEY])).unwrap()
}

pub fn history_of(body: &Value) -> Value {
    body.get("input").unwrap_or(&body["messages"]).clone()
}

/// An owned [`Request`].
#[derive(Clone)]
pub struct Ask {
    pub instructions: &'static str,
    pub messages: Vec<Arc<Entry>>,
    pub tools: Vec<ToolSpec>,
    pub forbid_tools: bool,
    pub schema: Option<Value>,
    pub max_output_tokens: Option<u32>,
    pub cache_key: &'static str,
}

impl Default for Ask {
    fn default() -> Self {
        Self::about([Message::user("hi")])
    }
}

impl Ask {
    pub fn about(messages: impl IntoIterator<Item = Message>) -> Self {
        Self {
            instructions: "",
            messages: messages.into_iter().map(|m| Arc::new(Entry::new(Author::Host, m))).collect(),
            tools: Vec::new(),
            forbid_tools: false,
            schema: None,
            max_output_tokens: None,
            cache_key: "",
        }
    }

    pub async fn to(&self, model: &Model) -> Outcome {
        let tools: Toolset = model.toolset(&self.tools);
        let request = Request {
            instructions: self.instructions,
            messages: &self.messages,
            tools: &tools,
            forbid_tools: self.forbid_tools,
            schema: self.schema.as_ref(),
            max_output_tokens: self.max_output_tokens,
            cache_key: self.cache_key,
        };
        let (mut text, mut reasoning, mut retries) = (String::new(), String::new(), Vec::new());
        let mut on_delta = |delta: Delta<'_>| match delta {
            Delta::Text(more) => text.push_str(more),
            Delta::Reasoning(more) => reasoning.push_str(more),
            Delta::Retry { reason, wait } => {
                (text, reasoning) = Default::default();
                retries.push((reason.to_owned(), wait));
            }
        };
        let result = model.complete(request, &mut on_delta).await;
        Outcome { result, text, reasoning, retries }
    }
}

/// A result and the deltas that led to it.
pub struct Outcome {
    pub result: Result<Completion, ModelError>,
    pub text: String,
    pub reasoning: String,
    pub retries: Vec<(String, Duration)>,
}

impl Outcome {
    /// The completion, which must say what the deltas said.
    #[track_caller]
    pub fn done(&self) -> Completion {
        let completion = self.result.clone().unwrap();
        let Message::Assistant { text, reasoning, .. } = &completion.message else { panic!() };
        assert_eq!((text, reasoning), (&self.text, &self.reasoning));
        completion
    }

    /// Asserts a failure that mentions all of `words`, and gives its text.
    #[track_caller]
    pub fn fails_with(&self, words: &[&str]) -> String {
        let Err(ModelError::Failed(text)) = &self.result else { panic!("{:?}", self.result) };
        assert!(words.iter().all(|word| text.contains(word)), "{words:?} in: {text}");
        text.clone()
    }
}

pub fn sse(events: impl IntoIterator<Item = Value>) -> String {
    events.into_iter().map(|event| format!("data: {event}\n\n")).collect()
}

pub const DONE: &str = "data: [DONE]\n\n";

/// A Chat Completions chunk.
pub fn delta(delta: Value) -> Value {
    json!({ "choices": [{ "index": 0, "delta": delta, "finish_reason": null }] })
}

/// A Chat Completions chunk that ends the reply.
pub fn finish(reason: &str, delta: Value) -> Value {
    json!({ "choices": [{ "index": 0, "delta": delta, "finish_reason": reason }] })
}

/// The start of a reply of `text`, without its finish.
pub fn begins(api: Api, text: &str) -> String {
    sse([match api {
        Api::OpenaiChat => delta(json!({ "content": text })),
        Api::OpenaiResponses => json!({ "type": "response.output_text.delta", "delta": text }),
        Api::Anthropic => json!({
            "type": "content_block_delta", "index": 0,
            "delta": { "type": "text_delta", "text": text },
        }),
    }])
}

/// A whole reply of `text`.
pub fn says(api: Api, text: &str) -> String {
    let end = match api {
        Api::OpenaiChat => sse([finish("stop", json!({}))]) + DONE,
        Api::OpenaiResponses => sse([json!({ "type": "response.completed", "response": {} })]),
        Api::Anthropic => sse([
            json!({ "type": "message_delta", "delta": { "stop_reason": "end_turn" } }),
            json!({ "type": "message_stop" }),
        ]),
    };
    begins(api, text) + &end
}

pub fn call(id: &str, name: &str, args: &str) -> ToolCall {
    ToolCall { id: id.into(), name: name.into(), args: args.into() }
}

pub fn result(id: &str, parts: Vec<Part>) -> Message {
    Message::Tool { call_id: id.into(), name: "look".into(), parts, status: Status::Ok }
}

pub fn tool(schema: Value) -> ToolSpec {
    ToolSpec { name: "look".into(), description: "Looks.".into(), schema }
}
