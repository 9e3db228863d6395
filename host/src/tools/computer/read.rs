//! The tool [`read`].

use serde::Deserialize;

use super::media::{media_part, text_of, without_bom};
use super::place::Problem;
use super::workspace::Workspace;
use super::{PAGE, Refusal};
use crate::domain::ToolOutput;

#[derive(Deserialize)]
pub struct Args {
    path: String,
    offset: Option<usize>,
    limit: Option<usize>,
    skip: Option<usize>,
}

pub fn read(workspace: &Workspace, args: Args) -> Result<ToolOutput, Refusal> {
    workspace.at(&args.path, |place| {
        let (bytes, name) = (place.read(workspace)?, place.file_name()?.to_string_lossy());
        if let Some(part) = media_part(&name, &bytes, workspace.secrets)? {
            return Ok(ToolOutput { parts: vec![part], is_error: false });
        }
        let text = workspace.secrets.mask(text_of(bytes)?);
        page(without_bom(&text), &args).map(ToolOutput::text)
    })
}

/// The lines that `args` asks for, or as many as fit.
fn page(text: &str, args: &Args) -> Result<String, Problem> {
    let first = args.offset.unwrap_or(1).max(1);
    let wanted = text.split_inclusive('\n').zip(1..).skip(first - 1);
    let mut wanted = wanted.take(args.limit.unwrap_or(usize::MAX).max(1));
    let Some((line, _)) = wanted.next() else {
        let past = || Problem::Other(format!("has only {} lines", text.lines().count()));
        return if first == 1 { Ok(String::new()) } else { Err(past()) };
    };
    let start = line.floor_char_boundary(args.skip.unwrap_or(0));
    let end = line.floor_char_boundary(start + PAGE);
    let mut page = line[start..end].to_owned();
    if end < line.len() {
        page += &format!("\n[line {first} goes on: read it with offset={first} skip={end}]\n");
    }
    for (line, number) in wanted {
        if page.len() + line.len() > PAGE {
            return Ok(format!("{page}[more: offset={number}]"));
        }
        page += line;
    }
    Ok(page)
}
