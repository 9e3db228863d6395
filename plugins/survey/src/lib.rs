//! Reports on a folder with no model. The top run lists the files and shares them out, each subtask
//! reads its share, and the top run adds up their answers.
//!
//! A word of the prompt that ends in `/` names the folder. With the word "save", a subtask tries to
//! write the report. That needs a yes, so it is handed back, and the top run asks the person.

mod files;
mod report;
mod tally;

use bothy_sdk::subtasks::{self, Report, Subtask};
use bothy_sdk::{Answer, Result, ToolCall, Turn, bail, json, tools};

use tally::Tally;

/// A run may start five subtasks, and one is kept for saving.
const READERS: usize = 4;
const DEFAULT_FILE: &str = "survey.md";

fn run(turn: Turn) -> Result<Answer> {
    let text = turn.text();
    if turn.is_subtask() { work(&text) } else { lead(&text) }
}

fn lead(prompt: &str) -> Result<Answer> {
    let words = || prompt.split_whitespace().map(|word| word.trim_end_matches([',', '.', '!']));
    let folder = words().find(|word| word.ends_with('/')).unwrap_or(".");
    let reading = |share: Vec<String>| {
        let task = match &share[..] {
            [first, .., last] => format!("Read {} files, {first} to {last}", share.len()),
            _ => format!("Read {}", share.concat()),
        };
        let task = format!("{task}\n{}", share.join("\n"));
        Subtask::new(task, "their tally, as JSON")
    };
    let shares = files::share_out(files::list(folder)?, READERS);
    let mut total = Tally::default();
    for report in subtasks::run(&shares.into_iter().map(reading).collect::<Vec<_>>())? {
        match report {
            Report::Answered { answer } => total.merge(serde_json::from_value(answer)?),
            Report::Failed { error } => bail!("a subtask failed: {error}"),
            Report::HandedBack { .. } => bail!("a rule asks before reading, which subtasks cannot"),
        }
    }
    let mut report = report::markdown(folder, &total);
    if words().any(|word| word.eq_ignore_ascii_case("save")) {
        let path = words().find(|word| word.ends_with(".md")).unwrap_or(DEFAULT_FILE);
        report += &match save(path, &report) {
            Ok(()) => format!("\nSaved as {path}."),
            Err(why) => format!("\nNot saved. {why}"),
        };
    }
    Ok(report.into())
}

fn save(path: &str, report: &str) -> Result<()> {
    match subtasks::run(&[Subtask::new(format!("Write {path}\n{report}"), "done")])?.pop() {
        Some(Report::HandedBack { handed_back, .. }) => {
            let calls: Vec<ToolCall> = handed_back.into_iter().map(Into::into).collect();
            tools::batch(&calls).into_iter().try_for_each(|outcome| outcome.ok().map(drop))
        }
        Some(Report::Failed { error }) => bail!("{error}"),
        _ => Ok(()),
    }
}

/// A task's first line says what to do, and the rest is what to do it with.
fn work(task: &str) -> Result<Answer> {
    let (order, material) = task.split_once('\n').unwrap_or((task, ""));
    if let Some(path) = order.strip_prefix("Write ") {
        tools::call("computer_write", json!({"path": path, "content": material}))?;
        return Ok("done".into());
    }
    let mut tally = Tally::default();
    files::read_each(&material.lines().collect::<Vec<_>>(), |path, text| tally.add(path, text));
    Answer::json(&tally)
}

bothy_sdk::bot!(run, |manifest| manifest.needs_tool("computer_list").needs_tool("computer_read"));
