//! [`Globs`]: a list of patterns over names.

use std::collections::HashSet;

use globset::{Glob, GlobSet};

const SPECIAL: [char; 5] = ['*', '?', '[', '{', '\\'];

/// Compiled globs. The empty list matches nothing.
#[derive(Clone, Debug, Default)]
pub struct Globs {
    patterns: Vec<String>,
    set: GlobSet,
}

impl Globs {
    /// Compiles `patterns`.
    pub fn new<S: Into<String>>(
        patterns: impl IntoIterator<Item = S>,
    ) -> Result<Self, globset::Error> {
        let patterns: Vec<String> = patterns.into_iter().map(Into::into).collect();
        let globs: Result<Vec<_>, _> = patterns.iter().map(|pattern| Glob::new(pattern)).collect();
        Ok(Self { set: GlobSet::new(globs?)?, patterns })
    }

    /// Whether any pattern matches `name`.
    pub fn matches(&self, name: &str) -> bool {
        self.set.is_match(name)
    }

    /// Whether some name that starts with `prefix` might match. It errs towards yes.
    pub fn may_match_prefix(&self, prefix: &str) -> bool {
        self.patterns.iter().any(|pattern| match pattern.find(SPECIAL) {
            Some(wild) => {
                prefix.starts_with(&pattern[..wild]) || pattern[..wild].starts_with(prefix)
            }
            None => pattern.starts_with(prefix),
        })
    }

    /// The name, if the list is one pattern that is a plain name.
    pub fn literal(&self) -> Option<&str> {
        match &self.patterns[..] {
            [only] if !only.contains(SPECIAL) => Some(only),
            _ => None,
        }
    }

    /// The patterns that match none of `names`.
    pub fn unused(&self, names: &[&str]) -> impl Iterator<Item = &str> {
        let used: HashSet<usize> = names.iter().flat_map(|name| self.set.matches(name)).collect();
        let unused = self.patterns.iter().enumerate().filter(move |(at, _)| !used.contains(at));
        unused.map(|(_, pattern)| pattern.as_str())
    }

    /// The patterns as they were written.
    pub fn patterns(&self) -> &[String] {
        &self.patterns
    }
}
