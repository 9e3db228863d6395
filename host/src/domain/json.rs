//! How deep JSON nests, and reading what the host wrote itself.

use serde::de::DeserializeOwned;
use serde_json::Value;

/// Parses with no limit on nesting. What came from outside was within the parser's limit, but the
/// host's own wrapping can take it past that, and a row that cannot be read would spoil every listing.
pub fn read_own<T: DeserializeOwned>(json: &[u8]) -> serde_json::Result<T> {
    let mut parser = serde_json::Deserializer::from_slice(json);
    parser.disable_recursion_limit();
    T::deserialize(&mut parser)
}

/// How many levels lie below `value`.
pub fn depth(value: &Value) -> usize {
    let deepest = match value {
        Value::Array(items) => items.iter().map(depth).max(),
        Value::Object(fields) => fields.values().map(depth).max(),
        _ => None,
    };
    deepest.map_or(0, |below| below + 1)
}
