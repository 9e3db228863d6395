//! [`Flags`] and [`Config::from_flags`]: a configuration for someone who has no file yet.

use std::path::{Path, PathBuf};

use super::loader::Loader;
use super::paths::{absolute, resolve};
use super::{
    BotConfig, Builtin, ComponentSource, ComputerConfig, Config, ConfigError, Environment, Globs,
    Limits,
};

/// The command-line options that stand in for a file.
#[derive(Clone, Debug, Default)]
pub struct Flags {
    /// `--model PROVIDER/NAME`.
    pub model: Option<String>,
    /// `--workspace DIR`.
    pub workspace: Option<PathBuf>,
    /// `--mcp FILE`.
    pub mcp: Option<PathBuf>,
}

impl Config {
    /// One Bot, `assistant`, with the computer and every tool of the `--mcp` file, and the store
    /// `<cwd>/.bothy`. Without a model there is no Bot, and listing commands still find the store.
    pub fn from_flags(flags: &Flags, cwd: &Path, env: Environment) -> Result<Self, ConfigError> {
        let cwd = resolve(&absolute(cwd)?);
        let mut loader = Loader::new(cwd.clone(), env);
        let mut config = loader.start(None)?;
        // It does not exist, but a Bot that could write it would configure the next run.
        loader.own(&cwd.join("bothy.toml"));
        if let Some(file) = &flags.mcp {
            config.tools = loader.mcp_file(&cwd.join(file), file.display().to_string())?.active;
        }
        let workspace = flags.workspace.as_ref().map(|folder| resolve(&cwd.join(folder)));
        if let Some(missing) = workspace.as_ref().filter(|folder| !folder.is_dir()) {
            let message = format!("the workspace {} is not a folder", missing.display());
            return Err(ConfigError::new(message).help("give `--workspace` a folder that exists"));
        }
        if let Some(model) = &flags.model {
            config.models.insert(model.clone(), loader.provider_model(model)?);
            let sources = ["computer"].into_iter().chain(config.tools.keys().map(String::as_str));
            let bot = BotConfig {
                component: ComponentSource::Builtin(Builtin::Assistant),
                model: Some(model.clone()),
                remote: None,
                instructions: String::new(),
                tools: Globs::new(sources.map(|source| format!("{source}_*")))
                    .map_err(|error| ConfigError::new(error.to_string()))?,
                computer: ComputerConfig { workspace, ..ComputerConfig::default() },
                delegates: Default::default(),
                description: String::new(),
                settings: serde_json::json!({}),
                limits: Limits::default(),
                rules: Vec::new(),
            };
            config.bots.insert("assistant".to_owned(), bot);
        }
        loader.finish(config)
    }
}
