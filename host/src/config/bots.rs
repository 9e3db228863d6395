//! `[bots.NAME]`, read into a [`BotConfig`]. [`Known`] holds what it may refer to.

use ignore::gitignore::GitignoreBuilder;
use indexmap::IndexMap;

use super::document::Value;
use super::error::Result;
use super::field::Field;
use super::loader::Loader;
use super::settings::{Text, Usage, settings};
use super::tool_names::ToolNames;
use super::{
    BotConfig, Builtin, ComponentSource, ComputerConfig, Globs, Hosts, Limits, RemoteConfig, rules,
};

const KEYS: [&str; 15] = [
    "remote",
    "headers",
    "component",
    "model",
    "instructions",
    "description",
    "tools",
    "workspace",
    "hide",
    "hosts",
    "read_hosts",
    "delegates",
    "settings",
    "limits",
    "rules",
];

impl Builtin {
    /// What follows `builtin:`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Assistant => "assistant",
            Self::Survey => "survey",
        }
    }
}

/// The names that the file defines.
pub(super) struct Known<'a> {
    pub bots: &'a [&'a str],
    pub models: &'a [&'a str],
    pub tools: &'a ToolNames,
}

/// The names of `bots`, each of which is safe as a folder's.
pub(super) fn names<'a>(bots: &[Field<'a>]) -> Result<Vec<&'a str>> {
    let mut names: Vec<&str> = Vec::new();
    for bot in bots {
        let name = bot.key();
        let fits = name.chars().all(|c| c.is_alphanumeric() || c == '_' || c == '-');
        if !fits || name.is_empty() || name.len() > 64 || name.starts_with('-') {
            return Err(bot
                .key_error(format!("`{name}` cannot be a Bot's name"))
                .help("use letters, digits, `_` and `-`, up to 64 bytes, and start with no `-`"));
        }
        // Some file systems would give the two one private workspace.
        if let Some(twin) = names.iter().find(|other| other.to_lowercase() == name.to_lowercase()) {
            let message = format!("`{name}` and `{twin}` differ only in case");
            return Err(bot.key_error(message).help("rename one of them"));
        }
        names.push(name);
    }
    Ok(names)
}

impl Loader<'_> {
    pub(super) fn bot(&mut self, table: Field, known: &Known) -> Result<BotConfig> {
        table.only(&KEYS)?;
        let remote = self.remote(table)?;
        let assistant = ComponentSource::Builtin(Builtin::Assistant);
        let component = table.read("component", |field| self.component(field))?;
        let component = component.unwrap_or(assistant.clone());
        let model = table.read("model", |field| reference(field, "model", known.models))?;
        if model.is_none() && remote.is_none() && component == assistant {
            let help = match known.models.first() {
                Some(model) => format!("add `model = \"{model}\"`"),
                None => "add a [models.main] table, and `model = \"main\"` here".to_owned(),
            };
            return Err(table.key_error(format!("`{}` needs a `model`", table.key())).help(help));
        }
        let delegates =
            table.read("delegates", |field| delegates(field, known))?.unwrap_or_default();
        Ok(BotConfig {
            component,
            model,
            remote,
            instructions: table.read("instructions", Field::text)?.unwrap_or_default().to_owned(),
            description: table.read("description", Field::text)?.unwrap_or_default().to_owned(),
            tools: table.read("tools", |field| known.tools.globs(field))?.unwrap_or_default(),
            computer: self.computer(table)?,
            delegates,
            settings: table.read("settings", Field::object)?.unwrap_or_default().into(),
            limits: table.read("limits", limits)?.unwrap_or_default(),
            rules: rules::of(table, known.tools)?,
        })
    }

    fn remote(&mut self, table: Field) -> Result<Option<RemoteConfig>> {
        let Some(field) = table.get("remote") else {
            let stray = table
                .get("headers")
                .map(|headers| headers.key_error("`headers` goes with `remote`"));
            return stray.map_or(Ok(None), Err);
        };
        if let Some(other) = ["component", "model"].into_iter().find_map(|key| table.get(key)) {
            let message = format!("a Bot with `remote` has no `{}`", other.key());
            return Err(other
                .key_error(message)
                .help("the remote agent has its own; remove one of the two"));
        }
        let url = field.url(&self.guard("", Text::literal(field.text()?)))?;
        Ok(Some(RemoteConfig { url, headers: settings(self.pairs(table, Usage::Header)?) }))
    }

    fn component(&mut self, field: Field) -> Result<ComponentSource> {
        let builtins =
            [("builtin:assistant", Builtin::Assistant), ("builtin:survey", Builtin::Survey)];
        if field.text()?.starts_with("builtin:") {
            return field.choice(&builtins).map(ComponentSource::Builtin);
        }
        self.component_file(field).map(ComponentSource::File)
    }

    fn computer(&self, table: Field) -> Result<ComputerConfig> {
        let read_hosts = table.read("read_hosts", Field::hosts)?.unwrap_or_default();
        let listed = table.read("hosts", Field::hosts)?.unwrap_or_default();
        let implied = read_hosts.patterns().iter().filter(|host| !listed.patterns().contains(host));
        let all: Vec<_> = listed.patterns().iter().chain(implied).collect();
        Ok(ComputerConfig {
            workspace: table.read("workspace", |field| self.existing_folder(field))?,
            hide: table.read("hide", |field| field.each(hide_pattern))?.unwrap_or_default(),
            hosts: Hosts::new(&all).map_err(|(_, why)| table.error(why))?,
            read_hosts,
        })
    }
}

