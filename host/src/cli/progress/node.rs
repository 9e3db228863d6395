//! [`Node`]: one run of the live tree, and the lines that show it.

use std::collections::{BTreeMap, VecDeque};

use console::Style;

use super::describe_ending;
use crate::cli::text;
use crate::domain::Ending;

/// How many of a run's steps are shown under it, at most.
pub(super) const RECENT: usize = 3;
/// Lines are cut to the terminal's width when they are drawn.
pub(super) const WIDTH: usize = 400;

#[derive(Default)]
pub(super) struct Node {
    pub title: String,
    /// What stands before its title once it has ended.
    pub kind: &'static str,
    pub steps: u32,
    /// The calls in flight, by the position of their result.
    pub calls: BTreeMap<u32, String>,
    pub recent: VecDeque<String>,
    /// What the model is doing, and the end of what it has written.
    pub model: Option<(&'static str, String)>,
    pub parked: bool,
}

pub(super) fn paint() -> Style {
    Style::new().for_stderr()
}

/// What stands before a child's title and before its steps. `depths` start with its own.
pub(super) fn margins(depths: &[usize]) -> [String; 2] {
    let goes_on = |level: usize| depths[1..].iter().find(|&&depth| depth <= level) == Some(&level);
    let rail = |level| if goes_on(level) { "│  " } else { "   " };
    let above: String = (1..depths[0]).map(rail).collect();
    let branch = if goes_on(depths[0]) { "├─ " } else { "└─ " };
    [format!("{above}{branch}"), format!("{above}{}{:.2}", rail(depths[0]), rail(depths[0] + 1))]
}

impl Node {
    /// Its title, and under that up to `steps` lines.
    pub fn lines(
        &self,
        [branch, below]: [&str; 2],
        spinner: &str,
        time: &str,
        steps: usize,
        hide_model: bool,
        width: usize,
    ) -> Vec<String> {
        let (spinner, waiting) = if self.parked { ("◦", " · waiting") } else { (spinner, "") };
        let facts =
            paint().dim().apply_to(format!("· {}{waiting}{time}", text::count(self.steps, "step")));
        let doing = self
            .doing(spinner, steps, hide_model, width)
            .into_iter()
            .map(|line| format!("{below}{line}"));
        [format!("{branch}{spinner} {} {facts}", self.title)].into_iter().chain(doing).collect()
    }
    pub fn model_wrote(&mut self, verb: &'static str, more: &str) {
        let before = self
            .model
            .take()
            .filter(|(was, _)| *was == verb)
            .map(|(_, text)| text)
            .unwrap_or_default();
        self.model = Some((verb, tail(&(before + more), WIDTH).into()));
    }

    /// Its last few steps, finished or not.
    fn doing(&self, spinner: &str, steps: usize, hide_model: bool, width: usize) -> Vec<String> {
        let mut lines: Vec<_> = self.recent.iter().cloned().collect();
        lines.extend(self.calls.values().take(RECENT).map(|call| format!("{spinner} {call}")));
        if let Some((verb, written)) = self.model.as_ref().filter(|_| !hide_model) {
            let written = text::brief(tail(written, width.saturating_sub(24)), WIDTH);
            lines.push(paint().dim().apply_to(format!("{verb}… {written}")).to_string());
        }
        lines.split_off(lines.len().saturating_sub(steps))
    }

    pub fn ending(&self, ending: &Ending) -> [String; 2] {
        let mark = match ending {
            Ending::Done(_) => paint().green().apply_to('✓'),
            Ending::HandedBack { .. } => paint().yellow().apply_to('↩'),
            Ending::Failed(_) | Ending::Stopped => paint().red().apply_to('✗'),
        };
        let steps = paint().dim().apply_to(format!("· {}", text::count(self.steps, "step")));
        [
            format!("{mark} {} {} {steps}", self.kind, self.title),
            paint().dim().apply_to(format!("  └ {}", describe_ending(ending, WIDTH))).to_string(),
        ]
    }
}

pub(super) fn tail(text: &str, bytes: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(bytes))..]
}
