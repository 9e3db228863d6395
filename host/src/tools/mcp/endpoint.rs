//! [`Endpoint`]: where a server is, and the handshake that makes a [`Link`] to it.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use http::{HeaderName, HeaderValue};
use indexmap::IndexMap;
use rmcp::RoleClient;
use rmcp::model::{ClientConfig, Implementation, ProtocolVersion};
use rmcp::service::{ClientInitializeError, ClientLifecycleMode, ClientServiceExt, RunningService};
use rmcp::transport::async_rw::AsyncRwTransport;
use rmcp::transport::common::client_side_sse::ExponentialBackoff;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::transport::{StreamableHttpClientTransport, Transport};
use tokio::time::timeout;
use url::Url;

use super::failure::handshake_cause;
use super::process::Process;
use super::watched::{Flags, Watched};
use crate::config::Setting;
use crate::domain::Secrets;
use crate::net::{cause_of, client_for};

/// The largest message that is read from a server.
const MAX_MESSAGE: usize = 16 << 20;

/// How long an HTTP server may ignore the new revision's opening before the old one is tried.
const PROBE_TIMEOUT: Duration = Duration::from_secs(2);

pub enum Endpoint {
    Stdio { command: Vec<String>, env: IndexMap<String, Setting>, cwd: PathBuf },
    Http { url: Url, headers: IndexMap<String, Setting> },
}

/// A server that has agreed on a revision.
pub struct Link {
    pub service: RunningService<RoleClient, ClientConfig>,
    pub flags: Arc<Flags>,
}

enum Failed {
    /// The server answered, so it may accept the other revision.
    Rejected(String),
    Broken(String),
}

impl Endpoint {
    /// Starts or contacts the server. A child is left in `process`, where the caller can ask what
    /// became of it even if it gives up waiting.
    pub async fn link(
        &self,
        secrets: &Secrets,
        process: &mut Option<Process>,
    ) -> Result<Link, String> {
        let new = || ClientLifecycleMode::Discover {
            preferred_versions: vec![ProtocolVersion::V_2026_07_28],
        };
        // Over HTTP the new revision is the better one: it has no session to lose.
        if let Self::Http { .. } = self
            && let Ok(Ok(link)) = timeout(PROBE_TIMEOUT, self.open(new(), secrets, process)).await
        {
            return Ok(link);
        }
        // On stdio the old handshake goes first. Old servers may ignore the new opening or exit
        // on it, whereas a new server rejects the old one at once.
        match self.open(ClientLifecycleMode::Initialize, secrets, process).await {
            Ok(link) => Ok(link),
            Err(Failed::Broken(why)) => Err(why),
            Err(Failed::Rejected(old)) => self.open(new(), secrets, process).await.map_err(
                |(Failed::Rejected(new) | Failed::Broken(new))| {
                    if new == old {
                        old
                    } else {
                        format!("{old} (with revision 2026-07-28: {new})")
                    }
                },
            ),
        }
    }

    async fn open(
        &self,
        mode: ClientLifecycleMode,
        secrets: &Secrets,
        process: &mut Option<Process>,
    ) -> Result<Link, Failed> {
        match self {
            Self::Stdio { command, env, cwd } => {
                // Two copies at once might fight over a port or a lock file.
                if let Some(rejecting) = process.take() {
                    rejecting.stop().await;
                }
                let (child, stdout, stdin) =
                    Process::spawn(command, env, cwd, secrets).map_err(Failed::Broken)?;
                *process = Some(child);
                let transport = AsyncRwTransport::new(stdout, stdin);
                handshake(transport.with_max_line_length(MAX_MESSAGE), mode).await
            }
            Self::Http { url, headers } => {
                handshake(http_transport(url, headers).map_err(Failed::Broken)?, mode).await
            }
        }
    }
}

async fn handshake(
    transport: impl Transport<RoleClient> + 'static,
    mode: ClientLifecycleMode,
) -> Result<Link, Failed> {
    let mut client = ClientConfig::default();
    client.client_info = Implementation::new("bothy", env!("CARGO_PKG_VERSION"));
    client.protocol_version = ProtocolVersion::V_2025_11_25;
    let flags = Arc::<Flags>::default();
    match client.serve_with_lifecycle(Watched(transport, flags.clone()), mode).await {
        Ok(service) => Ok(Link { service, flags }),
        Err(
            error @ (ClientInitializeError::JsonRpcError(_)
            | ClientInitializeError::NoCompatibleProtocolVersion { .. }),
        ) => Err(Failed::Rejected(handshake_cause(&error))),
        Err(error) => Err(Failed::Broken(handshake_cause(&error))),
    }
}

fn http_transport(
    url: &Url,
    headers: &IndexMap<String, Setting>,
) -> Result<StreamableHttpClientTransport<reqwest::Client>, String> {
    let mut config = StreamableHttpClientTransportConfig::with_uri(url.as_str())
        // Or the library would post a call again after a 404.
        .reinit_on_expired_session(false)
        .max_concurrent_requests(1024)
        .max_sse_event_size(MAX_MESSAGE)
        .max_json_response_size(MAX_MESSAGE);
    // This resumes a broken response stream with a GET, which runs nothing again.
    let mut resume = ExponentialBackoff::default();
    (resume.max_times, resume.base_duration) = (Some(3), Duration::from_millis(200));
    config.retry_config = Arc::new(resume);
    for (name, setting) in headers {
        let invalid = || format!("the header `{name}` is not valid in HTTP");
        let value = setting.expose().map_err(|missing| missing.to_string())?;
        let mut value = HeaderValue::from_str(value).map_err(|_| invalid())?;
        value.set_sensitive(true);
        config.custom_headers.insert(HeaderName::try_from(name).map_err(|_| invalid())?, value);
    }
    let client = client_for(url).retry(reqwest::retry::never()).build();
    Ok(StreamableHttpClientTransport::with_client(client.map_err(|e| cause_of(&e))?, config))
}
