//! [`Error`]: whatever ends a run or a tool call early.

use std::fmt;

/// A `Result` whose error is [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A message for the person, or for the model when a tool fails. `?` converts any standard error.
#[derive(Debug)]
pub struct Error(String);

impl Error {
    /// An error that says `message`.
    pub fn new(message: impl Into<String>) -> Self {
        Self(message.into())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl<E: std::error::Error + 'static> From<E> for Error {
    fn from(error: E) -> Self {
        use crate::raw::{model::ModelError, types::Refusal};

        // The generated types display as their `Debug`, which is no sentence for a person.
        let any: &dyn std::error::Error = &error;
        Self(match (any.downcast_ref(), any.downcast_ref()) {
            (
                Some(
                    ModelError::ContextTooLong(text)
                    | ModelError::SchemaMismatch(text)
                    | ModelError::Failed(text),
                ),
                _,
            )
            | (_, Some(Refusal::Denied(text) | Refusal::Invalid(text))) => text.clone(),
            _ => error.to_string(),
        })
    }
}

/// Returns early with an [`Error`] made like `format!`.
#[macro_export]
macro_rules! bail {
    ($($format:tt)*) => {
        return Err($crate::Error::new(format!($($format)*)))
    };
}
