//! `run_subagent`: what a child gets, what its parent gets, and the limits.

use rustix::process::Signal;
use serde_json::{Value, json};

use super::{Crm, batch, keyed, puppet, rule};
use crate::support::latch::{Hold, Latch};
use crate::support::model::{Model, Says, calls, subtask, text};
use crate::support::project::assert_has;

const ORCHESTRATION: &str = "Hand work of more than two or three tool calls";

fn one_child() -> Model {
    Model::start(|asked| match (asked.prompt().as_str(), &asked.results()[..]) {
        ("look it up", []) => calls([keyed("crm_lookup", "acme")]),
        ("look it up", _) => text("Acme owes 5."),
        (_, []) => calls([subtask("look it up")]),
        (_, results) => text(results.concat()),
    })
}

#[test]
fn a_child_is_the_same_bot_and_person_with_the_same_tools_and_instructions() {
    let (crm, model) = (Crm::start(), one_child());
    let project = crm.assistant(&model, "");
    project.run("go").answer();

    let [parent, child] = &project.list(&["runs"])[..] else { panic!() };
    for field in ["bot", "person", "initiator", "componentDigest", "rootSession"] {
        assert!(parent[field].is_string() && child[field] == parent[field], "{field}");
    }
    assert_eq!((&parent["depth"], &child["depth"]), (&json!(0), &json!(1)));
    assert_eq!(child["parentRun"], parent["id"]);
    assert_ne!(child["threadId"], parent["threadId"]);
    let (above, below) = (&model.requests_for("go")[0], &model.requests_for("look it up")[0]);
    assert_eq!([below.tools(), vec!["run_subagent"]].concat(), above.tools());
    assert_eq!(below.tools().len(), 5);
    assert_has(below.system(), "Mind the accounts.");
    assert_eq!(crm.calls(), ["lookup acme"]);
}

#[test]
fn a_child_starts_from_its_task_alone_and_only_its_answer_comes_back() {
    let (crm, model) = (Crm::start(), one_child());
    let project = crm.assistant(&model, "");
    let report = project.run("the parent's own secret").json();

    let first = &model.requests_for("look it up")[0];
    assert_eq!(first.messages().len(), 2);
    assert_eq!(first.all("user"), ["look it up\n\nThe answer wanted: one line"]);
    assert!(!first.0.to_string().contains("own secret"));
    assert_eq!(report, json!({"answer": "Acme owes 5.", "threadId": "t.2", "steps": 1}));
    assert!(!model.requests().last().unwrap().0.to_string().contains("lookup acme"));
    assert_has(project.bothy(&["show", "t.2"]).answer(), "lookup acme");
}

#[test]
fn a_child_has_no_component_tools() {
    let model = Model::calling(|prompt| match prompt {
        "go" => calls([("draw", json!({})), subtask("draw too")]),
        _ => calls([("draw", json!({}))]),
    });
    let project = puppet(&format!("model = 'main'\n{}", model.table()));
    let answer = project.run("go").answer();

    assert_eq!(model.requests_for("go")[0].tools(), ["run_subagent", "draw"]);
    assert_eq!(model.requests_for("draw too")[0].tools(), [""; 0]);
    assert_has(&answer, "drawn | ");
    assert_has(&answer, "This Bot has no tool `draw`");

    let direct = json!([["offer", "chart"], ["answer", "x"]]);
    let results = project.run(json!([["offer", "chart"], ["delegate", [direct]]])).json();
    assert_eq!(results[0], "Ok(())");
    let denied = r#"Err(Refusal::Denied("a child has no component tools"))"#;
    assert_eq!(results[1][0][1]["answer"], json!([denied, denied]));
}

#[test]
fn five_children_overlap_and_the_sixth_is_refused() {
    let together = Latch::default();
    let model = Model::calling(move |prompt| {
        if prompt == "go" {
            return calls(["1", "2", "3", "4", "5", "6"].map(subtask));
        }
        // No child gets its reply until all five have asked.
        together.raise();
        together.wait_for(5);
        text(format!("child {prompt}"))
    });
    let crm = Crm::start();
    let project = crm.assistant(&model, "");
    let answer = project.run("go").answer();

    let reports: Vec<Value> = answer.split(" | ").map(|each| each.parse().unwrap()).collect();
    for (index, report) in reports[..5].iter().enumerate() {
        assert_eq!(report["answer"], format!("child {}", index + 1));
    }
    assert_has(&reports[5]["error"], "at most 5 subtasks");
    assert_eq!(project.statuses(), ["done"; 6]);
}

