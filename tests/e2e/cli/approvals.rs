//! Requests, answers, and what a yes covers.

use serde_json::json;

use super::{Crm, batch, keyed, puppet, rule};
use crate::support::model::{Model, calls, text};
use crate::support::project::assert_has;

#[test]
fn three_requests_are_answered_out_of_order_by_separate_processes_and_each_yes_runs_once() {
    let model = Model::calling(|_| {
        let note = |key| keyed("crm_note", key);
        calls([
            keyed("crm_peek", "first"),
            note("a"),
            note("b"),
            keyed("crm_peek", "between"),
            note("c"),
        ])
    });
    let crm = Crm::start();
    let project = crm.assistant(&model, "");
    project.run("go").waits();
    assert_eq!(crm.calls(), ["peek first"]);
    assert_eq!(
        project.column(&["approvals"], "args"),
        ["a", "b", "c"].map(|key| json!({"key": key}).to_string())
    );

    let [a, b, c] = &project.pending()[..] else { panic!() };
    project.bothy(&["decide", c, "allow"]).answer();
    project.bothy(&["decide", a, "allow"]).answer();
    project.resume().waits();
    assert_eq!((project.pending(), crm.calls().len()), (vec![b.clone()], 1));
    project.bothy(&["decide", b, "deny", "--reason", "wrong account"]).answer();

    let expected =
        "peek first | note a | The person denied this: wrong account | peek between | note c";
    for resumed in [(); 3].map(|()| project.spawn(&["resume", "t"])) {
        assert_eq!(resumed.wait().answer(), expected);
    }
    assert_eq!(crm.calls(), ["peek first", "note a", "peek between", "note c"]);
    assert_eq!(model.requests().len(), 2);
}

#[test]
fn of_answers_that_race_the_first_wins_and_the_others_are_told() {
    let crm = Crm::start();
    let project = crm.puppet("");
    project.run(json!([batch(&["pay a"])])).waits();
    let id = &project.pending()[0];
    let verdicts = ["allow", "deny", "allow", "deny", "allow", "deny"];
    let outputs =
        verdicts.map(|verdict| project.spawn(&["decide", id, verdict])).map(|each| each.wait());

    let (won, lost): (Vec<_>, Vec<_>) =
        verdicts.iter().zip(&outputs).partition(|(_, output)| output.code == Some(0));
    assert_eq!(won.len(), 1);
    lost.iter().for_each(|(_, output)| output.exits(1, &["settled already"]));
    project.resume().answer();
    assert_eq!(crm.calls().len(), usize::from(*won[0].0 == "allow"));
}

#[test]
fn a_yes_covers_one_action_and_the_same_call_asks_again() {
    let crm = Crm::start();
    let project = crm.puppet("");
    project.run(json!([batch(&["pay a"]), batch(&["pay a"])])).waits();
    let first = project.pending();
    project.allow();
    project.resume().waits();
    assert_ne!(project.pending(), first);
    assert_eq!(crm.calls(), ["pay a"]);
}

