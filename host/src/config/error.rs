//! [`ConfigError`]: what is wrong, the line where it is, and the likely fix.

use std::fmt;
use std::ops::Range;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};

use super::redact;

pub(super) type Result<T, E = ConfigError> = std::result::Result<T, E>;

/// A configuration that cannot be used. It displays as the whole message, from `error: ` on, in
/// plain text and without the credentials that stand in the file.
#[derive(Debug)]
pub struct ConfigError {
    message: String,
    excerpt: Option<Box<Excerpt>>,
    help: Option<String>,
}

/// One line of a file, and the bytes of it to underline.
#[derive(Debug)]
struct Excerpt {
    file: String,
    number: usize,
    line: String,
    span: Range<usize>,
}

impl ConfigError {
    pub(super) fn new(message: impl AsRef<str>) -> Self {
        Self { message: redact::message(message.as_ref()), excerpt: None, help: None }
    }

    /// Shows the line of `text` on which `span` starts, as `redact` gives it.
    pub(super) fn at(
        mut self,
        file: &str,
        text: &str,
        span: Range<usize>,
        redact: fn(&str) -> String,
    ) -> Self {
        // An unexpected end of the file is shown on the last line that holds anything.
        let text = text.trim_end();
        let at = text.floor_char_boundary(span.start);
        let start = text[..at].rfind('\n').map_or(0, |newline| newline + 1);
        let end = text[at..].find('\n').map_or(text.len(), |newline| at + newline);
        let line = redact(&text[..end]);
        let within = |offset: usize| line.floor_char_boundary(offset.max(at) - start);
        let span = within(at)..within(span.end);
        let number = text[..start].matches('\n').count() + 1;
        self.excerpt = Some(Box::new(Excerpt { file: file.to_owned(), number, line, span }));
        self
    }

    /// Adds the likely fix.
    pub(super) fn help(mut self, help: impl AsRef<str>) -> Self {
        self.help = Some(redact::message(help.as_ref()));
        self
    }

    /// Adds the candidate that `name` is a misspelling of, or else all of them.
    pub(super) fn suggest(self, name: &str, candidates: &[impl AsRef<str>]) -> Self {
        let candidates: Vec<&str> = candidates.iter().map(AsRef::as_ref).collect();
        match closest(name, candidates.iter().copied()) {
            Some(meant) => self.help(format!("did you mean `{meant}`?")),
            None if candidates.is_empty() => self,
            None => self.help(format!("expected {}", either(&candidates))),
        }
    }
}

impl fmt::Display for ConfigError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let snippet = self.excerpt.as_ref().map(|excerpt| {
            Snippet::source(&excerpt.line)
                .path(&excerpt.file)
                .line_start(excerpt.number)
                .annotation(AnnotationKind::Primary.span(excerpt.span.clone()))
        });
        let report = Group::with_title(Level::ERROR.primary_title(&self.message))
            .elements(snippet)
            .elements(self.help.iter().map(|help| Level::HELP.message(help)));
        f.write_str(&Renderer::plain().render(&[report]))
    }
}

impl std::error::Error for ConfigError {}

/// The candidate that `name` is most likely a misspelling of, if any is near enough.
pub fn closest<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let name = name.to_lowercase();
    let allowed = (name.chars().count() / 3).clamp(1, 3);
    candidates
        .into_iter()
        .map(|candidate| (strsim::osa_distance(&name, &candidate.to_lowercase()), candidate))
        .filter(|(distance, _)| *distance <= allowed)
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, candidate)| candidate)
}

/// "`a`, `b` or `c`".
pub(super) fn either(names: &[&str]) -> String {
    match names {
        [] => String::new(),
        [only] => format!("`{only}`"),
        [first @ .., last] => format!("`{}` or `{last}`", first.join("`, `")),
    }
}