#[test]
fn the_five_are_counted_across_an_approval_and_a_restart_and_anew_each_turn() {
    let crm = Crm::start();
    let project = crm.puppet("");
    let three = json!(["delegate", [[], [], []]]);
    project.run(json!([three, batch(&["pay a"]), three])).waits();
    project.allow();
    let statuses = |step: &Value| {
        step.as_array().unwrap().iter().map(|each| each[0].clone()).collect::<Value>()
    };
    assert_eq!(statuses(&project.resume().json()[2]), json!(["ok", "ok", "error"]));
    assert_eq!(project.statuses().len(), 6);
    assert_eq!(statuses(&project.run(json!([three])).json()[0]), json!(["ok", "ok", "ok"]));
}

#[test]
fn a_model_in_a_child_cannot_nest() {
    let model = Model::calling(|prompt| {
        calls([subtask(if prompt == "go" { "child" } else { "grandchild" })])
    });
    let crm = Crm::start();
    let project = crm.assistant(&model, "");
    assert_has(&project.run("go").json()["answer"], "A subtask cannot start subtasks");
    assert_eq!(project.column(&["runs"], "depth"), ["0", "1"]);
}

#[test]
fn a_guest_in_a_child_cannot_nest_through_either_import() {
    let project = puppet("");
    let by_tool = json!(["call", [["run_subagent", {"task": "[]", "answer": "x"}]]]);
    let child = json!([["delegate", [[]]], by_tool, ["list"]]);
    let results = &project.run(json!([["delegate", [child]]])).json()[0][0][1]["answer"];
    assert_has(&results[0], "Denied");
    assert_eq!(
        results[1],
        json!([["error", "A subtask cannot start subtasks. Do the work yourself."]])
    );
    assert_eq!(results[2], json!([]));
    assert_eq!(project.column(&["runs"], "depth"), ["0", "1"]);
}

#[test]
fn ctrl_c_stops_the_parent_and_every_child_and_the_thread_goes_on() {
    let hold = Hold::default();
    let held = hold.clone();
    let model = Model::calling(move |prompt| match prompt {
        "go" => calls([subtask("think"), subtask("read")]),
        "think" => {
            held.enter();
            text("too late")
        }
        "read" => calls([keyed("crm_lookup", "slow")]),
        _ => text("still here"),
    });
    let crm = Crm::start();
    let project = crm.assistant(&model, "");
    let running = project.start("go");
    hold.arrived.wait_for(1);
    crm.hold.arrived.wait_for(1);
    running.signal(Signal::INT);

    running.wait().exits(1, &["Stopped."]);
    assert_eq!(project.statuses(), ["stopped"; 3]);
    assert_eq!(project.results("t"), ["error", "error"]);
    assert_eq!(project.run("again").answer(), "still here");
    hold.release();
}

#[test]
fn the_orchestration_instruction_goes_to_the_top_run_and_nowhere_else() {
    let (crm, model) = (Crm::start(), one_child());
    crm.assistant(&model, "").run("go").answer();
    for asked in model.requests() {
        let is_top = asked.prompt() == "go";
        assert_eq!(asked.0.to_string().matches(ORCHESTRATION).count(), usize::from(is_top));
        assert_eq!(asked.system().contains(ORCHESTRATION), is_top);
    }

    // A third party's own loop is offered the tool, and its prompt is left as it wrote it.
    let model = Model::start(|_| text("ok"));
    let project = puppet(&format!("model = 'main'\n{}", model.table()));
    project.run(json!([["complete"], ["ask", "quietly"]])).answer();
    let [own, quiet] = &model.requests()[..] else { panic!() };
    assert_eq!((own.tools(), quiet.tools()), (vec!["run_subagent"], vec![]));
    assert_eq!((own.system(), quiet.system()), (String::new(), String::new()));
}

