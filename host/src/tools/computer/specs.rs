//! The computer's tools as a model sees them: a [`Listed`] each.

use std::sync::{Arc, LazyLock};

use serde_json::{Value, json};

use crate::config::ComputerConfig;
use crate::domain::ToolSpec;
use crate::tools::Listed;

pub const METHODS: [&str; 7] = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"];

static FILE_TOOLS: LazyLock<Arc<[Listed]>> = LazyLock::new(|| {
    let path = json!({ "type": "string", "description": "Relative to the workspace." });
    let (string, boolean) = (json!({ "type": "string" }), json!({ "type": "boolean" }));
    let from = |min: u8, text| json!({ "type": "integer", "minimum": min, "description": text });
    let list = tool(
        "list",
        "Lists a folder of the workspace, by default the top one: `path<TAB>bytes` for a file, \
         `path/` for a folder. `recursive` goes into every folder and honours .gitignore.",
        json!({ "path": path, "recursive": boolean, "offset": from(0, "Entries to skip.") }),
        &[],
    );
    let read = tool(
        "read",
        "Reads a text file, an image or a PDF of the workspace. A long text ends in a line \
         `[more: offset=N]`: read again with that offset.",
        json!({
            "path": path,
            "offset": from(1, "The first line, from 1."),
            "limit": from(1, "The most lines."),
            "skip": from(0, "Bytes to skip of a very long first line."),
        }),
        &["path"],
    );
    let search = tool(
        "search",
        "Finds the lines that match a regular expression in the workspace's text files, as \
         `path:line:text`. Honours .gitignore. `glob`, such as `*.md`, chooses the files.",
        json!({ "pattern": string, "path": path, "glob": string, "ignore_case": boolean }),
        &["pattern"],
    );
    let write = tool(
        "write",
        "Creates or replaces a text file of the workspace, with any missing folders.",
        json!({ "path": path, "content": string }),
        &["path", "content"],
    );
    let edit = tool(
        "edit",
        "Replaces the text `old` with `new` in a file of the workspace. `old` must occur exactly \
         once, unless `all` is true.",
        json!({ "path": path, "old": string, "new": string, "all": boolean }),
        &["path", "old", "new"],
    );
    let reads =
        [list, read, search].map(|t| Listed { read_hint: true, idempotent_hint: true, ..t });
    reads.into_iter().chain([write, edit]).collect()
});

/// The tools of a computer with `config`.
pub fn listed(config: &ComputerConfig) -> Arc<[Listed]> {
    let hosts = config.hosts.patterns();
    if hosts.is_empty() {
        return FILE_TOOLS.clone();
    }
    let fetch = tool(
        "fetch",
        &format!("Sends an HTTP request, by default a GET. It reaches only {}.", hosts.join(", ")),
        json!({
            "url": { "type": "string" },
            "method": { "type": "string", "enum": METHODS },
            "headers": { "type": "object", "additionalProperties": { "type": "string" } },
            "body": { "type": "string" },
        }),
        &["url"],
    );
    FILE_TOOLS.iter().cloned().chain([fetch]).collect()
}

fn tool(name: &str, description: &str, properties: Value, required: &[&str]) -> Listed {
    let schema = json!({
        "type": "object",
        "properties": properties,
        "required": required,
        "additionalProperties": false,
    });
    let spec = ToolSpec { name: name.into(), description: description.into(), schema };
    Listed { spec, read_hint: false, idempotent_hint: false }
}
