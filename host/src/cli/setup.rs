//! [`Setup`]: the configuration that the command line points to.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::args::Options;
use super::usage;
use crate::config::{Config, Flags};

const DEFAULT_FILE: &str = "bothy.toml";

pub(super) struct Setup {
    pub config: Config,
    /// How to start a command on the same configuration, for hints.
    pub program: String,
    has_file: bool,
}

impl Setup {
    pub fn load(Options { config, model, workspace, mcp }: Options) -> Result<Self> {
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

        let environment = |name: &str| std::env::var(name).ok();
        let file = config.or_else(|| {
            Some(DEFAULT_FILE.into()).filter(|file: &PathBuf| model.is_none() && file.exists())
        });
        let config = match &file {
            Some(file) => Config::load(file, &environment)?,
            None => {
                let folder = std::env::current_dir().context("cannot find the current folder")?;
                Config::from_flags(&Flags { model, workspace, mcp }, &folder, &environment)?
            }
        };
        Ok(Self { config, program, has_file: file.is_some() })
    }

    pub fn expect_bots(&self) -> Result<()> {
        match (self.config.bots.is_empty(), self.has_file) {
            (false, _) => Ok(()),
            (true, true) => Err(usage("the configuration has no Bot; add a [bots.NAME] table")),
            (true, false) => Err(usage(
                "there is no bothy.toml here. Name one with --config FILE, or work without one: \
                 bothy chat --model ollama/qwen3 --workspace .",
            )),
        }
    }
}

fn quoted(word: &Path) -> String {
    let word = word.to_string_lossy();
    shlex::try_quote(&word).unwrap_or_default().into_owned()
}
