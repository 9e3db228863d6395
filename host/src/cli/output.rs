//! Writing to the two streams. Results go to standard output, and all else to standard error.

use std::io::{self, ErrorKind, Write};

use anyhow::{Context, Result};
use console::{measure_text_width, style};
use serde::Serialize;

use super::text;

/// Prints `safe` text and a line break. A reader that has had enough, like `head`, is no error.
pub(super) fn print(safe: &str) -> Result<()> {
    match writeln!(io::stdout().lock(), "{}", safe.strip_suffix('\n').unwrap_or(safe)) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write to standard output"),
    }
}

pub(super) fn print_json<T: Serialize>(items: &[T]) -> Result<()> {
    print(&text::exact(&serde_json::to_string(items)?))
}

/// Prints rows of safe cells in columns, under a heading.
pub(super) fn print_table<const N: usize>(
    heading: [&str; N],
    rows: Vec<[String; N]>,
) -> Result<()> {
    let heading = heading.map(|cell| style(cell).bold().to_string());
    print(&columns(&[vec![heading], rows].concat(), "").join("\n"))
}

/// Lines up rows of safe cells.
pub(super) fn columns<const N: usize>(rows: &[[String; N]], indent: &str) -> Vec<String> {
    let widths: [usize; N] = std::array::from_fn(|i| {
        rows.iter().map(|row| measure_text_width(&row[i])).max().unwrap_or(0)
    });
    let line = |row: &[String; N]| {
        let cell = |(cell, width): (&String, usize)| {
            cell.clone() + &" ".repeat(width - measure_text_width(cell))
        };
        format!(
            "{indent}{}",
            row.iter().zip(widths).map(cell).collect::<Vec<_>>().join("  ").trim_end()
        )
    };
    rows.iter().map(line).collect()
}

/// Writes `safe` text and a line break to standard error, in one piece.
pub(super) fn note(safe: impl std::fmt::Display) {
    _ = io::stderr().write_all(format!("{safe}\n").as_bytes());
}

pub(super) fn warning(message: &str) {
    note(format_args!(
        "{} {}",
        style("warning:").for_stderr().yellow().bold(),
        text::prose(message)
    ));
}

/// Later lines are indented, so that a Bot's error cannot pass for the host's next words.
pub(super) fn error(message: &str) {
    let message = text::prose(message.strip_prefix("error: ").unwrap_or(message).trim_end())
        .replace('\n', "\n  ");
    note(format_args!("{} {message}", style("error:").for_stderr().red().bold()));
}
