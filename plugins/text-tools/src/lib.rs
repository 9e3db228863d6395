//! An example tool plugin: counting, which models do badly.

use bothy_sdk::{Result, Tool, Value, json};
use serde::Deserialize;

#[derive(Deserialize)]
struct Args {
    text: String,
}

fn count(Args { text }: Args) -> Result<Value> {
    Ok(json!({
        "lines": text.lines().count(),
        "words": text.split_whitespace().count(),
        "characters": text.chars().count(),
    }))
}

fn schema() -> Value {
    json!({"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]})
}

bothy_sdk::tools![
    Tool::new("count", "Counts the lines, words and characters of a text.", schema(), count)
        .read_only()
];
