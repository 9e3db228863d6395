//! The tool [`list`].

use std::ops::ControlFlow;

use serde::Deserialize;

use super::walk::{Kind, walk};
use super::workspace::Workspace;
use super::{PAGE, Refusal};
use crate::domain::ToolOutput;

#[derive(Deserialize)]
pub struct Args {
    path: Option<String>,
    recursive: Option<bool>,
    offset: Option<usize>,
}

pub fn list(workspace: &Workspace, args: Args) -> Result<ToolOutput, Refusal> {
    let (mut text, mut index) = (String::new(), 0);
    workspace.at(args.path.as_deref().unwrap_or("."), |place| {
        walk(workspace, &place, args.recursive == Some(true), &mut |entry| {
            if index >= args.offset.unwrap_or(0) {
                let path = workspace.shown(entry.path);
                let line = match entry.kind {
                    Kind::File(size) | Kind::Link(size) => format!("{path}\t{size}\n"),
                    Kind::Folder | Kind::FolderLink => format!("{path}/\n"),
                };
                if !text.is_empty() && text.len() + line.len() > PAGE {
                    text += &format!("[more: offset={index}]");
                    return ControlFlow::Break(());
                }
                text += &line;
            }
            index += 1;
            ControlFlow::Continue(())
        })
    })?;
    Ok(ToolOutput::text(text))
}
