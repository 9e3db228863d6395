//! [`Reply`]: reads the events of a Messages stream.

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
    index: Option<u64>,
    message: Option<Start>,
    content_block: Option<&'a RawValue>,
    delta: Option<Fields<'a>>,
    usage: Option<Tokens>,
    error: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Start {
    usage: Option<Tokens>,
}

/// The fields of every kind of block and delta.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Fields<'a> {
    r#type: Str<'a>,
    text: Str<'a>,
    thinking: Str<'a>,
    signature: Str<'a>,
    id: Str<'a>,
    name: Str<'a>,
    input: Option<&'a RawValue>,
    partial_json: Str<'a>,
    stop_reason: Str<'a>,
}

#[derive(Default, Deserialize)]
struct Tokens {
    input_tokens: Option<u64>,
    cache_creation_input_tokens: Option<u64>,
    cache_read_input_tokens: Option<u64>,
    output_tokens: Option<u64>,
}

/// Where a block's deltas go.
enum Block {
    /// A place in the draft's calls, and whether a delta has replaced the input it started with.
    Call { place: usize, streamed: bool },
    /// A place in the draft's slots.
    Thinking(usize),
}

/// The blocks and counts of one reply.
#[derive(Default)]
pub struct Reply {
    blocks: Vec<(Option<u64>, Block)>,
    tokens: Tokens,
}

impl Reader for Reply {
    fn event(&mut self, data: &str, draft: &mut Draft<'_>) -> Result<Flow, Failure> {
        let event: Event = parse(data)?;
        if event.error.is_some() {
            return Err(Refusal::in_stream(data).into());
        }
        if let Some(tokens) = event.usage.or(event.message.and_then(|start| start.usage)) {
            draft.usage = self.count(tokens);
        }
        match (&*event.r#type, event.content_block, event.delta) {
            ("content_block_start", Some(block), _) => {
                self.start(event.index, block.get(), draft)?
            }
            ("content_block_delta", _, Some(delta)) => self.extend(event.index, &delta, draft),
            ("message_delta", _, Some(delta)) if !delta.stop_reason.is_empty() => {
                draft.finish = Some(match &*delta.stop_reason {
                    "max_tokens" | "model_context_window_exceeded" => Finish::Length,
                    "refusal" => Finish::Filtered,
                    _ => Finish::Stop,
                });
            }
            ("message_stop", ..) => return Ok(Flow::End),
            _ => {}
        }
        Ok(Flow::More)
    }
}

impl Reply {
    fn start(&mut self, index: Option<u64>, raw: &str, draft: &mut Draft) -> Result<(), Failure> {
        let block: Fields = parse(raw)?;
        match &*block.r#type {
            "text" => {
                draft.open_slot(Slot::Text { len: 0, phase: None });
                draft.say(&block.text);
            }
            "thinking" | "redacted_thinking" => {
                let place = draft.open_slot(Slot::Opaque(parse(raw)?));
                self.blocks.push((index, Block::Thinking(place)));
                if &*block.r#type == "thinking" {
                    draft.new_thought();
                    draft.think(&block.thinking);
                }
            }
            "tool_use" => {
                let (id, name) = (block.id.to_string(), block.name.to_string());
                let args = Str::of(block.input).to_string();
                let place = draft.open_call(Call { id, index, name, args });
                self.blocks.push((index, Block::Call { place, streamed: false }));
            }
            _ => {}
        }
        Ok(())
    }

    fn extend(&mut self, index: Option<u64>, delta: &Fields<'_>, draft: &mut Draft<'_>) {
        draft.say(&delta.text);
        draft.think(&delta.thinking);
        match self.blocks.iter_mut().rfind(|(at, _)| index.is_none() || *at == index) {
            Some((_, Block::Call { place, streamed })) if !delta.partial_json.is_empty() => {
                let args = &mut draft.calls[*place].args;
                if !std::mem::replace(streamed, true) {
                    args.clear();
                }
                args.push_str(&delta.partial_json);
            }
            Some((_, Block::Thinking(place))) => {
                let Slot::Opaque(Value::Object(block)) = &mut draft.slots[*place] else { return };
                for (key, more) in [("thinking", &delta.thinking), ("signature", &delta.signature)]
                {
                    match block.get_mut(key) {
                        Some(Value::String(text)) => text.push_str(more),
                        _ => _ = block.insert(key.into(), more.to_string().into()),
                    }
                }
            }
            _ => {}
        }
    }

    /// Each report is a running total, but may leave out a count or give it as zero.
    fn count(&mut self, new: Tokens) -> Usage {
        let latest = |old: &mut Option<u64>, new: Option<u64>| {
            *old = new.filter(|&count| count > 0).or(*old);
            old.unwrap_or(0)
        };
        let old = &mut self.tokens;
        let fresh = latest(&mut old.input_tokens, new.input_tokens);
        let written = latest(&mut old.cache_creation_input_tokens, new.cache_creation_input_tokens);
        let cached_tokens = latest(&mut old.cache_read_input_tokens, new.cache_read_input_tokens);
        Usage {
            input_tokens: fresh.saturating_add(written).saturating_add(cached_tokens),
            cached_tokens,
            output_tokens: latest(&mut old.output_tokens, new.output_tokens),
        }
    }
}
