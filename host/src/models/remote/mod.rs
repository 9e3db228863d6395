//! [`Remote`]: an AG-UI agent in a model's place.
//!
//! It gets the run's tools as front-end tools, and the calls that it leaves unanswered are its
//! reply's calls. It may act by itself, so a request is never sent twice.

mod history;
mod reply;
mod state;

use std::sync::Arc;

use futures_util::StreamExt;
use http::header::{ACCEPT, CONTENT_TYPE};
use http::{HeaderMap, HeaderValue};
use reqwest::Client;
use serde_json::Value;
use sse_stream::SseStream;
use tokio::time::timeout;
use url::Url;

use super::endpoint::{MAX_SILENCE, add_headers, address};
use super::{Completion, Delta, stream};
use crate::config::RemoteConfig;
use crate::domain::{ContextItem, Entry, Secrets, ThreadId, ToolSpec};
use crate::net::{cause_of, client_for};
use reply::Reply;

/// Marks the echoes that a remote agent wrote.
const ORIGIN: &str = "ag-ui";

/// A client for one Bot's `remote`.
pub struct Remote {
    client: Client,
    url: Url,
    headers: HeaderMap,
    secrets: Secrets,
}

/// One request to a remote agent.
pub struct RemoteRequest<'a> {
    pub thread: &'a ThreadId,
    /// Unique for each request.
    pub run_id: String,
    /// It is the first request of its turn.
    pub opens_turn: bool,
    pub instructions: &'a str,
    pub messages: &'a [Arc<Entry>],
    pub tools: Vec<ToolSpec>,
    pub context: Vec<ContextItem>,
    pub state: Value,
}

/// What a remote agent answered.
pub struct RemoteReply {
    pub completion: Completion,
    /// The shared state, if it changed that.
    pub state: Option<Value>,
}

/// Why there is no reply. The text is a whole sentence, with secrets masked.
#[derive(Debug)]
pub enum RemoteError {
    /// The agent never started, or said itself that it failed.
    Failed(String),
    /// It may have acted, and how far it got is unknown.
    Lost(String),
}

impl Remote {
    /// Prepares the client, without contacting the agent.
    pub fn new(config: &RemoteConfig, secrets: Secrets) -> Result<Self, String> {
        let mut headers = HeaderMap::new();
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        headers.insert(ACCEPT, HeaderValue::from_static("text/event-stream"));
        add_headers(&mut headers, &config.headers)?;
        // No connection is kept, so none can have gone stale and leave a request's fate in doubt.
        let client = client_for(&config.url)
            .read_timeout(MAX_SILENCE)
            .retry(reqwest::retry::never())
            .pool_max_idle_per_host(0);
        Ok(Self {
            client: client.build().map_err(|error| cause_of(&error))?,
            url: config.url.clone(),
            headers,
            secrets,
        })
    }

    /// Runs the agent once, and passes what it says to `on_delta` as it arrives.
    pub async fn ask(
        &self,
        request: RemoteRequest<'_>,
        on_delta: &mut (dyn FnMut(Delta<'_>) + Send),
    ) -> Result<RemoteReply, RemoteError> {
        let input = history::input(request);
        let body = serde_json::to_vec(&input).expect("an input has string keys");
        let sent = self
            .client
            .post(self.url.clone())
            .headers(self.headers.clone())
            .body(body)
            .send()
            .await;
        let response = sent.map_err(|error| match error.is_connect() {
            true => RemoteError::Failed(self.explain("cannot be reached", &cause_of(&error))),
            false => self.lost(&cause_of(&error)),
        })?;
        let status = response.status();
        if !status.is_success() {
            let why = self.explain(
                &format!("answered {status}"),
                &stream::text_of(Vec::new(), response).await,
            );
            return Err(if status.is_server_error() {
                RemoteError::Lost(why)
            } else {
                RemoteError::Failed(why)
            });
        }

        let mut events =
            SseStream::from_bytes_stream(stream::bytes_of(Default::default(), response).boxed());
        let mut reply = Reply::new(input);
        loop {
            let next = match reply.has_ended() {
                false => events.next().await,
                // The reply is whole, unless it was an earlier run's and another follows.
                true => timeout(stream::LINGER, events.next())
                    .await
                    .ok()
                    .flatten()
                    .filter(Result::is_ok),
            };
            let Some(event) = next else { break };
            let data =
                event.map_err(|error| self.lost(&cause_of(&error)))?.data.unwrap_or_default();
            if !data.trim().is_empty() {
                reply.read(&self.secrets.mask(data), on_delta).map_err(|why| self.lost(&why))?;
            }
        }
        match reply.finish(&self.secrets) {
            Some(Ok(reply)) => Ok(reply),
            Some(Err(why)) => Err(RemoteError::Failed(self.explain("failed", &why))),
            None => Err(self.lost("its stream ended with neither RUN_FINISHED nor RUN_ERROR")),
        }
    }

    fn lost(&self, cause: &str) -> RemoteError {
        RemoteError::Lost(self.explain("gave no whole reply", cause))
    }

    fn explain(&self, what: &str, detail: &str) -> String {
        let detail =
            self.secrets.mask(detail.into()).split_whitespace().collect::<Vec<_>>().join(" ");
        self.secrets
            .mask(format!("the remote agent at {} {what}: {detail:.600}", address(&self.url)))
    }
}
