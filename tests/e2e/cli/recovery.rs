//! The journal: a new process replays a run, and nothing that was done is done again.

use rustix::process::Signal;
use serde_json::json;

use super::{Crm, batch, keyed, puppet, rule};
use crate::support::model::{Model, calls, subtask, text};
use crate::support::project::{Project, assert_has, guest};

/// Starts a turn, and kills its process inside the call that the server holds open.
fn crash(crm: &Crm, project: &Project, args: &[&str]) {
    let running = project.spawn(args);
    crm.hold.arrived.wait_for(1);
    running.signal(Signal::KILL);
    assert_eq!(running.wait().code, None);
    crm.hold.release();
}

fn crash_turn(crm: &Crm, project: &Project, prompt: impl ToString) {
    crash(crm, project, &["run", "helper", &prompt.to_string(), "--thread", "t"]);
}

#[test]
fn an_approved_write_that_a_crash_cut_off_is_not_run_again() {
    let model = Model::calling(|_| {
        calls([keyed("crm_note", "a"), keyed("crm_slow", "b"), keyed("crm_peek", "c")])
    });
    let crm = Crm::start();
    let project = crm.assistant(&model, &rule("crm_note", "", "allow"));
    project.run("go").waits();
    project.allow();
    crash(&crm, &project, &["resume", "t"]);
    assert_eq!(project.statuses(), ["interrupted"]);

    let answer = project.resume().answer();
    assert!(
        answer.starts_with("note a | outcome unknown: ") && answer.ends_with(" | peek c"),
        "{answer}"
    );
    assert_eq!(crm.calls(), ["note a", "slow b", "peek c"]);
    assert_eq!(model.requests().len(), 2);
}

#[test]
fn after_a_crash_the_identical_call_asks_although_a_rule_allows_it() {
    let crm = Crm::start();
    let project = crm.puppet(&rule("crm_slow", "", "allow"));
    crash_turn(&crm, &project, json!([batch(&["slow a"]), batch(&["slow a"])]));
    project.resume().waits();
    assert_eq!(crm.calls(), ["slow a"]);
    project.allow();
    assert_eq!(project.resume().json()[1], json!([["ok", "slow a"]]));
    project.run(json!([batch(&["slow a"])])).answer();
}

#[test]
fn an_idempotent_write_is_retried_after_a_crash() {
    let crm = Crm::start();
    let project = crm.puppet(&rule("crm_slow", "", "allow"));
    project.add("idempotent = ['slow']");
    crash_turn(&crm, &project, json!([batch(&["slow a"])]));
    assert_eq!(project.resume().json(), json!([[["ok", "slow a"]]]));
    assert_eq!(crm.calls(), ["slow a", "slow a"]);
}

