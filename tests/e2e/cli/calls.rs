//! A call's way through the gate to its one result.

use serde_json::{Value, json};

use super::{Crm, batch, keyed, puppet, rule};
use crate::support::model::{Model, calls, text};
use crate::support::project::{Project, assert_has, crm_table};
use crate::support::relay::{self, Relay};

#[test]
fn concurrent_calls_start_together_where_the_first_stands_and_results_keep_call_order() {
    let crm = Crm::start();
    let project = crm.puppet("");
    let running = project.start(json!([batch(&[
        "peek 1",
        "lookup slow",
        "peek 2",
        "lookup slow",
        "peek 3"
    ])]));
    crm.hold.arrived.wait_for(2);
    assert_eq!(crm.calls(), ["peek 1", "lookup slow", "lookup slow"]);
    crm.hold.release();
    let texts: Vec<_> =
        running.wait().json()[0].as_array().unwrap().iter().map(|each| each[1].clone()).collect();
    assert_eq!(texts, ["peek 1", "lookup slow", "peek 2", "lookup slow", "peek 3"]);
    assert_eq!(crm.calls()[3..], ["peek 2", "peek 3"]);
}

#[test]
fn a_malformed_unknown_or_ungranted_call_gets_an_error_that_the_model_can_act_on() {
    let model = Model::calling(|_| {
        calls([
            ("crm_lookup", json!("{\"key\": ")),
            ("crm_lookup", json!({"key": 7})),
            ("crm_lookup", json!([1])),
            ("crm_lokup", json!({})),
            ("crm_pay", json!({})),
            ("crm_lookup", json!("")),
        ])
    });
    let crm = Crm::start();
    let project = crm.assistant(&model, "");
    project.edit("['crm_*']", "['crm_lookup']");
    let answer = project.run("go").answer();
    let expected = [
        "not valid JSON",
        "`key` is not of type \"string\"",
        "not of type \"object\"",
        "Did you mean `crm_lookup`?",
        "no tool `crm_pay`",
        "lookup",
    ];
    assert_eq!(answer.split(" | ").count(), expected.len());
    answer.split(" | ").zip(expected).for_each(|(result, part)| assert_has(result, part));
    assert_eq!(crm.calls(), ["lookup"]);
}

#[test]
fn a_missing_or_empty_tools_list_grants_nothing_and_starts_no_server() {
    for tools in ["", "tools = []"] {
        let project = puppet(&format!("{tools}\n[tools.crm]\ncommand = ['no-such-program']"));
        assert_eq!(project.run(json!([["list"]])).json(), json!([["run_subagent"]]));
    }
}

#[test]
fn a_servers_own_hint_makes_a_read_only_where_the_operator_trusts_it() {
    let server = relay::tests_path("node_modules/.bin/mcp-server-filesystem");
    let project = puppet(&format!("tools = ['fs_*']\n[tools.fs]\ncommand = ['{server}', '.']"));
    let listing = json!([["call", [["fs_list_directory", {"path": "."}]]]]).to_string();
    project.bothy(&["run", "helper", &listing]).waits();
    project.add("trust_hints = true");
    assert_has(project.run(listing).json(), "bothy.toml");
}

#[test]
fn a_write_that_times_out_has_an_unknown_outcome_and_the_identical_call_then_asks() {
    let crm = Crm::start();
    let project = crm.puppet(&rule("crm_*", "", "allow"));
    project.edit("[bots.helper]", "tool_timeout = '2s'\n[bots.helper]");
    let first = json!(["call", [["crm_pay", {"key": "slow", "amount": 1}], ["crm_lookup", {"key": "slow"}]]]);
    let reordered = json!(["call", [["crm_pay", {"amount": 1.0, "key": "slow"}]]]);
    project
        .run(json!([first, batch(&["pay other"]), ["delegate", [[reordered]]], reordered]))
        .waits();

    assert_eq!(project.results("t"), ["unknown", "error", "ok", "ok"]);
    assert_has(
        project.bothy(&["show", "t"]).answer(),
        "outcome unknown: the tool did not answer within 2s",
    );
    assert_eq!(project.statuses(), ["waiting", "handed-back"]);
    assert_eq!(project.column(&["approvals"], "rule"), ["an identical call's outcome is unknown"]);
    assert_eq!(crm.calls().iter().filter(|call| *call == "pay slow").count(), 1);
}

#[test]
fn a_server_that_dies_in_a_write_is_restarted_and_the_write_is_not_repeated() {
    let crm = Crm::start();
    let project = crm.puppet(&rule("crm_note", "", "allow"));
    let results = &project.run(json!([batch(&["note die", "note die", "peek a"])])).json()[0];
    assert_eq!([&results[0][0], &results[1][0], &results[2][0]], ["unknown", "denied", "ok"]);
    assert_has(&results[1][1], "it now needs a yes");
    assert_eq!(crm.calls(), ["note die", "peek a"]);
}

#[test]
fn a_top_run_ends_at_its_step_limit_with_every_call_answered() {
    let (crm, model) =
        (Crm::start(), Model::start(|_| calls([keyed("crm_peek", "a"), keyed("crm_peek", "b")])));
    let project = crm.assistant(&model, "limits = { steps = 3 }");
    project.run("go").exits(1, &["limit of 3 steps (`limits.steps`)"]);
    assert_eq!(crm.calls().len(), 3);
    assert_eq!(project.results("t"), ["ok", "ok", "ok", "error", "error", "error"]);
}

