//! Turns SQLite's dialect, as far as the store uses it, into PostgreSQL's.

use std::sync::LazyLock;

use regex::{Captures, Regex};

type Rules<const N: usize> = LazyLock<[(Regex, &'static str); N]>;

const ONLY_HERE: (&str, &str) = (r"(?s)/\*pg (.*?)\*/", "$1");

static QUERIES: Rules<4> = LazyLock::new(|| {
    compile([
        ONLY_HERE,
        // These two steer SQLite's planner.
        (r"\s+INDEXED BY \w+", ""),
        (r"\bCROSS JOIN\b", "JOIN"),
        (r"\bjson_each\((\?\d*)\)", "json_array_elements_text(CAST($1 AS TEXT)::json)"),
    ])
});

static DEFINITIONS: Rules<5> = LazyLock::new(|| {
    compile([
        ONLY_HERE,
        (r"\bINTEGER\b", "BIGINT"),
        (r"\bBLOB\b", "BYTEA"),
        // A run's descendants are a range of ids only in the order of bytes.
        (r"\bTEXT\b", "TEXT COLLATE \"C\""),
        (r" (WITHOUT ROWID|AUTOINCREMENT)\b", ""),
    ])
});

static PARAMETER: LazyLock<Regex> = LazyLock::new(|| pattern(r"\?(\d*)"));

pub(super) fn query(sql: &str) -> String {
    let mut count = 0;
    let number = |found: &Captures| {
        count += 1;
        format!("${}", found[1].parse().unwrap_or(count))
    };
    PARAMETER.replace_all(&apply(&*QUERIES, sql), number).into_owned()
}

pub(super) fn definitions(script: &str) -> String {
    apply(&*DEFINITIONS, script)
}

fn apply(rules: &[(Regex, &str)], sql: &str) -> String {
    rules.iter().fold(sql.into(), |sql, (from, to)| from.replace_all(&sql, *to).into_owned())
}

fn compile<const N: usize>(rules: [(&str, &'static str); N]) -> [(Regex, &'static str); N] {
    rules.map(|(from, to)| (pattern(from), to))
}

/// Unicode's classes would take a short command milliseconds to compile.
fn pattern(text: &str) -> Regex {
    let ascii = text.replace(r"\w", "[a-z_]").replace(r"\d", "[0-9]").replace(r"\b", r"(?-u:\b)");
    Regex::new(&ascii).expect("it is written above")
}
