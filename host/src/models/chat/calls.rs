//! Joins the [`Fragment`]s of streamed tool calls. Servers leave out, repeat and reuse ids, indexes
//! and names, so no one of them says where a fragment belongs.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::models::draft::{Call, Draft};
use crate::models::stream::Str;

/// One item of a chunk's `tool_calls`.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct Fragment<'a> {
    id: Str<'a>,
    index: Option<i64>,
    function: Option<Function<'a>>,
    /// Holds Gemini's signature.
    pub extra_content: Option<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Function<'a> {
    name: Str<'a>,
    arguments: Option<&'a RawValue>,
}

impl Fragment<'_> {
    /// Adds this to its call and gives that call's place, unless it says nothing at all.
    pub fn add_to(&self, draft: &mut Draft<'_>) -> Option<usize> {
        let (id, index) = (&*self.id, self.index.and_then(|index| index.try_into().ok()));
        let name = self.function.as_ref().map_or("", |function| &function.name);
        let args = Str::of(self.function.as_ref().and_then(|function| function.arguments));
        let place = match find(&draft.calls, id, index, name) {
            Some(place) if is_repeat(&draft.calls[place], id, name, &args) => return Some(place),
            Some(place) if !is_next(&draft.calls[place], id, index, name, &args) => place,
            _ if id.is_empty() && name.is_empty() && args.is_empty() => return None,
            _ => draft.open_call(Call { index, ..Call::default() }),
        };
        let call = &mut draft.calls[place];
        if call.id.is_empty() {
            call.id.push_str(id);
        }
        // Most servers send the name once, llama.cpp in every chunk, and a few in pieces.
        if call.name != name {
            call.name.push_str(name);
        }
        call.args.push_str(&args);
        Some(place)
    }
}

/// The call that a fragment points to: by id, then by index, then the latest.
fn find(calls: &[Call], id: &str, index: Option<u64>, name: &str) -> Option<usize> {
    let at_index = |call: &Call| index.is_none() || call.index.is_none() || call.index == index;
    if !id.is_empty() {
        // A known id under a new index starts a call only if it comes with a name.
        let by_id = calls.iter().rposition(|call| call.id == id && at_index(call));
        if by_id.is_some() || !name.is_empty() {
            return by_id;
        }
        if let Some(place) = calls.iter().rposition(|call| call.id == id) {
            return Some(place);
        }
    }
    calls.iter().rposition(at_index)
}

/// Whether a fragment is `call` over again, whole. Taken as new, that would run twice.
fn is_repeat(call: &Call, id: &str, name: &str, args: &str) -> bool {
    !id.is_empty() && call.id == id && call.name == name && call.args == args && is_whole(args)
}

/// Whether a fragment starts the next call although it points to `call`.
fn is_next(call: &Call, id: &str, index: Option<u64>, name: &str, args: &str) -> bool {
    if name.is_empty() {
        // Some servers make up an id for every fragment, so a new one counts only between calls.
        return !id.is_empty() && !call.id.is_empty() && call.id != id && is_whole(&call.args);
    }
    if call.name.is_empty() {
        false
    } else if call.name == name {
        args.trim_start().starts_with('{') && is_whole(&call.args)
    } else {
        index.is_none() || !call.args.is_empty()
    }
}

fn is_whole(args: &str) -> bool {
    args.trim_end().ends_with('}') && serde_json::from_str::<IgnoredAny>(args).is_ok()
}
