//! A new host or plugin under old runs, and a new format over an old store.

use std::fs;

use regex::bytes::Regex;
use serde_json::json;

use crate::cli::{Crm, batch, keyed, puppet};
use crate::support::model::{Model, calls};
use crate::support::project::{BOTHY, Project, Running, assert_has, guest};
use crate::support::served::Served;

/// `file`, with one text in it changed wherever it stands.
fn patched(file: &str, from: &str, to: &str) -> Vec<u8> {
    let (bytes, pattern) = (fs::read(file).unwrap(), Regex::new(from).unwrap());
    assert!(from.len() == to.len() && pattern.is_match(&bytes));
    pattern.replace_all(&bytes, to.as_bytes()).into()
}

/// Undoes the last migration.
fn make_format_2(project: &Project) {
    let store = project.database();
    store.execute(
        "DROP TABLE leases; DROP INDEX last_uses; DROP INDEX unfinished_turns; DROP INDEX unfinished_jobs;
        ALTER TABLE runs RENAME COLUMN lease TO owner; ALTER TABLE components DROP COLUMN used_at",
    );
    store.set_format(2);
}

#[test]
fn a_parked_run_finishes_on_the_assistant_of_the_host_that_began_it() {
    let (crm, model) = (Crm::start(), Model::calling(|_| calls([keyed("crm_pay", "a")])));
    let project = crm.assistant(&model, "settings = { tone = 'brief' }");
    project.run("go").waits();
    project.allow();

    // On a replay by this assistant, the run would ask the model something else than is recorded.
    let newer = patched(BOTHY, "Follow these preferences", "Honour these preferences");
    // By another process, since a file that this one has open for writing could not be started.
    project.write("newer.bytes", newer);
    assert!(project.command("install").args(["newer.bytes", "newer"]).status().unwrap().success());
    let newer = |args: &[&str]| {
        Running::start(project.command(project.path("newer").to_str().unwrap()).args(args), "")
            .wait()
    };
    assert_eq!(newer(&["resume", "t"]).answer(), "pay a");
    assert_has(model.requests()[1].system(), "Follow these");
    newer(&["run", "helper", "again"]).waits();
    assert_has(model.requests()[2].system(), "Honour these");
}

#[test]
fn a_server_finishes_a_parked_run_on_the_plugin_that_has_since_been_replaced_and_pruned_around() {
    let crm = Crm::start();
    let project = crm.puppet("");
    project.write("bot.wasm", fs::read(guest("puppet")).unwrap());
    project.edit(&guest("puppet"), "bot.wasm");
    let script = json!([["list"], batch(&["pay a"]), ["offer", "chart"], ["list"]]);
    project.run(&script).waits();
    project.write("bot.wasm", patched(&guest("puppet"), "Draws a chart", "Plots a chart"));
    project.bothy(&["run", "helper", "[]"]).answer();
    project.database().execute("UPDATE components SET used_at = 0");
    assert_eq!(
        project.bothy(&["prune", "--older-than", "0s"]).answer(),
        "Erased 1 conversation and 1 unused component."
    );

    let digest = project.column(&["runs"], "componentDigest");
    let _server = Served::start(&project);
    project.allow();
    project.wait_until("it has ended", || project.statuses() == ["done"]);
    assert_eq!(
        (project.column(&["runs"], "componentDigest"), crm.calls()),
        (digest, vec!["pay a".into()])
    );
}

#[test]
fn an_older_store_is_backed_up_and_migrated_and_its_runs_go_on() {
    let crm = Crm::start();
    let project = crm.puppet("");
    project.run(json!([batch(&["pay a"])])).waits();
    make_format_2(&project);
    // A backup by hand changes nothing, and several processes that come at once migrate once.
    project.bothy(&["backup", "by-hand"]).answer();
    assert_eq!(project.database().format(), "2");
    [(); 3]
        .map(|()| project.spawn(&["runs"]))
        .into_iter()
        .for_each(|listing| assert_has(listing.wait().answer(), "waiting"));
    assert_eq!(project.database().format(), "3");
    project.allow();
    assert_eq!(project.resume().json(), json!([[["ok", "pay a"]]]));

    let backups: Vec<_> = fs::read_dir(project.path(".bothy/backups"))
        .unwrap()
        .map(|each| each.unwrap().path())
        .collect();
    let [backup] = &backups[..] else { panic!("{backups:?}") };
    assert_has(backup.display(), "format-2-");
    let restored = puppet("");
    restored.bothy(&["restore", backup.to_str().unwrap(), "--resume"]).answer();
    assert_eq!((restored.pending().len(), restored.database().format()), (1, "3".into()));
}

#[test]
fn a_store_is_not_migrated_without_a_backup_or_under_a_live_process() {
    let project = puppet("");
    let server = Served::start(&project);
    server.say("[]").finish();
    make_format_2(&project);
    project.bothy(&["runs"]).exits(1, &["format 2", "an older Bothy is using it"]);
    drop(server);
    project.write(".bothy/backups", "in the way");
    project.bothy(&["runs"]).exits(1, &["not migrated", "backup failed"]);
    assert_eq!(project.database().format(), "2");
}

#[test]
fn a_newer_store_is_refused_untouched_even_by_a_server_that_had_it_open() {
    let project = puppet("");
    let (server, store) = (Served::start(&project), project.database());
    server.say("[]").finish();
    // As a migration leaves it.
    store.set_format(99);
    store.execute("DELETE FROM leases");
    let (status, body) = crate::support::served::send(
        server.input(json!({"messages": [{"id": "2", "role": "user", "content": "[]"}]})),
    );
    assert!(status >= 500 && body.to_string().contains("upgrade Bothy"), "{status} {body}");
    for command in [
        &["run", "helper", "[]"][..],
        &["runs"],
        &["backup", "copy"],
        &["prune", "--older-than", "0s"],
    ] {
        project.bothy(command).exits(1, &["format 99", "upgrade Bothy"]);
    }
    assert_eq!((store.format(), store.count("runs"), store.count("leases")), ("99".into(), 1, 0));
}
