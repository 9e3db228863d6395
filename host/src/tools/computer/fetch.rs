//! [`Fetch`]: the tool that sends an HTTP request. Each [`Hop`] of it, the first and every
//! redirect, goes through the [`Guarded`] client.

use http::header::{CONTENT_TYPE, LINK, LOCATION, RETRY_AFTER};
use http::{HeaderMap, HeaderName, HeaderValue, Method};
use indexmap::IndexMap;
use reqwest::{Request, Response};
use serde::Deserialize;
use serde_json::{Map, Value};
use url::Url;

use super::media::{MAX_MEDIA, media_part, without_bom};
use super::specs::METHODS;
use super::{PAGE, Refusal, parse};
use crate::config::ComputerConfig;
use crate::domain::{Part, Secrets, ToolOutput};
use crate::net::{Guarded, Hosts, SendError, cause_of};
use crate::tools::Lost;

const MAX_REDIRECTS: usize = 5;

/// The response headers that a model can act on.
static SHOWN: [HeaderName; 4] = [CONTENT_TYPE, LOCATION, LINK, RETRY_AFTER];

/// Headers that would make the request another than the one that was checked: for another host,
/// with another method, or with a second request inside its body.
const RESERVED: &str = "host forwarded x-forwarded-host x-http-method x-http-method-override \
    x-method-override connection content-length te trailer transfer-encoding upgrade";

pub struct Fetch {
    client: Guarded,
    read_hosts: Hosts,
    secrets: Secrets,
}

impl Fetch {
    pub fn new(config: &ComputerConfig, secrets: Secrets) -> Self {
        let client = Guarded::new(config.hosts.clone());
        Self { client, read_hosts: config.read_hosts.clone(), secrets }
    }

    pub fn is_read(&self, args: &Map<String, Value>) -> bool {
        Hop::first(args).is_ok_and(|hop| self.reads(&hop))
    }

    fn reads(&self, hop: &Hop) -> bool {
        hop.method == Method::GET && hop.body.is_none() && self.read_hosts.allows(&hop.url)
    }

    pub async fn call(&self, args: &Map<String, Value>) -> Result<ToolOutput, Lost> {
        let mut hop = match Hop::first(args) {
            Ok(hop) => hop,
            Err(refusal) => return Ok(refusal.into()),
        };
        let is_read = self.reads(&hop);
        let mut failed = "The request was not sent".to_owned();
        for _ in 0..=MAX_REDIRECTS {
            let response = match self.client.send(hop.request()).await {
                Ok(response) => response,
                Err(SendError::Lost(why)) => return Err(Lost(why)),
                Err(why) => return Ok(ToolOutput::error(format!("{failed}: {why}."))),
            };
            if !hop.follow(&response) {
                return self.output(response).await;
            }
            failed = format!(
                "The server got the request and answered {}. Its redirect to {} was not followed",
                response.status(),
                hop.url
            );
            if is_read && !self.reads(&hop) {
                let why = self.read_hosts.refusal(&hop.url, "read_hosts");
                return Ok(ToolOutput::error(format!("{failed}, as this call is a read: {why}.")));
            }
        }
        Ok(ToolOutput::error(format!("{failed}: there were {MAX_REDIRECTS} before it.")))
    }

    /// The status, the address that answered and a few headers, then the body.
    async fn output(&self, mut response: Response) -> Result<ToolOutput, Lost> {
        let status = response.status();
        let mut text = format!("HTTP {status}\nurl: {}\n", response.url());
        for (name, value) in response.headers().iter().filter(|(name, _)| SHOWN.contains(name)) {
            text += &format!("{name}: {}\n", String::from_utf8_lossy(value.as_bytes()));
        }
        let mut body = Vec::new();
        let broken = |e| Lost(format!("The answer, HTTP {status}, broke off: {}", cause_of(&e)));
        while body.len() <= MAX_MEDIA
            && let Some(chunk) = response.chunk().await.map_err(broken)?
        {
            body.extend(chunk);
        }
        let name = response.url().path().rsplit('/').next().filter(|name| !name.is_empty());
        let media = media_part(name.unwrap_or("download"), &body, &self.secrets);
        match &media {
            Ok(Some(_)) => {}
            Ok(None) if body.contains(&0) => text += "\n[the body is binary]",
            Ok(None) => text += &format!("\n{}", without_bom(&String::from_utf8_lossy(&body))),
            Err(problem) => text += &format!("\n[the body {problem}]"),
        }
        let mut text = self.secrets.mask(text);
        if text.len() > PAGE {
            text.truncate(text.floor_char_boundary(PAGE));
            text += "\n[cut: the body is longer]";
        }
        let parts = [Part::text(text)].into_iter().chain(media.ok().flatten()).collect();
        Ok(ToolOutput { parts, is_error: status.is_client_error() || status.is_server_error() })
    }
}

#[derive(Deserialize)]
struct Args {
    url: String,
    method: Option<String>,
    headers: Option<IndexMap<String, String>>,
    body: Option<String>,
}

struct Hop {
    method: Method,
    url: Url,
    headers: HeaderMap,
    body: Option<String>,
}

impl Hop {
    fn first(args: &Map<String, Value>) -> Result<Self, Refusal> {
        let args: Args = parse(args)?;
        let url = Url::parse(&args.url)
            .map_err(|error| Refusal::about(&args.url, format_args!("is not a URL: {error}")))?;
        let method = args.method.as_deref().unwrap_or("GET");
        let method = (method.parse().ok().filter(|_| METHODS.contains(&method)))
            .ok_or_else(|| Refusal(format!("`method` must be one of {}.", METHODS.join(", "))))?;
        let mut headers = HeaderMap::new();
        for (name, value) in args.headers.unwrap_or_default() {
            let invalid = || Refusal::about(&name, "is not a valid header");
            let key = HeaderName::try_from(&name).map_err(|_| invalid())?;
            // Some servers read `_` as `-`.
            if RESERVED.split(' ').any(|reserved| reserved == key.as_str().replace('_', "-")) {
                return Err(Refusal::about(&name, "is a header that can never be set"));
            }
            let value = HeaderValue::try_from(value).map_err(|_| invalid())?;
            headers.try_append(key, value).map_err(|_| invalid())?;
        }
        Ok(Self { method, url, headers, body: args.body.filter(|body| !body.is_empty()) })
    }

    fn request(&self) -> Request {
        let mut request = Request::new(self.method.clone(), self.url.clone());
        *request.headers_mut() = self.headers.clone();
        *request.body_mut() = self.body.clone().map(Into::into);
        request
    }

    /// Becomes the request that `response` redirects to, if it does.
    fn follow(&mut self, response: &Response) -> bool {
        let location = response.headers().get(LOCATION);
        let url =
            location.and_then(|to| self.url.join(&String::from_utf8_lossy(to.as_bytes())).ok());
        let Some(url) = url else { return false };
        match (response.status().as_u16(), &self.method) {
            (301..=303 | 307 | 308, &Method::GET | &Method::HEAD) => {}
            (301 | 302, &Method::POST) | (303, _) => {
                (self.method, self.body) = (Method::GET, None);
                self.headers.remove(CONTENT_TYPE);
            }
            // To follow the others would be to send a write again, to where nobody approved it.
            _ => return false,
        }
        if url.origin() != self.url.origin() {
            // Any of them may be a credential.
            self.headers.clear();
        }
        self.url = url;
        true
    }
}
