//! [`Servers`]: the MCP servers of a desktop app's or an editor's file. That file belongs to
//! another program, so keys that mean nothing here are passed over, and a server that Bothy cannot
//! run is skipped with a warning.

use std::path::Path;

use indexmap::IndexMap;

use super::SourceConfig;
use super::document::Document;
use super::error::{ConfigError, Result};
use super::field::Field;
use super::loader::Loader;
use super::paths::resolve;
use super::settings::{Pair, Text, Usage};
use super::sources::http;
use super::tool_names::{MAX_SOURCE_NAME, check_source_name};
use crate::domain::{Digest, is_name_char};

/// Tool sources by name.
#[derive(Default)]
pub(super) struct Servers {
    pub active: IndexMap<String, SourceConfig>,
    /// Disabled or skipped. Grants and rules may still name them, so that switching a server off
    /// in the editor does not break `bothy.toml`.
    idle: Vec<String>,
}

impl Servers {
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.active.keys().chain(&self.idle).map(String::as_str)
    }
}

/// The source name of the server that the file calls `written`.
pub(super) fn source_name(written: &str) -> String {
    let words: Vec<_> = written.split(|c| !is_name_char(c)).filter(|w| !w.is_empty()).collect();
    let mut name = words.join("_");
    name.truncate(MAX_SOURCE_NAME);
    if !name.contains(|c: char| c.is_ascii_alphanumeric()) {
        name = format!("mcp-{}", &Digest::of(written).to_string()[..6]);
    }
    name
}

/// Why a server is not used.
pub(super) enum Unusable {
    Skipped(String),
    Invalid(ConfigError),
}

impl From<ConfigError> for Unusable {
    fn from(error: ConfigError) -> Self {
        Self::Invalid(error)
    }
}

pub(super) type Usable<T> = std::result::Result<T, Unusable>;

impl Loader<'_> {
    /// Reads the file at the absolute `path`, which errors call `name`.
    pub(super) fn mcp_file(&mut self, path: &Path, name: String) -> Result<Servers> {
        let document = Document::read(path, name)?;
        let tree = document.json()?;
        self.own(path);
        let mut project = resolve(path.parent().unwrap_or(path));
        if project.ends_with(".vscode") || project.ends_with(".cursor") {
            project.pop();
        }
        let mut servers = Servers::default();
        for server in listed(Field::new(&document, &tree))? {
            let name = source_name(server.key());
            server.entries()?;
            if server.read("disabled", Field::flag)? == Some(true) {
                servers.idle.push(name);
                continue;
            }
            check_source_name(server, &name)?;
            if servers.active.contains_key(&name) {
                let message = format!("two servers would both be called `{name}`");
                return Err(server.key_error(message).help("rename one of them"));
            }
            match self.server(server, &project) {
                Ok(source) => drop(servers.active.insert(name, source)),
                Err(Unusable::Invalid(error)) => return Err(error),
                Err(Unusable::Skipped(why)) => {
                    let place = server.place();
                    self.warnings.push(format!("{place}: the server `{name}` is skipped: {why}."));
                    servers.idle.push(name);
                }
            }
        }
        Ok(servers)
    }

    fn server(&mut self, server: Field, project: &Path) -> Usable<SourceConfig> {
        let transport = server.read("type", Field::text)?.map(str::to_lowercase);
        let url = ["url", "serverUrl", "httpUrl"].into_iter().find_map(|key| server.get(key));
        let (command, url) = match transport.as_deref() {
            None => (server.get("command"), url),
            Some("stdio") => (Some(server.need_json("command")?), None),
            Some("http" | "streamable-http" | "streamable_http" | "streamablehttp") => {
                (None, Some(url.map_or_else(|| server.need_json("url"), Ok)?))
            }
            Some(other) => {
                return Err(Unusable::Skipped(format!(
                    "Bothy speaks `stdio` and `http`, not the `{other}` transport"
                )));
            }
        };
        if let (None, Some(field)) = (command, url) {
            let url = self.guard("", self.expand_now(field, project)?);
            return Ok(http(field, &url, self.server_pairs(server, Usage::Header, project)?)?);
        }
        let program = server.need_json("command")?;
        program.filled()?;
        let mut words = vec![self.expand_now(program, project)?];
        for argument in server.read("args", Field::items)?.unwrap_or_default() {
            words.push(self.expand_now(argument, project)?);
        }
        let cwd = server.get("cwd").map(|cwd| self.expand_now(cwd, project)).transpose()?;
        let cwd = resolve(&self.join(project, &cwd.unwrap_or_default().value));
        let env = self.server_pairs(server, Usage::Variable, project)?;
        Ok(self.stdio(words, env, cwd))
    }

    fn server_pairs(&mut self, server: Field, usage: Usage, project: &Path) -> Usable<Vec<Pair>> {
        let entries = server.read(usage.key(), Field::entries)?.unwrap_or_default();
        let pair = |entry| Ok(self.pair(entry, usage, self.expand(entry, project, true)?)?);
        entries.into_iter().map(pair).collect()
    }

    /// A value that, unlike a header or a variable, cannot stand as "not set" until it is needed.
    fn expand_now(&self, field: Field, project: &Path) -> Usable<Text> {
        let text = self.expand(field, project, false)?;
        match &text.unset {
            Some(name) => Err(Unusable::Skipped(format!("the variable {name} is not set"))),
            None => Ok(text),
        }
    }
}

/// The servers, wherever this kind of file keeps them.
fn listed(top: Field) -> Result<Vec<Field>> {
    top.entries()?;
    let in_settings = top.get("mcp").and_then(|mcp| mcp.get("servers"));
    let list = top.get("mcpServers").or(top.get("servers")).or(in_settings).ok_or_else(|| {
        top.error("this file has no `mcpServers` or `servers`")
            .help(r#"write { "mcpServers": { "NAME": { "command": "PROGRAM" } } }"#)
    })?;
    list.entries()
}

impl Field<'_> {
    fn need_json(self, key: &str) -> Result<Self> {
        self.get(key).ok_or_else(|| {
            self.key_error(format!("the server `{}` has no `{key}`", self.key()))
                .help("a server on stdio has a \"command\", and one on HTTP has a \"url\"")
        })
    }
}
