//! A team that needs no model. The lead starts an auditor and a writer. The auditor has a searcher
//! find lines and mails a summary to its sibling, the writer, which saves it.

use std::collections::BTreeMap;
use std::time::Duration;

use bothy_sdk::jobs::{self, Decision};
use bothy_sdk::mail::{self, News};
use bothy_sdk::{Answer, Result, Turn, Value, bail, json, tools};

const FILE: &str = "loose-ends.md";
const HOUR: Duration = Duration::from_secs(3600);

fn run(turn: Turn) -> Result<Answer> {
    match turn.settings::<Value>()?["role"].as_str() {
        Some("lead") => lead(&turn.text()),
        Some("auditor") => auditor(serde_json::from_str(&turn.text())?),
        Some("searcher") => {
            Ok(tools::call("computer_search", json!({"pattern": turn.text()}))?.text().into())
        }
        _ => writer(),
    }
}

fn lead(pattern: &str) -> Result<Answer> {
    let writer = jobs::spawn("writer", "Save what the auditor sends you.")?;
    jobs::spawn("auditor", json!([pattern, writer]).to_string())?;
    let mut reports = BTreeMap::new();
    while reports.len() < 2 {
        for mail in mail::wait(HOUR)?.mail {
            match mail.news {
                // The host refuses a yes to anything that the lead could not do itself.
                News::Approval { approval_id, .. } => {
                    _ = jobs::decide(&approval_id, Decision::Allow, None)
                        .or_else(|_| jobs::decide(&approval_id, Decision::Escalate, None));
                }
                News::Result(report) => _ = reports.insert(mail.from, report.ok()?.text()),
                _ => {}
            }
        }
    }
    Ok(reports.into_values().collect::<Vec<_>>().join("\n").into())
}

fn auditor((pattern, writer): (String, String)) -> Result<Answer> {
    let found = jobs::ask("searcher", &pattern)?.text();
    let mut files = BTreeMap::<&str, u32>::new();
    for (file, _) in
        found.lines().filter(|line| !line.starts_with('[')).filter_map(|line| line.split_once(':'))
    {
        *files.entry(file).or_default() += 1;
    }
    let list: String = files.iter().map(|(file, lines)| format!("- {file}: {lines}\n")).collect();
    mail::send(&writer, &format!("# Lines that match `{pattern}`\n\n{list}"))?;
    Ok(format!("Files that match: {}.", files.len()).into())
}

fn writer() -> Result<Answer> {
    let Some(News::Message { message }) = mail::wait(HOUR)?.mail.pop().map(|mail| mail.news) else {
        bail!("the auditor sent nothing")
    };
    tools::call("computer_write", json!({"path": FILE, "content": message}))?;
    Ok(format!("Saved as {FILE}.").into())
}

bothy_sdk::bot!(run, |manifest| manifest.settings(json!({
    "type": "object",
    "required": ["role"],
    "properties": {"role": {"enum": ["lead", "auditor", "searcher", "writer"]}},
})));
