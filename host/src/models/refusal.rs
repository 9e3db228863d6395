//! [`Refusal`]: an error in the server's own words, as a status or inside a stream, and the
//! [`Cause`] that those words show.

use std::fmt;
use std::time::Duration;

use serde_json::Value;

/// No code marks an overflow on all servers, so their wording has to.
const CONTEXT_TOO_LONG: &[&str] = &[
    "context_length_exceeded",              // OpenAI
    "maximum context length",               // OpenAI, vLLM, Mistral, OpenRouter
    "exceeds the context window",           // OpenAI Responses
    "prompt is too long",                   // Anthropic
    "exceed context limit",                 // Anthropic
    "exceed_context_size",                  // llama.cpp
    "exceeds the available context size",   // llama.cpp
    "context size has been exceeded",       // llama.cpp
    "maximum model length",                 // vLLM
    "model's context length",               // vLLM, SGLang
    "exceeds the maximum number of tokens", // Gemini
    "maximum prompt length",                // xAI
    "input is too long",                    // Bedrock
];

/// Gemini words its per-minute limit as a spent quota, so "quota" alone says nothing.
const NO_CREDIT: &[&str] =
    &["insufficient_quota", "billing_hard_limit", "billing_error", "credit balance", "perday"];

const BAD_KEY: &[&str] = &[
    "invalid_api_key",
    "authentication_error",
    "api key not valid",
    "valid api key",
    "incorrect api key",
];

const UNKNOWN_MODEL: &[&str] =
    &["model_not_found", "invalid_model", "not a valid model", "unknown model"];

const STALE_ECHO: &[&str] = &[
    "invalid `signature`",
    "`redacted_thinking` block",
    "invalid_encrypted_content",
    "corrupted thought signature",
];

/// Marks of an error without a status that the same request would meet again.
const LASTING: &[&str] = &["invalid", "badrequest", "permission", "not_found", "policy", "filter"];

/// What a refusal comes down to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    ContextTooLong,
    NoCredit,
    BadKey,
    UnknownModel,
    /// The address leads nowhere.
    NotFound,
    /// The reasoning that was sent back is no longer valid.
    StaleEcho,
    /// The same request may succeed later.
    Passing,
    Other,
}

/// An error that the server reported.
#[derive(Debug, thiserror::Error)]
pub struct Refusal {
    /// The HTTP status; `None` if the error came after a 200.
    pub status: Option<u16>,
    pub message: String,
    pub cause: Cause,
    pub retry_after: Option<Duration>,
}

impl Refusal {
    /// Reads an error that came after a 200.
    pub fn in_stream(data: &str) -> Self {
        Self::new(None, data, None)
    }

    /// Reads `body`, in any provider's shape.
    pub fn new(status: Option<u16>, body: &str, retry_after: Option<Duration>) -> Self {
        let json: Value = serde_json::from_str(body).unwrap_or_default();
        // Gemini wraps it in an array, and vLLM and Mistral in nothing.
        let outer = json.get(0).unwrap_or(&json);
        let error = outer.get("error").filter(|error| error.is_object()).unwrap_or(outer);
        let said = [&error["message"], &error["error"], &error["detail"]];
        let mut message = match said.into_iter().find(|said| !said.is_null()) {
            Some(Value::String(text)) => text.clone(),
            Some(other) => other.to_string(),
            None if body.trim_start().starts_with('<') => "an HTML page".into(),
            None => body.into(),
        };
        // OpenRouter's own message is only "Provider returned error".
        if let Some(raw) = error["metadata"]["raw"].as_str() {
            message = format!("{message}: {raw}");
        }
        let code = error["code"].as_u64().or_else(|| error["code"].as_str()?.parse().ok());
        let code = status.map(u64::from).or(code.filter(|code| (400..600).contains(code)));
        let labels = ["type", "code", "status", "details"].map(|key| error[key].to_string());
        let cause = cause(code, &labels.concat().to_lowercase(), &message.to_lowercase());
        Self { status, message, cause, retry_after }
    }
}

fn cause(code: Option<u64>, labels: &str, message: &str) -> Cause {
    let says = |marks: &[&str]| marks.iter().any(|m| labels.contains(m) || message.contains(m));
    match code {
        _ if says(NO_CREDIT) => Cause::NoCredit,
        Some(402) => Cause::NoCredit,
        Some(408 | 429) => Cause::Passing,
        Some(413) => Cause::ContextTooLong,
        _ if says(CONTEXT_TOO_LONG) => Cause::ContextTooLong,
        Some(500..) => Cause::Passing,
        _ if says(UNKNOWN_MODEL) => Cause::UnknownModel,
        Some(401 | 403) => Cause::BadKey,
        _ if says(BAD_KEY) => Cause::BadKey,
        _ if says(STALE_ECHO) => Cause::StaleEcho,
        Some(404) if message.contains("model") => Cause::UnknownModel,
        Some(404 | 405) => Cause::NotFound,
        None if !LASTING.iter().any(|mark| labels.contains(mark)) => Cause::Passing,
        _ => Cause::Other,
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self.cause {
            Cause::ContextTooLong => "cannot fit the request in its context",
            Cause::NoCredit => "has no quota or credit left",
            Cause::BadKey => "refused access",
            Cause::UnknownModel => "is unknown to the server",
            Cause::NotFound => "was not found",
            Cause::StaleEcho => "refused its earlier reasoning",
            Cause::Passing => "failed",
            Cause::Other => "refused the request",
        })?;
        self.status.map_or(Ok(()), |status| write!(f, " (HTTP {status})"))
    }
}