#[test]
fn a_crashed_tree_is_picked_up_whole_and_finds_its_children_again() {
    let model = Model::start(|asked| match (asked.prompt().as_str(), asked.results().len()) {
        ("go", 0) => calls([subtask("quick")]),
        ("go", 1) => calls([subtask("slow")]),
        ("quick", 0) => calls([keyed("crm_note", "quick")]),
        ("slow", 0) => calls([keyed("crm_note", "first"), keyed("crm_slow", "second")]),
        _ => text(asked.results().join(" | ")),
    });
    let crm = Crm::start();
    let project = crm.assistant(&model, &rule("crm_*", "", "allow"));
    crash_turn(&crm, &project, "go");
    assert_eq!(project.statuses(), ["interrupted", "done", "interrupted"]);

    let answer = project.resume().answer();
    assert_has(&answer, r#"{"answer":"note quick","threadId":"t.2","steps":1}"#);
    assert_has(&answer, r#"{"answer":"note first | outcome unknown"#);
    assert_eq!(project.statuses(), ["done"; 3]);
    assert_eq!(crm.calls(), ["note quick", "note first", "slow second"]);
    assert_eq!(model.requests().len(), 7);
}

#[test]
fn stop_ends_a_crashed_tree_and_answers_its_open_calls() {
    let crm = Crm::start();
    let project = crm.puppet(&rule("crm_*", "", "allow"));
    crash_turn(&crm, &project, json!([["delegate", [[batch(&["slow a", "note b"])]]]]));
    project.bothy(&["stop", "t"]).answer();
    assert_eq!(project.statuses(), ["stopped", "stopped"]);
    assert_eq!(
        (project.results("t"), project.results("t.2")),
        (vec!["error".into()], vec!["unknown".into(), "error".into()])
    );
    assert_eq!(project.run("[]").answer(), "[]");
}

#[test]
fn a_replay_sees_the_same_clocks_randomness_settings_tools_and_state() {
    let crm = Crm::start();
    let project = crm.puppet("settings = { tone = 'brief' }");
    let steps = json!([
        ["chance"],
        ["sleep", 5],
        ["settings"],
        ["list"],
        ["count", "bot"],
        ["chance"],
        batch(&["pay a"])
    ]);
    project.run(steps).waits();
    project.edit("'brief'", "'warm'");
    project.edit("['crm_*']", "['crm_pay']");
    project.allow();

    let (results, said) = (project.resume().json(), project.column(&["show", "t"], "text"));
    assert_eq!([&results[0], &results[5]], [&said[1], &said[2]]);
    assert_ne!(results[0], results[5]);
    assert_eq!((&results[2]["tone"], results[3].as_array().unwrap().len()), (&json!("brief"), 6));
    assert_eq!(
        (&results[4], &project.run(json!([["count", "bot"]])).json()[0]),
        (&json!(1), &json!(2))
    );
}

#[test]
fn a_parked_run_finishes_on_the_component_that_it_began_with() {
    let crm = Crm::start();
    let project = crm.puppet("");
    project.run(json!([batch(&["pay a"])])).waits();
    project.edit(&guest("puppet"), "builtin:survey");
    project.allow();
    assert_eq!(project.resume().json(), json!([[["ok", "pay a"]]]));
}

#[test]
fn a_replay_that_differs_from_the_record_ends_the_run_and_runs_nothing() {
    let crm = Crm::start();
    let project = crm.puppet("");
    project.run(json!([["chance"], batch(&["pay a"])])).waits();
    project.allow();
    let store = project.database();
    let mut inputs: serde_json::Value = store.column("SELECT inputs FROM runs")[0].parse().unwrap();
    inputs["seed"][0] = 7.into();
    store.execute(&format!("UPDATE runs SET inputs = '{inputs}'"));
    project.resume().exits(1, &["on replay, the Bot did something other"]);
    assert_eq!((crm.calls().len(), project.results("t")), (0, vec!["error".into()]));
    assert_eq!(project.run("[]").answer(), "[]");
}

#[test]
fn a_broken_configuration_leaves_a_waiting_run_as_it_is() {
    let crm = Crm::start();
    let project = crm.puppet("");
    project.run(json!([batch(&["pay a"])])).waits();
    project.allow();
    project.edit("\"node\"", "\"no-such-program\"");
    project.resume().exits(2, &["crm", "no-such-program"]);
    assert_eq!(project.statuses(), ["waiting"]);
    project.edit("\"no-such-program\"", "\"node\"");
    assert_eq!(project.resume().json(), json!([[["ok", "pay a"]]]));
}

#[test]
fn resume_attaches_to_a_running_turn_and_takes_over_when_its_process_dies() {
    let crm = Crm::start();
    let project = crm.puppet(&rule("crm_*", "", "allow"));
    let owner = project.start(json!([batch(&["note a"]), batch(&["slow b"]), batch(&["note c"])]));
    crm.hold.arrived.wait_for(1);
    let mut attached = project.spawn(&["resume", "t"]);
    attached.wait_for("Another process has this turn");
    attached.wait_for("crm_slow");
    assert_eq!(crm.calls(), ["note a", "slow b"]);
    owner.signal(Signal::KILL);
    assert_eq!(attached.wait().json()[2], json!([["ok", "note c"]]));
    assert_eq!(crm.calls(), ["note a", "slow b", "note c"]);
}

#[test]
fn a_write_does_not_start_unless_its_intent_is_stored() {
    let crm = Crm::start();
    let project = crm.puppet(&rule("crm_*", "", "allow"));
    project.run("[]").answer();
    project.database().trigger("no_room", "INSERT ON writes", "true", "refuse('disk is full');");
    project.run(json!([batch(&["note a"])])).exits(1, &["the store in", "disk is full"]);
    assert_eq!(crm.calls(), [""; 0]);

    project.database().drop_trigger("no_room");
    assert_eq!(project.resume().json(), json!([[["ok", "note a"]]]));
    assert_eq!(crm.calls(), ["note a"]);
}

#[test]
fn processes_can_create_and_share_one_store_at_the_same_moment() {
    let project = puppet("");
    let count = json!([["count", "bot"]]).to_string();
    let runs = [(); 6].map(|()| project.spawn(&["run", "helper", &count]));
    let mut counts = runs.map(|run| run.wait().json()[0].as_u64().unwrap());
    counts.sort_unstable();
    assert_eq!(counts, [1, 2, 3, 4, 5, 6]);
}

#[test]
fn the_parent_of_a_crashed_and_stopped_subtask_is_told_of_its_writes() {
    let crm = Crm::start();
    let project = crm.puppet(&rule("crm_*", "", "allow"));
    crash_turn(&crm, &project, json!([["delegate", [[batch(&["note a", "slow b"])]]]]));
    project.bothy(&["stop", "t"]).answer();
    let error =
        "it was stopped\nWrites it completed: crm_note\nWrites with outcome unknown: crm_slow";
    let report = json!({"error": error, "threadId": "t.2", "steps": 2});
    assert_eq!(project.list(&["show", "t"])[2]["parts"][0]["text"], report.to_string());
}
