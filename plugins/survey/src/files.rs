//! Listing and reading files through the computer's tools, which answer a page at a time.

use bothy_sdk::{Outcome, Part, Result, Status, ToolCall, Value, json, tools};

/// Files read in one batch.
const BATCH: usize = 32;
/// A larger file is data rather than something that a person wrote.
const MAX_FILE_SIZE: u64 = 1 << 20;

/// The path and size of each file below `folder`, in order of path.
pub fn list(folder: &str) -> Result<Vec<(String, u64)>> {
    let args = json!({"path": folder, "recursive": true});
    let first = tools::call("computer_list", args.clone())?;
    let listing = all_pages("computer_list", args, first.text(), usize::MAX)?;
    let file = |line: &str| {
        let (path, size) = line.rsplit_once('\t')?;
        Some((path.to_owned(), size.parse().ok()?))
    };
    Ok(listing.lines().filter_map(file).collect())
}

/// Splits `files` into at most `count` runs of neighbours that take about as long to read.
pub fn share_out(files: Vec<(String, u64)>, count: usize) -> Vec<Vec<String>> {
    let cost = |size: u64| size.min(MAX_FILE_SIZE) + 16_384;
    let total: u64 = files.iter().map(|(_, size)| cost(*size)).sum();
    let (mut shares, mut spent) = (vec![Vec::new(); count], 0);
    for (path, size) in files {
        shares[(spent * count as u64 / total) as usize].push(path);
        spent += cost(size);
    }
    shares.retain(|share| !share.is_empty());
    shares
}

/// Gives `visit` each file's text, or `None` for one that is not text or is too large.
pub fn read_each(paths: &[&str], mut visit: impl FnMut(&str, Option<&str>)) {
    for paths in paths.chunks(BATCH) {
        let call = |path| ToolCall::new("computer_read", json!({"path": path}));
        let outcomes = tools::batch(&paths.iter().map(call).collect::<Vec<_>>());
        for (path, Outcome { status, parts }) in paths.iter().zip(outcomes) {
            let text = match (status, <[Part; 1]>::try_from(parts)) {
                (Status::Ok, Ok([Part::Text(first)])) => {
                    let limit = MAX_FILE_SIZE as usize;
                    all_pages("computer_read", json!({"path": path}), first, limit).ok()
                }
                _ => None,
            };
            visit(path, text.as_deref());
        }
    }
}

/// Follows the `[more: offset=N]` lines from the first page on, up to `limit` bytes. Of a line that
/// is longer than a page, the start is enough to count it.
fn all_pages(tool: &str, mut args: Value, mut page: String, limit: usize) -> Result<String> {
    let mut text = String::new();
    loop {
        let is_cut = |line: &&str| line.starts_with("[line ") && line.contains(" goes on: read it");
        let mut lines: Vec<_> = page.split_inclusive('\n').filter(|line| !is_cut(line)).collect();
        let more = lines.last().and_then(|last| {
            let offset: u64 =
                last.strip_prefix("[more: offset=")?.strip_suffix(']')?.parse().ok()?;
            (args["offset"].as_u64() < Some(offset)).then_some(offset)
        });
        lines.truncate(lines.len() - usize::from(more.is_some()));
        text.extend(lines);
        let Some(offset) = more else { return Ok(text) };
        if text.len() > limit {
            bothy_sdk::bail!("too large");
        }
        args["offset"] = offset.into();
        page = tools::call(tool, args.clone())?.text();
    }
}
