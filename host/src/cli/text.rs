//! Keeps text from a Bot, a model or a tool from steering the terminal.
//!
//! A character that is not safe is written as its JSON escape, so JSON stays JSON.

use std::borrow::Cow;
use std::fmt::Write;

/// For reading: line breaks and tabs stay, and so do the joiners that emoji and some scripts need.
pub(super) fn prose(text: &str) -> Cow<'_, str> {
    let unsafe_in_prose = |c: char| c.is_control() && c != '\n' && c != '\t' || reorders(c);
    match escape(text, unsafe_in_prose) {
        Cow::Owned(escaped) if text.contains("\r\n") => escaped.replace("\\u000d\n", "\n").into(),
        escaped => escaped,
    }
}

/// For deciding on: one line, in which nothing is invisible.
pub(super) fn exact(text: &str) -> Cow<'_, str> {
    escape(text, |c| c.is_control() || reorders(c) || is_invisible(c))
}

/// The start of `text` as one line of at most `width` columns.
pub(super) fn brief(text: &str, width: usize) -> String {
    let start = &text[..text.floor_char_boundary(4 * width + 4)];
    let line = start.split_whitespace().collect::<Vec<_>>().join(" ");
    let line = if start.len() < text.len() { line + "…" } else { line };
    console::truncate_str(&exact(&line), width, "…").into_owned()
}

/// `1 step`, `2 steps`.
pub(super) fn count(number: impl Into<u64>, noun: &str) -> String {
    let number = number.into();
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

fn reorders(c: char) -> bool {
    matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn is_invisible(c: char) -> bool {
    matches!(c, '\u{ad}' | '\u{34f}' | '\u{61c}' | '\u{115f}' | '\u{1160}' | '\u{180e}' | '\u{3164}'
        | '\u{200b}'..='\u{200f}' | '\u{2060}'..='\u{206f}' | '\u{fe00}'..='\u{fe0e}' | '\u{feff}'
        | '\u{ffa0}' | '\u{fff9}'..='\u{fffb}' | '\u{e0000}'..='\u{e0fff}')
}

fn escape(text: &str, is_unsafe: impl Fn(char) -> bool) -> Cow<'_, str> {
    if !text.contains(&is_unsafe) {
        return text.into();
    }
    let mut escaped = String::with_capacity(text.len() + 16);
    for c in text.chars() {
        if is_unsafe(c) {
            c.encode_utf16(&mut [0; 2])
                .iter()
                .for_each(|unit| _ = write!(escaped, "\\u{unit:04x}"));
        } else {
            escaped.push(c);
        }
    }
    escaped.into()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn prose_keeps_its_lines_and_loses_its_escapes() {
        assert_eq!(prose("a\r\n\tb\r\x1b[2J 👩‍🔧"), "a\n\tb\\u000d\\u001b[2J 👩‍🔧");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn exact_json_has_no_control_character_and_means_the_same(chars: Vec<char>) {
            let text = String::from_iter(chars);
            let json = serde_json::to_string(&text).unwrap();
            prop_assert!(!exact(&json).contains(char::is_control));
            prop_assert_eq!(serde_json::from_str::<String>(&exact(&json)).unwrap(), text);
        }
    }
}
