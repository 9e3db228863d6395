//! A SQLite store on a disk that is full, or in a file that is damaged.

use std::fs;

use serde_json::json;

use crate::cli::{Crm, batch, puppet, rule};

const FILE: &str = ".bothy/bothy.db";

#[test]
fn a_full_disk_is_a_clear_error_and_the_turn_goes_on_once_there_is_room() {
    let crm = Crm::start();
    let project = crm.puppet(&rule("crm_*", "", "allow")).with_store(".bothy");
    project.run("[]").answer();
    let keys: Vec<_> = (0..60).map(|number| format!("note {number}")).collect();
    let script = json!(keys.iter().map(|key| batch(&[key])).collect::<Vec<_>>()).to_string();
    project
        .on_small_disk(900, &["run", "helper", &script, "--thread", "t"])
        .exits(1, &["the store in", "disk may be full"]);

    let (store, made) = (project.database(), crm.calls().len());
    assert!((1..60).contains(&made), "{made}");
    assert_eq!(
        (store.count("writes"), store.column("PRAGMA integrity_check")),
        (made, vec!["ok".into()])
    );
    project.resume().answer();
    assert_eq!(crm.calls(), keys);
}

#[test]
fn a_store_that_is_damaged_in_any_table_gives_a_clear_error_or_works_and_repeats_no_write() {
    let crm = Crm::start();
    let listening = crm.relay.listen("both");
    let tools = format!(
        "tools = ['crm_*']\n[tools.crm]\nurl = '{}'\n{}",
        listening.url,
        rule("crm_note", "", "allow")
    );
    let project = puppet(&tools).with_store(".bothy");
    project.run(json!([batch(&["note first"]), batch(&["pay second"])])).waits();
    project.allow();
    let pages =
        project.database().column("SELECT rootpage FROM sqlite_schema WHERE type = 'table'");
    let (whole, mut refused) = (fs::read(project.path(FILE)).unwrap(), 0);
    for page in pages.iter().map(|page| page.parse::<usize>().unwrap()).chain([1]) {
        let (mut damaged, before) = (whole.clone(), crm.calls().len());
        damaged[(page - 1) * 4096..][..4096].fill(0xaa);
        project.write(FILE, damaged);
        let output = project.resume();
        if output.code != Some(0) {
            output.exits(1, &["the store in", "It is damaged"]);
            refused += 1;
        }
        assert!(
            matches!(&crm.calls()[before..], [] | [_])
                && crm.calls()[1..].iter().all(|call| call == "pay second")
        );
    }
    assert!(refused >= 8, "{refused}");
}

#[test]
fn a_record_that_makes_no_sense_is_damage_too() {
    let project = puppet("").with_store(".bothy");
    project.run("[]").answer();
    project.database().execute("UPDATE messages SET body = '{\"ro'");
    project.bothy(&["show", "t"]).exits(1, &["a record cannot be read", "It is damaged"]);
}

#[test]
fn the_file_of_a_newer_store_stays_as_it_is_to_the_byte() {
    let project = puppet("").with_store(".bothy");
    project.run("[]").answer();
    project.database().set_format(99);
    let before = fs::read(project.path(FILE)).unwrap();
    project.run("[]").exits(1, &["format 99", "upgrade Bothy"]);
    assert!(fs::read(project.path(FILE)).unwrap() == before);
}

#[test]
fn a_file_that_cannot_be_parsed_still_names_its_store() {
    let project = puppet("").with_store("");
    project.edit("[bots", "store = 'elsewhere'\n[bots");
    project.run("[]").answer();
    project.edit("[bots", "lease = 3\n[[bots");
    assert_eq!(project.statuses(), ["done"]);
    project.edit("'elsewhere'", "'elsewhere");
    project.bothy(&["runs"]).exits(2, &["bothy.toml:1"]);
}
