//! `bothy backup`, `restore` and `prune`, and listings of many runs.

use std::os::unix::fs::PermissionsExt;
use std::sync::Mutex;

use serde_json::json;

use super::scenario::Scenario;
use crate::cli::{self, rule};
use crate::jobs::{Desk, ask, at, pay, spawn, tool};
use crate::support::project::{Project, assert_has};
use crate::support::served::Served;

/// Another project with the same configuration, into whose store `from`'s backup is restored.
fn restored(from: &Project, backup: &str, more: &[&str]) -> Project {
    let project = Project::new(from.read("bothy.toml"));
    assert_has(
        project.bothy(&[&["restore", from.path(backup).to_str().unwrap()], more].concat()).answer(),
        "Restored",
    );
    project
}

#[test]
fn a_backup_under_load_is_the_store_at_one_moment() {
    let scenario = Scenario::new(None);
    let project = &scenario.project;
    let nodes = Mutex::new(vec![Served::start(project)]);
    scenario.under_load(&nodes, || {
        scenario.progress.wait_for(20);
        assert_has(project.bothy(&["backup", "copy"]).answer(), "conversations to copy.");
    });
    assert_eq!(project.path("copy").metadata().unwrap().permissions().mode() & 0o777, 0o700);
    let copy = restored(project, "copy", &["--resume"]);
    let _server = Served::start(&copy);
    copy.wait_until("all have gone on to an end or a request", || {
        let store = copy.database();
        store.count("runs WHERE lease IS NOT NULL OR wake_at = 0 OR ticket IS NOT NULL") == 0
    });
    assert!(
        copy.statuses().iter().all(|status| ["done", "waiting"].contains(&&**status)),
        "{:?}",
        copy.list(&["runs"])
    );
}

#[test]
fn a_restore_brings_back_threads_state_answers_and_private_files() {
    let project = cli::puppet("tools = ['computer_*']");
    let write = tool("computer_write", json!({"path": "deep/notes.txt", "content": "blåbær"}));
    project.run(json!([["count", "bot"], write])).waits();
    project.bothy(&["decide", &project.pending()[0], "allow", "--always"]).answer();
    project.resume().answer();
    project.bothy(&["backup", "a/b"]).answer();

    let copy = restored(&project, "a/b", &[]);
    for listing in [&["runs"][..], &["show", "t"], &["allowed"], &["approvals", "--all"]] {
        assert_eq!(copy.list(listing), project.list(listing));
    }
    let results = copy
        .run(json!([["count", "bot"], tool("computer_read", json!({"path": "deep/notes.txt"}))]))
        .json();
    assert_eq!(results[0], 2);
    assert_has(&results[1], "blåbær");
}

#[test]
fn a_restore_repeats_no_write_that_was_made_after_the_backup() {
    let desk = Desk::start();
    let project = desk.team("");
    project.add(&rule("crm_pay", "", "allow"));
    let running = project.start(json!([spawn("a", json!([at("hold a"), pay("once")]))]));
    running.first_line();
    desk.meet("a");
    project.bothy(&["backup", "copy"]).answer();
    desk.open("a");
    running.wait().answer();

    let copy = Project::new(project.read("bothy.toml"));
    assert_has(
        copy.bothy(&["restore", project.path("copy").to_str().unwrap()]).answer(),
        "Stopped 1 unfinished run",
    );
    copy.resume().answer();
    assert_eq!(
        (copy.statuses(), desk.keys("pay")),
        (vec!["done".into(), "stopped".into()], vec!["once".into()])
    );
}

