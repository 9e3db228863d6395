//! The thread that the run is on.

use crate::Parts;
pub use crate::raw::conversation::{Author, Body, Message, Window, compact, view};
use crate::raw::conversation::{append, read};
use crate::raw::types::Draft;

/// Tells the person something now, before the run's answer.
pub fn say(text: impl Into<String>) {
    append(&Draft::Assistant(text.into()));
}

/// Adds a message for the model to read, in the user's place. The record marks it as the Bot's.
pub fn note(content: impl Into<Parts>) {
    append(&Draft::User(content.into().0));
}

/// The messages at these positions, read from the host a piece at a time.
pub fn messages(mut positions: std::ops::Range<u32>) -> impl Iterator<Item = Message> {
    let next_piece = move || {
        let piece = read(positions.start, positions.end);
        positions.start = piece.last()?.position + 1;
        Some(piece)
    };
    std::iter::from_fn(next_piece).flatten()
}
