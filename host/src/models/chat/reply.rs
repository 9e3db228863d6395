//! [`Reply`]: reads the chunks of a Chat Completions stream.

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::calls::Fragment;
use crate::domain::Usage;
use crate::models::Finish;
use crate::models::draft::Draft;
use crate::models::failure::Failure;
use crate::models::refusal::Refusal;
use crate::models::stream::{Flow, Reader, Str, parse};

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Chunk<'a> {
    object: Str<'a>,
    choices: Option<Vec<Choice<'a>>>,
    usage: Option<Tokens>,
    error: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Choice<'a> {
    delta: Option<Change<'a>>,
    finish_reason: Str<'a>,
    error: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Change<'a> {
    content: Option<&'a RawValue>,
    refusal: Str<'a>,
    reasoning: Str<'a>,
    reasoning_content: Str<'a>,
    reasoning_details: Option<Vec<Value>>,
    extra_content: Option<Value>,
    tool_calls: Option<Vec<Fragment<'a>>>,
}

/// An item of content that comes as an array.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Item<'a> {
    text: Str<'a>,
    thinking: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Tokens {
    prompt_tokens: Option<u64>,
    completion_tokens: Option<u64>,
    total_tokens: Option<u64>,
    prompt_tokens_details: Option<Cached>,
}

#[derive(Deserialize)]
struct Cached {
    cached_tokens: Option<u64>,
}

/// What a reply has brought for its echo.
#[derive(Default)]
pub struct Reply {
    /// DeepSeek and Kimi want reasoning back in the field that it came in.
    reasoning_content: bool,
    /// OpenRouter's reasoning blocks.
    details: Vec<Value>,
    /// Gemini's signatures: of the message, and of each call.
    extra: Option<Value>,
    call_extras: Vec<Value>,
}

impl Reader for Reply {
    fn event(&mut self, data: &str, draft: &mut Draft<'_>) -> Result<Flow, Failure> {
        if data.starts_with('[') {
            return Err(Refusal::in_stream(data).into());
        }
        let chunk: Chunk = parse(data)?;
        if chunk.error.is_some() || &*chunk.object == "error" {
            return Err(Refusal::in_stream(data).into());
        }
        if let Some(tokens) = chunk.usage {
            draft.usage = tokens.into();
        }
        let Some(choice) = chunk.choices.into_iter().flatten().next() else {
            return Ok(Flow::More);
        };
        if let Some(error) = choice.error {
            return Err(Refusal::in_stream(error.get()).into());
        }
        if let Some(change) = choice.delta {
            self.apply(change, draft)?;
        }
        let finish = match &*choice.finish_reason {
            "" => return Ok(Flow::More),
            "error" => return Err(Failure::Broken("its reply ended in an error".into())),
            "length" | "model_length" | "max_tokens" => Finish::Length,
            "content_filter" => Finish::Filtered,
            _ => Finish::Stop,
        };
        // The chunk with the usage may say "stop" after the real reason.
        if matches!(draft.finish, None | Some(Finish::Stop)) {
            draft.finish = Some(finish);
        }
        Ok(Flow::More)
    }

    fn echo(&mut self, draft: &mut Draft<'_>) -> Option<Value> {
        let Self { reasoning_content, mut details, extra, mut call_extras } = std::mem::take(self);
        if draft.is_cut() {
            // OpenRouter files a call's signature under the call's id.
            let of_call = |detail: &Value| draft.calls.iter().any(|call| detail["id"] == *call.id);
            details.retain(|detail| !of_call(detail));
            call_extras.clear();
        }
        let fields = [
            ("reasoning_content", reasoning_content.then_some(Value::Bool(true))),
            ("reasoning_details", (!details.is_empty()).then_some(details.into())),
            ("extra_content", extra),
            ("calls", (!call_extras.is_empty()).then_some(call_extras.into())),
        ];
        let echo: Map<_, _> =
            fields.into_iter().filter_map(|(key, value)| Some((key.into(), value?))).collect();
        (!echo.is_empty()).then(|| echo.into())
    }
}

impl Reply {
    fn apply(&mut self, change: Change<'_>, draft: &mut Draft<'_>) -> Result<(), Failure> {
        // A server that fills both fields puts the same text in each.
        if change.reasoning_content.is_empty() {
            draft.think(&change.reasoning);
        } else {
            self.reasoning_content = true;
            draft.think(&change.reasoning_content);
        }
        content(change.content, false, draft)?;
        draft.refused |= !change.refusal.is_empty();
        draft.say(&change.refusal);
        change.reasoning_details.into_iter().flatten().for_each(|piece| self.detail(piece));
        self.extra = change.extra_content.or(self.extra.take());
        for fragment in change.tool_calls.into_iter().flatten() {
            if let (Some(place), Some(extra)) = (fragment.add_to(draft), fragment.extra_content) {
                self.call_extras.resize(draft.calls.len(), Value::Null);
                self.call_extras[place] = extra;
            }
            draft.check_size()?;
        }
        Ok(())
    }

    /// Joins a piece to its block, because the signature covers the block's whole text.
    fn detail(&mut self, piece: Value) {
        let Value::Object(piece) = piece else { return };
        let continues = |last: &Map<String, Value>| {
            ["type", "index"].iter().all(|&key| last.get(key) == piece.get(key))
                && !piece.contains_key("data")
                && last.get("signature").and_then(Value::as_str).is_none_or(str::is_empty)
        };
        match self.details.last_mut() {
            Some(Value::Object(last)) if continues(last) => {
                for (key, value) in piece {
                    match (last.get_mut(&key), value) {
                        (_, Value::Null) => {}
                        (Some(Value::String(old)), Value::String(new))
                            if key == "text" || key == "summary" =>
                        {
                            old.push_str(&new);
                        }
                        (_, value) => _ = last.insert(key, value),
                    }
                }
            }
            _ => self.details.push(piece.into()),
        }
    }
}

/// Adds content that is a string or, from Mistral, an array with the reasoning one level down.
fn content(raw: Option<&RawValue>, thinking: bool, draft: &mut Draft<'_>) -> Result<(), Failure> {
    let add = if thinking { Draft::think } else { Draft::say };
    match raw.map(RawValue::get) {
        Some(array) if array.starts_with('[') => {
            for item in parse::<Vec<Item>>(array)? {
                if !thinking {
                    content(item.thinking, true, draft)?;
                }
                add(draft, &item.text);
            }
        }
        Some(string) => add(draft, &parse::<Str>(string)?),
        None => {}
    }
    Ok(())
}

impl From<Tokens> for Usage {
    fn from(tokens: Tokens) -> Self {
        let input_tokens = tokens.prompt_tokens.unwrap_or(0);
        // Gemini and xAI count reasoning only in the total.
        let rest = tokens.total_tokens.unwrap_or(0).saturating_sub(input_tokens);
        Self {
            input_tokens,
            cached_tokens: tokens.prompt_tokens_details.and_then(|d| d.cached_tokens).unwrap_or(0),
            output_tokens: tokens.completion_tokens.unwrap_or(0).max(rest),
        }
    }
}
