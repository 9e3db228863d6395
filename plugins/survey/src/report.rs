//! Writes a [`Tally`] as Markdown that also reads well as plain text.

use std::cmp::Reverse;

use crate::tally::{Count, Tally};

/// Kinds of file with a row of their own.
const ROWS: usize = 10;

pub fn markdown(folder: &str, tally: &Tally) -> String {
    let mut kinds: Vec<_> =
        tally.kinds.iter().map(|(kind, count)| (kind.as_str(), *count)).collect();
    kinds.sort_by_key(|(_, count)| Reverse(count.lines));
    let sum =
        |kinds: &[(&str, Count)]| kinds.iter().map(|k| k.1).fold(Count::default(), Count::plus);
    let total = sum(&kinds);
    if kinds.len() > ROWS {
        let rest = sum(&kinds.split_off(ROWS));
        kinds.push(("the rest", rest));
    }

    let folder = if folder == "." { "the workspace" } else { folder };
    let mut out = format!("# Survey of {folder}\n\n");
    out += &format!("Text files: {}, with {} lines.", total.files, total.lines);
    if tally.skipped > 0 {
        out += &format!(" Left out as binary, unreadable or over 1 MiB: {}.", tally.skipped);
    }
    out += "\n\n| Kind       |  Files |    Lines |    Blank | Share |\n";
    out += "|:-----------|-------:|---------:|---------:|------:|\n";
    for (kind, Count { files, lines, blank }) in kinds {
        let share = (lines as f64 * 100.0 / total.lines.max(1) as f64).round() as u8;
        out += &format!("| {kind:<10} | {files:>6} | {lines:>8} | {blank:>8} | {share:>4}% |\n");
    }

    out += "\n## Longest files\n\n";
    out.extend(tally.longest.iter().map(|(lines, path)| format!("- {path}: {lines} lines\n")));
    out += &format!("\n## Notes of unfinished work: {}\n", tally.note_count);
    if !tally.notes.is_empty() {
        out += "\n";
        out.extend(tally.notes.iter().map(|note| format!("- {note}\n")));
    }
    out
}
