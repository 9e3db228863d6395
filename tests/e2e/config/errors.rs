//! What a bad file is told.

use std::fs;
use std::path::Path;

use bothy::config::{Config, closest};
use proptest::prelude::*;
use proptest::sample::{Index, select};

use super::{Project, SAMPLE, SAMPLE_SERVERS, env, rule};
use crate::support::seeded;

/// With `BLESS=1` this writes the `.txt` files instead.
#[test]
fn each_bad_file_gives_the_error_beside_it() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/e2e/config/bad");
    let folder = folder.canonicalize().unwrap();
    let files = fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().path());
    for file in files.filter(|file| file.extension().is_some_and(|ending| ending == "toml")) {
        let error = Config::load(&file, &env(&[])).expect_err(file.to_str().unwrap());
        let error = format!("{error}\n").replace(&format!("{}/", folder.display()), "");
        if std::env::var_os("BLESS").is_some() {
            fs::write(file.with_extension("txt"), &error).unwrap();
        }
        assert_eq!(error, fs::read_to_string(file.with_extension("txt")).unwrap(), "{file:?}");
    }
}

#[test]
fn a_file_that_is_not_utf8_is_told_so() {
    let project = Project::new();
    let latin1 = project.write("latin1.toml", b"store = 'caf\xe9'");
    let error = Config::load(&latin1, &env(&[])).unwrap_err().to_string();
    assert!(error.contains("latin1.toml is not UTF-8"), "{error}");
    project.write("mcp.json", b"\xff\xfe{\0}\0");
    assert!(project.error(SAMPLE, &[]).contains("mcp.json is not UTF-8"));
}

#[test]
fn an_unclosed_string_may_end_in_blanks() {
    assert!(Project::new().error("key = 'a\t\nb = 1", &[]).contains("invalid TOML"));
}

#[test]
fn deep_nesting_is_an_error_and_no_stack_overflow() {
    let project = Project::new();
    for open in ["(", "[", "size(", "{1:", "1+", "true?1:", "args.", "-(", "args.all(x,"] {
        for times in [200, 8000 / open.len(), 100_000] {
            project.error(&rule(&(open.repeat(times) + "args")), &[]);
        }
    }
    project.error(&format!("store = {}", "[".repeat(100_000)), &[]);
    project.error(&format!("{}a = 1", "a.".repeat(100_000)), &[]);
    for depth in [500, 100_000] {
        project.write("mcp.json", "{\"a\":".repeat(depth) + "1" + &"}".repeat(depth));
        project.error(SAMPLE, &[]);
    }
}

#[test]
fn closest_offers_only_what_is_near() {
    assert_eq!(closest("Helpr", ["auditor", "helper"]), Some("helper"));
    assert_eq!(closest("writer", ["auditor", "helper"]), None);
}

const PIECES: &[&str] = &[
    "", "\"", "'", "\"\"\"", "\\", "\n", "\r", "\t", "\0", " ", "=", ":", ",", ".", "#", "//", "[",
    "]", "{", "}", "(", "${", "*", "@", "-1", "0", "1e999", "é", "請", "\u{301}", "Bearer ",
];

/// `text` with a few of its characters replaced.
fn mutated(text: &'static str) -> impl Strategy<Value = String> {
    prop::collection::vec((any::<Index>(), 0..6usize, select(PIECES)), 0..3).prop_map(|edits| {
        let mut text = text.to_owned();
        for (index, length, piece) in edits {
            let start = text.floor_char_boundary(index.index(text.len() + 1));
            text.replace_range(start..text.floor_char_boundary(start + length), piece);
        }
        text
    })
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn mutated_files_never_panic(
        toml in mutated(SAMPLE),
        json in mutated(SAMPLE_SERVERS),
        when in mutated("args.to.all(a, a.matches('é\\\\d')) ? {1: [2u, 0x3]}[1][0] > -1.5 : b'a' == null"),
    ) {
        let project = Project::new();
        let shown = |toml: &str| project.try_load(toml, &[]).err().map(|error| error.to_string());
        shown(&toml);
        prop_assert!(!shown(&rule(&when)).unwrap_or_default().contains("the parser failed"));
        project.write("mcp.json", json);
        shown("mcp_servers = 'mcp.json'");
    }
}
