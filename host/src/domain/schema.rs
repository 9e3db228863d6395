//! [`Schema`]: a compiled JSON Schema whose complaints a model or a person can act on.

use jsonschema::Validator;
use serde_json::Value;

/// How many mismatches are named.
const NAMED: usize = 5;
const MAX_TEXT: usize = 256 << 10;

/// A JSON Schema. It never fetches a `$ref`.
pub struct Schema {
    source: Value,
    validator: Validator,
}

impl Schema {
    /// Compiles `source`, or says what is wrong with it.
    pub fn new(source: Value) -> Result<Self, String> {
        let validator = jsonschema::validator_for(&source).map_err(|error| error.to_string())?;
        Ok(Self { source, validator })
    }

    /// Compiles a schema that a guest wrote.
    pub fn parse(text: &str) -> Result<Self, String> {
        if text.len() > MAX_TEXT {
            return Err("it is over 256 KiB".into());
        }
        Self::new(serde_json::from_str(text).map_err(|error| error.to_string())?)
    }

    /// The schema as JSON.
    pub fn source(&self) -> &Value {
        &self.source
    }

    /// Says where `value` does not fit. The text does not repeat the value, which may be huge.
    pub fn check(&self, value: &Value) -> Result<(), String> {
        if self.validator.is_valid(value) {
            return Ok(());
        }
        let mismatches = self.validator.iter_errors(value).take(NAMED).map(|error| {
            let place = match error.instance_path().as_str().strip_prefix('/') {
                Some(path) => format!("`{path}`"),
                None => "the value".into(),
            };
            error.masked_with(place).to_string()
        });
        Err(mismatches.collect::<Vec<_>>().join("; "))
    }
}
