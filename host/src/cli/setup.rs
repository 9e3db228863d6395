//! [`Setup`]: the configuration that the command line points to.

use std::path::{Path, PathBuf};

use std::sync::Arc;

use anyhow::Result;

use super::args::Options;
use super::{output, usage};
use crate::config::{Config, ConfigError, Flags, StoreConfig};
use crate::domain::Secrets;
use crate::runs::{Host, Reloader};
use crate::store::{Store, StoreError};

const DEFAULT_FILE: &str = "bothy.toml";

pub(super) struct Setup {
    /// How to start a command on the same configuration, for hints.
    pub program: String,
    file: Option<PathBuf>,
    flags: Flags,
}

impl Setup {
    pub fn new(Options { config, model, workspace, mcp }: Options) -> Self {
        let flags = [
            ("--config", &config),
            ("--model", &model.as_ref().map(PathBuf::from)),
            ("--workspace", &workspace),
            ("--mcp", &mcp),
        ];
        let mut program =
            std::env::args_os().next().map_or("bothy".into(), |name| quoted(name.as_ref()));
        for (flag, value) in flags {
            program.extend(value.as_deref().map(|value| format!(" {flag} {}", quoted(value))));
        }
        let default =
            Some(PathBuf::from(DEFAULT_FILE)).filter(|file| model.is_none() && file.exists());
        Self { program, file: config.or(default), flags: Flags { model, workspace, mcp } }
    }

    /// The store and the secrets, for a command that runs no Bot. A mistake elsewhere in the file
    /// must not keep anyone from stopping a run or denying a request.
    pub fn store(&self) -> Result<(Store, Secrets)> {
        let (store, secrets) = self.store_config()?;
        Ok((Store::open_existing(&store)?, secrets))
    }

    /// Where that store is.
    pub fn store_config(&self) -> Result<(StoreConfig, Secrets)> {
        Ok(match (self.load(), &self.file) {
            (Ok(config), _) => (config.store, config.secrets),
            (Err(error), None) => return Err(error.into()),
            (Err(_), Some(file)) => {
                let store = Config::store_of(file, &environment)?;
                output::warning(&format!(
                    "{} has an error, which `bothy check` shows; using the store {}",
                    file.display(),
                    store
                ));
                (store, Secrets::default())
            }
        })
    }

    /// A host with room for `sandboxes` Bots at once, on the store that `open` gives.
    pub fn host(
        self,
        open: fn(&StoreConfig) -> Result<Store, StoreError>,
        sandboxes: u32,
    ) -> Result<Arc<Reloader>> {
        let config = self.load()?;
        if config.bots.is_empty() {
            return Err(usage(match self.file {
                Some(_) => "the configuration has no Bot; add a [bots.NAME] table",
                None => {
                    "there is no bothy.toml here. Name one with --config FILE, or work without one: \
                    bothy chat --model ollama/qwen3 --workspace ."
                }
            }));
        }
        config.warnings.iter().for_each(|warning| output::warning(warning));
        let store = open(&config.store)?;
        Ok(Arc::new(Reloader::new(
            Host::new(config, store, sandboxes)?,
            Box::new(move || self.load()),
        )))
    }

    fn load(&self) -> Result<Config, ConfigError> {
        match &self.file {
            Some(file) => Config::load(file, &environment),
            None => Config::from_flags(&self.flags, Path::new("."), &environment),
        }
    }
}

fn environment(name: &str) -> Option<String> {
    std::env::var(name).ok()
}

fn quoted(word: &Path) -> String {
    let word = word.to_string_lossy();
    shlex::try_quote(&word).unwrap_or_default().into_owned()
}
