//! Recognises credentials: by their name ([`is_credential`]), by what stands before them
//! ([`secrets_in`]) and by their looks ([`random_tokens`]).

use std::ops::Range;

use crate::domain::is_name_char;

/// Endings of a word, so that `PGPASSWORD` counts and `KEYBOARD` and `AUTHOR` do not.
const ENDINGS: &str = "key token secret password passwd passphrase auth authorization \
                       authentication cookie credential bearer jwt signature";
const WHOLE_WORDS: [&str; 6] = ["pass", "pwd", "pat", "sig", "dsn", "session"];

/// A name that ends in one of these says where a credential is or what kind, and holds none.
const ABOUT: [&str; 9] = ["url", "uri", "host", "file", "path", "dir", "type", "mode", "method"];

/// Whether any word of `name` speaks of a credential.
pub(super) fn mentions_credential(name: &str) -> bool {
    let words = words_of(name);
    let speaks = |word: &str| {
        let singular = word.strip_suffix('s').unwrap_or(word);
        WHOLE_WORDS.contains(&word) || ENDINGS.split(' ').any(|ending| singular.ends_with(ending))
    };
    // `max_output_tokens` is a count.
    words.iter().any(|word| speaks(word)) && !words.iter().any(|word| word == "max")
}

/// Whether a header, variable or option called `name` holds a credential.
pub(super) fn is_credential(name: &str) -> bool {
    mentions_credential(name) && !words_of(name).last().is_some_and(|last| ABOUT.contains(&&**last))
}

/// The lower-case words of `X-Api-Key`, `API_KEY_2` or `apiKey`.
fn words_of(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut after_lower = false;
    for c in name.chars() {
        if after_lower && c.is_ascii_uppercase() {
            spaced.push(' ');
        }
        spaced.push(if c.is_ascii_alphabetic() { c.to_ascii_lowercase() } else { ' ' });
        after_lower = c.is_ascii_lowercase();
    }
    spaced.split_whitespace().map(str::to_owned).collect()
}

/// The credentials inside `text`: after `Bearer`, `Basic`, `--token` or `Api-Key:`, in
/// `password=…`, and in a URL. `before` is the argument that precedes `text`, if it is one.
pub(super) fn secrets_in<'a>(mut before: &'a str, text: &'a str) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    for word in text.split_whitespace() {
        let announced = is_scheme(before.rsplit([':', '=']).next().unwrap_or(before))
            || before.starts_with('-') && !word.starts_with('-') && is_label(before)
            || before.strip_suffix(':').is_some_and(is_label);
        if announced {
            found.push(word);
        } else {
            found.extend(password_in_url(word));
            found.extend(word.split(['?', '&', ';']).filter_map(labelled_value));
        }
        before = word;
    }
    // This password may have spaces, since it is taken as it stands.
    found.extend(password_in_url(text).filter(|_| text.starts_with("postgres")));
    found.retain(|secret| !secret.is_empty() && !is_scheme(secret));
    found.into_iter().map(|secret| range_of(secret, text)).collect()
}

fn is_scheme(word: &str) -> bool {
    word.eq_ignore_ascii_case("bearer") || word.eq_ignore_ascii_case("basic")
}

fn is_label(name: &str) -> bool {
    name.chars().all(is_name_char) && is_credential(name)
}

/// The value in `token=VALUE` or `--header=Api-Key:VALUE`.
fn labelled_value(mut text: &str) -> Option<&str> {
    loop {
        let (name, value) = text.split_once(['=', ':'])?;
        if is_label(name) {
            return Some(value);
        }
        text = value;
    }
}

/// Found in the text, since an error may be about a URL that does not parse.
fn password_in_url(word: &str) -> Option<&str> {
    let (_, rest) = word.split_once("://").unwrap_or(("", word));
    let (user, password) = rest.rsplit_once('@')?.0.split_once(':')?;
    // In `host:8080/@scope` the colon starts a port.
    let is_port = password.split_once('/').is_some_and(|(port, _)| port.parse::<u16>().is_ok());
    // And `npm:server@latest` is no URL.
    let has_host = word.contains("://") || rest.rsplit('@').next()?.contains(['/', ':']);
    (has_host && !is_port && !user.contains(['/', '['])).then_some(password)
}

/// The words of `text` that look generated, whatever they are called.
pub(super) fn random_tokens(text: &str) -> Vec<Range<usize>> {
    const PREFIXES: [&str; 7] = ["sk-", "gsk_", "ghp_", "github_pat_", "xoxb-", "xai-", "AIza"];
    let is_random = |run: &str| {
        run.len() >= 16
            && run.contains(|c: char| c.is_ascii_digit())
            && run.contains(|c: char| c.is_ascii_alphabetic())
    };
    text.split(|c| !is_name_char(c))
        .filter(|word| {
            PREFIXES.iter().any(|prefix| word.starts_with(prefix))
                || word.split(['-', '_']).any(is_random)
        })
        .map(|word| range_of(word, text))
        .collect()
}

/// Where `part`, a slice of `whole`, lies in it.
fn range_of(part: &str, whole: &str) -> Range<usize> {
    let start = part.as_ptr().addr() - whole.as_ptr().addr();
    start..start + part.len()
}
