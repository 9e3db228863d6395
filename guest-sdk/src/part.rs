//! Ways into and out of a list of [`Part`]s.

use crate::{Part, Value};

/// Content for a message or a tool's result. Text, JSON and parts all convert to it.
pub struct Parts(pub Vec<Part>);

impl From<Vec<Part>> for Parts {
    fn from(parts: Vec<Part>) -> Self {
        Self(parts)
    }
}

impl From<String> for Parts {
    fn from(text: String) -> Self {
        Self(vec![Part::Text(text)])
    }
}

impl From<&str> for Parts {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl From<Value> for Parts {
    fn from(value: Value) -> Self {
        value.to_string().into()
    }
}

/// The text parts, joined by line breaks. Images and files are left out.
pub fn text_of(parts: &[Part]) -> String {
    let texts = parts.iter().filter_map(|part| match part {
        Part::Text(text) => Some(text.as_str()),
        Part::Image(_) | Part::File(_) => None,
    });
    texts.collect::<Vec<_>>().join("\n")
}
