//! [`Tally`]: what a subtask found in its files, in a form that adds up.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// How many of the longest files and of the notes are kept.
const LISTED: usize = 8;
const MARKERS: [&str; 3] = ["TODO", "FIXME", "XXX"];

#[derive(Default, Serialize, Deserialize)]
pub struct Tally {
    /// By file extension.
    pub kinds: BTreeMap<String, Count>,
    /// Lines and path, longest first.
    pub longest: Vec<(usize, String)>,
    /// The first few of `note_count` lines that mark unfinished work.
    pub notes: Vec<String>,
    pub note_count: usize,
    /// Files that are not text, or too large.
    pub skipped: usize,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Count {
    pub files: usize,
    pub lines: usize,
    pub blank: usize,
}

impl Count {
    pub fn plus(self, other: Self) -> Self {
        Self {
            files: self.files + other.files,
            lines: self.lines + other.lines,
            blank: self.blank + other.blank,
        }
    }
}

impl Tally {
    pub fn add(&mut self, path: &str, text: Option<&str>) {
        let Some(text) = text else {
            self.skipped += 1;
            return;
        };
        let mut count = Count { files: 1, ..Count::default() };
        let mut notes = Vec::new();
        for line in text.lines().map(str::trim) {
            count.lines += 1;
            count.blank += usize::from(line.is_empty());
            if let Some(note) = note_in(line) {
                let note = &note[..note.floor_char_boundary(80)];
                notes.push(format!("{path}:{}: {note}", count.lines));
            }
        }
        let name = path.rsplit('/').next().unwrap_or(path);
        let kind = name.rfind('.').filter(|&dot| dot > 0).map_or("other", |dot| &name[dot..]);
        self.merge(Self {
            kinds: [(kind.to_lowercase(), count)].into(),
            longest: vec![(count.lines, path.into())],
            note_count: notes.len(),
            notes,
            skipped: 0,
        });
    }

    pub fn merge(&mut self, other: Self) {
        for (kind, count) in other.kinds {
            let sum = self.kinds.entry(kind).or_default();
            *sum = sum.plus(count);
        }
        self.longest.extend(other.longest);
        self.longest.sort_by_key(|(lines, _)| Reverse(*lines));
        self.longest.truncate(LISTED);
        self.notes.extend(other.notes);
        self.notes.truncate(LISTED);
        self.note_count += other.note_count;
        self.skipped += other.skipped;
    }
}

/// The line from its marker on, if the marker is a word of its own.
fn note_in(line: &str) -> Option<&str> {
    MARKERS.iter().find_map(|marker| {
        let (before, note) = line.split_at(line.find(marker)?);
        let starts_word = before.is_empty() || before.ends_with([' ', '/', '#', '*']);
        (starts_word && note[marker.len()..].starts_with([':', '(', ' '])).then_some(note)
    })
}
