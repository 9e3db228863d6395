//! The `always` answer: what it covers, and what ends it.

use serde_json::json;

use super::{Crm, batch, rule};
use crate::support::project::{Project, guest};

fn always_pay(project: &Project) {
    project.run(json!([batch(&["pay first"])])).waits();
    project.bothy(&["decide", &project.pending()[0], "allow", "--always"]).answer();
    project.resume().answer();
}

#[test]
fn always_covers_that_tool_for_that_bot_and_its_children_until_it_is_revoked() {
    let crm = Crm::start();
    let project = crm.puppet("");
    project.add(&format!("[bots.other]\ncomponent = '{}'\ntools = ['crm_*']", guest("puppet")));
    always_pay(&project);
    project.run(json!([batch(&["pay second"]), ["delegate", [[batch(&["pay third"])]]]])).answer();
    assert_eq!(crm.calls(), ["pay first", "pay second", "pay third"]);

    project.bothy(&["run", "helper", &json!([batch(&["note a"])]).to_string()]).waits();
    project.bothy(&["run", "other", &json!([batch(&["pay a"])]).to_string()]).waits();

    let [allowance] = &project.list(&["allowed"])[..] else { panic!() };
    assert_eq!((&allowance["bot"], &allowance["tool"]), (&json!("helper"), &json!("crm_pay")));
    project.bothy(&["allowed", "--revoke", allowance["id"].as_str().unwrap()]).answer();
    project.run(json!([batch(&["pay fourth"])])).waits();
    project.bothy(&["allowed", "--revoke", "nothing"]).exits(1, &["there is no"]);
}

#[test]
fn always_is_not_offered_where_a_rule_names_the_tool_even_one_that_did_not_match() {
    let crm = Crm::start();
    let project = crm.puppet(&rule("crm_pay", "args.key == 'small'", "allow"));
    project.run(json!([batch(&["pay large"])])).waits();
    let pending = project.pending();
    assert_eq!(project.column(&["approvals"], "alwaysOffered"), ["false"]);
    project.bothy(&["decide", &pending[0], "allow", "--always"]).exits(2, &["does not offer"]);
    assert_eq!((project.pending(), project.list(&["allowed"]).len()), (pending, 0));
}

#[test]
fn a_rule_written_later_overrides_always() {
    let crm = Crm::start();
    let project = crm.puppet("");
    always_pay(&project);
    project.add(&rule("crm_pay", "args.key == 'small'", "allow"));
    project.run(json!([batch(&["pay large"])])).waits();
}

#[test]
fn a_new_version_of_a_third_partys_component_asks_again() {
    let crm = Crm::start();
    let project = crm.puppet("");
    always_pay(&project);
    // An empty custom section named `v` changes the digest and nothing else.
    project
        .write("new.wasm", [std::fs::read(guest("puppet")).unwrap(), vec![0, 2, 1, b'v']].concat());
    project.edit(&guest("puppet"), "new.wasm");
    project.run(json!([batch(&["pay second"])])).waits();
}
