//! [`Config::load`]: the top level of `bothy.toml`.

use std::path::Path;

use super::document::Document;
use super::error::Result;
use super::field::Field;
use super::loader::{Loader, MAX_DELEGATE_DEPTH};
use super::mcp_file::Servers;
use super::paths::{absolute, resolve};
use super::tool_names::ToolNames;
use super::{Config, ConfigError, Environment, StoreConfig, bots, routines, rules, store};

pub(super) const KEYS: [&str; 20] = [
    "store",
    "workspaces",
    "lease",
    "max_delegate_depth",
    "max_subagents",
    "max_subagents_ceiling",
    "max_turn_tokens",
    "max_turn_children",
    "max_turn_messages",
    "max_sibling_messages",
    "approval_timeout",
    "escalate_after",
    "stop_hook_wait",
    "tool_timeout",
    "mcp_servers",
    "rules",
    "models",
    "tools",
    "bots",
    "routines",
];

/// About as many sandboxes as one process can map.
const MAX_SUBAGENTS: u32 = 10_000;

impl Config {
    /// Reads and checks `file`, and the `mcp_servers` file that it names. It creates nothing.
    pub fn load(file: &Path, env: Environment) -> std::result::Result<Self, ConfigError> {
        let document = Document::read(file, file.display().to_string())?;
        let tree = document.toml()?;
        let top = Field::new(&document, &tree);
        top.only(&KEYS)?;

        let file = absolute(file)?;
        let mut loader = Loader::new(resolve(file.parent().unwrap_or(&file)), env);
        loader.own(&file);
        let mut config = loader.start(Some(top))?;
        limits(top, &mut config)?;

        for model in named_tables(top, "models")? {
            config.models.insert(model.key().to_owned(), loader.model(model)?);
        }

        let mut servers = Servers::default();
        if let Some(field) = top.get("mcp_servers") {
            servers = loader.mcp_file(&loader.existing_file(field)?, field.text()?.to_owned())?;
        }
        for table in named_tables(top, "tools")? {
            loader.source(table, &mut servers)?;
        }

        let bots = named_tables(top, "bots")?;
        let names = bots::names(&bots)?;
        let tools = ToolNames::new(servers.names(), &names);
        let models: Vec<&str> = config.models.keys().map(String::as_str).collect();
        let known = bots::Known { bots: &names, models: &models, tools: &tools };
        config.rules = rules::of(top, &tools)?;
        for bot in bots {
            config.bots.insert(bot.key().to_owned(), loader.bot(bot, &known)?);
        }
        for routine in named_tables(top, "routines")? {
            config.routines.insert(routine.key().to_owned(), routines::of(routine, &config.bots)?);
        }
        config.tools = servers.active;
        loader.finish(config)
    }

    /// The store that `file` names, whatever else is wrong with the file.
    pub fn store_of(file: &Path, env: Environment) -> Result<StoreConfig> {
        let mut document = Document::read(file, file.display().to_string())?;
        if document.toml().is_err() {
            document = document.only(&["store", "workspaces"]);
        }
        let (file, tree) = (absolute(file)?, document.toml()?);
        Loader::new(resolve(file.parent().unwrap_or(&file)), env)
            .store(Some(Field::new(&document, &tree)))
    }
}

/// Every `[key.NAME]`.
fn named_tables<'a>(top: Field<'a>, key: &str) -> Result<Vec<Field<'a>>> {
    let help = format!("start each one with a line like [{key}.NAME]");
    let tables = top.read(key, Field::entries).map_err(|error| error.help(&help))?;
    let tables = tables.unwrap_or_default();
    for table in &tables {
        table.entries().map_err(|error| error.help(&help))?;
    }
    Ok(tables)
}

fn limits(top: Field, config: &mut Config) -> Result<()> {
    if let Some(depth) = top.get("max_delegate_depth") {
        config.max_delegate_depth = depth.count(1..=MAX_DELEGATE_DEPTH)?;
    }
    for (key, time) in [
        ("approval_timeout", &mut config.approval_timeout),
        ("escalate_after", &mut config.escalate_after),
        ("stop_hook_wait", &mut config.stop_hook_wait),
        ("tool_timeout", &mut config.tool_timeout),
    ] {
        *time = top.read(key, Field::duration)?.unwrap_or(*time);
    }
    config.store.lease = top.read("lease", store::lease)?.unwrap_or(config.store.lease);
    let Config { caps, budget, .. } = config;
    for (key, cap, range) in [
        ("max_turn_tokens", &mut caps.tokens, 1..=u32::MAX),
        ("max_turn_children", &mut caps.children, 1..=100_000),
        ("max_turn_messages", &mut caps.messages, 0..=100_000),
        ("max_sibling_messages", &mut caps.sibling_messages, 0..=100_000),
        ("max_subagents_ceiling", &mut budget.ceiling, 1..=MAX_SUBAGENTS),
    ] {
        *cap = top.read(key, |field| field.count(range))?.unwrap_or(*cap);
    }
    budget.initial = budget.initial.min(budget.ceiling);
    if let Some(field) = top.get("max_subagents") {
        budget.initial = field.count(1..=MAX_SUBAGENTS)?;
        if budget.initial > budget.ceiling {
            return Err(field
                .error(format!("`max_subagents` is above its ceiling of {}", budget.ceiling))
                .help(format!("set `max_subagents_ceiling = {}` too", budget.initial)));
        }
    }
    Ok(())
}
