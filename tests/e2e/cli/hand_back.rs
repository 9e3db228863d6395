//! A subtask never waits on the person: it hands back, and nothing that it asked stays pending.

use rustix::process::Signal;
use serde_json::{Value, json};

use super::{Crm, batch, keyed, rule};
use crate::support::model::{Model, calls, subtask, text};
use crate::support::project::{Output, Project, Running, assert_has};

#[test]
fn a_subtask_hands_back_and_the_person_is_asked_once() {
    let model = Model::start(|asked| match (asked.prompt().as_str(), &asked.results()[..]) {
        ("settle it", []) => calls([keyed("crm_note", "seen")]),
        ("settle it", _) => calls([keyed("crm_pay", "acme")]),
        (_, []) => calls([subtask("settle it")]),
        (_, [report]) => {
            let action = &report.parse::<Value>().unwrap()["handedBack"][0];
            calls([(action["tool"].as_str().unwrap(), action["args"].clone())])
        }
        (_, results) => text(results[0].clone()),
    });
    let crm = Crm::start();
    let project = crm.assistant(&model, &rule("crm_note", "", "allow"));
    project.run("go").waits();

    let [request] = &project.list(&["approvals"])[..] else { panic!() };
    assert_eq!((&request["threadId"], &request["tool"]), (&json!("t"), &json!("crm_pay")));
    assert_eq!(crm.calls(), ["note seen"]);
    project.allow();
    let expected = json!({
        "handedBack": [{"tool": "crm_pay", "args": {"key": "acme"}, "reason": "default: a write asks"}],
        "done": [{"tool": "crm_note", "args": {"key": "seen"}}],
        "threadId": "t.2",
        "steps": 2,
    });
    assert_eq!(project.resume().json(), expected);
    assert_eq!(crm.calls(), ["note seen", "pay acme"]);
    assert_eq!(project.column(&["approvals", "--all"], "status"), ["withdrawn", "allowed"]);
    assert_eq!(project.statuses(), ["done", "handed-back"]);
    assert_eq!(model.requests_for("settle it").len(), 2);
}

#[test]
fn the_host_stops_a_guest_that_would_go_on_without_asking() {
    let crm = Crm::start();
    let project = crm.puppet("");
    let child = json!([["call-unasked", [["crm_pay", {}]]], batch(&["lookup after"])]);
    let report = &project.run(json!([["delegate", [child]]])).json()[0][0][1];
    assert_eq!(report["handedBack"][0]["tool"], "crm_pay");
    assert_eq!(crm.calls(), [""; 0]);
}

/// A subtask whose batch is a write that is held open and two concurrent calls that need a yes.
struct Race {
    crm: Crm,
    project: Project,
    _model: Model,
}

impl Race {
    fn start(more: &str) -> (Self, Running) {
        let model = Model::calling(|prompt| match prompt {
            "go" => calls([subtask("race")]),
            "race" => calls([keyed("crm_slow", "x"), keyed("crm_pay", "a"), keyed("crm_pay", "b")]),
            _ => text("the thread goes on"),
        });
        let crm = Crm::start();
        let project = crm.assistant(&model, &format!("{more}\n{}", rule("crm_slow", "", "allow")));
        let running = project.start("go");
        crm.hold.arrived.wait_for(1);
        (Self { crm, project, _model: model }, running)
    }

    #[track_caller]
    fn assert_nothing_pending(&self) {
        assert_eq!(self.project.pending(), [""; 0]);
        assert_eq!(self.project.column(&["approvals", "--all"], "status"), ["withdrawn"; 2]);
        assert_eq!(self.crm.calls(), ["slow x"]);
    }

    /// The wait was broken while the third call was still open.
    #[track_caller]
    fn assert_broken(&self, output: &Output, statuses: [&str; 2]) {
        self.assert_nothing_pending();
        assert!(!output.stderr.contains("Request"), "{output:#?}");
        assert_eq!(self.project.statuses(), statuses);
        assert_eq!(self.project.results("t.2"), ["unknown", "error", "error"]);
        assert_eq!(self.project.run("next").answer(), "the thread goes on");
    }
}

#[test]
fn hand_back_waits_for_the_open_call_and_both_requests_end_withdrawn() {
    let (race, running) = Race::start("");
    assert_eq!(race.project.statuses(), ["running", "running"]);
    race.assert_nothing_pending();
    let withdrawn = race.project.column(&["approvals", "--all"], "id");
    race.project.bothy(&["decide", &withdrawn[0], "allow"]).exits(1, &["withdrawn"]);

    race.crm.hold.release();
    let report = running.wait().json();
    let keys: Vec<_> =
        report["handedBack"].as_array().unwrap().iter().map(|each| &each["args"]["key"]).collect();
    assert_eq!(keys, ["a", "b"]);
    assert_eq!(report["done"], json!([{"tool": "crm_slow", "args": {"key": "x"}}]));
    assert_eq!(race.project.results("t.2"), ["ok", "error", "error"]);
    race.assert_nothing_pending();
}

#[test]
fn the_parents_abort_breaks_the_wait() {
    let (race, running) = Race::start("");
    running.signal(Signal::INT);
    let output = running.wait();
    output.exits(1, &["Stopped."]);
    race.assert_broken(&output, ["stopped", "stopped"]);
}

#[test]
fn a_stop_of_the_parent_from_another_process_breaks_the_wait_before_it_reports() {
    let (race, running) = Race::start("");
    assert_has(race.project.bothy(&["stop", "t"]).answer(), "is stopped");
    assert_eq!(race.project.statuses(), ["stopped", "stopped"]);
    race.assert_broken(&running.wait(), ["stopped", "stopped"]);
}

#[test]
fn a_direct_stop_of_the_child_breaks_the_wait_and_the_parent_goes_on() {
    let (race, running) = Race::start("");
    race.project.bothy(&["stop", &race.project.column(&["runs"], "id")[1]]).answer();
    let output = running.wait();
    assert_eq!(output.json()["error"], "it was stopped\nWrites with outcome unknown: crm_slow");
    race.assert_broken(&output, ["done", "stopped"]);
}

#[test]
fn the_childs_deadline_breaks_the_wait() {
    let (race, running) = Race::start("limits = { subtask = '3s' }");
    let output = running.wait();
    assert_has(&output.json()["error"], "time limit of 3s (`limits.subtask`)");
    race.assert_broken(&output, ["done", "failed"]);
}

#[test]
fn the_turns_timeout_breaks_the_wait() {
    let (race, running) = Race::start("limits = { turn = '3s' }");
    let output = running.wait();
    output.exits(1, &["time limit of 3s (`limits.turn`)"]);
    race.assert_broken(&output, ["failed", "stopped"]);
}

#[test]
fn a_hand_back_names_the_writes_that_never_ran_and_shortens_those_that_did() {
    let crm = Crm::start();
    let project = crm.puppet(&rule("crm_note", "", "allow"));
    let child = json!([
        batch(&[&format!("note {}", "x".repeat(60_000))]),
        batch(&["pay a", "peek b", "note c"])
    ]);
    let report = &project.run(json!([["delegate", [child]]])).json()[0][0][1];
    assert_eq!(report["handedBack"].as_array().unwrap().len(), 2);
    assert_eq!(report["handedBack"][1]["args"], json!({"key": "c"}));
    assert_has(&report["handedBack"][1]["reason"], "not run");
    assert_has(&report["done"][0]["args"]["key"], "x [cut: 60000 bytes]");
}
