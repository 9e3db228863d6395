//! `bothy show`: a thread's transcript. Content is indented under the host's headings.

use anyhow::{Result, ensure};
use console::style;
use serde_json::{Value, json};

use super::{Exit, output, text};
use crate::domain::{Author, Ending, Entry, Mail, Message, Status, ThreadId, text_of};
use crate::store::{Placed, RunRecord, Store};

pub(super) async fn show(store: &Store, thread: &ThreadId, json: bool) -> Result<Exit> {
    let runs = store.runs_on(thread).await?;
    ensure!(!runs.is_empty(), "there is no thread {thread}; `bothy runs` lists them");
    let messages = store.messages(thread, 0..u32::MAX, u32::MAX).await?;
    if json {
        return output::print_json(&messages.iter().map(as_json).collect::<Vec<_>>())
            .map(|()| Exit::Done);
    }
    let (mut out, mut messages) = (Transcript::default(), messages.iter().peekable());
    for (index, run) in runs.iter().enumerate() {
        let end = runs.get(index + 1).map_or(u32::MAX, |next| next.start);
        while let Some((_, entry)) = messages.next_if(|(position, _)| *position < end) {
            out.message(entry);
        }
        out.end_of(run);
    }
    for queued in store.queued(thread).await? {
        out.section("person, queued", &text_of(&queued.parts));
    }
    output::print(out.0.trim_end()).map(|()| Exit::Done)
}

#[derive(Default)]
struct Transcript(String);

impl Transcript {
    fn message(&mut self, entry: &Entry) {
        let author = match entry.author {
            Author::Person => "person",
            Author::Model => "model",
            Author::Bot => "bot",
            Author::Host => "host",
            Author::Parent => "parent",
            Author::Mail => "mail",
        };
        match &entry.message {
            summary if let Some(up_to) = entry.summary_up_to => {
                self.section(&format!("summary of the first {up_to} messages"), &summary.text());
            }
            _ if let Some(json) = Mail::json_in(entry) => self.section(author, &json),
            Message::User { parts } => self.section(author, &text_of(parts)),
            Message::Assistant { text, calls, reasoning, .. } => {
                if !reasoning.is_empty() {
                    self.section("model, reasoning", reasoning);
                }
                if !text.is_empty() {
                    self.section(author, text);
                }
                calls.iter().for_each(|call| {
                    self.section(&format!("{author} calls {}", call.name), &call.args)
                });
            }
            Message::Tool { name, parts, status, .. } => {
                let verb = match status {
                    Status::Ok => "returns",
                    Status::Error => "fails",
                    Status::Denied => "is denied",
                    Status::Unknown => "was cut off",
                };
                self.section(&format!("{name} {verb}"), &text_of(parts));
            }
        }
    }

    fn end_of(&mut self, run: &RunRecord) {
        if !run.log.is_empty() {
            self.section("log", &run.log);
        }
        let why = if let Some(Ending::Failed(why)) = &run.ending { why.as_str() } else { "" };
        self.section(
            &format!("run {}: {}, {}", run.new.id, run.status, text::count(run.steps, "step")),
            why,
        );
        self.0.push('\n');
    }

    fn section(&mut self, heading: &str, content: &str) {
        self.0 += &format!("{}\n", style(text::brief(heading, 120)).bold());
        self.0.extend(text::prose(content).lines().map(|line| format!("    {line}\n")));
    }
}

fn as_json((position, entry): &Placed) -> Value {
    let mut fields = json!({"position": position, "author": entry.author});
    if let (Value::Object(fields), Value::Object(message)) = (&mut fields, json!(entry.message)) {
        fields.extend(message.into_iter().filter(|(key, _)| key != "echo"));
        fields.extend(entry.summary_up_to.map(|up_to| ("summaryUpTo".into(), up_to.into())));
    }
    fields
}
