//! [`Dialect`]: where servers that speak Chat Completions refuse each other's requests.

use std::borrow::Cow;

use serde_json::{Value, json};

use crate::config::ModelConfig;
use crate::models::history;

const LIMIT_KEYS: [&str; 2] = ["max_completion_tokens", "max_tokens"];

/// What one server takes.
#[derive(Debug, PartialEq)]
pub struct Dialect {
    /// OpenAI's reasoning models refuse `max_tokens`, and Mistral refuses its successor.
    pub limit_key: &'static str,
    /// Most servers report usage only when asked. Mistral always does, and refuses the question.
    pub stream_options: bool,
    /// Mistral and Gemini refuse `prompt_cache_key`, so only OpenAI gets it.
    pub cache_key: bool,
    /// Mistral's models, wherever they run, want ids of nine letters and digits, no user message
    /// straight after a result, and no assistant message last.
    pub mistral: bool,
    gemini: bool,
}

impl Dialect {
    /// The dialect that the address, the model's name and the options show.
    pub fn of(config: &ModelConfig) -> Self {
        let host = format!(".{}", config.url.host_str().unwrap_or_default());
        let name = config.name.to_lowercase();
        let (openai, mistral) = (host.ends_with(".openai.com"), host.ends_with(".mistral.ai"));
        let usual = LIMIT_KEYS[usize::from(!openai && !host.ends_with(".azure.com"))];
        let chosen = LIMIT_KEYS.into_iter().find(|&key| config.options.contains_key(key));
        Self {
            limit_key: chosen.unwrap_or(usual),
            stream_options: !mistral,
            cache_key: openai,
            // Mistral, Devstral, Codestral, Mixtral, Pixtral and so on.
            mistral: mistral || name.contains("stral") || name.contains("xtral"),
            gemini: host.ends_with(".googleapis.com") && name.contains("gemini"),
        }
    }

    /// `id` as this server takes it. OpenAI's limit is 40 characters.
    pub fn call_id<'a>(&self, id: &'a str) -> Cow<'a, str> {
        let is_mistral = || id.len() == 9 && id.bytes().all(|byte| byte.is_ascii_alphanumeric());
        history::call_id(id, if self.mistral { is_mistral() } else { id.len() <= 40 })
    }

    /// Gemini wants a signature on a message's first call, and takes this for one it did not make.
    pub fn unsigned_call(&self) -> Option<Value> {
        let signature = "skip_thought_signature_validator";
        self.gemini.then(|| json!({ "google": { "thought_signature": signature } }))
    }
}

/// These depend on the provider's address, which a test server cannot have, so they stop at the
/// body's bytes.
#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::config::Api;
    use crate::domain::{Author, Entry, Message, ToolCall};
    use crate::models::body::{Job, Wire};
    use crate::models::chat::Chat;
    use crate::models::{Request, Toolset};

    fn body_for(url: &str, name: &str) -> Value {
        let config = ModelConfig {
            api: Api::OpenaiChat,
            url: url.parse().unwrap(),
            name: name.into(),
            key: None,
            headers: Default::default(),
            context_window: None,
            max_output_tokens: Some(99),
            options: Default::default(),
            retries: 0,
        };
        let call = ToolCall { id: "a".into(), name: "look".into(), args: "{}".into() };
        let request = Request {
            instructions: "",
            messages: &[Arc::new(Entry::new(Author::Model, Message::assistant("", vec![call])))],
            tools: &Toolset::default(),
            forbid_tools: false,
            schema: None,
            max_output_tokens: None,
            cache_key: "thread",
        };
        let job = Job { request, config: &config, origin: "", echoes: true };
        serde_json::from_slice(&Chat::new(&config).body(&job).into_bytes()).unwrap()
    }

    fn keys(body: &Value) -> String {
        body.as_object().unwrap().keys().cloned().collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn openai_gets_its_cache_key_and_its_own_name_for_the_limit() {
        assert_eq!(
            keys(&body_for("https://api.openai.com/v1", "gpt-5")),
            "model stream stream_options prompt_cache_key max_completion_tokens messages"
        );
    }

    #[test]
    fn mistral_gets_no_field_that_it_refuses() {
        let body = body_for("https://api.mistral.ai/v1", "any");
        assert_eq!(keys(&body), "model stream max_tokens messages");
    }

    #[test]
    fn gemini_gets_a_stand_in_signature_on_another_models_call() {
        let body = body_for("https://generativelanguage.googleapis.com/v1beta/openai", "gemini-3");
        assert_eq!(keys(&body), "model stream stream_options max_tokens messages");
        let extra = &body["messages"][0]["tool_calls"][0]["extra_content"];
        assert_eq!(extra["google"]["thought_signature"], "skip_thought_signature_validator");
    }
}
