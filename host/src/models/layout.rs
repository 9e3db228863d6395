//! The order of a reply's blocks, for the APIs that want signed reasoning back in its place.
//!
//! A reply's [`Slot`]s are its echo. They point into the message's text and calls, so that those
//! are stored once. [`pieces`] puts the two together again.

use serde_json::{Value, json};

use super::history::EMPTY;
use crate::domain::ToolCall;

/// One block of a reply that is being read.
pub enum Slot {
    /// Reasoning, kept whole. Null holds a place and is left out of the echo.
    Opaque(Value),
    /// The next `len` bytes of the text. `phase` is the Responses API's label for them.
    Text { len: usize, phase: Option<String> },
    /// The next call.
    Call,
}

/// One block of an assistant message that is being sent back.
pub enum Piece<'a> {
    Opaque(&'a Value),
    Text { text: &'a str, phase: Option<&'a str> },
    Call(&'a ToolCall),
}

/// The echo of a reply, if its text and calls do not say it all.
pub fn echo(slots: Vec<Slot>, keep_calls: bool) -> Option<Value> {
    let matters = |slot: &Slot| {
        matches!(slot, Slot::Opaque(Value::Object(_)) | Slot::Text { phase: Some(_), .. })
    };
    slots.iter().any(matters).then(|| {
        let stored = slots.into_iter().filter_map(|slot| match slot {
            Slot::Opaque(block) => block.is_object().then(|| json!({ "block": block })),
            Slot::Text { len, phase: None } => Some(json!({ "text": len })),
            Slot::Text { len, phase } => Some(json!({ "text": len, "phase": phase })),
            Slot::Call => keep_calls.then(|| json!("call")),
        });
        stored.collect()
    })
}

/// The blocks of a message in their first order. There is at least one, no text is blank, and the
/// last is not reasoning, as both APIs demand. All text and calls appear, whatever `echo` says.
pub fn pieces<'a>(
    mut text: &'a str,
    calls: &'a [ToolCall],
    echo: Option<&'a Value>,
) -> Vec<Piece<'a>> {
    let (mut pieces, mut calls) = (Vec::new(), calls.iter());
    for slot in echo.and_then(Value::as_array).into_iter().flatten() {
        if let Some(block) = slot.get("block") {
            pieces.push(Piece::Opaque(block));
        } else if let Some(len) = slot["text"].as_u64() {
            let (first, rest) = text.split_at_checked(len as usize).unwrap_or((text, ""));
            pieces.push(Piece::Text { text: first, phase: slot["phase"].as_str() });
            text = rest;
        } else {
            pieces.extend(calls.next().map(Piece::Call));
        }
    }
    pieces.push(Piece::Text { text, phase: None });
    pieces.extend(calls.map(Piece::Call));
    pieces.retain(|piece| !matches!(piece, Piece::Text { text, .. } if text.trim().is_empty()));
    while pieces.pop_if(|piece| matches!(piece, Piece::Opaque(_))).is_some() {}
    if pieces.is_empty() {
        pieces.push(Piece::Text { text: EMPTY, phase: None });
    }
    pieces
}