#[test]
fn backup_and_restore_overwrite_nothing_and_leave_nothing_half_made() {
    let project = cli::puppet("");
    project.bothy(&["backup", "copy"]).exits(1, &["no backup was made", "none yet"]);
    project.run("[]").answer();
    project.bothy(&["backup", "copy"]).answer();
    project.bothy(&["backup", "copy"]).exits(1, &["copy exists already"]);
    project.bothy(&["restore", "copy"]).exits(1, &["nothing was restored", "exists already"]);
    project.bothy(&["restore", "."]).exits(1, &["is not a backup"]);

    let (other, whole) = (cli::puppet(""), std::fs::read(project.path("copy/backup.db")).unwrap());
    let mut damaged = whole.clone();
    damaged[whole.len() / 2..].fill(0xff);
    other.write("copy/backup.db", damaged);
    other
        .bothy(&["restore", "copy"])
        .exits(1, &["nothing was restored", "the backup in copy is damaged"]);
    other.write("copy/backup.db", whole);
    assert_eq!(other.bothy(&["restore", "copy"]).answer(), "Restored 1 conversation.");
    project.write(".bothy/workspaces/helper/a", "");
    project.bothy(&["backup", ".bothy/workspaces/in"]).exits(1, &["among the workspaces"]);
}

#[test]
fn a_restore_that_was_cut_off_in_a_file_copies_it_whole_the_next_time() {
    let (project, other, content) = (cli::puppet(""), cli::puppet(""), "x".repeat(3 << 20));
    project.run("[]").answer();
    project.write(".bothy/workspaces/helper/owner/large", &content);
    project.bothy(&["backup", other.path("copy").to_str().unwrap()]).answer();
    other.on_small_disk(2000, &["restore", "copy"]).exits(1, &["nothing was restored"]);
    other.bothy(&["restore", "copy"]).answer();
    assert!(other.read(".bothy/workspaces/helper/owner/large") == content);
    assert_eq!(std::fs::read_dir(other.path(".bothy/workspaces/helper/owner")).unwrap().count(), 1);
}

#[test]
fn prune_erases_whole_conversations_that_have_been_at_rest_for_that_long() {
    let desk = Desk::start();
    let project = desk.team("");
    let run = |thread, script: serde_json::Value| {
        project.bothy(&["run", "helper", &script.to_string(), "--thread", thread])
    };
    run(
        "old",
        json!([ask("a", json!([["count", "thread"], at("an-erased-word")])), ["count", "bot"]]),
    )
    .answer();
    run("waiting", json!([pay("x")])).waits();
    run("ended-late", json!([])).answer();
    let (store, days) = (project.database(), 3 * 24 * 3_600_000);
    store.execute(&format!(
        "UPDATE threads SET updated_at = updated_at - {days};
        UPDATE runs SET ended_at = ended_at - {days} WHERE root = 'old'"
    ));
    drop(store);
    run("new", json!([])).answer();

    let prune =
        |more: &[&str]| project.bothy(&[&["prune", "--older-than"], more].concat()).answer();
    assert_eq!(prune(&["4d"]), "Erased 0 conversations.");
    assert_eq!(prune(&["2d", "--dry-run"]), "Would erase 1 conversation.");
    assert_eq!(project.statuses().len(), 5);
    assert_eq!(prune(&["2d"]), "Erased 1 conversation.");
    assert_eq!(project.column(&["runs"], "threadId"), ["waiting", "ended-late", "new"]);
    assert!(!project.stored().contains("an-erased-word"));
    assert_eq!(run("new", json!([["count", "bot"]])).json(), json!([2]));
    project.bothy(&["prune"]).exits(2, &["--older-than"]);
}

#[test]
fn listings_stop_at_their_limit_and_say_so() {
    let desk = Desk::start();
    let project = desk.team("");
    let server = Served::start(&project);
    for thread in ["a", "b", "c"] {
        server.say_on(thread, json!([pay("x")])).finish().interrupts();
    }
    for (listing, expected) in [
        (&["approvals"][..], ["a", "b"]),
        (&["approvals", "--all"], ["b", "c"]),
        (&["runs"], ["b", "c"]),
    ] {
        let listing = [listing, &["--limit", "2"]].concat();
        assert_eq!(project.column(&listing, "threadId"), expected);
        project.bothy(&listing).exits(0, &["--limit N lists more"]);
    }
}
