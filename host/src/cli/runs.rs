//! `bothy runs` and `stop`.

use anyhow::{Result, ensure};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{Exit, output, text};
use crate::domain::Ending;
use crate::store::{RunRecord, Store};

pub(super) async fn list(store: &Store, limit: u32, json: bool) -> Result<Exit> {
    let runs = store.recent_trees(limit).await?;
    if json {
        output::print_json(&runs.iter().map(as_json).collect::<Vec<_>>())?;
    } else if runs.is_empty() {
        output::note("There is no run yet.");
    } else {
        let heading = ["RUN", "THREAD", "BOT", "STATUS", "STEPS", "TOKENS", "STARTED", ""];
        output::print_table(heading, runs.iter().map(as_row).collect())?;
    }
    if runs.iter().filter(|run| run.new.parent.is_none()).count() >= limit.max(1) as usize {
        output::note(format_args!("These are the newest {limit} turns. --limit N lists more."));
    }
    Ok(Exit::Done)
}

pub(super) async fn stop(store: &Store, id: &str) -> Result<Exit> {
    let run = match store.run(&id.into()).await? {
        None => store.last_run(&id.into()).await?,
        run => run,
    };
    let Some(run) = run else { anyhow::bail!("there is no run {id}; `bothy runs` lists them") };
    let id = &run.new.id;
    if run.ending.is_some() {
        return output::print(&format!("Run {id} has ended already: {}.", run.status))
            .map(|()| Exit::Done);
    }
    let ended = crate::runs::stop(store, id).await?;
    ensure!(
        ended,
        "the process that has run {id} does not react; the run can start no more writes"
    );
    let status = store.run(id).await?.map_or(run.status, |run| run.status);
    output::print(&format!("Run {id} is {status}.")).map(|()| Exit::Done)
}

pub(super) fn local_time(time: Timestamp) -> String {
    time.to_zoned(jiff::tz::TimeZone::system()).strftime("%F %T").to_string()
}

fn error(run: &RunRecord) -> Option<&str> {
    if let Some(Ending::Failed(why)) = &run.ending { Some(why) } else { None }
}

fn as_row(run: &RunRecord) -> [String; 8] {
    let new = &run.new;
    let branch = new
        .depth
        .checked_sub(1)
        .map(|above| "  ".repeat(above as usize) + "└ ")
        .unwrap_or_default();
    [
        format!("{branch}{}", new.id),
        new.thread.to_string(),
        new.bot.clone(),
        run.status.to_string(),
        run.steps.to_string(),
        (run.usage.input_tokens + run.usage.output_tokens).to_string(),
        local_time(new.created_at),
        text::brief(error(run).or(new.inputs.task.as_deref()).unwrap_or_default(), 40),
    ]
}

fn as_json(run: &RunRecord) -> Value {
    let new = &run.new;
    let mut fields = json!({
        "id": new.id,
        "threadId": new.thread,
        "bot": new.bot,
        "depth": new.depth,
        "status": run.status,
        "parentRun": new.parent,
        "person": new.person,
        "initiator": new.initiator,
        "task": new.inputs.task,
        "steps": run.steps,
        "usage": run.usage,
        "error": error(run),
        "createdAt": new.created_at,
        "endedAt": run.ended_at,
        "componentDigest": format!("sha256:{}", new.component),
    });
    if let (Value::Object(fields), Value::Object(metadata)) = (&mut fields, json!(new.metadata)) {
        fields.extend(metadata);
        fields.retain(|_, value| !value.is_null());
    }
    fields
}
