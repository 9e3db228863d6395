//! The `${…}` placeholders of an `mcp_servers` file, expanded into a [`Text`].

use std::path::{MAIN_SEPARATOR_STR, Path};

use super::credentials::is_credential;
use super::document::Value;
use super::field::Field;
use super::loader::Loader;
use super::mcp_file::{Unusable, Usable};
use super::settings::Text;

impl Loader<'_> {
    /// The value of `field`, with `project` as its workspace folder. What comes from the
    /// environment is secret if `all_secret`, or if its variable is named like a credential.
    pub(super) fn expand(&self, field: Field, project: &Path, all_secret: bool) -> Usable<Text> {
        if let Value::Bool(yes) = field.value() {
            return Ok(Text::literal(yes.to_string()));
        }
        let mut text = Text::default();
        let mut rest = field.text()?;
        while let Some((before, inside, after)) = next_placeholder(rest) {
            text.value.push_str(before);
            rest = after;
            if let Some(value) = editor_value(inside, project) {
                text.value.push_str(&value);
                continue;
            }
            let inside = if inside == "userHome" { "HOME" } else { inside };
            let (name, default) = inside.split_once(":-").unzip();
            let name = name.unwrap_or(inside);
            let name = name.strip_prefix("env:").unwrap_or(name);
            if let Some((kind @ ("input" | "command" | "config" | "file"), _)) =
                name.split_once(':')
            {
                return Err(Unusable::Skipped(format!(
                    "only its editor can fill in `${{{kind}:…}}`; write `${{env:NAME}}` instead"
                )));
            }
            if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
                // Such as a shell's `${1%.txt}`, which is for the server to read.
                text.value.push_str(&format!("${{{inside}}}"));
                continue;
            }
            match (self.variable(name), default) {
                (None, Some(default)) if !is_credential(name) => text.value.push_str(default),
                (value, default) => {
                    let secret = all_secret || is_credential(name);
                    text.push_variable(name, value.as_deref().or(default), secret);
                }
            }
        }
        text.value.push_str(rest);
        Ok(text)
    }
}

/// The text before, inside and after the first `${…}`.
fn next_placeholder(text: &str) -> Option<(&str, &str, &str)> {
    let (before, rest) = text.split_once("${")?;
    let (inside, after) = rest.split_once('}')?;
    Some((before, inside, after))
}

/// What VS Code and Cursor put in for `name`.
fn editor_value(name: &str, project: &Path) -> Option<String> {
    let value = match name {
        "workspaceFolder" | "workspaceRoot" => project.as_os_str(),
        "workspaceFolderBasename" => project.file_name().unwrap_or_default(),
        "pathSeparator" | "/" => MAIN_SEPARATOR_STR.as_ref(),
        _ => return None,
    };
    Some(value.to_string_lossy().into_owned())
}
