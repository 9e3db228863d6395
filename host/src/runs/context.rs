//! What the model is shown: which messages, under which instructions, and roughly how many tokens.

use std::sync::Arc;

use super::thread::Thread;
use crate::domain::{Author, Entry, Message, Surface};

/// The standing advice on `run_subagent`. It goes only where that tool is offered.
pub(super) const ORCHESTRATION: &str = "Hand work of more than two or three tool calls, or with much \
    reading, to a subagent with `run_subagent`. It sees nothing of this conversation, so write a \
    self-contained task and say what answer you want. Split only parts that are independent, start \
    them in one reply (5 at most in a turn), and do not redo their work. If one returns \
    `handedBack`, make those calls yourself, and the user will be asked.";

/// Told to a child that has used up its steps.
pub(super) const WRAP_UP: &str = "You have no tool calls left. Answer now with what you have, and \
    say what is unfinished.";

/// Told to a check-in, which nobody is watching.
pub(super) const CHECK_IN: &str = "This is a scheduled check-in. You can only read, and nobody can \
    answer a question. If you find work to be done, leave it with `suggest_task`.";

const SUMMARY: &str = "The earlier part of this conversation, summarised:";
const BYTES_PER_TOKEN: usize = 4;
const TOKENS_PER_BLOB: usize = 1000;

/// Told to the job `name`, which is the last of `ancestry`.
pub(super) fn as_job(name: &str, ancestry: &[String]) -> String {
    let parent = ancestry.iter().nth_back(1).map_or("", String::as_str);
    format!(
        "You are the job `{name}`. Your task and later messages come from your parent, `{parent}`, \
        and your replies go to it. Make your last reply a complete report."
    )
}

/// The thread as the model sees it: the summary, then what follows, less the Bot's own calls.
/// The application's `note` goes before this turn's input, which leaves the rest to the cache.
pub(super) fn messages(thread: &Thread, mut note: Option<Arc<Entry>>) -> Vec<Arc<Entry>> {
    let summary = thread.summary().map(|entry| {
        let text = format!("{SUMMARY}\n\n{}", entry.message.text());
        Arc::new(Entry::new(Author::Bot, Message::user(text)))
    });
    let mut messages: Vec<_> = summary.into_iter().collect();
    let mut hidden_until = 0;
    for (position, entry) in thread.read(thread.start()..thread.end()) {
        messages.extend(note.take_if(|_| position >= thread.input_range().start));
        let calls = entry.message.calls().len() as u32;
        if entry.author == Author::Bot && calls > 0 {
            hidden_until = position + calls + 1;
        }
        if position >= hidden_until && entry.summary_up_to.is_none() {
            messages.push(entry.clone());
        }
    }
    messages
}

/// The client's context and state. They go in the user's place, so a client writes no instruction.
pub(super) fn application_note(surface: &Surface) -> Option<Arc<Entry>> {
    let mut lines: Vec<_> = surface
        .context
        .iter()
        .map(|item| format!("{}: {}", item.description, item.value))
        .collect();
    if !surface.state.is_null() && surface.state.as_object().is_none_or(|state| !state.is_empty()) {
        lines.push(format!("Its state: {}", surface.state));
    }
    let text = (!lines.is_empty())
        .then(|| format!("From the user's application:\n{}", lines.join("\n")))?;
    Some(Arc::new(Entry::new(Author::Host, Message::user(text))))
}

/// The instructions that are not empty, a paragraph each.
pub(super) fn instructions<'a>(all: impl IntoIterator<Item = Option<&'a str>>) -> String {
    all.into_iter().flatten().filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n\n")
}

/// A guess, on the low side, which the provider's own counts then correct.
pub(super) fn tokens(instructions: &str, messages: &[Arc<Entry>]) -> u64 {
    let of = |Entry { message, .. }: &Entry| {
        message.text_size() / BYTES_PER_TOKEN + message.blobs().count() * TOKENS_PER_BLOB
    };
    (instructions.len() / BYTES_PER_TOKEN + messages.iter().map(|entry| of(entry)).sum::<usize>())
        as u64
}
