//! [`Connection`]: one life of a server, from the handshake until it ends. Calls share it and
//! overlap.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, ClientConfig, ClientRequest, ErrorCode,
};
use rmcp::service::{ClientCacheConfig, RunningService};
use rmcp::{Peer, RoleClient, ServiceError};

use tokio::sync::Mutex;
use tokio::time::{Instant, timeout, timeout_at};

use super::content::output_of;
use super::endpoint::{Endpoint, Link};
use super::failure::{Failure, cause, is_fatal};
use super::listing::{Changes, Listing};
use super::process::Process;
use super::watched::Flags;
use crate::domain::{Secrets, ToolOutput};
use crate::tools::{Call, Listed};

const PING_TIMEOUT: Duration = Duration::from_secs(5);
const CLOSE_TIMEOUT: Duration = Duration::from_secs(1);

pub struct Connection {
    peer: Peer<RoleClient>,
    service: Mutex<RunningService<RoleClient, ClientConfig>>,
    process: Option<Process>,
    flags: Arc<Flags>,
    listing: Mutex<Listing>,
    /// The old revision on HTTP, whose server can forget us without a sign.
    forgettable: bool,
    answered: AtomicBool,
}

impl Connection {
    /// Starts or contacts the server and lists its tools, all within `limit`.
    pub async fn open(
        endpoint: &Endpoint,
        secrets: &Secrets,
        limit: Duration,
    ) -> Result<Arc<Self>, String> {
        let deadline = Instant::now() + limit;
        let late = || format!("it did not answer within {}", humantime::format_duration(limit));
        let failed = |why: String, epitaph: String| match endpoint {
            Endpoint::Stdio { .. } => format!("could not start: {why}{epitaph}"),
            Endpoint::Http { url, .. } => {
                format!("at {} could not be used: {why}", url.origin().ascii_serialization())
            }
        };
        let mut process = None;
        let linked = timeout_at(deadline, endpoint.link(secrets, &mut process)).await;
        let connection = match linked.unwrap_or_else(|_| Err(late())) {
            Ok(link) => Self::new(link, process).await,
            Err(why) => return Err(failed(why, epitaph(process.as_ref()).await)),
        };
        // Before any call, since the new revision copies some arguments into headers by schema.
        match timeout_at(deadline, connection.tools()).await.unwrap_or_else(|_| Err(late())) {
            Ok(_) => Ok(Arc::new(connection)),
            Err(why) => Err(failed(why, connection.epitaph().await)),
        }
    }

    async fn new(Link { service, flags }: Link, process: Option<Process>) -> Self {
        let peer = service.peer().clone();
        peer.set_response_cache_config(ClientCacheConfig::disabled()).await;
        let info = peer.peer_info();
        let old = info.as_ref().is_none_or(|info| info.protocol_version.has_initialize());
        let announces = info.and_then(|info| info.capabilities.tools.as_ref()?.list_changed);
        let changes = match (old, &process, announces) {
            (true, Some(_), _) => Changes::Announced,
            (false, _, Some(true)) => Changes::OnRequest,
            _ => Changes::Unsure,
        };
        Self {
            peer,
            service: Mutex::new(service),
            forgettable: old && process.is_none(),
            process,
            flags,
            listing: Mutex::new(Listing::new(changes)),
            answered: AtomicBool::new(false),
        }
    }

    /// False once it is known to have ended.
    pub fn is_alive(&self) -> bool {
        !self.flags.ended.load(Ordering::SeqCst)
            && !self.peer.is_transport_closed()
            && self.process.as_ref().is_none_or(Process::is_running)
    }

    /// Whether any call got its result.
    pub fn has_answered(&self) -> bool {
        self.answered.load(Ordering::Relaxed)
    }

    /// Whether the server still knows us. A ping finds that out because, unlike the call that
    /// comes next, it can be lost at no cost.
    pub async fn confirm(&self) -> bool {
        if !self.forgettable {
            return true;
        }
        let ping = self.peer.send_request(ClientRequest::PingRequest(Default::default()));
        let known = match timeout(PING_TIMEOUT, ping).await {
            // A server that is slow is busy, and its session may hold state, such as a browser.
            Ok(Ok(_)) | Err(_) => true,
            Ok(Err(ServiceError::McpError(error))) => error.code == ErrorCode::METHOD_NOT_FOUND,
            Ok(Err(_)) => false,
        };
        self.flags.ended.fetch_or(!known, Ordering::SeqCst);
        known
    }

    pub async fn tools(&self) -> Result<Arc<[Listed]>, String> {
        let tools = self.listing.lock().await.get(&self.peer, &self.flags).await;
        tools.map_err(|error| {
            self.flags.ended.fetch_or(is_fatal(&error) || self.forgettable, Ordering::SeqCst);
            cause(&error)
        })
    }

    /// Sends the call once. If the future is dropped, the library sends the cancellation.
    pub async fn call(&self, Call { tool, args, key }: Call<'_>) -> Result<ToolOutput, Failure> {
        let mut params = CallToolRequestParams::new(tool.to_owned()).with_arguments(args.clone());
        if let Some(key) = key {
            params.meta.get_or_insert_default().insert("bothy/idempotencyKey".into(), key.into());
        }
        match self.peer.call_tool_once(params).await {
            Ok(CallToolResponse::Complete(result)) => {
                self.answered.store(true, Ordering::Relaxed);
                Ok(output_of(result))
            }
            // To go on would be to send the call again.
            Ok(CallToolResponse::InputRequired(_)) => {
                Err(Failure::NotRun("asked for more input, which Bothy does not give".into()))
            }
            Ok(_) => Err(Failure::Unknown("started a task, which Bothy does not follow".into())),
            // On HTTP one failed request says nothing about the next.
            Err(error) if is_fatal(&error) && self.process.is_some() => {
                self.flags.ended.store(true, Ordering::SeqCst);
                Err(Failure::of(&error, &self.epitaph().await))
            }
            Err(error) => Err(Failure::of(&error, "")),
        }
    }

    /// Ends the process, if there is one, and says how it went.
    pub async fn epitaph(&self) -> String {
        epitaph(self.process.as_ref()).await
    }

    /// Closes the child's stdin or ends the HTTP session, then ends the process.
    pub async fn close(&self) {
        let goodbye = async { self.service.lock().await.close_with_timeout(CLOSE_TIMEOUT).await };
        _ = tokio::join!(goodbye, self.epitaph());
    }
}

async fn epitaph(process: Option<&Process>) -> String {
    match process {
        Some(process) => process.epitaph().await,
        None => String::new(),
    }
}
