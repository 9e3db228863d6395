//! [`Loader`]: what every part of the configuration is read with, and what the parts gather.

use std::path::{Path, PathBuf};
use std::time::Duration;

use indexmap::IndexMap;

use super::error::{ConfigError, Result};
use super::field::Field;
use super::paths::{resolve, resolve_folder_of};
use super::{Budget, Caps, Config};
use crate::domain::Secrets;

/// Looks up an environment variable.
pub type Environment<'a> = &'a dyn Fn(&str) -> Option<String>;

pub(super) const MAX_DELEGATE_DEPTH: u32 = 3;
const DEPTH_VARIABLE: &str = "AGENT_BRIDGE_MAX_DELEGATE_DEPTH";

/// The state of one load.
pub(super) struct Loader<'a> {
    env: Environment<'a>,
    /// Where relative paths start.
    pub folder: PathBuf,
    pub secrets: Vec<String>,
    pub warnings: Vec<String>,
    own_paths: Vec<PathBuf>,
}

impl<'a> Loader<'a> {
    pub fn new(folder: PathBuf, env: Environment<'a>) -> Self {
        Self { env, folder, secrets: Vec::new(), warnings: Vec::new(), own_paths: Vec::new() }
    }

    /// An environment variable. An empty one counts as unset.
    pub fn variable(&self, name: &str) -> Option<String> {
        (self.env)(name).filter(|value| !value.is_empty())
    }

    /// Records `path` as one of Bothy's own, and resolves it.
    pub fn own(&mut self, path: &Path) -> PathBuf {
        let real = resolve(path);
        // Whoever can replace a link chooses what Bothy loads next, so the link is ours too.
        let link = path.is_symlink().then(|| resolve_folder_of(path));
        for path in link.into_iter().chain([real.clone()]) {
            if !self.own_paths.contains(&path) {
                self.own_paths.push(path);
            }
        }
        real
    }

    /// A configuration of defaults, with only the store that the file's `top` level may name.
    pub fn start(&mut self, top: Option<Field>) -> Result<Config> {
        let store = self.store(top)?;
        Ok(Config {
            cache: self.own(&self.cache()?),
            store,
            own_paths: Vec::new(),
            max_delegate_depth: 2,
            budget: Budget { initial: 8, ceiling: 32 },
            caps: Caps { tokens: 20_000_000, children: 100, messages: 1000, sibling_messages: 20 },
            escalate_after: Duration::from_secs(60),
            stop_hook_wait: Duration::from_secs(5 * 60),
            approval_timeout: Duration::from_secs(24 * 60 * 60),
            tool_timeout: Duration::from_secs(60),
            rules: Vec::new(),
            models: IndexMap::new(),
            tools: IndexMap::new(),
            bots: IndexMap::new(),
            routines: IndexMap::new(),
            secrets: Secrets::default(),
            warnings: Vec::new(),
        })
    }

    /// Adds what was gathered, and what the environment overrides.
    pub fn finish(mut self, mut config: Config) -> Result<Config> {
        if let Some(text) = self.variable(DEPTH_VARIABLE) {
            let depth = text.trim().parse().ok();
            let depth = depth.filter(|depth| (1..=MAX_DELEGATE_DEPTH).contains(depth));
            config.max_delegate_depth = depth.ok_or_else(|| {
                ConfigError::new(format!("{DEPTH_VARIABLE} cannot be `{text}`"))
                    .help("set it to 1, 2 or 3, or unset it to use `max_delegate_depth`")
            })?;
        }
        self.secrets.extend(self.variable("BOTHY_TOKEN"));
        self.secrets.sort();
        self.secrets.dedup();
        config.secrets = Secrets::new(self.secrets.iter().map(String::as_str));
        config.warnings = self.warnings;
        config.own_paths = self.own_paths;
        Ok(config)
    }
}
