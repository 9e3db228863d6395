//! [`Setting`]: a value that is written in the file or taken from the environment.

use secrecy::{ExposeSecret, SecretString};

/// The value of a key, a header or a child process's variable.
#[derive(Clone, Debug)]
pub enum Setting {
    /// Written in the file.
    Literal(SecretString),
    /// Read from `variable` at load. That it is unset is an error only for what needs the value,
    /// so that listing runs takes no keys.
    Env { variable: String, value: Option<SecretString> },
}

/// A [`Setting`] names an environment variable that is unset or empty.
#[derive(Debug, thiserror::Error)]
#[error("the environment variable {0} is not set")]
pub struct MissingVariable(pub String);

impl Setting {
    /// The value, to be put in an outgoing request and nowhere else.
    pub fn expose(&self) -> Result<&str, MissingVariable> {
        match self {
            Self::Literal(value) | Self::Env { value: Some(value), .. } => {
                Ok(value.expose_secret())
            }
            Self::Env { variable, value: None } => Err(MissingVariable(variable.clone())),
        }
    }
}

impl PartialEq for Setting {
    fn eq(&self, other: &Self) -> bool {
        self.expose().ok() == other.expose().ok()
    }
}
