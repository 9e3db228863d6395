//! [`Endpoint`]: a model's address, headers and connections. It posts a body, and words each
//! [`Failure`] with the setting that would fix it.

use std::time::Duration;

use bytes::Bytes;
use http::header::{ACCEPT, CONTENT_TYPE, LOCATION};
use http::{HeaderMap, HeaderName, HeaderValue};
use indexmap::IndexMap;
use reqwest::{Client, Response};
use url::{Position, Url};

use super::failure::Failure;
use super::refusal::{Cause, Refusal};
use super::{ModelError, retry, stream};
use crate::config::{Api, ModelConfig, Setting};
use crate::domain::Secrets;
use crate::net::{cause_of, client_for};

/// A local model can take minutes over a long prompt before its first byte.
pub const MAX_SILENCE: Duration = Duration::from_secs(300);

/// How many characters of the server's words an error quotes.
const MAX_QUOTE: usize = 600;

/// Where one model's requests go.
pub struct Endpoint {
    client: Client,
    url: Url,
    headers: HeaderMap,
    secrets: Secrets,
    /// The key in `[models]`.
    name: String,
    /// The provider's name for the model.
    model: String,
    key_advice: String,
}

impl Endpoint {
    /// The endpoint of `[models.<name>]`.
    pub fn new(name: &str, config: &ModelConfig, secrets: Secrets) -> Result<Self, ModelError> {
        let failed = |why| ModelError::Failed(secrets.mask(format!("model `{name}`: {why}")));
        let headers = headers(config).map_err(failed)?;
        let client = client_for(&config.url).read_timeout(MAX_SILENCE).build();
        let client = client.map_err(|error| failed(cause_of(&error)))?;
        let key_advice = match &config.key {
            Some(Setting::Env { variable, .. }) => format!("check the key in {variable}"),
            Some(Setting::Literal(_)) => format!("check the key of [models.{name}]"),
            None => format!("no key is set, so name its variable as `key_env` in [models.{name}]"),
        };
        let (name, model) = (name.to_owned(), config.name.clone());
        Ok(Self { client, url: url(config), headers, secrets, name, model, key_advice })
    }

    /// Sends `body`. The response has a successful status.
    pub async fn post(&self, body: Bytes) -> Result<Response, Failure> {
        let request = self.client.post(self.url.clone()).headers(self.headers.clone());
        let response = request.body(body).send().await?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        if status.is_redirection() {
            let location = response.headers().get(LOCATION).and_then(|to| to.to_str().ok());
            let target = location.and_then(|to| self.url.join(to).ok());
            return Err(Failure::Redirect(target.as_ref().map(address).unwrap_or_default()));
        }
        let retry_after = retry::retry_after(response.headers());
        let body = stream::text_of(Vec::new(), response).await;
        Err(Refusal::new(Some(status.as_u16()), &body, retry_after).into())
    }

    /// One line that says what failed and what to do about it. It holds no secret.
    pub fn explain(&self, failure: &Failure) -> String {
        let mut text = format!("model `{}` at {} {failure}", self.name, address(&self.url));
        let quote = self.quote(failure.detail());
        if !quote.is_empty() {
            text = format!("{text}: {quote}");
        }
        if let Some(advice) = self.advice(failure) {
            text = format!("{}; {advice}", text.trim_end_matches('.'));
        }
        self.secrets.mask(text)
    }

    /// The server's words, short and on one line. Masking comes first, as a cut could split a key.
    fn quote(&self, words: &str) -> String {
        let masked = self.secrets.mask(words.to_owned());
        let words = masked.split(|c: char| c.is_whitespace() || c.is_control());
        let line = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ");
        match line.char_indices().nth(MAX_QUOTE) {
            Some((end, _)) => format!("{}…", &line[..end]),
            None => line,
        }
    }

    fn advice(&self, failure: &Failure) -> Option<String> {
        let Self { name, model, .. } = self;
        Some(match (failure, failure.cause()) {
            (Failure::Unreachable { .. }, _) => {
                format!("check that the server is running, and `url` in [models.{name}]")
            }
            (Failure::Redirect(_), _) => {
                format!("redirects are not followed, so correct `url` in [models.{name}]")
            }
            (Failure::Html | Failure::NotStream(_), _) | (_, Some(Cause::NotFound)) => {
                format!(
                    "check `api` and `url` in [models.{name}]; a base address often ends in /v1"
                )
            }
            (Failure::TooLarge(_), _) => format!("set `max_output_tokens` in [models.{name}]"),
            (_, Some(Cause::BadKey)) => self.key_advice.clone(),
            (_, Some(Cause::UnknownModel)) => {
                format!("check `name = {model:?}` in [models.{name}]")
            }
            (_, Some(Cause::NoCredit)) => "check the account's plan and billing".into(),
            _ => return None,
        })
    }
}

/// `url` without credentials or query.
pub fn address(url: &Url) -> String {
    format!("{}://{}", url.scheme(), &url[Position::BeforeHost..Position::AfterPath])
}

/// The API's route under the base address. The query stays, since Azure puts its version there.
fn url(config: &ModelConfig) -> Url {
    let route = match config.api {
        Api::OpenaiChat => "/chat/completions",
        Api::OpenaiResponses => "/responses",
        Api::Anthropic => "/v1/messages",
    };
    let base = config.url.path().trim_end_matches('/');
    let mut base = base.strip_suffix(route).unwrap_or(base);
    if config.api == Api::Anthropic {
        base = base.strip_suffix("/v1").unwrap_or(base);
    }
    let mut url = config.url.clone();
    url.set_path(&format!("{base}{route}"));
    url
}

/// The API's own headers, then the operator's over them.
fn headers(config: &ModelConfig) -> Result<HeaderMap, String> {
    let mut headers = HeaderMap::new();
    headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    headers.insert(ACCEPT, HeaderValue::from_static("text/event-stream"));
    let (key_header, scheme) = if config.api == Api::Anthropic {
        headers.insert("anthropic-version", HeaderValue::from_static("2023-06-01"));
        ("x-api-key", "")
    } else {
        ("authorization", "Bearer ")
    };
    if let Some(key) = &config.key {
        headers.insert(key_header, header_value("its key", scheme, key)?);
    }
    add_headers(&mut headers, &config.headers).map(|()| headers)
}

/// Lays the operator's `settings` over `headers`.
pub fn add_headers(
    headers: &mut HeaderMap,
    settings: &IndexMap<String, Setting>,
) -> Result<(), String> {
    for (name, setting) in settings {
        let value = header_value(&format!("the header `{name}`"), "", setting)?;
        let name = HeaderName::try_from(name).map_err(|_| format!("`{name}` is no header name"))?;
        headers.insert(name, value);
    }
    Ok(())
}

fn header_value(what: &str, prefix: &str, setting: &Setting) -> Result<HeaderValue, String> {
    let text = setting.expose().map_err(|missing| format!("{missing}; it must hold {what}"))?;
    // A key that was read from a file often ends in a line break.
    let mut value = HeaderValue::try_from(format!("{prefix}{}", text.trim()))
        .map_err(|_| format!("{what} has a character that HTTP does not allow"))?;
    value.set_sensitive(true);
    Ok(value)
}
