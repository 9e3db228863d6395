//! [`ToolNames`]: the names that tools can have, against which grants and rules are checked. A
//! source's own tools are known only once it runs, so of those only the prefix is.

use super::Globs;
use super::error::{Result, closest, either};
use super::field::Field;
use crate::domain::{full_name, is_name_char};

const COMPUTER: [&str; 6] = ["list", "read", "search", "write", "edit", "fetch"];

const DELEGATION: [&str; 8] = [
    "run_subagent",
    "message_subagent",
    "cancel_subagent",
    "max_subagents",
    "inbox",
    "wait_for_message",
    "decide",
    "send",
];

/// Followed by `_` and a Bot's name.
const PER_BOT: [&str; 2] = ["spawn", "ask"];

/// Leaves some of the providers' 64 characters for the tool's own name.
pub(super) const MAX_SOURCE_NAME: usize = 48;

/// Checks `name`, which the key of `field` gives to a source.
pub(super) fn check_source_name(field: Field, name: &str) -> Result<()> {
    if name.is_empty() || name.len() > MAX_SOURCE_NAME || !name.chars().all(is_name_char) {
        return Err(field
            .key_error(format!("`{name}` cannot be the start of a tool's name"))
            .help(format!("use up to {MAX_SOURCE_NAME} ASCII letters, digits, `_` and `-`")));
    }
    let prefix = format!("{name}_");
    if PER_BOT.iter().chain(&["computer"]).any(|own| prefix.starts_with(&format!("{own}_")))
        || DELEGATION.iter().any(|own| own.starts_with(&prefix))
    {
        return Err(field
            .key_error(format!("tools named `{prefix}…` could clash with Bothy's own"))
            .help(format!("rename it, to `my-{name}` for example")));
    }
    Ok(())
}

/// The host's tools and the configured sources.
pub(super) struct ToolNames {
    host: Vec<String>,
    sources: Vec<String>,
}

impl ToolNames {
    pub fn new<'a>(sources: impl Iterator<Item = &'a str>, bots: &[&str]) -> Self {
        let mut host: Vec<String> = DELEGATION.map(str::to_owned).into();
        host.extend(COMPUTER.map(|tool| format!("computer_{tool}")));
        for prefix in PER_BOT {
            // With `*`, so that `spawn_*` is valid in a file that has no Bot yet.
            host.push(format!("{prefix}_*"));
            host.extend(bots.iter().map(|bot| full_name(prefix, bot)));
        }
        Self { host, sources: sources.map(str::to_owned).collect() }
    }

    /// A list of globs, each of which can match a tool.
    pub fn globs(&self, field: Field) -> Result<Globs> {
        field.each(|item| self.check(item))?;
        field.globs()
    }

    /// One glob that can match a tool.
    pub fn glob(&self, field: Field) -> Result<Globs> {
        self.check(field)?;
        Globs::new([field.text()?]).map_err(|error| field.bad_glob(&error))
    }

    fn check(&self, field: Field) -> Result<()> {
        let glob = field.glob()?;
        let pattern = glob.glob();
        if self.can_match(pattern) {
            return Ok(());
        }
        Err(field.error(format!("no tool can match `{pattern}`")).help(self.fix(pattern)))
    }

    fn can_match(&self, pattern: &str) -> bool {
        // Each alternative by itself, or a misspelt one would hide behind its neighbour.
        if let Some((before, rest)) = pattern.split_once('{')
            && let Some((inside, after)) = rest.split_once('}')
            && !inside.contains('{')
            && !after.contains('{')
        {
            return inside.split(',').all(|one| self.can_match(&format!("{before}{one}{after}")));
        }
        let (start, wild) =
            pattern.split_at(pattern.find(['*', '?', '[', '{', '\\']).unwrap_or(pattern.len()));
        // Tools' names are made to fit, so none has a dot or a space.
        let fits = |c| is_name_char(c) || c == '*' || c == '?';
        let fits = pattern.contains(['[', '{', '\\']) || pattern.chars().all(fits);
        let from_source = |source: &String| match start.strip_prefix(&format!("{source}_")) {
            Some(tool) => !tool.is_empty() || !wild.is_empty(),
            None => !wild.is_empty() && source.starts_with(start),
        };
        if fits && self.sources.iter().any(from_source) {
            return true;
        }
        // The usual two shapes need no matcher, which takes longer to build than a load does.
        match wild {
            "" => self.host.iter().any(|name| name == start),
            "*" => self.host.iter().any(|name| name.starts_with(start)),
            _ => Globs::new([pattern]).is_ok_and(|g| self.host.iter().any(|name| g.matches(name))),
        }
    }

    fn fix(&self, pattern: &str) -> String {
        let sources = || self.sources.iter().map(String::as_str).chain(["computer"]);
        let fitted = pattern.trim().replace(['.', ' ', '/', ':'], "_");
        let respelt = fitted.match_indices('_').filter_map(|(at, _)| {
            Some(format!("{}{}", closest(&fitted[..at], sources())?, &fitted[at..]))
        });
        let host = closest(pattern, self.host.iter().map(String::as_str)).map(str::to_owned);
        let whole = closest(pattern.trim_end_matches(['_', '*']), sources());
        let renamed = pattern.split_once('_').filter(|(prefix, _)| PER_BOT.contains(prefix));
        let mut guesses = renamed
            .map(|(prefix, bot)| full_name(prefix, bot))
            .into_iter()
            .filter(|name| self.host.contains(name))
            .chain([fitted.clone()])
            .chain(respelt)
            .chain(host)
            .chain(whole.map(|source| format!("{source}_*")));
        match guesses.find(|guess| self.can_match(guess)) {
            Some(meant) => format!("did you mean `{meant}`?"),
            None if pattern.starts_with("computer_") => {
                format!("after `computer_` comes {}", either(&COMPUTER))
            }
            None => format!(
                "a tool is named SOURCE_TOOL, where SOURCE is {}",
                either(&sources().collect::<Vec<_>>())
            ),
        }
    }
}
