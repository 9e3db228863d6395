//! Shows a request for a yes.
//!
//! Everything that the Bot wrote stands behind a bar, wrapped by us so that no line of it starts at
//! the margin. The host's facts come last, where long arguments cannot scroll them away.

use console::{Term, measure_text_width};
use jiff::Timestamp;
use serde_json::Value;

use super::text;
use crate::store::{Approval, ApprovalStatus};

const BAR: &str = "  │ ";
const BLOCK: &str = "  │   ┆ ";

/// The lines that show `approval` on `terminal`.
pub(super) fn describe(approval: &Approval, terminal: &Term) -> String {
    let (request, style) = (&approval.request, terminal.style());
    let width = usize::from(terminal.size_checked().map_or(100, |(_, columns)| columns)).max(20);
    let mut lines = vec![
        style.clone().yellow().bold().apply_to(format!("Request {}", approval.id)).to_string(),
        "  Arguments, as the Bot wrote them:".into(),
    ];
    lines.extend(arguments(&request.args, width));
    let mut fact =
        |label: &str, value: &str| lines.push(format!("  {label:<8}{}", text::exact(value)));
    fact("Tool", &request.key.tool);
    fact("Bot", &request.ancestry.join(" > "));
    request.job.iter().for_each(|job| fact("Job", job));
    fact("Rule", &request.rule.split_whitespace().collect::<Vec<_>>().join(" "));
    fact("Thread", request.thread_id.as_str());
    match approval.status {
        ApprovalStatus::Pending => {
            approval.supervisor().into_iter().for_each(|bot| {
                fact("With", &format!("the supervisor {bot}; you may answer first"))
            });
            fact("Expires", &format!("in {}", time_until(approval.expires_at)))
        }
        settled => fact("Status", &settled.to_string()),
    }
    lines.join("\n")
}

fn arguments(args: &Value, width: usize) -> Vec<String> {
    let mut lines = Vec::new();
    for (key, value) in args.as_object().into_iter().flatten() {
        let plain = !key.is_empty() && key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        let key = if plain { key.clone() } else { Value::from(key.as_str()).to_string() };
        match value {
            Value::String(block) if block.contains('\n') => {
                wrap(&mut lines, BAR, &format!("{key}:"), width);
                block
                    .split('\n')
                    .for_each(|line| wrap(&mut lines, BLOCK, &line.replace('\t', "→   "), width));
            }
            _ => {
                let short = value.to_string();
                let shown = if short.len() > width { format!("{value:#}") } else { short };
                format!("{key}: {shown}")
                    .lines()
                    .for_each(|line| wrap(&mut lines, BAR, line, width));
            }
        }
    }
    if lines.is_empty() { vec![format!("{BAR}(none)")] } else { lines }
}

/// A line that goes on is marked, so that its rest cannot pass for another argument.
fn wrap(lines: &mut Vec<String>, margin: &str, line: &str, width: usize) {
    let (mut row, mut used) = (margin.to_owned(), measure_text_width(margin));
    for c in text::exact(line).chars() {
        let columns =
            if c.is_ascii() { 1 } else { measure_text_width(c.encode_utf8(&mut [0; 4])).max(1) };
        if used + columns >= width {
            lines.push(std::mem::replace(&mut row, format!("{margin}↪ ")));
            used = measure_text_width(&row);
        }
        row.push(c);
        used += columns;
    }
    lines.push(row);
}

fn time_until(deadline: Timestamp) -> String {
    match deadline.duration_since(Timestamp::now()).as_secs().max(0) {
        seconds @ ..120 => format!("{seconds} s"),
        seconds @ ..7200 => format!("{} min", (seconds + 30) / 60),
        seconds => format!("{} h", (seconds + 1800) / 3600),
    }
}
