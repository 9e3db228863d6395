//! [`Model`]: one configured model. It has a [`Wire`] write the body, sends that to its
//! [`Endpoint`], and tries again while that can help.

use std::time::Duration;

use super::body::{self, Body, Job, Wire};
use super::draft::Draft;
use super::endpoint::Endpoint;
use super::failure::Failure;
use super::refusal::Cause;
use super::types::OnDelta;
use super::{Completion, Delta, ModelError, Request, Toolset};
use super::{anthropic, chat, media, responses, retry, schema, stream};
use crate::config::{Api, ModelConfig};
use crate::domain::{Secrets, ToolSpec};

/// A client for one `[models.NAME]`. Runs share it, and with it its connections.
pub struct Model {
    config: ModelConfig,
    wire: Box<dyn Wire>,
    endpoint: Endpoint,
    /// Marks the echoes that this model wrote.
    origin: String,
}

impl Model {
    /// Prepares the model called `name` in `[models]`, without contacting its server. A key or
    /// header whose variable is unset fails here.
    pub fn new(name: &str, config: &ModelConfig, secrets: Secrets) -> Result<Self, ModelError> {
        if let Some(key) = body::RESERVED.iter().find(|&&key| config.options.contains_key(key)) {
            return Err(ModelError::Failed(format!(
                "model `{name}`: Bothy writes `{key}` itself; remove it from `options`"
            )));
        }
        let (api, wire): (_, Box<dyn Wire>) = match config.api {
            Api::OpenaiChat => ("openai-chat", Box::new(chat::Chat::new(config))),
            Api::OpenaiResponses => ("openai-responses", Box::new(responses::Responses)),
            Api::Anthropic => ("anthropic", Box::new(anthropic::Anthropic)),
        };
        let host = config.url.host_str().unwrap_or_default();
        Ok(Self {
            wire,
            endpoint: Endpoint::new(name, config, secrets)?,
            origin: format!("{api} {host} {}", config.name),
            config: config.clone(),
        })
    }

    /// Encodes `tools` once, for any number of requests to this model.
    pub fn toolset<'a>(&self, tools: impl IntoIterator<Item = &'a ToolSpec>) -> Toolset {
        let mut list = Body::default();
        for tool in tools {
            list.item(&self.wire.tool(tool, schema::for_tool(&tool.schema)));
        }
        Toolset(list.into_bytes())
    }

    /// Asks the model, and passes what it says to `on_delta` as it arrives. Dropping the future
    /// aborts the request.
    pub async fn complete(
        &self,
        request: Request<'_>,
        on_delta: &mut (dyn FnMut(Delta<'_>) + Send),
    ) -> Result<Completion, ModelError> {
        let mut messages = media::as_accepted(request.messages);
        let (mut echoes, mut retried) = (true, 0);
        loop {
            let request_now = Request { messages: &messages, ..request };
            let job =
                Job { request: request_now, config: &self.config, origin: &self.origin, echoes };
            let failure = match self.attempt(&job, on_delta).await {
                Ok(completion) => {
                    media::remember(request.messages, &messages);
                    return Ok(completion);
                }
                Err(failure) => failure,
            };
            let (mut reason, sent_an_echo) = (self.endpoint.explain(&failure), job.sends_an_echo());
            let wait = match failure.cause() {
                Some(Cause::ContextTooLong) => return Err(ModelError::ContextTooLong(reason)),
                // Signed reasoning is tied to an account and to all that came before it, so a new
                // key, new instructions or a compaction would otherwise end the thread for good.
                Some(Cause::StaleEcho) if sent_an_echo => {
                    echoes = false;
                    Duration::ZERO
                }
                _ if media::may_be_the_cause(&failure) && media::leave_out(&mut messages) => {
                    reason = format!("without images and PDFs, because {reason}");
                    Duration::ZERO
                }
                _ => {
                    let wait = retry::wait(&failure, retried, self.config.retries);
                    retried += 1;
                    wait.map_err(|note| ModelError::Failed(format!("{reason}{note}")))?
                }
            };
            on_delta(Delta::Retry { reason: &reason, wait });
            tokio::time::sleep(wait).await;
        }
    }

    async fn attempt(
        &self,
        job: &Job<'_>,
        on_delta: &mut OnDelta<'_>,
    ) -> Result<Completion, Failure> {
        let response = self.endpoint.post(self.wire.body(job).into_bytes()).await?;
        let (mut reader, mut draft) = (self.wire.reader(job), Draft::new(on_delta));
        stream::read(response, &mut *reader, &mut draft).await?;
        let echo = reader.echo(&mut draft);
        Ok(draft.complete(&self.origin, echo))
    }
}

impl std::fmt::Debug for Model {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Model").field(&self.origin).finish()
    }
}