fn delegates(field: Field, known: &Known) -> Result<IndexMap<String, Globs>> {
    let mut delegates = IndexMap::new();
    for entry in field.items()? {
        let (mut name, mut lend) = (entry, None);
        if matches!(entry.value(), Value::Table(_)) {
            entry.only(&["bot", "lend"])?;
            lend = entry.read("lend", |lend| known.tools.globs(lend))?;
            name = entry.need("bot", "\"NAME\"")?;
        }
        let bot = reference(name, "bot", known.bots)?;
        if delegates.insert(bot.clone(), lend.unwrap_or_default()).is_some() {
            return Err(name.error(format!("`{bot}` is listed twice")).help("keep one entry"));
        }
    }
    Ok(delegates)
}

/// The name of a `[models.NAME]` or a `[bots.NAME]`.
pub(super) fn reference(field: Field, kind: &str, known: &[&str]) -> Result<String> {
    let name = field.filled()?;
    if known.contains(&name) {
        return Ok(name.to_owned());
    }
    let error = field.error(format!("there is no [{kind}s.{name}]"));
    Err(error.help("add that table").suggest(name, known))
}

fn hide_pattern(field: Field) -> Result<String> {
    let pattern = field.filled()?;
    // Git reads a comment or an unclosed `[` without complaint, and hides nothing for them.
    let why = if pattern.starts_with('#') {
        "it is a comment; write `\\#` for a name that starts with `#`".to_owned()
    } else if pattern.starts_with("./") || pattern.starts_with("../") {
        "`./` and `../` match nothing; start with `/` for the top of the workspace".to_owned()
    } else {
        match GitignoreBuilder::new("").allow_unclosed_class(false).add_line(None, pattern) {
            Ok(_) => return Ok(pattern.to_owned()),
            Err(error) => error.to_string(),
        }
    };
    Err(field
        .error(format!("invalid `hide` pattern: {why}"))
        .help("write it as in .gitignore, such as \"*.pem\" or \"/private/\""))
}

fn limits(table: Field) -> Result<Limits> {
    table.only(&["steps", "memory", "cpu", "turn", "subtask"])?;
    let default = Limits::default();
    Ok(Limits {
        steps: table.read("steps", |steps| steps.count(1..=1_000_000))?.unwrap_or(default.steps),
        memory: table.read("memory", Field::memory)?.unwrap_or(default.memory),
        cpu: table.read("cpu", Field::duration)?.unwrap_or(default.cpu),
        turn: table.read("turn", Field::duration)?.unwrap_or(default.turn),
        subtask: table.read("subtask", Field::duration)?.unwrap_or(default.subtask),
    })
}
