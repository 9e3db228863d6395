//! [`Reply`]: reads the events of a Responses stream. A server may send an item in pieces, whole
//! when it is done, only in the final response, or in all three ways.

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::domain::Usage;
use crate::models::Finish;
use crate::models::draft::{Call, Draft};
use crate::models::failure::Failure;
use crate::models::layout::Slot;
use crate::models::refusal::Refusal;
use crate::models::stream::{Flow, Reader, Str, parse};

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Event<'a> {
    r#type: Str<'a>,
    output_index: Option<u64>,
    item_id: Str<'a>,
    delta: Option<&'a RawValue>,
    arguments: Option<&'a RawValue>,
    item: Option<&'a RawValue>,
    response: Option<&'a RawValue>,
    error: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Item<'a> {
    r#type: Str<'a>,
    id: Str<'a>,
    call_id: Str<'a>,
    name: Str<'a>,
    arguments: Option<&'a RawValue>,
    phase: Option<String>,
    encrypted_content: Str<'a>,
    content: Option<Vec<Words<'a>>>,
    summary: Option<Vec<Words<'a>>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Words<'a> {
    text: Str<'a>,
    refusal: Str<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Response<'a> {
    output: Option<Vec<&'a RawValue>>,
    error: Option<&'a RawValue>,
    incomplete_details: Value,
    usage: Value,
}

/// An item that has started.
struct Started {
    kind: Kind,
    index: Option<u64>,
    id: String,
    call_id: String,
    /// Its place in the draft's calls, or else in its slots.
    place: usize,
    /// How much of its kind of text the draft had before it.
    before: usize,
    done: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Message,
    Reasoning,
    Call,
}

/// The items of one reply.
pub struct Reply {
    items: Vec<Started>,
    /// The output limit that was sent.
    limit: Option<u64>,
}

impl Reader for Reply {
    fn event(&mut self, data: &str, draft: &mut Draft<'_>) -> Result<Flow, Failure> {
        let event: Event = parse(data)?;
        if event.error.is_some() || &*event.r#type == "error" {
            return Err(Refusal::in_stream(data).into());
        }
        let (delta, index) = (Str::of(event.delta), event.output_index);
        match event.r#type.strip_prefix("response.").unwrap_or_default() {
            "output_text.delta" => draft.say(&delta),
            "refusal.delta" => {
                draft.refused = true;
                draft.say(&delta);
            }
            "reasoning_summary_part.added" => draft.new_thought(),
            "reasoning_summary_text.delta" | "reasoning_text.delta" => draft.think(&delta),
            "function_call_arguments.delta" | "function_call_arguments.done" => {
                if let Some(at) = self.find(Kind::Call, index, &event.item_id, true) {
                    let args = &mut draft.calls[self.items[at].place].args;
                    args.push_str(&delta);
                    replace(args, &Str::of(event.arguments));
                }
            }
            "output_item.added" => self.item(event.item, index, false, draft)?,
            "output_item.done" => self.item(event.item, index, true, draft)?,
            end @ ("completed" | "incomplete" | "failed") => {
                self.end(end, parse(event.response.map_or("{}", RawValue::get))?, draft)?;
                return Ok(Flow::End);
            }
            _ => {}
        }
        Ok(Flow::More)
    }
}

impl Reply {
    /// A reader for a reply of at most `limit` tokens.
    pub fn new(limit: Option<u64>) -> Self {
        Self { items: Vec::new(), limit }
    }

    /// The item that an event is about: by id, then by index, then the latest if `or_latest`.
    fn find(&self, kind: Kind, index: Option<u64>, id: &str, or_latest: bool) -> Option<usize> {
        let open = || self.items.iter().enumerate().filter(|(_, it)| it.kind == kind && !it.done);
        let same_index = |it: &Started| index.is_some() && it.index == index;
        let same_id = |it: &Started| !id.is_empty() && (it.id == id || it.call_id == id);
        let found = open()
            .find(|(_, it)| same_id(it) && same_index(it))
            .or_else(|| open().find(|(_, it)| same_id(it)))
            .or_else(|| open().rfind(|(_, it)| same_index(it)))
            .or_else(|| open().next_back().filter(|_| or_latest));
        found.map(|(at, _)| at)
    }

