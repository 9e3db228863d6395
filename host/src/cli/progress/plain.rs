//! [`Plain`]: one line for each thing that happens, for a pipe or a log.

use std::collections::HashMap;

use parking_lot::Mutex;

use super::{describe_call, describe_ending, describe_status};
use crate::cli::{output, text};
use crate::domain::{Ending, Event, Message, Observer, RUN_SUBAGENT, RunId, Status};

const WIDTH: usize = 160;

#[derive(Default)]
pub(in crate::cli) struct Plain(Mutex<State>);

#[derive(Default)]
struct State {
    labels: HashMap<RunId, String>,
    /// The top run's last words. If they turn out to be its answer, they go to standard output only.
    said: Option<String>,
    top: Option<RunId>,
}

impl Plain {
    pub fn flush(&self) {
        self.0.lock().said.take().into_iter().for_each(output::note);
    }
}

impl Observer for Plain {
    fn event(&self, run: &RunId, event: Event<'_>) {
        let mut state = self.0.lock();
        if let Event::Started { bot, parent, .. } = event {
            let label = if parent.is_some() {
                format!("subtask {}", state.labels.len())
            } else {
                bot.into()
            };
            state.labels.entry(run.clone()).or_insert(label);
            state.top.get_or_insert_with(|| run.clone());
        }
        let is_top = state.top.as_ref() == Some(run);
        let line = match event {
            Event::Ended(Ending::Done(_)) if is_top => return state.said = None,
            Event::Started { task, thread, .. } if !is_top => {
                format!(
                    "starts on thread {thread}: {}",
                    text::brief(task.lines().next().unwrap_or_default(), WIDTH)
                )
            }
            Event::Ended(ending) if !is_top => describe_ending(ending, WIDTH),
            Event::Retry { reason, wait } => {
                format!("retries in {:.1} s: {}", wait.as_secs_f32(), text::brief(reason, WIDTH))
            }
            Event::CallStarted { call, .. } if call.name != RUN_SUBAGENT => {
                describe_call(call, WIDTH)
            }
            Event::Message { entry, .. } => match &entry.message {
                _ if entry.summary_up_to.is_some() => "compacted the conversation".into(),
                Message::Tool { name, status, .. } if *status != Status::Ok => {
                    let line =
                        format!("{name} {}: {}", describe_status(*status), entry.message.text());
                    text::brief(&line, 2 * WIDTH)
                }
                Message::Assistant { text, .. } if is_top && !text.trim().is_empty() => {
                    let line =
                        format!("[{}] says: {}", state.labels[run], text::brief(text, 2 * WIDTH));
                    return state.said.replace(line).into_iter().for_each(output::note);
                }
                _ => return,
            },
            _ => return,
        };
        state.said.take().into_iter().for_each(output::note);
        output::note(format_args!("[{}] {line}", state.labels.get(run).map_or("", String::as_str)));
    }
}
