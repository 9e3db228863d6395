//! [`output_of`]: an MCP result as a [`ToolOutput`] of [`Part`]s.

use rmcp::model::{CallToolResult, ContentBlock, ResourceContents};
use serde_json::Value;

use crate::domain::{Blob, Part, ToolOutput};

pub fn output_of(result: CallToolResult) -> ToolOutput {
    let mut parts: Vec<Part> = result.content.into_iter().map(part_of).collect();
    if let Some(structured) = result.structured_content
        && !parts.iter().any(|part| repeats(part, &structured))
    {
        parts.push(Part::text(structured.to_string()));
    }
    ToolOutput { parts, is_error: result.is_error == Some(true) }
}

/// Servers are told to repeat a structured result as text, which would double its tokens. Some
/// wrap a plain text in an object of one field instead.
fn repeats(part: &Part, structured: &Value) -> bool {
    let Part::Text { text } = part else { return false };
    let fields = structured.as_object().filter(|fields| fields.len() == 1);
    let wrapped = fields.and_then(|fields| fields.values().next());
    wrapped.is_some_and(|value| value == text)
        || serde_json::from_str(text).is_ok_and(|v: Value| v == *structured || Some(&v) == wrapped)
}

fn part_of(block: ContentBlock) -> Part {
    match block {
        ContentBlock::Text(text) => Part::text(text.text),
        ContentBlock::Image(image) => binary("image".into(), image.mime_type, image.data),
        ContentBlock::Audio(audio) => binary("audio".into(), audio.mime_type, audio.data),
        ContentBlock::Resource(embedded) => match embedded.resource {
            ResourceContents::TextResourceContents { uri, text, .. } => {
                Part::text(format!("[resource {uri}]\n{text}"))
            }
            ResourceContents::BlobResourceContents { uri, mime_type, blob, .. } => {
                binary(uri, mime_type.unwrap_or_else(|| "application/octet-stream".into()), blob)
            }
            _ => Part::text("[a resource of an unknown kind]"),
        },
        ContentBlock::ResourceLink(link) => {
            let about = link.description.map(|text| format!(" {text}")).unwrap_or_default();
            Part::text(format!("[link {}: {}]{about}", link.name, link.uri))
        }
        _ => Part::text("[content of an unknown kind]"),
    }
}

fn binary(name: String, media_type: String, base64: String) -> Part {
    match Blob::from_base64(base64) {
        Ok(data) if media_type.starts_with("image/") => Part::Image { media_type, data },
        Ok(data) => Part::File { name, media_type, data },
        Err(_) => Part::text(format!("[{name}, {media_type}: not valid base64]")),
    }
}