    fn item(
        &mut self,
        raw: Option<&RawValue>,
        index: Option<u64>,
        done: bool,
        draft: &mut Draft<'_>,
    ) -> Result<(), Failure> {
        let raw = raw.map_or("{}", RawValue::get);
        let item: Item = parse(raw)?;
        let Some(kind) = item.kind() else { return Ok(()) };
        let id = if item.call_id.is_empty() { &item.id } else { &item.call_id };
        let known = self.find(kind, index, id, kind != Kind::Call || id.is_empty());
        let at = known.filter(|_| done).unwrap_or_else(|| self.start(kind, &item, index, draft));
        let started = &mut self.items[at];
        started.done = done;
        match kind {
            Kind::Call => {
                let call = &mut draft.calls[started.place];
                replace(&mut call.id, &item.call_id);
                replace(&mut call.name, &item.name);
                replace(&mut call.args, &Str::of(item.arguments));
            }
            Kind::Message if done => {
                if let Slot::Text { phase, .. } = &mut draft.slots[started.place] {
                    *phase = item.phase.or(phase.take());
                }
                if draft.text().len() == started.before {
                    for words in item.content.iter().flatten() {
                        draft.refused |= !words.refusal.is_empty();
                        draft.say(&words.text);
                        draft.say(&words.refusal);
                    }
                }
            }
            Kind::Reasoning if done => {
                if draft.reasoning().len() == started.before {
                    for words in item.summary.iter().chain(&item.content).flatten() {
                        draft.new_thought();
                        draft.think(&words.text);
                    }
                }
                // With neither, the item only points to state that the server did not store.
                let has_text = item.content.is_some_and(|content| !content.is_empty());
                if has_text || !item.encrypted_content.is_empty() {
                    draft.slots[started.place] = Slot::Opaque(parse(raw)?);
                }
            }
            Kind::Message | Kind::Reasoning => {}
        }
        Ok(())
    }

    fn start(&mut self, kind: Kind, item: &Item, index: Option<u64>, draft: &mut Draft) -> usize {
        // Text may have come in pieces for an item that was never announced.
        let unannounced = kind == Kind::Message && self.items.iter().all(|it| it.kind != kind);
        let (place, before) = match kind {
            Kind::Call => (draft.open_call(Call::default()), 0),
            Kind::Reasoning => {
                (draft.open_slot(Slot::Opaque(Value::Null)), draft.reasoning().len())
            }
            Kind::Message => {
                let place = draft.open_slot(Slot::Text { len: 0, phase: item.phase.clone() });
                (place, if unannounced { 0 } else { draft.text().len() })
            }
        };
        let (id, call_id) = (item.id.to_string(), item.call_id.to_string());
        self.items.push(Started { kind, index, id, call_id, place, before, done: false });
        self.items.len() - 1
    }

    fn end(&mut self, how: &str, response: Response, draft: &mut Draft) -> Result<(), Failure> {
        if let Some(error) = response.error {
            return Err(Refusal::in_stream(error.get()).into());
        }
        draft.finish = Some(match (how, response.incomplete_details["reason"].as_str()) {
            ("failed", _) => return Err(Failure::Broken("its reply ended in an error".into())),
            (_, Some("content_filter")) => Finish::Filtered,
            ("incomplete", _) | (_, Some("max_output_tokens")) => Finish::Length,
            _ => Finish::Stop,
        });
        let count = |path| response.usage.pointer(path).and_then(Value::as_u64).unwrap_or(0);
        draft.usage = Usage {
            input_tokens: count("/input_tokens"),
            cached_tokens: count("/input_tokens_details/cached_tokens"),
            output_tokens: count("/output_tokens"),
        };
        // llama.cpp calls a reply completed when the limit has cut it.
        if self.limit == Some(draft.usage.output_tokens) {
            draft.finish = Some(Finish::Length);
        }
        // Ids can differ here, so a kind that has had a finished item is not read again.
        let finished: Vec<_> = self.items.iter().filter(|it| it.done).map(|it| it.kind).collect();
        for (index, raw) in (0..).zip(response.output.into_iter().flatten()) {
            if parse::<Item>(raw.get())?.kind().is_some_and(|kind| !finished.contains(&kind)) {
                self.item(Some(raw), Some(index), true, draft)?;
                draft.check_size()?;
            }
        }
        Ok(())
    }
}

impl Item<'_> {
    fn kind(&self) -> Option<Kind> {
        match &*self.r#type {
            "message" => Some(Kind::Message),
            "reasoning" => Some(Kind::Reasoning),
            "function_call" => Some(Kind::Call),
            _ => None,
        }
    }
}

/// A later, whole value wins over what came before it, unless it is empty.
fn replace(field: &mut String, value: &str) {
    if !value.is_empty() {
        value.clone_into(field);
    }
}
