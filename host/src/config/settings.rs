//! Values that may hold a secret. A [`Text`] knows which of its parts are secret, and a [`Pair`]
//! is a header or a child's variable, made of one.

use std::ops::Range;

use indexmap::IndexMap;
use percent_encoding::percent_decode_str;
use url::Url;

use super::Setting;
use super::credentials::{is_credential, random_tokens, secrets_in};
use super::document::Value;
use super::error::Result;
use super::field::Field;
use super::loader::Loader;

/// What a child inherits anyway. Masking these would blank out paths in every tool result.
const PUBLIC_VARIABLES: [&str; 5] = ["HOME", "PATH", "PWD", "TMPDIR", "USER"];

/// A value, as written or as put together from the environment.
#[derive(Default)]
pub(super) struct Text {
    pub value: String,
    secret: Vec<Range<usize>>,
    /// The variables that secret parts come from.
    variables: Vec<String>,
    /// The first variable that was needed and is not set.
    pub unset: Option<String>,
}

impl Text {
    pub fn literal(value: impl Into<String>) -> Self {
        Self { value: value.into(), ..Self::default() }
    }

    /// Appends the value of `variable`.
    pub fn push_variable(&mut self, variable: &str, value: Option<&str>, secret: bool) {
        let start = self.value.len();
        self.value.push_str(value.unwrap_or_default());
        if value.is_none() {
            self.unset.get_or_insert_with(|| variable.to_owned());
        }
        if secret && !PUBLIC_VARIABLES.contains(&variable) {
            self.secret.push(start..self.value.len());
            self.variables.push(variable.to_owned());
        }
    }

    /// What stays the same when a secret is rotated.
    pub fn public(&self) -> String {
        let shown = |(at, _): &(usize, char)| !self.secret.iter().any(|range| range.contains(at));
        let mut public: String = self.value.char_indices().filter(shown).map(|(_, c)| c).collect();
        public.extend(self.variables.iter().flat_map(|variable| ["\0", variable]));
        public
    }

    pub fn into_setting(mut self) -> Setting {
        match (self.unset, self.variables.pop()) {
            (Some(variable), _) => Setting::Env { variable, value: None },
            (None, Some(variable)) => Setting::Env { variable, value: Some(self.value.into()) },
            (None, None) => Setting::Literal(self.value.into()),
        }
    }
}

/// A header or a variable.
pub(super) struct Pair {
    pub name: String,
    pub text: Text,
}

pub(super) fn settings(pairs: Vec<Pair>) -> IndexMap<String, Setting> {
    pairs.into_iter().map(|pair| (pair.name, pair.text.into_setting())).collect()
}

/// Where a [`Pair`] goes, which decides what it may hold.
#[derive(Clone, Copy)]
pub(super) enum Usage {
    Header,
    Variable,
}

impl Loader<'_> {
    /// Finds the credentials inside `text` and records all its secrets. `before` is the argument
    /// that precedes it, if any.
    pub(super) fn guard(&mut self, before: &str, mut text: Text) -> Text {
        let inner = secrets_in(before, &text.value);
        // A password is escaped in a URL, and a server that echoes it has decoded it.
        let decoded = |range: &Range<usize>| {
            percent_decode_str(&text.value[range.clone()]).decode_utf8_lossy().into_owned()
        };
        self.secrets.extend(inner.iter().map(decoded));
        text.secret.extend(inner);
        self.secrets
            .extend(text.secret.iter().map(|range| text.value[range.clone()].trim().into()));
        text
    }

    /// The secret value of `variable`.
    pub(super) fn secret_variable(&self, variable: &str) -> Text {
        let mut text = Text::default();
        text.push_variable(variable, self.variable(variable).as_deref(), true);
        text
    }

    /// The variable that `field` names.
    pub(super) fn named_variable(&self, field: Field) -> Result<Text> {
        let name = field.filled()?;
        let fits = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        // A pasted key would otherwise be printed, as the name of a variable that is not set.
        let pasted = !random_tokens(name).is_empty() && self.variable(name).is_none();
        if !fits || pasted {
            return Err(field
                .error(format!("`{}` takes the name of an environment variable", field.key()))
                .help("put the value in a variable and write its bare name, such as \"API_KEY\""));
        }
        Ok(self.secret_variable(name))
    }

    /// The `headers` or `env` of a table in `bothy.toml`.
    pub(super) fn pairs(&mut self, table: Field, usage: Usage) -> Result<Vec<Pair>> {
        let entries = table.read(usage.key(), Field::entries)?.unwrap_or_default();
        entries.into_iter().map(|entry| self.pair(entry, usage, self.setting(entry)?)).collect()
    }

    fn setting(&self, field: Field) -> Result<Text> {
        match (field.value(), field.get("secret")) {
            (Value::Table(_), Some(secret)) => Err(secret
                .key_error("this version does not support stored secrets")
                .help("put the value in an environment variable and write { env = \"NAME\" }")),
            (Value::Table(_), None) => {
                field.only(&["env"])?;
                self.named_variable(field.need("env", "\"NAME\"")?)
            }
            _ => field.text().map(Text::literal),
        }
    }

    /// Checks `entry`, whose value is `text`, and records its secrets.
    pub(super) fn pair(&mut self, entry: Field, usage: Usage, mut text: Text) -> Result<Pair> {
        let name = entry.key();
        usage.check(entry, &text.value)?;
        if is_credential(name) {
            text.secret.push(0..text.value.len());
        }
        Ok(Pair { name: name.to_owned(), text: self.guard("", text) })
    }
}

impl Usage {
    pub fn key(self) -> &'static str {
        match self {
            Self::Header => "headers",
            Self::Variable => "env",
        }
    }

    fn check(self, entry: Field, value: &str) -> Result<()> {
        let name = entry.key();
        // A bad name is not quoted, because it may be a whole `Name: value`.
        match self {
            Self::Header if http::HeaderName::try_from(name).is_err() => Err(entry
                .key_error("invalid header name")
                .help("use letters, digits and `-`, with no space or colon")),
            Self::Variable if name.is_empty() || name.contains(['=', '\0']) => Err(entry
                .key_error("invalid variable name")
                .help("use letters, digits and `_`, with no `=`")),
            Self::Header if http::HeaderValue::from_bytes(value.trim().as_bytes()).is_err() => {
                Err(entry.error(format!(
                    "the value of `{name}` holds a line break or a control character"
                )))
            }
            Self::Variable if value.contains('\0') => {
                Err(entry.error(format!("the value of `{name}` holds a NUL character")))
            }
            _ => Ok(()),
        }
    }
}

/// `text` as an HTTP address, or why it is none.
pub(super) fn http_url(text: &str) -> std::result::Result<Url, String> {
    match Url::parse(text) {
        Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(url),
        Ok(_) | Err(url::ParseError::RelativeUrlWithoutBase) => {
            Err("it does not start with http:// or https://".to_owned())
        }
        Err(error) => Err(error.to_string()),
    }
}

impl Field<'_> {
    /// `text`, which this field gave, as an HTTP address.
    pub(super) fn url(self, text: &Text) -> Result<Url> {
        http_url(&text.value).map_err(|why| {
            self.error(format!("invalid URL: {why}"))
                .help("write the whole address, such as \"http://127.0.0.1:8080/v1\"")
        })
    }
}
