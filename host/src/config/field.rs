//! [`Field`]: one value of a [`Document`], read as the type that is wanted or refused with its line.

use serde_json::{Map, Value as Json};

use super::document::{Document, Node, Value};
use super::error::{ConfigError, Result, closest};
use super::{Globs, Hosts};

/// What other programs call our keys: theirs, then ours.
const SYNONYMS: [(&str, &str); 12] = [
    ("api_key", "key_env"),
    ("api_key_env", "key_env"),
    ("key", "key_env"),
    ("base_url", "url"),
    ("model", "name"),
    ("provider", "api"),
    ("max_tokens", "max_output_tokens"),
    ("temperature", "options"),
    ("args", "command"),
    ("prompt", "instructions"),
    ("system_prompt", "instructions"),
    ("action", "then"),
];

/// A node and the document that it stands in.
#[derive(Clone, Copy)]
pub(super) struct Field<'a> {
    document: &'a Document,
    node: &'a Node,
}

impl<'a> Field<'a> {
    pub fn new(document: &'a Document, node: &'a Node) -> Self {
        Self { document, node }
    }

    pub fn key(self) -> &'a str {
        &self.node.key.name
    }

    pub fn value(self) -> &'a Value {
        &self.node.value
    }

    /// Such as `bothy.toml:12`.
    pub fn place(self) -> String {
        self.document.place(self.node.span.start)
    }

    /// An error that points at the value.
    pub fn error(self, message: impl AsRef<str>) -> ConfigError {
        self.document.error(self.node.span.clone(), message)
    }

    /// An error that points at the key.
    pub fn key_error(self, message: impl AsRef<str>) -> ConfigError {
        self.document.error(self.node.key.span.clone(), message)
    }

    /// The error for a value that is not `wanted`.
    pub fn wrong_type(self, wanted: &str) -> ConfigError {
        let found = match self.value() {
            Value::Text(_) => "a string",
            Value::Number(number) if number.is_f64() => "a fraction",
            Value::Number(_) => "a number",
            Value::Bool(_) => "a boolean",
            Value::Date(_) => "a date",
            Value::Null => "null",
            Value::List(_) => "a list",
            Value::Table(_) => "a table",
        };
        let key = if self.key().is_empty() { "the file" } else { &format!("`{}`", self.key()) };
        self.error(format!("expected {wanted} for {key}, found {found}"))
    }

    pub fn text(self) -> Result<&'a str> {
        match self.value() {
            Value::Text(text) => Ok(text),
            Value::List(_) | Value::Table(_) => {
                Err(self.wrong_type("a string").help("write one value, in double quotes"))
            }
            _ => Err(self.wrong_type("a string").help("put it in double quotes")),
        }
    }

    /// A string with something in it.
    pub fn filled(self) -> Result<&'a str> {
        match self.text()? {
            text if text.trim().is_empty() => Err(self.error(format!("`{}` is empty", self.key()))),
            text => Ok(text),
        }
    }

    pub fn flag(self) -> Result<bool> {
        match self.value() {
            Value::Bool(yes) => Ok(*yes),
            _ => Err(self.wrong_type("a boolean").help("write true or false, without quotes")),
        }
    }

    /// What the string stands for among `choices`.
    pub fn choice<T: Copy>(self, choices: &[(&str, T)]) -> Result<T> {
        let text = self.text()?;
        let chosen = choices.iter().find(|(name, _)| *name == text);
        chosen.map(|(_, value)| *value).ok_or_else(|| {
            let names: Vec<_> = choices.iter().map(|(name, _)| name).collect();
            self.error(format!("`{}` cannot be `{text}`", self.key())).suggest(text, &names)
        })
    }

    pub fn items(self) -> Result<Vec<Self>> {
        match self.value() {
            Value::List(nodes) => Ok(nodes.iter().map(|node| Self { node, ..self }).collect()),
            Value::Table(_) => Err(self
                .wrong_type("a list")
                .help("a list stands in [brackets], and a table that repeats in [[two pairs]]")),
            _ => Err(self.wrong_type("a list").help("write it as [\"one\", \"two\"]")),
        }
    }

    /// A list, with each item read by `read`.
    pub fn each<T>(self, read: impl FnMut(Self) -> Result<T>) -> Result<Vec<T>> {
        self.items()?.into_iter().map(read).collect()
    }

    /// The entries of a table whose keys are the user's own.
    pub fn entries(self) -> Result<Vec<Self>> {
        match self.value() {
            Value::Table(nodes) => Ok(nodes.iter().map(|node| Self { node, ..self }).collect()),
            _ => Err(self.wrong_type("a table").help("a table holds named values, in {braces}")),
        }
    }

    /// Checks that this is a table with no keys but `known`.
    pub fn only(self, known: &[&str]) -> Result<()> {
        let Some(entry) = self.entries()?.into_iter().find(|entry| !known.contains(&entry.key()))
        else {
            return Ok(());
        };
        let key = entry.key();
        let error = entry.key_error(format!("unknown key `{key}`"));
        let synonym = SYNONYMS.iter().find(|(theirs, ours)| *theirs == key && known.contains(ours));
        Err(if let Some((_, ours)) = synonym {
            error.help(format!("use `{ours}`"))
        } else if super::load::KEYS.contains(&key) && closest(key, known.iter().copied()).is_none()
        {
            error.help("it is a top-level key, so it goes above the first [table]")
        } else {
            error.suggest(key, known)
        })
    }

    pub fn get(self, key: &str) -> Option<Self> {
        let Value::Table(nodes) = self.value() else { return None };
        nodes.iter().find(|node| node.key.name == key).map(|node| Self { node, ..self })
    }

    /// An optional key, read by `read`.
    pub fn read<T>(self, key: &str, read: impl FnOnce(Self) -> Result<T>) -> Result<Option<T>> {
        self.get(key).map(read).transpose()
    }

    /// A required key. `example` is a value for it.
    pub fn need(self, key: &str, example: &str) -> Result<Self> {
        self.get(key).ok_or_else(|| {
            self.error(format!("`{key}` is missing")).help(format!("add `{key} = {example}`"))
        })
    }

    /// One glob.
    pub fn glob(self) -> Result<globset::Glob> {
        globset::Glob::new(self.filled()?).map_err(|error| self.bad_glob(&error))
    }

    /// A list of globs.
    pub fn globs(self) -> Result<Globs> {
        let globs = self.each(Self::glob)?;
        Globs::new(globs.iter().map(globset::Glob::glob)).map_err(|error| self.bad_glob(&error))
    }

    pub fn bad_glob(self, error: &globset::Error) -> ConfigError {
        self.error(format!("invalid glob: {}", error.kind()))
            .help("`*` stands for any text, `?` for one character and `{a,b}` for either")
    }

    /// A list of hosts.
    pub fn hosts(self) -> Result<Hosts> {
        let items = self.items()?;
        Hosts::new(&self.each(Self::filled)?).map_err(|(index, why)| {
            items.get(index).unwrap_or(&self).error(format!("invalid host: {why}"))
        })
    }

    /// A table as a JSON object.
    pub fn object(self) -> Result<Map<String, Json>> {
        Ok(self.entries()?.iter().map(|entry| (entry.key().to_owned(), json(entry.node))).collect())
    }
}

fn json(node: &Node) -> Json {
    match &node.value {
        Value::Text(text) | Value::Date(text) => text.as_str().into(),
        Value::Number(number) => number.clone().into(),
        Value::Bool(yes) => (*yes).into(),
        Value::Null => Json::Null,
        Value::List(nodes) => nodes.iter().map(json).collect(),
        Value::Table(nodes) => nodes.iter().map(|node| (&node.key.name, json(node))).collect(),
    }
}
