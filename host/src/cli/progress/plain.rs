//! [`Plain`]: one line for each thing that happens, for a pipe or a log.

use std::collections::{HashMap, HashSet};

use parking_lot::Mutex;

use super::{describe_call, describe_ending, describe_status};
use crate::cli::{output, text};
use crate::domain::{Ending, Event, Message, Observer, RUN_SUBAGENT, RunId, Status};

const WIDTH: usize = 160;

#[derive(Default)]
pub(in crate::cli) struct Plain(Mutex<State>);

#[derive(Default)]
struct State {
    /// The runs that have started and not ended.
    labels: HashMap<RunId, String>,
    subtasks: usize,
    /// A call that waits is started again when its run is resumed.
    calls: HashSet<(RunId, u32)>,
    /// The top run's last words. If they turn out to be its answer, they go to standard output only.
    said: Option<String>,
}

impl Plain {
    pub fn flush(&self) {
        self.0.lock().said.take().into_iter().for_each(output::note);
    }
}

impl Observer for Plain {
    fn event(&self, run: &RunId, event: Event<'_>) {
        let mut state = self.0.lock();
        let is_new = !state.labels.contains_key(run);
        if let (Event::Started(who), true) = (event, is_new) {
            let label =
                who.job.clone().or(who.is_top().then(|| who.bot().into())).unwrap_or_else(|| {
                    state.subtasks += 1;
                    format!("subtask {}", state.subtasks)
                });
            state.labels.insert(run.clone(), label);
        }
        let Some(label) = (match event {
            Event::Ended(_) => state.labels.remove(run),
            Event::Text(_) | Event::Reasoning(_) => None,
            _ => state.labels.get(run).cloned(),
        }) else {
            return;
        };
        let is_top = run.parent().is_none();
        let line = match event {
            Event::Ended(Ending::Done(_)) if is_top => return state.said = None,
            Event::Started(who) if is_new && !is_top => {
                format!(
                    "starts on thread {}: {}",
                    who.thread,
                    text::brief(who.task.lines().next().unwrap_or_default(), WIDTH)
                )
            }
            Event::Ended(ending) if !is_top => describe_ending(ending, WIDTH),
            Event::Retry { reason, wait } => {
                format!("retries in {:.1} s: {}", wait.as_secs_f32(), text::brief(reason, WIDTH))
            }
            Event::CallStarted { call, position }
                if call.name != RUN_SUBAGENT && state.calls.insert((run.clone(), position)) =>
            {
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
                    let line = format!("[{label}] says: {}", text::brief(text, 2 * WIDTH));
                    return state.said.replace(line).into_iter().for_each(output::note);
                }
                _ => return,
            },
            _ => return,
        };
        state.said.take().into_iter().for_each(output::note);
        output::note(format_args!("[{label}] {line}"));
    }
}