#[test]
fn a_child_out_of_steps_is_made_to_answer_without_tools() {
    let model = Model::start(|asked| match (asked.prompt().as_str(), asked.results().len()) {
        ("go", 0) => calls([subtask("dig")]),
        ("go", _) => text(asked.results().concat()),
        _ if asked.tools().is_empty() => text("what I have"),
        _ => calls([keyed("crm_lookup", "more")]),
    });
    let crm = Crm::start();
    let report = crm.assistant(&model, "limits = { steps = 3 }").run("go").json();
    assert_eq!((&report["answer"], &report["steps"]), (&json!("what I have"), &json!(3)));
    assert_has(model.requests_for("dig")[3].system(), "no tool calls left");
}

#[test]
fn a_child_is_denied_what_its_parent_is_denied_and_not_the_other_way_round() {
    let crm = Crm::start();
    let rules = rule("crm_lookup", "depth == 0", "deny") + &rule("crm_peek", "depth == 1", "deny");
    let project = crm.puppet(&rules);
    let both = batch(&["lookup a", "peek a"]);
    let results = project.run(json!([both, ["delegate", [[both]]]])).json();
    let child = &results[1][0][1]["answer"][0];
    assert_eq!((&results[0][0][0], &results[0][1][0]), (&json!("denied"), &json!("ok")));
    assert_eq!((&child[0][0], &child[1][0]), (&json!("denied"), &json!("denied")));
    assert_eq!(crm.calls(), ["peek a"]);
}

#[test]
fn run_subagent_passes_the_gate_like_any_tool() {
    let project = puppet(&rule("run_subagent", "", "ask"));
    project.run(json!([["delegate", [[["say", "hi"]]]]])).waits();
    assert_eq!(project.statuses(), ["waiting"]);
    project.allow();
    assert_eq!(project.resume().json()[0][0][1]["answer"], json!([null]));
}

#[test]
fn the_budget_refuses_a_child_at_capacity_and_finished_children_give_their_places_back() {
    let project = puppet("");
    project.edit("[bots.helper]", "max_subagents = 2\n[bots.helper]");
    let results = project.run(json!([["delegate", [[], [], []]], ["delegate", [[], []]]])).json();
    assert_has(&results[0][2][1]["error"], "max_subagents");
    assert_eq!(project.statuses(), ["done"; 5]);
}

#[test]
fn a_failed_child_reports_its_error_and_the_writes_that_it_made() {
    let crm = Crm::start();
    let project = crm.puppet(&rule("crm_note", "", "allow"));
    let child = json!([batch(&["note a"]), ["panic", "oh no"]]);
    let [status, report] =
        &project.run(json!([["delegate", [child]]])).json()[0][0].as_array().unwrap().clone()[..]
    else {
        panic!()
    };
    assert_eq!(status, "error");
    assert_eq!(
        report.as_object().unwrap().keys().collect::<Vec<_>>(),
        ["error", "steps", "threadId"]
    );
    assert_has(&report["error"], "oh no");
    assert_has(&report["error"], "Writes it completed: crm_note");
}

#[test]
fn a_parent_that_gave_up_its_sandbox_for_a_slow_child_goes_on_where_it_was() {
    let crm = Crm::start();
    let project = crm.puppet(&rule("crm_note", "", "allow"));
    // The child outlasts the moment for which a waiting parent keeps its sandbox.
    let steps = json!([
        ["chance"],
        batch(&["note before"]),
        ["delegate", [[["sleep", 2500]]]],
        batch(&["note after"])
    ]);
    let results = project.run(steps).json();
    assert_eq!(results[2][0][1]["answer"], json!([true]));
    assert_eq!(results[0], project.list(&["show", "t"])[1]["text"]);
    assert_eq!(crm.calls(), ["note before", "note after"]);
}

#[test]
fn a_huge_answer_is_cut_and_the_report_stays_json() {
    let model = Model::calling(|prompt| match prompt {
        "go" => calls([subtask("ramble")]),
        _ => Says::Text("long ".repeat(40_000)),
    });
    let report = Crm::start().assistant(&model, "").run("go").json();
    assert!(report["answer"].as_str().unwrap().ends_with("the limit is 100 KB]"));
}
