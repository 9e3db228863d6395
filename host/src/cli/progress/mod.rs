//! [`Progress`]: what the person sees while a turn runs. On a terminal that is a live tree above
//! which finished steps pile up; anywhere else it is plain lines.

mod echo;
mod live;
mod node;
mod plain;

use std::io::{self, IsTerminal};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

use super::text;
use crate::domain::{Ending, Observer, RunId, Status, ToolCall};
use echo::EchoOff;
use live::Live;
use plain::Plain;

const FRAME: Duration = Duration::from_millis(80);
/// Loading that takes less than this is not worth a line.
const NOTICEABLE: Duration = Duration::from_millis(400);

pub(super) enum Progress {
    Live(Arc<Live>),
    Plain(Arc<Plain>),
}

impl Progress {
    pub fn new() -> Self {
        if can_redraw() {
            Self::Live(Arc::new(Live::new(io::stdout().is_terminal())))
        } else {
            Self::Plain(Arc::default())
        }
    }

    pub fn observer(&self) -> Arc<dyn Observer> {
        match self {
            Self::Live(live) => live.clone(),
            Self::Plain(plain) => plain.clone(),
        }
    }

    /// Whether the answer of the top `run` has been streamed to standard output already.
    pub fn showed_answer(&self, run: &RunId) -> bool {
        matches!(self, Self::Live(live) if live.showed_answer(run))
    }

    /// Says what a key does while only jobs are running.
    pub fn hint(&self, hint: &'static str) {
        if let Self::Live(live) = self {
            live.hint(hint);
        }
    }

    /// Keeps the display current while `work` goes on, and leaves the screen free afterwards.
    pub async fn during<T>(&self, work: impl Future<Output = T>) -> T {
        let live = match self {
            Self::Live(live) => live,
            Self::Plain(plain) => {
                let result = work.await;
                plain.flush();
                return result;
            }
        };
        let _quiet = EchoOff::new();
        let (area, mut work) = (area("{msg}"), pin!(work));
        loop {
            match tokio::time::timeout(FRAME, &mut work).await {
                Err(_) => live.draw(&area),
                Ok(result) => {
                    live.finish(&area);
                    return result;
                }
            }
        }
    }

    /// Shows a spinner if starting a Bot's servers or compiling it takes a while.
    pub async fn while_loading<T>(bot: &str, work: impl Future<Output = T>) -> T {
        let mut work = pin!(work);
        if !can_redraw() {
            return work.await;
        }
        if let Ok(result) = tokio::time::timeout(NOTICEABLE, &mut work).await {
            return result;
        }
        let spinner =
            area("{spinner:.cyan} {msg}").with_message(format!("Starting {bot} and its tools"));
        spinner.enable_steady_tick(FRAME);
        work.await
    }
}

fn can_redraw() -> bool {
    io::stderr().is_terminal() && std::env::var_os("TERM").is_some_and(|kind| kind != "dumb")
}

/// The part of the screen that is redrawn. It is cleared when dropped.
fn area(template: &str) -> ProgressBar {
    ProgressBar::new_spinner()
        .with_style(ProgressStyle::with_template(template).expect("a fixed template"))
}

fn describe_call(call: &ToolCall, width: usize) -> String {
    text::brief(&format!("{:.64} {:.1000}", call.name, call.args), width)
}

fn describe_status(status: Status) -> &'static str {
    match status {
        Status::Ok => "ok",
        Status::Error => "failed",
        Status::Denied => "denied",
        Status::Unknown => "cut off",
    }
}

fn describe_ending(ending: &Ending, width: usize) -> String {
    let line = match ending {
        Ending::Done(answer) => format!("answered: {answer}"),
        Ending::Failed(why) => format!("failed: {why}"),
        Ending::Stopped => "stopped".into(),
        Ending::HandedBack { actions, .. } => {
            let tools: Vec<_> = actions.iter().map(|action| action.tool.as_str()).collect();
            format!("handed back: {}", tools.join(", "))
        }
    };
    text::brief(&line, width)
}
