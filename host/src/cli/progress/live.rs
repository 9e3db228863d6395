//! [`Live`]: the tree of what is running, redrawn each frame. Events only change its state, so a
//! burst of them costs one drawing.

use std::collections::{HashMap, HashSet};
use std::time::Instant;

use console::{Term, truncate_str};

use indicatif::ProgressBar;
use parking_lot::Mutex;

use super::node::{Node, RECENT, WIDTH, margins, paint, tail};
use super::{FRAME, describe_call};
use crate::cli::{output, text};
use crate::domain::{Entry, Event, Message, Observer, RUN_SUBAGENT, RunId, Status, Who};

const SPINNER: [char; 10] = ['⠋', '⠙', '⠹', '⠸', '⠼', '⠴', '⠦', '⠧', '⠇', '⠏'];

pub(in crate::cli) struct Live(Mutex<State>);

struct State {
    /// Standard output is the terminal too, so the top run's words go there as they come.
    streams: bool,
    began: Instant,
    hint: Option<&'static str>,
    /// Those that have not ended.
    runs: HashMap<RunId, Node>,
    /// What has happened since the last frame and stays on the screen.
    finished: Vec<Line>,
    /// Whether the reply in progress has been streamed, and its last, unfinished line.
    streaming: Option<String>,
    /// The top runs whose last words are an answer, and on the screen.
    showed_answer: HashSet<RunId>,
}

enum Line {
    Step(String),
    Words(String),
}

impl Live {
    pub fn new(streams: bool) -> Self {
        let (runs, finished) = Default::default();
        Self(Mutex::new(State {
            streams,
            began: Instant::now(),
            hint: None,
            runs,
            finished,
            streaming: None,
            showed_answer: HashSet::new(),
        }))
    }

    pub fn showed_answer(&self, run: &RunId) -> bool {
        self.0.lock().showed_answer.contains(run)
    }

    pub fn hint(&self, hint: &'static str) {
        self.0.lock().hint = Some(hint);
    }

    pub fn draw(&self, area: &ProgressBar) {
        let (height, width) = Term::stderr().size();
        let (finished, tree) = {
            let mut state = self.0.lock();
            (std::mem::take(&mut state.finished), state.tree(height.into(), width.into()))
        };
        area.set_message(tree);
        if !finished.is_empty() {
            area.suspend(|| print(finished, width.into()));
        }
    }

    pub fn finish(&self, area: &ProgressBar) {
        area.finish_and_clear();
        let mut state = self.0.lock();
        print(std::mem::take(&mut state.finished), Term::stderr().size().1.into());
    }
}

fn print(lines: Vec<Line>, width: usize) {
    for line in lines {
        match line {
            Line::Step(step) => output::note(truncate_str(&step, width.saturating_sub(1), "…")),
            Line::Words(words) => _ = output::print(&text::prose(&words)),
        }
    }
}

impl Observer for Live {
    fn event(&self, run: &RunId, event: Event<'_>) {
        let mut state = self.0.lock();
        if let Event::Started(who) = event {
            state.meet(run, who);
        }
        let (is_top, Some(node)) = (run.parent().is_none(), state.runs.get_mut(run)) else {
            return;
        };
        match event {
            Event::Started(_) => node.parked = false,
            Event::Paused => node.parked = true,
            Event::Used(_) | Event::State(_) => {}
            Event::Thinking { .. } => node.model = Some(("thinking", String::new())),
            Event::Reasoning(more) => node.model_wrote("thinking", more),
            Event::Text(more) => {
                node.model_wrote("writing", more);
                if is_top && state.streams {
                    state.stream(run, more);
                }
            }
            Event::Retry { reason, wait } => {
                node.model = Some(("waiting to retry", String::new()));
                if is_top {
                    state.end_stream();
                }
                let line = format!(
                    "↻ retrying in {:.1} s: {}",
                    wait.as_secs_f32(),
                    text::brief(reason, WIDTH)
                );
                state.finished.push(Line::Step(paint().yellow().apply_to(line).to_string()));
            }
            Event::CallStarted { position, call } => {
                // A call that waits is started again when its run is resumed.
                let is_new = call.name == RUN_SUBAGENT
                    || node.calls.insert(position, describe_call(call, WIDTH)).is_none();
                node.steps += u32::from(is_new);
            }
            Event::Message { position, entry } => state.message(run, is_top, position, entry),
            Event::Ended(ending) => {
                let lines = (!is_top).then(|| node.ending(ending));
                state.finished.extend(lines.into_iter().flatten().map(Line::Step));
                state.runs.remove(run);
                if is_top {
                    state.end_stream();
                }
            }
        }
    }
}

