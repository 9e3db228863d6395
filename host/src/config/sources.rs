//! `[tools.NAME]`, read into a [`SourceConfig`]. A server of the `mcp_servers` file is made by the
//! same two functions, [`Loader::stdio`] and [`http`], so both kinds get the same fingerprint.

use std::path::{Path, PathBuf};

use super::error::Result;
use super::field::Field;
use super::loader::Loader;
use super::mcp_file::{Servers, source_name};
use super::paths::resolve_folder_of;
use super::settings::{Pair, Text, Usage, settings};
use super::tool_names::check_source_name;
use super::{Globs, SourceConfig, SourceKind};
use crate::domain::Digest;

/// Each key that says where tools run, with the keys that go with it.
const KINDS: [(&str, &[&str]); 3] =
    [("command", &["env", "cwd"]), ("url", &["headers"]), ("component", &["hosts", "headers"])];
const DETAILS: [&str; 4] = ["env", "cwd", "headers", "hosts"];
const MARKS: [&str; 4] = ["read", "concurrent", "idempotent", "trust_hints"];

impl Loader<'_> {
    /// Adds the source in `table` to `servers`, or marks the tools of one that is there.
    pub(super) fn source(&mut self, table: Field, servers: &mut Servers) -> Result<()> {
        table.only(&[&KINDS.map(|(key, _)| key)[..], &DETAILS, &MARKS].concat())?;
        let mut kinds = KINDS.iter().filter_map(|(key, with)| Some((table.get(key)?, *with)));
        let Some((kind, with)) = kinds.next() else { return mark_server(table, servers) };
        let (name, key) = (table.key(), kind.key());
        check_source_name(table, name)?;
        if let Some((second, _)) = kinds.next() {
            return Err(second
                .key_error(format!("`{name}` has both `{key}` and `{}`", second.key()))
                .help("keep one, or give each its own [tools.NAME]"));
        }
        if servers.active.contains_key(name) {
            return Err(table
                .key_error(format!("`{name}` is also a server in the `mcp_servers` file"))
                .help(format!("rename it, or remove `{key}` to mark that server's tools")));
        }
        if let Some(stray) = details(table).find(|detail| !with.contains(&detail.key())) {
            return Err(stray
                .key_error(format!("`{}` does not go with `{key}`", stray.key()))
                .help(format!("`{key}` takes `{}`", with.join("` and `"))));
        }
        let mut source = match key {
            "command" => self.command(table, kind)?,
            "url" => {
                let url = self.guard("", Text::literal(kind.text()?));
                http(kind, &url, self.pairs(table, Usage::Header)?)?
            }
            _ => self.plugin(table, kind)?,
        };
        mark(table, &mut source)?;
        servers.active.insert(name.to_owned(), source);
        Ok(())
    }

    fn command(&mut self, table: Field, field: Field) -> Result<SourceConfig> {
        let help = "list the program and each argument: [\"npx\", \"crm-server\"]";
        let items = field.items().map_err(|error| error.help(help))?;
        items.first().ok_or_else(|| field.error("`command` is empty").help(help))?.filled()?;
        let command = field.each(|item| item.text().map(Text::literal))?;
        let cwd = table.read("cwd", |cwd| self.existing_folder(cwd))?;
        let env = self.pairs(table, Usage::Variable)?;
        Ok(self.stdio(command, env, cwd.unwrap_or_else(|| self.folder.clone())))
    }

    /// An MCP server on stdio. `words` is not empty.
    pub(super) fn stdio(&mut self, words: Vec<Text>, env: Vec<Pair>, cwd: PathBuf) -> SourceConfig {
        let mut command: Vec<String> = Vec::new();
        let mut fields = vec![text_of(&cwd)];
        for mut word in words {
            if command.is_empty() && word.value.contains('/') {
                // A virtual environment's `python` is a link, and works only when run as one.
                word = Text::literal(text_of(&resolve_folder_of(&self.join(&cwd, &word.value))));
            }
            let word = self.guard(command.last().map_or("", String::as_str), word);
            fields.push(word.public());
            command.push(word.value);
        }
        let fingerprint = fingerprint("stdio", fields, &env);
        unmarked(SourceKind::Stdio { command, env: settings(env), cwd }, fingerprint)
    }

    fn plugin(&mut self, table: Field, field: Field) -> Result<SourceConfig> {
        let component = self.component_file(field)?;
        let hosts = table.read("hosts", Field::hosts)?.unwrap_or_default();
        let headers = self.pairs(table, Usage::Header)?;
        let mut fields = hosts.patterns().to_vec();
        fields.sort();
        fields.push(text_of(&component));
        let fingerprint = fingerprint("plugin", fields, &headers);
        Ok(unmarked(
            SourceKind::Plugin { component, hosts, headers: settings(headers) },
            fingerprint,
        ))
    }
}

/// An MCP server on HTTP, at the `url` that `field` gave.
pub(super) fn http(field: Field, url: &Text, headers: Vec<Pair>) -> Result<SourceConfig> {
    let fingerprint = fingerprint("http", vec![url.public()], &headers);
    Ok(unmarked(SourceKind::Http { url: field.url(url)?, headers: settings(headers) }, fingerprint))
}

fn details(table: Field) -> impl Iterator<Item = Field> {
    DETAILS.into_iter().filter_map(move |key| table.get(key))
}

/// A table that names no program, address or component is about a server of the other file.
fn mark_server(table: Field, servers: &mut Servers) -> Result<()> {
    let name = source_name(table.key());
    if !servers.names().any(|server| server == name) {
        let error = table.key_error(format!("`{name}` needs `command`, `url` or `component`"));
        return Err(match super::closest(&name, servers.names()) {
            Some(meant) => error.help(format!("did you mean the server `{meant}`?")),
            None => error.help("add one, or name a server of the `mcp_servers` file"),
        });
    }
    if let Some(stray) = details(table).next() {
        return Err(stray
            .key_error(format!("`{name}` takes its `{}` from the `mcp_servers` file", stray.key()))
            .help("here it takes only `read`, `concurrent`, `idempotent` and `trust_hints`"));
    }
    match servers.active.get_mut(&name) {
        Some(source) => mark(table, source),
        None => Ok(()),
    }
}

fn mark(table: Field, source: &mut SourceConfig) -> Result<()> {
    source.read = table.read("read", Field::globs)?.unwrap_or_default();
    source.concurrent = table.read("concurrent", Field::globs)?.unwrap_or_default();
    source.idempotent = table.read("idempotent", Field::globs)?.unwrap_or_default();
    source.trust_hints = table.read("trust_hints", Field::flag)?.unwrap_or_default();
    Ok(())
}

fn unmarked(kind: SourceKind, fingerprint: Digest) -> SourceConfig {
    let [read, concurrent, idempotent] = <[Globs; 3]>::default();
    SourceConfig { kind, read, concurrent, idempotent, trust_hints: false, fingerprint }
}

/// Stored approvals hold this digest, so a change to its layout voids them all.
fn fingerprint(kind: &str, fields: Vec<String>, pairs: &[Pair]) -> Digest {
    let mut pairs: Vec<_> = pairs.iter().map(|p| [p.name.clone(), p.text.public()]).collect();
    pairs.sort();
    // The count keeps an argument from passing for a variable.
    let head = [kind.to_owned(), fields.len().to_string()];
    Digest::of_fields(head.into_iter().chain(fields).chain(pairs.into_iter().flatten()))
}

fn text_of(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}
