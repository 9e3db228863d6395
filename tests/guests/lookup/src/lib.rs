//! The tool of the server benchmark: 2,048 bytes that depend on a key.

use bothy_sdk::{Result, Tool, json};
use serde::Deserialize;

const SIZE: usize = 2048;

#[derive(Deserialize)]
struct Args {
    key: String,
}

fn lookup(Args { key }: Args) -> Result<String> {
    let mut text = format!("{key} ").repeat(SIZE / (key.len() + 1) + 1);
    text.truncate(text.floor_char_boundary(SIZE));
    Ok(text)
}

bothy_sdk::tools![Tool::new(
    "lookup",
    "Looks up a key.",
    json!({"type": "object", "properties": {"key": {"type": "string"}}, "required": ["key"]}),
    lookup
)];
