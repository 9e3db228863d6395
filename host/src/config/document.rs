//! [`Document`]: a TOML or JSON file as one kind of tree, whose [`Node`]s remember where they
//! stand in the text.

use std::ops::Range;
use std::path::Path;
use std::{fs, io};

use jsonc_parser::ast;
use jsonc_parser::common::Ranged;
use toml::de::{DeTable, DeValue};

use super::error::{ConfigError, Result};
use super::redact;

/// The text of a file.
pub(super) struct Document {
    /// The path as the user gave it.
    name: String,
    text: String,
}

/// A value with its key. The items of a list carry the list's key.
pub(super) struct Node {
    pub key: Key,
    pub span: Range<usize>,
    pub value: Value,
}

#[derive(Clone, Default)]
pub(super) struct Key {
    pub name: String,
    pub span: Range<usize>,
}

pub(super) enum Value {
    Text(String),
    Number(serde_json::Number),
    Bool(bool),
    Date(String),
    Null,
    List(Vec<Node>),
    Table(Vec<Node>),
}

impl Document {
    /// Reads the file at `path`, which errors call `name`.
    pub fn read(path: &Path, name: String) -> Result<Self> {
        match fs::read_to_string(path) {
            Ok(text) => {
                Ok(Self { name, text: text.trim_start_matches('\u{feff}').replace("\r\n", "\n") })
            }
            Err(error) if error.kind() == io::ErrorKind::InvalidData => {
                Err(ConfigError::new(format!("{name} is not UTF-8 text"))
                    .help("save it as UTF-8, not as UTF-16 (\"Unicode\") or a Windows code page"))
            }
            Err(error) => Err(ConfigError::new(format!("cannot read {name}: {error}"))),
        }
    }

    /// The same with every line blank but those that set one of `keys` before the first table.
    pub fn only(self, keys: &[&str]) -> Self {
        let top = self.text.lines().take_while(|line| !line.trim_start().starts_with('['));
        let sets = |line: &str| {
            line.split([' ', '\t', '='])
                .find(|word| !word.is_empty())
                .is_some_and(|key| keys.contains(&key))
        };
        let lines: Vec<_> = top.map(|line| if sets(line) { line } else { "" }).collect();
        Self { text: lines.join("\n"), name: self.name }
    }

    /// An error that shows `span`.
    pub fn error(&self, span: Range<usize>, message: impl AsRef<str>) -> ConfigError {
        ConfigError::new(message).at(&self.name, &self.text, span, redact::last_line)
    }

    fn syntax_error(&self, span: Range<usize>, message: String) -> ConfigError {
        ConfigError::new(message).at(&self.name, &self.text, span, redact::broken_line)
    }

    /// The file and line of a byte, such as `bothy.toml:12`.
    pub fn place(&self, offset: usize) -> String {
        let file = Path::new(&self.name).file_name().unwrap_or_default();
        let line = self.text.bytes().take(offset).filter(|byte| *byte == b'\n').count() + 1;
        format!("{}:{line}", file.display())
    }

    /// The text as TOML.
    pub fn toml(&self) -> Result<Node> {
        let table = DeTable::parse(&self.text).map_err(|error| {
            let message = format!("invalid TOML: {}", error.message());
            self.syntax_error(error.span().unwrap_or_default(), message)
        })?;
        self.toml_node(Key::default(), 0..0, DeValue::Table(table.into_inner()))
    }

    fn toml_node(&self, key: Key, span: Range<usize>, value: DeValue) -> Result<Node> {
        let number = |number: Option<serde_json::Number>| {
            let error = || self.error(span.clone(), format!("`{}` is out of range", key.name));
            number.map(Value::Number).ok_or_else(error)
        };
        let value = match value {
            DeValue::String(text) => Value::Text(text.into_owned()),
            DeValue::Integer(n) => {
                number(i64::from_str_radix(n.as_str(), n.radix()).ok().map(Into::into))?
            }
            DeValue::Float(n) => {
                number(n.as_str().parse().ok().and_then(serde_json::Number::from_f64))?
            }
            DeValue::Boolean(yes) => Value::Bool(yes),
            DeValue::Datetime(date) => Value::Date(date.to_string()),
            DeValue::Array(items) => {
                let nodes = items
                    .into_iter()
                    .map(|item| self.toml_node(key.clone(), item.span(), item.into_inner()));
                Value::List(nodes.collect::<Result<_>>()?)
            }
            DeValue::Table(table) => {
                let nodes = table.into_iter().map(|(key, value)| {
                    let key = Key { span: key.span(), name: key.into_inner().into_owned() };
                    self.toml_node(key, value.span(), value.into_inner())
                });
                Value::Table(nodes.collect::<Result<_>>()?)
            }
        };
        Ok(Node { key, span, value })
    }

    /// The text as JSON, with the comments and trailing commas that editors allow.
    pub fn json(&self) -> Result<Node> {
        let parsed = jsonc_parser::parse_to_ast(&self.text, &<_>::default(), &<_>::default())
            .map_err(|error| {
                let span = error.range().start..error.range().end;
                self.syntax_error(span, format!("invalid JSON: {}", error.kind()))
            })?;
        let empty = || ConfigError::new(format!("{} is empty", self.name));
        Ok(json_node(Key::default(), parsed.value.ok_or_else(empty)?))
    }
}

fn json_node(key: Key, value: ast::Value) -> Node {
    let span = value.start()..value.end();
    let value = match value {
        ast::Value::StringLit(text) => Value::Text(text.value.into_owned()),
        // A server takes a number as an argument or a variable, so its spelling must survive.
        ast::Value::NumberLit(number) => Value::Text(number.value.to_owned()),
        ast::Value::BooleanLit(yes) => Value::Bool(yes.value),
        ast::Value::NullKeyword(_) => Value::Null,
        ast::Value::Array(list) => Value::List(
            list.elements.into_iter().map(|item| json_node(key.clone(), item)).collect(),
        ),
        ast::Value::Object(object) => {
            // Of a repeated key the last counts, as it does in the apps that own the file.
            let mut nodes = indexmap::IndexMap::new();
            for ast::ObjectProp { name, value, .. } in object.properties {
                let key = Key { span: name.start()..name.end(), name: name.into_string() };
                nodes.insert(key.name.clone(), json_node(key, value));
            }
            let set = nodes.into_values().filter(|node| !matches!(node.value, Value::Null));
            Value::Table(set.collect())
        }
    };
    Node { key, span, value }
}
