//! [`Listing`]: a connection's tool list, kept until the server says that it changed or, where the
//! server has no sure way to say so, until it is too old.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use rmcp::model::{ErrorCode, SubscriptionFilter, Tool};
use rmcp::{Peer, RoleClient, ServiceError};
use serde_json::Value;
use tokio::task::JoinHandle;
use tokio::time::timeout;

use super::watched::Flags;
use crate::domain::ToolSpec;
use crate::tools::Listed;

/// Stops a server whose pages never end.
const MAX_PAGES: usize = 1000;

/// The bounds on a server's own `ttlMs`. The least keeps listing off the path of every call.
const MIN_AGE: Duration = Duration::from_secs(5);
const MAX_AGE: Duration = Duration::from_secs(60);

const SUBSCRIBE_TIMEOUT: Duration = Duration::from_secs(2);

/// How a server tells of a changed list.
#[derive(Clone, Copy, PartialEq)]
pub enum Changes {
    /// The old revision on stdio.
    Announced,
    /// The new revision, to a client that subscribes.
    OnRequest,
    /// Not at all, or on a stream that can break unnoticed.
    Unsure,
}

pub struct Listing {
    changes: Changes,
    tools: Arc<[Listed]>,
    /// False until a fetch has finished, so one that fails or is dropped is made again.
    complete: bool,
    expires: Option<Instant>,
    /// Ends with the subscription, or with the connection.
    subscription: Option<JoinHandle<()>>,
}

impl Listing {
    pub fn new(changes: Changes) -> Self {
        Self { changes, tools: Arc::default(), complete: false, expires: None, subscription: None }
    }

    /// The tools, in the same `Arc` for as long as they are the same.
    pub async fn get(
        &mut self,
        peer: &Peer<RoleClient>,
        flags: &Flags,
    ) -> Result<Arc<[Listed]>, ServiceError> {
        let unsubscribed = self.subscription.take_if(|task| task.is_finished()).is_some();
        let expired = self.expires.is_some_and(|at| at <= Instant::now());
        if flags.list_changed.swap(false, Ordering::SeqCst) || unsubscribed || expired {
            self.complete = false;
        }
        if !self.complete {
            self.fetch(peer).await?;
            self.complete = true;
        }
        Ok(self.tools.clone())
    }

    async fn fetch(&mut self, peer: &Peer<RoleClient>) -> Result<(), ServiceError> {
        if self.changes == Changes::OnRequest && self.subscription.is_none() {
            self.subscription = subscribe(peer).await;
        }
        let (tools, ttl_ms) = match peer.list_all_tools_with_max_pages(MAX_PAGES).await {
            Ok(list) => (list.items, list.ttl_ms),
            // A server of only prompts or resources.
            Err(ServiceError::McpError(e)) if e.code == ErrorCode::METHOD_NOT_FOUND => {
                (vec![], None)
            }
            Err(error) => return Err(error),
        };
        let tools: Arc<[Listed]> = tools.into_iter().map(listed).collect();
        if tools != self.tools {
            self.tools = tools;
        }
        let told = self.changes == Changes::Announced || self.subscription.is_some();
        let age = ttl_ms.map_or(MAX_AGE, Duration::from_millis).clamp(MIN_AGE, MAX_AGE);
        self.expires = (!told).then(|| Instant::now() + age);
        Ok(())
    }
}

/// Keeps a subscription open. Its notifications are seen by the transport, which sets the flag.
async fn subscribe(peer: &Peer<RoleClient>) -> Option<JoinHandle<()>> {
    let filter = SubscriptionFilter::builder().tools_list_changed().build();
    let mut subscription = timeout(SUBSCRIBE_TIMEOUT, peer.listen(filter)).await.ok()?.ok()?;
    subscription.acknowledged().tools_list_changed.filter(|&agreed| agreed)?;
    Some(tokio::spawn(async move { while let Ok(Some(_)) = subscription.next().await {} }))
}

fn listed(tool: Tool) -> Listed {
    let hints = tool.annotations.unwrap_or_default();
    Listed {
        spec: ToolSpec {
            name: tool.name.into_owned(),
            description: tool.description.map(Into::into).or(tool.title).unwrap_or_default(),
            schema: Value::Object(Arc::unwrap_or_clone(tool.input_schema)),
        },
        read_hint: hints.read_only_hint == Some(true),
        idempotent_hint: hints.idempotent_hint == Some(true),
    }
}
