//! [`Model`]: a scripted server of the Chat Completions API. Like a real one, it refuses a
//! transcript in which a call lacks its result.

use serde_json::{Value, json};

use super::http::Server;
use super::latch::Hold;

/// One request.
#[derive(Clone)]
pub struct Asked(pub Value);

pub enum Says {
    Text(String),
    /// Names and arguments. Arguments that are a string go as they are.
    Calls(Vec<(String, Value)>),
    /// Text that the output limit cut off.
    Cut(String),
    Refuses(u16, Value),
    /// These deltas. Without `finish`, the stream breaks off after them.
    Deltas {
        deltas: Vec<Value>,
        finish: bool,
    },
    /// The first text, and the second once the hold is released.
    Slowly(&'static str, Hold, &'static str),
}

pub fn text(text: impl Into<String>) -> Says {
    Says::Text(text.into())
}

pub fn calls<const N: usize>(calls: [(&str, Value); N]) -> Says {
    Says::Calls(calls.map(|(name, args)| (name.to_owned(), args)).into())
}

pub fn subtask(task: &str) -> (&'static str, Value) {
    ("run_subagent", json!({"task": task, "answer": "one line"}))
}

fn content(message: &Value) -> String {
    match &message["content"] {
        Value::Array(parts) => parts.iter().filter_map(|part| part["text"].as_str()).collect(),
        other => other.as_str().unwrap_or_default().into(),
    }
}

fn chunk(delta: Value, finish: Option<&str>) -> String {
    let usage =
        finish.map(|_| json!({"prompt_tokens": 11, "completion_tokens": 3, "total_tokens": 14}));
    let choices = json!([{"index": 0, "delta": delta, "finish_reason": finish}]);
    let chunk = json!({"id": "c", "object": "chat.completion.chunk", "created": 1, "model": "scripted", "choices": choices, "usage": usage});
    format!("data: {chunk}\n\n")
}

impl Asked {
    pub fn messages(&self) -> &[Value] {
        self.0["messages"].as_array().unwrap()
    }

    pub fn all(&self, role: &str) -> Vec<String> {
        self.messages().iter().filter(|message| message["role"] == role).map(content).collect()
    }

    pub fn system(&self) -> String {
        self.all("system").concat()
    }

    /// The first line of the last user message.
    pub fn prompt(&self) -> String {
        self.all("user").pop().unwrap().lines().next().unwrap_or_default().into()
    }

    /// The tool results since the last user message.
    pub fn results(&self) -> Vec<String> {
        let since = self.messages().rsplit(|message| message["role"] == "user").next().unwrap();
        since.iter().filter(|message| message["role"] == "tool").map(content).collect()
    }

    pub fn tools(&self) -> Vec<&str> {
        let tools = self.0["tools"].as_array().into_iter().flatten();
        tools.map(|tool| tool["function"]["name"].as_str().unwrap()).collect()
    }

    fn is_well_formed(&self) -> bool {
        let mut open: Vec<&Value> = Vec::new();
        self.messages().iter().all(|message| {
            if message["role"] == "tool" {
                return open.pop() == Some(&message["tool_call_id"]);
            }
            let calls = message["tool_calls"].as_array().into_iter().flatten();
            std::mem::replace(&mut open, calls.rev().map(|call| &call["id"]).collect()).is_empty()
        }) && open.is_empty()
    }
}

pub struct Model(pub Server);

impl Model {
    /// `script` may block.
    pub fn start(script: impl Fn(&Asked) -> Says + Send + Sync + 'static) -> Self {
        Self(Server::start(move |request, reply| {
            let asked = Asked(request.json());
            if !asked.is_well_formed() {
                return reply.json(400, &json!({"error": {"message": "a call lacks its result"}}));
            }
            let says = script(&asked);
            if !matches!(says, Says::Refuses(..)) {
                reply.sse("");
            }
            let (delta, finish) = match says {
                Says::Deltas { deltas, finish } => {
                    deltas.into_iter().for_each(|delta| _ = reply.write(chunk(delta, None)));
                    if !finish {
                        return;
                    }
                    (json!({}), "stop")
                }
                Says::Slowly(first, hold, rest) => {
                    reply.write(chunk(json!({"content": first}), None));
                    hold.enter();
                    (json!({"content": rest}), "stop")
                }
                Says::Refuses(status, body) => return reply.json(status, &body),
                Says::Text(text) => (json!({"content": text}), "stop"),
                Says::Cut(text) => (json!({"content": text}), "length"),
                Says::Calls(calls) => {
                    let call = |(index, (name, args)): (usize, (String, Value))| {
                        let arguments = args.as_str().map_or_else(|| args.to_string(), Into::into);
                        let id = format!("call_{}_{index}", asked.messages().len());
                        json!({"index": index, "id": id, "type": "function", "function": {"name": name, "arguments": arguments}})
                    };
                    (
                        json!({"tool_calls": calls.into_iter().enumerate().map(call).collect::<Value>()}),
                        "tool_calls",
                    )
                }
            };
            reply.write(chunk(delta, Some(finish)) + "data: [DONE]\n\n");
        }))
    }

    /// Makes `first`'s calls, and then answers with their results, joined by ` | `.
    pub fn calling(first: impl Fn(&str) -> Says + Send + Sync + 'static) -> Self {
        Self::start(move |asked| match asked.results() {
            results if results.is_empty() => first(&asked.prompt()),
            results => text(results.join(" | ")),
        })
    }

    pub fn requests(&self) -> Vec<Asked> {
        self.0.requests().iter().map(|request| Asked(request.json())).collect()
    }

    /// The requests whose prompt is this.
    pub fn requests_for(&self, prompt: &str) -> Vec<Asked> {
        self.requests().into_iter().filter(|asked| asked.prompt() == prompt).collect()
    }

    /// Its table, `[models.main]`. More keys may follow.
    pub fn table(&self) -> String {
        format!(
            "[models.main]\napi = 'openai-chat'\nname = 'scripted'\nurl = '{}'\n",
            self.0.url("/v1")
        )
    }
}
