//! Keeps credentials out of errors: [`last_line`] for the line shown, [`message`] for the words.
//!
//! This works on text and not on the parsed tree, because a file with a syntax error has no tree.
//! A hidden byte becomes one `*`, so spans stay where they were.

use std::ops::Range;

use super::credentials::{mentions_credential, random_tokens, secrets_in};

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
    starred(line, &hidden)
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
                return (line[..start].trim_end(), hidden);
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
