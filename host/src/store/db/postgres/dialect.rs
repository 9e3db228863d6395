//! Turns SQLite's dialect, as far as the store uses it, into PostgreSQL's.

use std::sync::LazyLock;

use regex::{Captures, Regex};

type Rules<const N: usize> = LazyLock<[(Regex, &'static str); N]>;

const ONLY_HERE: (&str, &str) = (r"(?s)/\*pg(.*?)\*/", "$1");

static QUERIES: Rules<3> = LazyLock::new(|| {
    compile([
        ONLY_HERE,
        (r"\s+INDEXED BY \w+", ""),
        (r"\bjson_each\((\?\d*)\)", "json_array_elements_text(CAST($1 AS TEXT)::json)"),
    ])
});

static DEFINITIONS: Rules<6> = LazyLock::new(|| {
    compile([
        ONLY_HERE,
        (r"\bINTEGER\b", "BIGINT"),
        (r"\bBLOB\b", "BYTEA"),
        // A run's descendants are a range of ids only in the order of bytes.
        (r"\bTEXT\b", "TEXT COLLATE \"C\""),
        (r" (WITHOUT ROWID|AUTOINCREMENT)\b", ""),
        // Only a query that compares its first column can then use a partial index. Any other would read
        // the whole of one that was empty when the query was planned.
        (r"(ON \w+ \((\w+)[^)]*\) WHERE) ", "$1 $2 IS NOT NULL AND "),
    ])
});

static PARAMETER: LazyLock<Regex> = LazyLock::new(|| pattern(r"\?(\d*)"));

pub(super) fn query(sql: &str) -> String {
    let mut count = 0;
    let number = |found: &Captures| {
        count += 1;
        format!("${}", found[1].parse().unwrap_or(count))
    };
    PARAMETER.replace_all(&lists_first(&apply(&*QUERIES, sql)), number).into_owned()
}

pub(super) fn definitions(script: &str) -> String {
    apply(&*DEFINITIONS, script)
}

/// Makes each `IN (SELECT …)` a list that is computed first, which leaves the planner no join to get
/// the wrong way round.
fn lists_first(sql: &str) -> String {
    let Some((before, rest)) = sql.split_once(" IN (") else { return sql.into() };
    let mut depth = 1;
    let closes = |c| {
        depth += i32::from(c == '(') - i32::from(c == ')');
        depth == 0
    };
    let (inner, after) = rest.split_at(rest.find(closes).unwrap_or(rest.len()));
    match inner.trim_start().starts_with("SELECT") {
        true => format!("{before} = ANY (ARRAY({}){}", lists_first(inner), lists_first(after)),
        false => format!("{before} IN ({inner}{}", lists_first(after)),
    }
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
