//! The tool [`search`]. A [`Search`] gathers the matching lines of one call.

use std::io::Read;
use std::ops::ControlFlow;
use std::path::Path;

use globset::{GlobBuilder, GlobMatcher};
use regex::{Regex, RegexBuilder};
use serde::Deserialize;

use super::media::without_bom;
use super::place::{MAX_FILE, Problem, open_file, read_rest};
use super::walk::{Entry, Kind, walk};
use super::workspace::Workspace;
use super::{PAGE, Refusal};
use crate::domain::ToolOutput;

const MAX_MATCHES: usize = 1000;

/// Bytes shown of a line, and how many of them come before the match in a longer one.
const MAX_LINE: usize = 500;
const LEAD: usize = 100;

/// Most binary files give themselves away this early, which saves reading the rest.
const HEAD: usize = 8 << 10;

#[derive(Deserialize)]
pub struct Args {
    pattern: String,
    path: Option<String>,
    glob: Option<String>,
    ignore_case: Option<bool>,
}

pub fn search(workspace: &Workspace, args: Args) -> Result<ToolOutput, Refusal> {
    let regex = RegexBuilder::new(&args.pattern)
        .case_insensitive(args.ignore_case == Some(true))
        .build()
        .map_err(|error| Refusal(format!("`pattern` is not a regular expression: {error}")))?;
    let glob = args.glob.as_deref().filter(|glob| !glob.is_empty()).map(matcher).transpose()?;
    let mut search = Search { workspace, regex, text: String::new(), matches: 0, unread: 0 };
    workspace.at(args.path.as_deref().unwrap_or("."), |place| {
        let chosen = |path: &Path| glob.as_ref().is_none_or(|glob| glob.is_match(path));
        walk(workspace, &place, true, &mut |entry| match entry.kind {
            Kind::File(1..) if chosen(entry.path) => search.file(&entry),
            _ => ControlFlow::Continue(()),
        })
    })?;
    let mut text = if search.matches == 0 { "[no matches]\n".into() } else { search.text };
    if search.unread > 0 {
        let (count, limit) = (search.unread, MAX_FILE >> 20);
        text += &format!("[files not searched, being unreadable or over {limit} MiB: {count}]\n");
    }
    Ok(ToolOutput::text(text))
}

/// Matches the end of a path, so that `*.md` and `docs/*.md` work from any folder.
fn matcher(glob: &str) -> Result<GlobMatcher, Refusal> {
    let anywhere = format!("**/{}", glob.trim_start_matches("./"));
    let built = GlobBuilder::new(&anywhere).literal_separator(true).build();
    Ok(built.map_err(|e| Refusal(format!("`glob` is not valid: {}.", e.kind())))?.compile_matcher())
}

struct Search<'a> {
    workspace: &'a Workspace<'a>,
    regex: Regex,
    text: String,
    matches: usize,
    unread: usize,
}

impl Search<'_> {
    fn file(&mut self, entry: &Entry) -> ControlFlow<()> {
        let bytes = self.contents(entry).inspect_err(|_| self.unread += 1).unwrap_or_default();
        // Masked first, or a pattern could ask about a secret one letter at a time.
        let bytes = self.workspace.secrets.mask_bytes(&bytes).unwrap_or(bytes);
        for (line, number) in without_bom(&String::from_utf8_lossy(&bytes)).lines().zip(1..) {
            if number % 64 == 0 && self.workspace.go_on().is_err() {
                return ControlFlow::Break(());
            }
            let Some(found) = self.regex.find(line) else { continue };
            let path = self.workspace.shown(entry.path);
            let line = format!("{path}:{number}:{}\n", excerpt(line, found.start()));
            if self.matches == MAX_MATCHES || self.text.len() + line.len() > PAGE {
                self.text += "[more matches: narrow the pattern, path or glob]\n";
                return ControlFlow::Break(());
            }
            self.text += &line;
            self.matches += 1;
        }
        ControlFlow::Continue(())
    }

    /// Nothing, for a binary file.
    fn contents(&self, entry: &Entry) -> Result<Vec<u8>, Problem> {
        let (file, size) = open_file(self.workspace, entry.folder, entry.name)?;
        let mut bytes = Vec::with_capacity(HEAD);
        (&file).take(HEAD as u64).read_to_end(&mut bytes)?;
        if bytes.len() == HEAD && !bytes.contains(&0) {
            bytes = read_rest(file, size, bytes)?;
        }
        Ok(if bytes.contains(&0) { Vec::new() } else { bytes })
    }
}

/// `line`, or the part around the match at `at` if it is long.
fn excerpt(line: &str, at: usize) -> String {
    let lead = if line.len() > MAX_LINE { at.saturating_sub(LEAD) } else { 0 };
    let start = line.floor_char_boundary(lead);
    let end = line.floor_char_boundary(start + MAX_LINE);
    let mark = |cut: bool| if cut { "…" } else { "" };
    format!("{}{}{}", mark(start > 0), &line[start..end], mark(end < line.len()))
}