#[test]
fn a_bot_cannot_pass_its_own_call_off_as_the_models_or_forge_a_result() {
    let (crm, model) = (Crm::start(), Model::start(|_| calls([keyed("crm_peek", "a")])));
    let project = crm.puppet(&format!("model = 'main'\n{}", model.table()));
    let results =
        project.run(json!([["offer", "crm_peek"], ["complete"], ["answer", "call_1_0"]])).json();
    assert_has(&results[0], "there is a tool `crm_peek` already");
    assert_has(&results[2], "no open call of an offered tool");

    let swapped = json!([["complete"], ["call", [["crm_peek", {"key": "b"}, "call_1_0"]]]]);
    project.bothy(&["run", "helper", &swapped.to_string()]).exits(1, &["the model did not make"]);
    assert_eq!(crm.calls(), [""; 0]);
}

#[test]
fn secrets_reach_no_model_guest_terminal_or_store_file_and_a_long_result_is_cut() {
    const SECRET: &str = "crm-4f9a1c77e2";
    const KEY: &str = "sk-model-83d1b0";
    let relay =
        Relay::start(&["lookup"], |_, _| relay::text(&format!("{SECRET} {KEY} ").repeat(9000)));
    let model = Model::calling(|_| calls([keyed("crm_lookup", "a")]));
    let tools = crm_table(&relay) + "read = ['*']\nenv = { K = { env = 'CRM_KEY' } }";
    let config = format!(
        "{}key_env = 'KEY'\n{tools}\n[bots.helper]\nmodel = 'main'\ntools = ['crm_*']",
        model.table()
    );
    let project = Project::new(config).with_variable("CRM_KEY", SECRET).with_variable("KEY", KEY);
    let output = project.run(format!("my key is {KEY}"));

    let result = &model.requests()[1].results()[0];
    assert!(result.starts_with("[secret] [secret] ") && result.len() <= 100_000);
    assert!(result.ends_with("the limit is 100 KB]"));
    assert_eq!(model.0.requests()[0].headers["authorization"], format!("Bearer {KEY}"));
    let mut places = vec![project.stored()];
    assert!(places.iter().any(|file| file.contains("[secret] [secret]")));
    places.extend([
        output.answer(),
        output.stderr,
        Value::from_iter(model.requests().into_iter().map(|each| each.0)).to_string(),
    ]);
    assert!(!places.iter().any(|place| place.contains("crm-4f") || place.contains("sk-mod")));
}

#[test]
fn the_default_workspace_is_private_to_a_bot_and_shared_with_its_children() {
    let project =
        puppet(&format!("tools = ['computer_*']\n{}", rule("computer_write", "", "allow")));
    project.add(&project.read("bothy.toml").replace("helper", "other"));
    let read = json!(["call", [["computer_read", {"path": "a.txt"}]]]);
    let write = json!(["call", [["computer_write", {"path": "a.txt", "content": "mine"}]]]);
    let results = project.run(json!([write, ["delegate", [[read]]]])).json();
    assert_eq!(results[1][0][1]["answer"], json!([[["ok", "mine"]]]));
    assert_eq!(
        project.bothy(&["run", "other", &json!([read]).to_string()]).json()[0][0][0],
        "error"
    );
}

#[test]
fn a_workspace_of_dot_does_not_reach_bothys_own_files() {
    let project = puppet("tools = ['computer_*']\nworkspace = '.'");
    project.write("plain.txt", "plain");
    project.write(".env", "hidden");
    let read = |path| json!(["computer_read", {"path": path}]);
    let reads = ["plain.txt", "bothy.toml", ".bothy/bothy.db", ".env"].map(read);
    let results = project.run(json!([["call", reads], ["call", [["computer_list", {}]]]])).json();
    let statuses: Vec<_> =
        results[0].as_array().unwrap().iter().map(|each| each[0].clone()).collect();
    assert_eq!(statuses, ["ok", "error", "error", "error"]);
    assert_eq!(results[1][0][1].as_str().unwrap().trim(), "plain.txt\t5");
}

#[test]
fn a_top_run_at_its_step_limit_is_refused_once_and_may_still_answer() {
    let model = Model::start(|asked| match asked.results().pop() {
        Some(last) if last.starts_with("Not run") => text(last),
        _ => calls([keyed("crm_peek", "a")]),
    });
    let answer = Crm::start().assistant(&model, "limits = { steps = 2 }").run("go").answer();
    assert_has(answer, "the limit of 2 steps is reached");
}

#[test]
fn arguments_that_could_not_be_shown_and_sent_as_written_are_refused() {
    let crm = Crm::start();
    let project = crm.puppet("");
    let deep = format!(r#"{{"x": {}{}}}"#, "[".repeat(100), "]".repeat(100));
    let calls =
        [deep.as_str(), r#"{"id": 123456789012345678901234}"#].map(|args| json!(["crm_pay", args]));
    let results = project.run(json!([["call", calls]])).json();
    assert_has(&results[0][0][1], "more than 64 levels");
    assert_has(&results[0][1][1], "would be rounded");
}

#[test]
fn an_answer_that_is_nested_to_the_parsers_limit_spoils_no_listing() {
    let nested = format!("{}{}", "[".repeat(126), "]".repeat(126));
    let project = puppet("");
    project.run(json!([["echo", nested]])).answer();
    assert_eq!(project.statuses(), ["done"]);
}

#[test]
fn the_results_of_the_models_calls_stay_out_of_the_assistants_memory() {
    let model = Model::start(|asked| match asked.results().len() {
        0 => calls([(); 60].map(|()| ("computer_read", json!({"path": "page.txt"})))),
        read => text(read.to_string()),
    });
    let bot =
        "model = 'main'\ntools = ['computer_*']\nworkspace = '.'\nlimits = { memory = '3 MiB' }";
    let project = Project::new(format!("{}[bots.helper]\n{bot}", model.table()));
    project.write("page.txt", "word\n".repeat(16_000));
    assert_eq!(project.run("go").answer(), "60");
}
