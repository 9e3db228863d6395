//! [`Mcp`]: an MCP server as a [`Source`]. It opens a [`Connection`] to its [`Endpoint`] on first
//! use, and another when that one has ended.

mod connection;
mod content;
mod endpoint;
mod failure;
mod listing;
mod process;
mod watched;

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::BoxFuture;
use indexmap::IndexMap;

use tokio::sync::Mutex;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use url::Url;

use self::connection::Connection;
use self::endpoint::Endpoint;
use self::failure::Failure;
use super::{Call, Listed, Lost, Source};
use crate::config::Setting;
use crate::domain::{Secrets, ToolOutput};

/// Long enough for `npx` to download a server, and shorter than a call's default timeout.
const START_TIMEOUT: Duration = Duration::from_secs(45);

/// After this many starts in a row with no call answered, each further one waits for the pause.
const MAX_STARTS: u32 = 5;
const PAUSE: Duration = Duration::from_secs(30);

/// One MCP server, on stdio or streamable HTTP, of either revision of the protocol.
pub struct Mcp {
    name: String,
    endpoint: Endpoint,
    secrets: Secrets,
    start_timeout: Duration,
    /// Held while the server starts, and never during a call.
    state: Mutex<State>,
    closed: CancellationToken,
}

#[derive(Default)]
struct State {
    connection: Option<Arc<Connection>>,
    /// Starts since a call was last answered.
    starts: u32,
    last_start: Option<Instant>,
    /// When and why the last start failed or the last connection ended.
    failure: Option<(Instant, String)>,
}

impl Mcp {
    /// A server that `command` starts in `cwd`, when it is first used.
    pub fn stdio(
        name: &str,
        command: &[String],
        env: &IndexMap<String, Setting>,
        cwd: &Path,
        secrets: Secrets,
    ) -> Self {
        let (command, env, cwd) = (command.to_vec(), env.clone(), cwd.to_owned());
        Self::new(name, Endpoint::Stdio { command, env, cwd }, secrets)
    }

    /// A server at `url`, which is not contacted until it is first used.
    pub fn http(
        name: &str,
        url: &Url,
        headers: &IndexMap<String, Setting>,
        secrets: Secrets,
    ) -> Self {
        Self::new(name, Endpoint::Http { url: url.clone(), headers: headers.clone() }, secrets)
    }

    /// Sets how long the server may take to start, or to list its tools.
    pub fn with_start_timeout(self, start_timeout: Duration) -> Self {
        Self { start_timeout, ..self }
    }

    fn new(name: &str, endpoint: Endpoint, secrets: Secrets) -> Self {
        Self {
            name: name.to_owned(),
            endpoint,
            secrets,
            start_timeout: START_TIMEOUT,
            state: Mutex::default(),
            closed: CancellationToken::new(),
        }
    }

    /// The live connection, or a new one. The error goes on a [`Self::sentence`].
    async fn connection(&self) -> Result<Arc<Connection>, String> {
        let connect = self.closed.run_until_cancelled(self.connect());
        connect.await.unwrap_or_else(|| Err("has been shut down".into()))
    }

    async fn connect(&self) -> Result<Arc<Connection>, String> {
        let asked = Instant::now();
        let mut state = self.state.lock().await;
        if let Some(connection) = state.connection.clone() {
            if connection.is_alive() {
                return Ok(connection);
            }
            if connection.has_answered() {
                state.starts = 0;
            }
            state.failure = Some((asked, format!("stopped{}", connection.epitaph().await)));
            state.connection = None;
        } else if let Some((_, why)) = state.failure.as_ref().filter(|(at, _)| *at > asked) {
            // Those who queued behind a failing start share its result.
            return Err(why.clone());
        }
        if state.starts >= MAX_STARTS
            && let Some(wait) = state.last_start.and_then(|at| PAUSE.checked_sub(at.elapsed()))
            && let Some((_, why)) = &state.failure
        {
            let (starts, wait) = (state.starts, wait.as_secs() + 1);
            return Err(format!("failed {starts} times in a row and rests for {wait} s. It {why}"));
        }
        let started = Instant::now();
        let opened = Connection::open(&self.endpoint, &self.secrets, self.start_timeout).await;
        state.starts = state.starts.saturating_add(1);
        state.last_start = Some(started);
        state.connection = opened.as_ref().ok().cloned();
        state.failure = opened.as_ref().err().map(|why| (Instant::now(), why.clone()));
        opened
    }

    async fn tools(&self) -> Result<Arc<[Listed]>, String> {
        let connection = self.connection().await?;
        match self.tools_of(&connection).await {
            // Unlike a call, this is safe to repeat.
            Err(_) if !connection.is_alive() => self.tools_of(&*self.connection().await?).await,
            tools => tools,
        }
    }

    async fn tools_of(&self, connection: &Connection) -> Result<Arc<[Listed]>, String> {
        let tools = timeout(self.start_timeout, connection.tools()).await;
        let tools = tools.unwrap_or_else(|_| Err("it did not answer in time".into()));
        tools.map_err(|why| format!("could not list its tools: {why}"))
    }

    async fn run(&self, call: Call<'_>) -> Result<ToolOutput, Failure> {
        let mut connection = self.connection().await.map_err(Failure::NotRun)?;
        if !connection.confirm().await {
            connection = self.connection().await.map_err(Failure::NotRun)?;
        }
        connection.call(call).await
    }

    fn sentence(&self, predicate: &str) -> String {
        self.secrets.mask(format!("The MCP server `{}` {predicate}", self.name))
    }
}

impl Source for Mcp {
    fn list(&self) -> BoxFuture<'_, Result<Arc<[Listed]>, String>> {
        Box::pin(async { self.tools().await.map_err(|why| self.sentence(&why)) })
    }

    fn call<'a>(&'a self, call: Call<'a>) -> BoxFuture<'a, Result<ToolOutput, Lost>> {
        Box::pin(async move {
            self.run(call).await.or_else(|failure| match failure {
                Failure::NotRun(why) => Ok(ToolOutput::error(self.sentence(&why))),
                Failure::Unknown(why) => Err(Lost(self.sentence(&why))),
            })
        })
    }

    fn close(&self) -> BoxFuture<'_, ()> {
        Box::pin(async {
            self.closed.cancel();
            let connection = self.state.lock().await.connection.take();
            if let Some(connection) = connection {
                connection.close().await;
            }
        })
    }
}
