//! [`Supplies`]: the sources of tools, each started when a Bot that may use it first runs.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use futures_util::future::{join_all, try_join_all};
use indexmap::IndexMap;
use parking_lot::Mutex;
use reqwest::header::{HeaderMap, HeaderValue};
use tokio::sync::OnceCell;

use super::PERSON;
use crate::config::{BotConfig, Config, Globs, Setting, SourceConfig, SourceKind};
use crate::domain::Digest;
use crate::gate;
use crate::net::Hosts;
use crate::sandbox::{Plugin, Sandboxes, read_component};
use crate::tools::{Computer, Listing, Mcp, Source, Supply};

const COMPUTER: &str = "computer";

pub(super) struct Supplies {
    config: Arc<Config>,
    sandboxes: Arc<Sandboxes>,
    /// By the source's name.
    shared: HashMap<String, OnceCell<Arc<Supply>>>,
    /// By lineage.
    computers: Mutex<HashMap<Vec<String>, Arc<Supply>>>,
    /// MCP servers of the configuration before, which this one names unchanged.
    inherited: HashMap<String, Arc<dyn Source>>,
}

impl Supplies {
    pub fn new(config: Arc<Config>, sandboxes: Arc<Sandboxes>, before: Option<&Self>) -> Self {
        let unchanged = |(name, source): (&String, &SourceConfig)| {
            let before = before.filter(|before| {
                before.config.tools.get(name).is_some_and(|old| old.kind == source.kind)
            })?;
            let running = before.shared[name]
                .get()
                .map(|supply| &supply.source)
                .or(before.inherited.get(name))?;
            (!matches!(source.kind, SourceKind::Plugin { .. }))
                .then(|| (name.clone(), running.clone()))
        };
        let inherited = config.tools.iter().filter_map(unchanged).collect();
        let shared = config.tools.keys().map(|name| (name.clone(), OnceCell::new())).collect();
        Self { config, sandboxes, shared, computers: Mutex::default(), inherited }
    }

    /// The current tools of every source that the grants of `bot`, the last of `lineage`, could match.
    pub async fn list(&self, lineage: &[String], bot: &BotConfig) -> Result<Vec<Listing>, String> {
        let wanted = |source: &str| bot.tools.may_match_prefix(&format!("{source}_"));
        let sources = self.config.tools.iter().filter(|(source, _)| wanted(source));
        let mut listings = try_join_all(sources.map(async |(source, config)| {
            listing(self.shared[source].get_or_try_init(|| self.open(source, config)).await?).await
        }))
        .await?;
        if wanted(COMPUTER) {
            listings.push(listing(&self.computer(lineage)?).await?);
        }
        Ok(listings)
    }

    /// Ends the servers that were started.
    pub async fn close(&self) {
        join_all(self.shared.values().filter_map(OnceCell::get).map(|each| each.source.close()))
            .await;
    }

    async fn open(&self, name: &str, config: &SourceConfig) -> Result<Arc<Supply>, String> {
        let secrets = self.config.secrets.clone();
        let mut fingerprint = config.fingerprint;
        let source: Arc<dyn Source> = match &config.kind {
            _ if let Some(running) = self.inherited.get(name) => running.clone(),
            SourceKind::Stdio { command, env, cwd } => {
                Arc::new(Mcp::stdio(name, command, env, cwd, secrets))
            }
            SourceKind::Http { url, headers } => Arc::new(Mcp::http(name, url, headers, secrets)),
            SourceKind::Plugin { component, hosts, headers } => {
                let (plugin, digest) =
                    self.plugin(component, hosts, headers).await.map_err(|why| {
                        format!("[tools.{name}] cannot use {}: {why}", component.display())
                    })?;
                fingerprint = Digest::of_fields([fingerprint.0, digest.0]);
                Arc::new(plugin)
            }
        };
        let SourceConfig { read, concurrent, idempotent, trust_hints, .. } = config.clone();
        let name = name.into();
        Ok(Arc::new(Supply {
            name,
            source,
            read,
            partly_read: Globs::default(),
            concurrent,
            idempotent,
            trust_hints,
            fingerprint,
        }))
    }

    async fn plugin(
        &self,
        file: &Path,
        hosts: &Hosts,
        headers: &IndexMap<String, Setting>,
    ) -> Result<(Plugin, Digest), Box<dyn std::error::Error + Send + Sync>> {
        let mut added = HeaderMap::new();
        for (name, value) in headers {
            let mut value = HeaderValue::try_from(value.expose()?)?;
            value.set_sensitive(true);
            added.insert(http::HeaderName::try_from(name)?, value);
        }
        let (bytes, secrets) = (read_component(file)?, self.config.secrets.clone());
        let digest = Digest::of(&bytes);
        Ok((
            Plugin::load(self.sandboxes.clone(), bytes, hosts.clone(), added, secrets).await?,
            digest,
        ))
    }

    fn computer(&self, lineage: &[String]) -> Result<Arc<Supply>, String> {
        let mut computers = self.computers.lock();
        if let Some(known) = computers.get(lineage) {
            return Ok(known.clone());
        }
        let Config { store, own_paths, secrets, bots, .. } = &*self.config;
        let (config, widest) = gate::shared_computer(&self.config, lineage);
        let private = config.workspace.is_none();
        let workspace = config
            .workspace
            .clone()
            .unwrap_or_else(|| store.workspaces.join(&lineage[0]).join(PERSON));
        // Of the widest reach, so that a job's tools count as the same ones that its supervisors have.
        let hosts = bots[&lineage[widest]].computer.hosts.patterns().join(" ");
        let fingerprint =
            Digest::of_fields([workspace.as_os_str().as_encoded_bytes(), hosts.as_bytes()]);
        let computer = Computer::new(workspace, private, &config, own_paths, secrets.clone())?;
        let supply = Arc::new(Supply {
            name: COMPUTER.into(),
            source: Arc::new(computer),
            read: Globs::default(),
            partly_read: Globs::new(config.read_hosts.patterns().first().map(|_| "fetch"))
                .unwrap_or_default(),
            // Started together, a read would overtake the write that stands before it.
            concurrent: Globs::default(),
            idempotent: Globs::default(),
            trust_hints: true,
            fingerprint,
        });
        computers.insert(lineage.into(), supply.clone());
        Ok(supply)
    }
}

async fn listing(supply: &Arc<Supply>) -> Result<Listing, String> {
    Ok((supply.clone(), supply.source.list().await?))
}
