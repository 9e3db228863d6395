//! `bothy runs` and `stop`.

use anyhow::Result;
use jiff::Timestamp;

use super::{Exit, output, text};
use crate::runs::Stopped;
use crate::store::{RunSummary, Store};

pub(super) async fn list(store: &Store, limit: u32, json: bool) -> Result<Exit> {
    let mut runs = store.recent_trees(limit).await?;
    // Each run under the one that started it, whatever was started in between.
    runs.sort_by_cached_key(|run| (run.new.turn.clone(), run.new.id.path()));
    let runs: Vec<RunSummary> = runs.into_iter().map(Into::into).collect();
    if json {
        output::print_json(&runs)?;
    } else if runs.is_empty() {
        output::note("There is no run yet.");
    } else {
        let heading = ["RUN", "THREAD", "BOT OR JOB", "STATUS", "STEPS", "TOKENS", "STARTED", ""];
        output::print_table(heading, runs.iter().map(as_row).collect())?;
    }
    if runs.iter().filter(|run| run.depth == 0).count() >= limit.max(1) as usize {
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
    let line = match (crate::runs::stop(store, id).await?, &run.ending) {
        (Stopped::Unheeded, _) => anyhow::bail!(
            "a process that has run {id} or its jobs does not react; they can start no more writes"
        ),
        (Stopped::Nothing, Some(_)) => format!("Run {id} has ended already: {}.", run.status),
        (Stopped::All, Some(_)) => {
            format!("Run {id} had ended. All that it left running is stopped.")
        }
        (_, None) => {
            format!("Run {id} is {}.", store.run(id).await?.map_or(run.status, |run| run.status))
        }
    };
    output::print(&line).map(|()| Exit::Done)
}

pub(super) fn local_time(time: Timestamp) -> String {
    time.to_zoned_datetime(jiff::tz::TimeZone::system()).strftime("%F %T").to_string()
}

fn as_row(run: &RunSummary) -> [String; 8] {
    let branch = run
        .depth
        .checked_sub(1)
        .map(|above| "  ".repeat(above as usize) + "└ ")
        .unwrap_or_default();
    [
        format!("{branch}{}", run.id),
        run.thread_id.to_string(),
        run.job.clone().unwrap_or_else(|| run.bot.clone()),
        run.status.to_string(),
        run.steps.to_string(),
        (run.usage.input_tokens + run.usage.output_tokens).to_string(),
        local_time(run.created_at),
        text::brief(run.error.as_ref().or(run.task.as_ref()).map_or("", String::as_str), 40),
    ]
}
