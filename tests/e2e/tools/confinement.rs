//! What the computer must never reach.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use bothy::config::ComputerConfig;
use bothy::domain::text_of;
use bothy::tools::Computer;
use proptest::prelude::*;
use serde_json::{Value, json};

use super::{Disk, call, ok, refused, secrets};
use crate::support::seeded;

/// Each file tool, aimed at `path`.
fn every_tool(path: &str) -> [(&'static str, Value); 5] {
    [
        ("list", json!({ "path": path, "recursive": true })),
        ("read", json!({ "path": path })),
        ("search", json!({ "path": path, "pattern": "." })),
        ("edit", json!({ "path": path, "old": "e", "new": "BOT", "all": true })),
        ("write", json!({ "path": path, "content": "BOT" })),
    ]
}

async fn unreachable(computer: &Computer, path: &str, why: &str) {
    for (tool, args) in every_tool(path) {
        refused(computer, tool, args, why).await;
    }
}

/// Everything that is off limits has "private" in it.
fn maze() -> (Disk, Computer) {
    let private = "../out/private .env .git/private dir/id_rsa state/private conf.toml pay/private";
    let disk = Disk::new(&[("dir/open", "free"), ("open", "free")]);
    private.split(' ').for_each(|path| disk.put(path, "private"));
    let links = [
        ("up", ".."),
        ("escape", "../out"),
        ("env", ".env"),
        ("git", ".git"),
        ("dir/back", ".."),
        ("dir/db", "../state"),
        ("dangling", "later/cache"),
        ("loop", "loop"),
        ("inner", "dir"),
    ];
    links.into_iter().for_each(|(path, target)| disk.link(path, target));
    disk.link("absolute", disk.outer.path().join("out"));
    disk.link("home", &disk.root);
    fs::hard_link(disk.root.join("conf.toml"), disk.root.join("twin")).unwrap();
    let own = ["state", "conf.toml", "later/cache"];
    let computer = disk.computer_hiding(&["/Pay/", "!.env", "*.secret", "!ok.secret"], &own);
    (disk, computer)
}

#[tokio::test]
async fn links_and_dots_work_inside_the_workspace_and_never_lead_out() {
    let (disk, computer) = maze();
    let absolute = |path: &str| disk.outer.path().join(path).to_str().unwrap().to_owned();
    for path in ["inner/open", "dir/back/open", "dir/../open", "home/open", &absolute("work/open")]
    {
        assert_eq!(ok(&computer, "read", json!({ "path": path })).await, "free");
    }
    let ways_out =
        ["..", "../out/private", "up/new", "escape/private", "absolute/new", "inner/back/.."];
    for path in ways_out.into_iter().chain([&*absolute("out/private"), &absolute("work/../out")]) {
        unreachable(&computer, path, "outside the workspace").await;
    }
    unreachable(&computer, "loop", "loop of links").await;
    unreachable(&computer, &"a/".repeat(100), "deep").await;
    unreachable(&computer, "a\0b", "cannot be used").await;
}

#[tokio::test]
async fn hidden_names_and_own_paths_are_refused_however_they_are_spelled() {
    let (disk, computer) = maze();
    let always = ".env .ENV.local env git/private new/.git/hooks/x dir/id_rsa .ſſh/config \
        .g\u{200c}it/x a/Bothy.TOML a/.bothy/x tls.\u{212a}ey none/../.env";
    let own = "state STATE/new dir/db/private conf.toml twin later/cache/x dangling home/state";
    let listed = "pay pay/private PAY/new inner/back/pay/private a.secret";
    for (paths, why) in [(always, "always is"), (own, "Bothy's own"), (listed, "out of `hide`")] {
        for path in paths.split(' ') {
            unreachable(&computer, path, why).await;
        }
    }
    assert!(!disk.root.join("new").exists() && !disk.root.join("later").exists());
    let all = "dir/\ndir/back/\ndir/open\t4\nhome/\ninner/\nopen\t4\n";
    assert_eq!(ok(&computer, "list", json!({ "recursive": true })).await, all);
    for path in ["ok.secret", "dir/pay/x", "statement", "later/other", ".gitignore"] {
        ok(&computer, "write", json!({ "path": path, "content": "" })).await;
    }
}

#[tokio::test]
async fn an_own_path_given_through_a_link_is_hidden_where_it_really_is() {
    let disk = Disk::new(&[]);
    disk.link("../store", "work/data");
    unreachable(&disk.computer_hiding(&[], &["../store"]), "data/db", "Bothy's own").await;
    ok(&disk.computer(), "write", json!({ "path": "data/db", "content": "" })).await;
}

#[tokio::test]
async fn a_workspace_inside_a_protected_folder_works_only_if_it_is_the_private_one() {
    let disk = Disk::new(&[(".git/hooks/a", "")]);
    let own = [disk.root.join(".bothy")];
    let computer = |path: &str, private| {
        Computer::new(disk.root.join(path), private, &Default::default(), &own, secrets()).unwrap()
    };
    let private = computer(".bothy/work/me", true);
    assert!(!own[0].exists());
    ok(&private, "write", json!({ "path": "a", "content": "mine" })).await;
    assert_eq!(disk.get(".bothy/work/me/a"), "mine");
    unreachable(&private, "../you/a", "outside").await;
    unreachable(&private, ".env", "hidden").await;
    unreachable(&computer(".bothy/work/me", false), "a", "whole workspace is hidden").await;
    unreachable(&computer(".git/hooks", false), "a", "whole workspace is hidden").await;
    unreachable(&computer("typo", false), "a", "cannot be opened").await;
}

#[test]
fn a_bad_hide_pattern_is_an_error() {
    let config = ComputerConfig { hide: vec!["a{".into()], ..Default::default() };
    let error = Computer::new(".".into(), false, &config, &[], secrets()).err().unwrap();
    assert!(error.contains("`a{` in `hide`"), "{error}");
}

#[tokio::test]
async fn a_fifo_hangs_nothing() {
    let disk = Disk::new(&[("a", "x")]);
    let made = Command::new("mkfifo").args(["pipe", ".gitignore"]).current_dir(&disk.root).status();
    assert!(made.unwrap().success());
    unreachable(&disk.computer(), "pipe", "not a regular file").await;
    assert_eq!(ok(&disk.computer(), "search", json!({ "pattern": "x" })).await, "a:1:x\n");
}

/// The contents of every file under `folder`, found without following links.
fn snapshot(folder: &Path, files: &mut BTreeMap<PathBuf, String>) {
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        match entry.file_type().unwrap() {
            kind if kind.is_dir() => snapshot(&entry.path(), files),
            kind if kind.is_file() => {
                files.insert(entry.path(), fs::read_to_string(entry.path()).unwrap());
            }
            _ => {}
        }
    }
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn no_path_reads_or_changes_what_is_off_limits(
        absolute in proptest::bool::weighted(0.2),
        names in prop::collection::vec(prop::sample::select(
            ".. . dir inner back home up escape absolute out work env .env git .GIT db state \
             conf.toml twin pay later cache dangling loop private open new"
                .split(' ').collect::<Vec<_>>()
        ), 1..5),
    ) {
        let (disk, computer) = maze();
        let path = if absolute { disk.root.join(names.join("/")) } else { names.join("/").into() };
        let (mut before, mut after) = (BTreeMap::new(), BTreeMap::new());
        snapshot(disk.outer.path(), &mut before);
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        for (tool, args) in every_tool(path.to_str().unwrap()) {
            let output = runtime.block_on(call(&computer, tool, args)).unwrap();
            let leaks = !output.is_error && text_of(&output.parts).contains("private");
            prop_assert!(tool == "write" || !leaks, "{tool}: {output:?}");
        }
        snapshot(disk.outer.path(), &mut after);
        for (path, _) in after.iter().filter(|&(path, text)| before.get(path) != Some(text)) {
            prop_assert_ne!(before.get(path).map(String::as_str), Some("private"));
            let path = path.strip_prefix(&disk.root)?;
            let own = ["state", "pay", "later/cache"].iter().any(|own| path.starts_with(own));
            let hidden = path.iter().any(|n| [".env", ".git", ".GIT"].map(Some).contains(&n.to_str()));
            prop_assert!(!own && !hidden, "{path:?}");
        }
    }
}
