//! The checked configuration, as the rest of the host reads it.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use indexmap::IndexMap;
use serde_json::Value;
use url::Url;

use super::{Globs, Routine, Setting, StoreConfig};
use crate::domain::{Digest, Secrets};

/// Everything that the operator configured.
#[derive(Debug)]
pub struct Config {
    pub store: StoreConfig,
    /// The folder of compiled components. It belongs to the user, never to a project, because
    /// what it holds runs as native code.
    pub cache: PathBuf,
    /// Bothy's own files and folders, which no tool of the computer may reach: the configuration
    /// files, the store, the cache and every component.
    pub own_paths: Vec<PathBuf>,
    pub max_delegate_depth: u32,
    pub budget: Budget,
    pub caps: Caps,
    pub approval_timeout: Duration,
    /// How long a supervisor may sit on a request.
    pub escalate_after: Duration,
    /// How long a job that tries to end waits for its own before it is told to cancel them.
    pub stop_hook_wait: Duration,
    pub tool_timeout: Duration,
    /// The rules that hold for every Bot.
    pub rules: Vec<Rule>,
    pub models: IndexMap<String, ModelConfig>,
    pub tools: IndexMap<String, SourceConfig>,
    pub bots: IndexMap<String, BotConfig>,
    pub routines: IndexMap<String, Routine>,
    pub secrets: Secrets,
    /// What is valid but has no effect, a sentence each.
    pub warnings: Vec<String>,
}

/// How many children may execute at once in one root session.
#[derive(Clone, Copy, Debug)]
pub struct Budget {
    pub initial: u32,
    /// How far the top supervisor may raise it.
    pub ceiling: u32,
}

/// What one root turn may use, with its descendants, continuations and wake-ups.
#[derive(Clone, Copy, Debug)]
pub struct Caps {
    /// Input and output, less those that the provider had cached.
    pub tokens: u32,
    pub children: u32,
    pub messages: u32,
    /// Between any two siblings, both ways together.
    pub sibling_messages: u32,
}

/// The wire protocol of a model server.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Api {
    OpenaiChat,
    OpenaiResponses,
    Anthropic,
}

/// One `[models.NAME]`.
#[derive(Clone, Debug)]
pub struct ModelConfig {
    pub api: Api,
    /// The base address, such as `https://api.openai.com/v1`.
    pub url: Url,
    /// The provider's name for the model.
    pub name: String,
    pub key: Option<Setting>,
    pub headers: IndexMap<String, Setting>,
    pub context_window: Option<u32>,
    pub max_output_tokens: Option<u32>,
    /// More fields for every request's body, such as `thinking` or `temperature`.
    pub options: serde_json::Map<String, Value>,
    /// How often a failed request is sent again.
    pub retries: u32,
}

/// One `[tools.NAME]`, or one server of the `mcp_servers` file.
#[derive(Clone, Debug)]
pub struct SourceConfig {
    pub kind: SourceKind,
    /// These three match the source's own tool names.
    pub read: Globs,
    pub concurrent: Globs,
    pub idempotent: Globs,
    pub trust_hints: bool,
    /// Changes when `kind` comes to mean another program, server or account. It leaves out
    /// secrets' values, so a rotated key keeps it.
    pub fingerprint: Digest,
}

/// Where a source's tools run.
#[derive(Clone, Debug, PartialEq)]
pub enum SourceKind {
    /// An MCP server on stdio. `command` is never empty.
    Stdio { command: Vec<String>, env: IndexMap<String, Setting>, cwd: PathBuf },
    /// An MCP server on HTTP.
    Http { url: Url, headers: IndexMap<String, Setting> },
    /// A tool plugin. It may reach `hosts`, and the host adds `headers` to its requests.
    Plugin { component: PathBuf, hosts: Hosts, headers: IndexMap<String, Setting> },
}

pub use crate::net::Hosts;

/// One `[bots.NAME]`.
#[derive(Debug)]
pub struct BotConfig {
    pub component: ComponentSource,
    /// A key of [`Config::models`].
    pub model: Option<String>,
    /// A remote agent, which stands in the model's place under the built-in assistant.
    pub remote: Option<RemoteConfig>,
    pub instructions: String,
    /// What a Bot that may delegate to it is told.
    pub description: String,
    /// The granted tools, by their full names.
    pub tools: Globs,
    pub computer: ComputerConfig,
    /// The Bots that it may start as jobs, each with the tools that the operator lends to that job.
    pub delegates: IndexMap<String, Globs>,
    /// A JSON object for the component.
    pub settings: Value,
    pub limits: Limits,
    pub rules: Vec<Rule>,
}

/// A Bot's `remote` and `headers`.
#[derive(Clone, Debug)]
pub struct RemoteConfig {
    pub url: Url,
    pub headers: IndexMap<String, Setting>,
}

/// Where a Bot's component comes from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ComponentSource {
    Builtin(Builtin),
    File(PathBuf),
}

impl fmt::Display for ComponentSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Builtin(builtin) => write!(f, "builtin:{}", builtin.name()),
            Self::File(file) => file.display().fmt(f),
        }
    }
}

/// The components inside the binary.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Builtin {
    /// `builtin:assistant`, which needs a model.
    Assistant,
    /// `builtin:survey`, which needs none.
    Survey,
}

/// What a Bot's computer reaches.
#[derive(Clone, Debug, Default)]
pub struct ComputerConfig {
    /// A folder that everyone who uses the Bot shares. `None` is a private one in the store.
    pub workspace: Option<PathBuf>,
    /// Patterns in `.gitignore` syntax, hidden on top of those that always are.
    pub hide: Vec<String>,
    pub hosts: Hosts,
    pub read_hosts: Hosts,
}

/// What one run may use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// Tool calls.
    pub steps: u32,
    /// Bytes, over all memories and tables of the sandbox.
    pub memory: usize,
    /// Processor time of the component's own code.
    pub cpu: Duration,
    pub turn: Duration,
    pub subtask: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            steps: 200,
            memory: 128 << 20,
            cpu: Duration::from_secs(10),
            turn: Duration::from_secs(600),
            subtask: Duration::from_secs(300),
        }
    }
}

/// What happens to a call, from the most lenient to the strictest.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Deserialize, serde::Serialize,
)]
#[serde(rename_all = "lowercase")]
pub enum Then {
    Allow,
    Ask,
    Deny,
}

/// One `[[rules]]` or `[[bots.NAME.rules]]`.
#[derive(Debug)]
pub struct Rule {
    /// Where it is written, such as `bothy.toml:12`.
    pub place: String,
    /// Exactly one pattern.
    pub tool: Globs,
    pub when: Option<Condition>,
    pub then: Then,
}

/// A rule's `when`.
#[derive(Debug)]
pub struct Condition {
    pub source: String,
    pub program: Arc<cel::Program>,
}