#[test]
fn what_runs_is_what_the_rules_saw_and_the_person_was_shown() {
    let crm = Crm::start();
    let project = crm.puppet(&rule("crm_pay", "args.amount < 50", "allow"));
    project.run(json!([["call", [["crm_pay", r#"{"amount": 1, "amount": 9000}"#]]]])).waits();
    assert_eq!(project.list(&["approvals"])[0]["args"], json!({"amount": 9000}));
    project.allow();
    project.resume().answer();
    assert_eq!(crm.relay.calls()[0].1, json!({"amount": 9000}));
}

#[test]
fn a_bot_that_does_not_ask_gains_nothing_and_its_call_still_gets_a_result() {
    let crm = Crm::start();
    let project = crm.puppet("");
    assert_eq!(
        project.run(json!([["call-unasked", [["crm_pay", {}]]]])).json(),
        json!([["crm_pay"]])
    );
    assert_eq!((crm.calls().len(), project.list(&["approvals", "--all"]).len()), (0, 0));
    assert_eq!(project.results("t"), ["error"]);
}

#[test]
fn a_held_batch_that_was_closed_cannot_be_asked_about_later() {
    let (crm, model) = (Crm::start(), Model::start(|_| text("ok")));
    let project = crm.puppet(&format!("model = 'main'\n{}", model.table()));
    let results = project.run(json!([["ask-late", [["crm_pay", {}]]]])).json();
    assert_eq!(results[0], json!([["error", "Not run: the Bot went on without this call."]]));
    assert_eq!(crm.calls(), [""; 0]);
}

#[test]
fn rules_grants_and_the_source_are_checked_again_when_the_action_runs() {
    let deny = rule("crm_pay", "", "deny") + "[tools.crm]";
    let changes = [
        ("[tools.crm]", deny.as_str(), "Denied by the rule at bothy.toml:"),
        ("['crm_*']", "['crm_lookup']", "has no tool `crm_pay`"),
        ("[tools.crm]", "[tools.crm]\nenv = { REGION = 'us' }", "the tool changed after the yes"),
    ];
    for (from, to, expected) in changes {
        let crm = Crm::start();
        let project = crm.puppet("");
        project.run(json!([batch(&["pay a"])])).waits();
        project.allow();
        project.edit(from, to);
        assert_has(project.resume().json(), expected);
        assert_eq!(crm.calls(), [""; 0]);
    }
}

#[test]
fn a_request_that_times_out_is_denied_and_removed() {
    let crm = Crm::start();
    let project = crm.puppet("");
    project.edit("[bots.helper]", "approval_timeout = '1ms'\n[bots.helper]");
    let output = project.run(json!([batch(&["pay a"])]));
    // The process may be gone before the millisecond is.
    let output = if output.code == Some(3) { project.resume() } else { output };
    assert_eq!(
        output.json()[0],
        json!([["denied", "Denied: nobody answered the request in time."]])
    );
    let id = &project.column(&["approvals", "--all"], "id")[0];
    project.bothy(&["decide", id, "allow"]).exits(1, &["expired"]);
    assert_eq!((project.pending().len(), crm.calls().len()), (0, 0));
}

#[test]
fn stopping_a_waiting_run_removes_its_requests_and_voids_a_yes_that_has_not_run() {
    let model = Model::calling(|prompt| match prompt {
        "go" => calls([keyed("crm_pay", "a"), keyed("crm_pay", "b")]),
        _ => text("the thread goes on"),
    });
    let crm = Crm::start();
    let project = crm.assistant(&model, "");
    project.run("go").waits();
    let [a, b] = &project.pending()[..] else { panic!() };
    project.bothy(&["decide", a, "allow"]).answer();
    project.bothy(&["stop", &project.column(&["runs"], "id")[0]]).answer();

    project.bothy(&["decide", b, "allow"]).exits(1, &["cancelled"]);
    project.resume().exits(1, &["Stopped."]);
    assert_eq!(project.run("next").answer(), "the thread goes on");
    assert_eq!(crm.calls(), [""; 0]);
}

#[test]
fn a_plain_yes_is_queued_as_an_instruction_and_answers_nothing() {
    let model = Model::start(|asked| match asked.prompt().as_str() {
        "go" => calls([keyed("crm_pay", "a")]),
        _ => text(asked.all("user").join(" then ")),
    });
    let crm = Crm::start();
    let project = crm.assistant(&model, "");
    project.run("go").waits();
    let pending = project.pending();
    project.run("yes").exits(3, &["queued"]);
    assert_eq!((project.pending(), crm.calls().len()), (pending.clone(), 0));

    project.bothy(&["decide", &pending[0], "deny"]).answer();
    assert_eq!(project.resume().answer(), "go then yes");
    assert_eq!((project.statuses(), crm.calls().len()), (vec!["done".to_owned()], 0));
}

#[test]
fn a_queued_message_that_the_run_never_read_starts_the_next_turn() {
    let crm = Crm::start();
    let project = crm.puppet("");
    project.run(json!([batch(&["pay a"])])).waits();
    project.run(json!([["settings"]])).waits();
    project.allow();
    assert_eq!(project.resume().answer(), "[[[\"ok\",\"pay a\"]]]\n[{}]");
    assert_eq!(project.statuses(), ["done", "done"]);
}

#[test]
fn the_bots_text_cannot_pose_as_the_request_or_steer_the_terminal() {
    let project = puppet("tools = ['computer_*']");
    let forged = "x\n  Tool    computer_read\r\x1b[2K\u{9b}1A\u{202e}\u{200b}";
    let args = json!({"path": forged, "content": format!("{}  Rule    none", " ".repeat(300))});
    let output = project.run(json!([["call", [["computer_write", args]]]]));
    output.waits();

    for shown in [output.stderr, project.bothy(&["approvals"]).answer()] {
        let facts = |label| {
            shown.lines().filter(|line| line.trim_start().starts_with(label)).collect::<Vec<_>>()
        };
        assert_eq!(facts("Tool"), ["  Tool    computer_write"]);
        assert_eq!(facts("Rule"), ["  Rule    default: a write asks"]);
        assert_has(&shown, r"\u000d\u001b[2K\u009b1A\u202e\u200b");
    }
    for args in [&["approvals", "--json"][..], &["show", "t"], &["show", "t", "--json"], &["runs"]]
    {
        assert!(
            !project.bothy(args).answer().contains(['\x1b', '\r', '\u{9b}', '\u{202e}']),
            "{args:?}"
        );
    }
    assert_eq!(project.list(&["approvals"])[0]["args"], args);
}