impl State {
    /// Adds `run`, and any ancestors of it that are parked.
    fn meet(&mut self, run: &RunId, who: &Who) {
        let task = who.task.lines().find(|line| !line.trim().is_empty());
        let title = match (&who.job, task) {
            (Some(job), Some(task)) => format!("{job}: {task}"),
            (_, task) => task.unwrap_or(who.bot()).into(),
        };
        let node = self
            .runs
            .entry(run.clone())
            .or_insert_with(|| Node { parked: true, ..Node::default() });
        if task.is_some() || node.title.is_empty() {
            node.title = text::brief(&title, 70);
            node.kind = if who.job.is_none() && task.is_some() { "Subtask:" } else { "Job" };
        }
        if let Some((parent, above)) =
            run.parent().zip(who.parent()).filter(|(_, above)| !above.is_top())
        {
            self.meet(&parent, &above);
        }
    }
    fn message(&mut self, run: &RunId, is_top: bool, position: u32, entry: &Entry) {
        let Some(node) = self.runs.get_mut(run) else { return };
        let step = match &entry.message {
            _ if entry.summary_up_to.is_some() => {
                paint().dim().apply_to("≡ compacted the conversation").to_string()
            }
            Message::Tool { name, status: Status::Ok, .. } if name == RUN_SUBAGENT => return,
            Message::Tool { name, status, .. } => {
                let call = node.calls.remove(&position).unwrap_or_else(|| text::brief(name, 64));
                match status {
                    Status::Ok => format!(
                        "{} {}",
                        paint().green().apply_to('✓'),
                        paint().dim().apply_to(call)
                    ),
                    _ => {
                        let why = text::brief(&entry.message.text(), WIDTH);
                        format!(
                            "{} {} {}",
                            paint().red().apply_to('✗'),
                            truncate_str(&call, 48, "…"),
                            paint().red().apply_to(why)
                        )
                    }
                }
            }
            Message::Assistant { text, calls, .. } => {
                node.model = None;
                if is_top && self.streams {
                    if self.streaming.is_none() {
                        self.stream(run, text);
                    }
                    self.end_stream();
                    if calls.is_empty() && !text.is_empty() {
                        self.showed_answer.insert(run.clone());
                    } else {
                        self.showed_answer.remove(run);
                    }
                }
                return;
            }
            Message::User { .. } => return,
        };
        if is_top {
            self.finished.push(Line::Step(step));
        } else {
            node.recent.push_back(step);
            node.recent.drain(..node.recent.len().saturating_sub(RECENT));
        }
    }

    fn stream(&mut self, run: &RunId, more: &str) {
        if self.streaming.is_none() && !more.is_empty() {
            let speaker = self.runs.get(run).map(|top| top.title.as_str()).unwrap_or_default();
            self.finished.push(Line::Step(
                paint().cyan().bold().apply_to(format!("{speaker} says:")).to_string(),
            ));
        }
        let line = self.streaming.get_or_insert_default();
        let searched = line.len();
        line.push_str(more);
        if let Some(end) = more.rfind('\n') {
            let whole = line.drain(..=searched + end).collect();
            self.finished.push(Line::Words(whole));
        }
    }

    fn end_stream(&mut self) {
        self.finished
            .extend(self.streaming.take().filter(|rest| !rest.is_empty()).map(Line::Words));
    }

    fn tree(&self, height: usize, width: usize) -> String {
        let elapsed = self.began.elapsed();
        let spinner = paint()
            .cyan()
            .apply_to(SPINNER[(elapsed.as_millis() / FRAME.as_millis()) as usize % SPINNER.len()])
            .to_string();
        let (top, mut lines) =
            (self.runs.iter().find(|(run, _)| run.parent().is_none()), Vec::new());
        let mut children: Vec<_> = self.runs.iter().map(|(run, node)| (run.path(), node)).collect();
        children.retain(|((_, calls), _)| !calls.is_empty());
        children.sort_by(|(a, _), (b, _)| a.cmp(b));
        let time = format!(" · {} s", elapsed.as_secs());
        let below = if children.is_empty() { "  " } else { "│ " };
        match top {
            Some((_, top)) => lines.extend(top.lines(
                ["", below],
                &spinner,
                &time,
                RECENT,
                self.streaming.is_some(),
                width,
            )),
            None if children.is_empty() => lines.push(format!("{spinner} Starting")),
            None => {
                let hint = self.hint.map(|hint| format!(" · {hint}")).unwrap_or_default();
                lines.push(format!("{spinner} Jobs{}", paint().dim().apply_to(time + &hint)));
            }
        }
        let depths: Vec<_> = children.iter().map(|((_, calls), _)| calls.len()).collect();
        // Children give up their steps before any is left out.
        let room = (height * 2 / 3).saturating_sub(lines.len());
        let steps = (room / children.len().max(1)).saturating_sub(1).min(RECENT);
        let shown = if children.len() > room { room.saturating_sub(1) } else { children.len() };
        for (index, (_, node)) in children.iter().enumerate().take(shown) {
            let [branch, below] = margins(&depths[index..]);
            lines.extend(node.lines([&branch, &below], &spinner, "", steps, false, width));
        }
        lines.extend(
            (shown < children.len()).then(|| format!("… and {} more", children.len() - shown)),
        );
        let fitted =
            lines.iter().map(|line| truncate_str(line, width.saturating_sub(1), "…").into_owned());
        let unfinished = self.streaming.as_deref().filter(|line| !line.is_empty());
        let unfinished = unfinished
            .map(|line| text::prose(tail(line, width * height / 3)).replace('\t', "    "));
        unfinished.into_iter().chain(fitted).collect::<Vec<_>>().join("\n")
    }
}
