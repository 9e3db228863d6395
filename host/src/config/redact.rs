//! Keeps credentials out of errors: [`last_line`] and [`broken_line`] for the line shown, and
//! [`message`] for the words.
//!
//! This works on text and not on the parsed tree, because a file with a syntax error has no tree.
//! A hidden byte becomes one `*`, so spans stay where they were.

use std::ops::Range;

use super::credentials::{mentions_credential, random_tokens, secrets_in};
use crate::domain::is_name_char;

const PUNCTUATION: [char; 7] = ['=', ':', ',', '[', ']', '{', '}'];

/// `text` without anything that looks like a generated key. Messages quote no value of a header,
/// variable or URL, so this only has to catch a key that was pasted in place of a name.
pub(super) fn message(text: &str) -> String {
    starred(text, &random_tokens(text))
}

/// The last line of a TOML or JSON `text`, without its comment and its credentials.
pub(super) fn last_line(text: &str) -> String {
    // Earlier lines count: `"--token",` says what the next line of a list holds.
    let mut scanner = Scanner::default();
    let mut last = ("", Vec::new());
    for line in text.split('\n') {
        last = scanner.scan(line);
    }
    let (line, mut hidden) = last;
    hidden.extend(random_tokens(line));
    starred(line, &hidden).trim_end().to_owned()
}

/// As [`last_line`], for a syntax error. A missing quote turns strings inside out, so this also
/// hides every word after the first sign of a credential.
pub(super) fn broken_line(text: &str) -> String {
    let mut shown = last_line(text);
    let (earlier, line) = text.rsplit_once('\n').unwrap_or(("", text));
    let assigns = line.contains(" = ") || line.contains("\": ");
    let continued = !assigns && earlier.lines().next_back().and_then(first_sign).is_some();
    let Some(from) = continued.then_some(0).or(first_sign(line)) else { return shown };
    let tail = shown.split_off(shown.floor_char_boundary(from));
    for c in tail.chars() {
        if c.is_whitespace() || PUNCTUATION.contains(&c) || matches!(c, '"' | '\'') {
            shown.push(c);
        } else {
            shown.push_str(&"*".repeat(c.len_utf8()));
        }
    }
    shown
}

/// Where the first word that announces a credential ends, or a URL's user starts.
fn first_sign(line: &str) -> Option<usize> {
    let mut end = 0;
    let named = line.split_inclusive(|c| !is_name_char(c)).find_map(|word| {
        end += word.len();
        (mentions_credential(word) || word.starts_with("Basic")).then_some(end)
    });
    let user = line.find("://").filter(|at| line[*at..].contains('@')).map(|at| at + 3);
    named.into_iter().chain(user).min()
}

#[derive(Default)]
struct Scanner<'a> {
    /// Whether the current statement has named a credential, so that values may be one.
    sensitive: bool,
    previous: &'a str,
}

impl<'a> Scanner<'a> {
    /// The line up to its comment, and the parts of it to hide.
    fn scan(&mut self, line: &'a str) -> (&'a str, Vec<Range<usize>>) {
        let mut hidden = Vec::new();
        let mut rest = line;
        loop {
            rest = rest.trim_start_matches(|c: char| c.is_whitespace() || PUNCTUATION.contains(&c));
            let start = line.len() - rest.len();
            let before = line[..start].trim();
            if rest.is_empty() || ["#", "//", "/*"].iter().any(|mark| rest.starts_with(mark)) {
                return (&line[..start], hidden);
            }
            let (inner, length) = token(rest);
            let word = &rest[inner.clone()];
            rest = &rest[length..];
            let next = rest.trim_start().chars().next();
            let is_key = matches!(next, Some('=' | ':'))
                && (before.is_empty() || before.ends_with(['{', ',']));
            if is_key && before.is_empty() || matches!(before, "[" | "[[") {
                self.sensitive = false;
            }
            let offset = start + inner.start;
            if self.sensitive && !is_key {
                hidden.push(offset..offset + word.len());
            } else if !is_key {
                let found = secrets_in(self.previous, word);
                hidden.extend(found.iter().map(|range| offset + range.start..offset + range.end));
            }
            // Not only a key names what follows: its `=` or `:` may be the thing that is missing.
            self.sensitive |=
                !matches!(next, None | Some(',' | ']' | '}')) && mentions_credential(word);
            self.previous = word;
        }
    }
}

/// The string or bare word that `text` starts with: its content, and its length with the quotes.
fn token(text: &str) -> (Range<usize>, usize) {
    let Some(quote) = text.chars().next().filter(|c| matches!(c, '"' | '\'')) else {
        let ends = |c: char| c.is_whitespace() || c == '"' || PUNCTUATION.contains(&c);
        let end = text.find(ends).unwrap_or(text.len());
        return (0..end, end);
    };
    let mut escaped = false;
    for (at, c) in text.char_indices().skip(1) {
        if c == quote && !escaped {
            return (1..at, at + 1);
        }
        escaped = quote == '"' && c == '\\' && !escaped;
    }
    (1..text.len(), text.len())
}

fn starred(text: &str, hidden: &[Range<usize>]) -> String {
    let mut text = text.to_owned();
    for range in hidden {
        text.replace_range(range.clone(), &"*".repeat(range.len()));
    }
    text
}
