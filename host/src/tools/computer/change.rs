//! The tools [`write`] and [`edit`]. Neither loses a secret that the Bot saw only as a mask, and
//! neither answers in a way that depends on its value.

use serde::Deserialize;

use super::Refusal;
use super::media::text_of;
use super::place::{MAX_FILE, Problem};
use super::workspace::Workspace;
use crate::domain::{MASK, Secrets, ToolOutput};

#[derive(Deserialize)]
pub struct WriteArgs {
    path: String,
    content: String,
}

pub fn write(workspace: &Workspace, args: WriteArgs) -> Result<ToolOutput, Refusal> {
    workspace.at(&args.path, |mut place| {
        if args.path.ends_with('/') {
            return Err(Problem::Folder);
        }
        match place.file_name() {
            Ok(_) | Err(Problem::Missing) => place.make_folders()?,
            Err(problem) => return Err(problem),
        }
        let _lock = place.lock(workspace)?;
        if place.found.is_some()
            && args.content.contains(MASK)
            && workspace.secrets.mask_bytes(&place.read(workspace)?).is_some()
        {
            let fix = "Edit the other lines instead";
            return Err(Problem::Other(format!("holds a secret that {MASK} would replace. {fix}")));
        }
        place.replace(workspace, args.content.as_bytes())?;
        let path = workspace.shown(&place.path);
        Ok(ToolOutput::text(format!("Wrote {} bytes to {path}.", args.content.len())))
    })
}

#[derive(Deserialize)]
pub struct EditArgs {
    path: String,
    old: String,
    new: String,
    all: Option<bool>,
}

pub fn edit(workspace: &Workspace, args: EditArgs) -> Result<ToolOutput, Refusal> {
    if args.old.is_empty() {
        return Err(Refusal("`old` is empty. Give the text to replace.".into()));
    }
    workspace.at(&args.path, |place| {
        let _lock = place.lock(workspace)?;
        let text = text_of(place.read(workspace)?)?;
        let (text, count) = edited(&text, &args, workspace.secrets)?;
        place.replace(workspace, text.as_bytes())?;
        let (path, plural) = (workspace.shown(&place.path), if count == 1 { "" } else { "s" });
        Ok(ToolOutput::text(format!("Made {count} replacement{plural} in {path}.")))
    })
}

/// The new text, and the number of replacements.
fn edited(text: &str, args: &EditArgs, secrets: &Secrets) -> Result<(String, usize), Problem> {
    // Models write `\n` whatever the file has.
    let crlf = text.contains("\r\n") && text.matches("\r\n").count() == text.matches('\n').count();
    let fit = |s: &str| if crlf { s.replace("\r\n", "\n").replace('\n', "\r\n") } else { s.into() };
    let (old, new): (String, String) = (fit(&args.old), fit(&args.new));

    let runs = runs(text, secrets)?;
    let count: usize = runs.iter().map(|run| run.open.matches(&old).count()).sum();
    let overlaps = runs.iter().any(|run| run.open.find(&old) != run.open.rfind(&old));
    if count == 0 {
        let note = if runs.len() > 1 { ". Lines that hold a secret cannot be edited" } else { "" };
        return Err(Problem::Other(format!(
            "does not contain `old`, which must match exactly{note}"
        )));
    }
    if (count > 1 || overlaps) && args.all != Some(true) {
        let fix = "Add some of the text around it, or set `all`";
        return Err(Problem::Other(format!("contains `old` {} times. {fix}", count.max(2))));
    }
    // Before it is built: a short call could ask for terabytes.
    if count.saturating_mul(new.len()) as u64 > MAX_FILE {
        return Err(Problem::Other(format!("would be larger than {} MiB", MAX_FILE >> 20)));
    }
    Ok((runs.iter().map(|run| run.open.replace(&old, &new) + run.sealed).collect(), count))
}

/// Lines that may be edited, then one that holds a secret and is not even searched.
struct Run<'a> {
    open: &'a str,
    sealed: &'a str,
}

fn runs<'a>(text: &'a str, secrets: &Secrets) -> Result<Vec<Run<'a>>, Problem> {
    let (mut runs, mut start) = (Vec::new(), 0);
    if let Some(masked) = secrets.mask_bytes(text.as_bytes()) {
        let (mut by_line, mut at) = (Vec::<u8>::with_capacity(masked.len()), 0);
        for line in text.split_inclusive('\n') {
            let masked_line = secrets.mask_bytes(line.as_bytes());
            if masked_line.is_some() {
                runs.push(Run { open: &text[start..at], sealed: line });
                start = at + line.len();
            }
            by_line.extend(masked_line.as_deref().unwrap_or(line.as_bytes()));
            at += line.len();
        }
        if by_line != masked {
            return Err(Problem::Other(
                "holds a secret of several lines, so it cannot be edited".into(),
            ));
        }
    }
    runs.push(Run { open: &text[start..], sealed: "" });
    Ok(runs)
}
