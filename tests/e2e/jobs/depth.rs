//! How deep delegation goes, and which tools each run has.

use super::*;

const VARIABLE: &str = "AGENT_BRIDGE_MAX_DELEGATE_DEPTH";

/// How deep a chain of `ask_a` gets. The last job is not offered a way down, and finds none.
#[track_caller]
fn reached(project: &Project) -> usize {
    let probe =
        |script| json!([["list"], ask("a", script), subtask(json!([])), spawn("b", json!([]))]);
    let chain = (0..4).fold(json!([]), |script, _| probe(script));
    let (top, mut depth) = (answers(&project.run(chain)).remove(0), 0);
    let mut level = &top;
    while level[1][0] == "ok" {
        (level, depth) = (steps(&level[1]), depth + 1);
    }
    assert_eq!(
        level[0],
        json!(["crm_lookup", "crm_pay", "crm_note", "inbox", "wait_for_message", "send"])
    );
    (1..4).for_each(|step| assert_refused(&level[step], "at the depth limit"));
    assert_eq!(project.column(&["runs"], "depth").iter().max(), Some(&depth.to_string()));
    depth
}

#[test]
fn the_depth_is_two_unless_the_file_says_otherwise_and_the_variable_wins() {
    let desk = Desk::start();
    assert_eq!(reached(&desk.team("")), 2);
    assert_eq!(reached(&desk.team("max_delegate_depth = 1")), 1);
    assert_eq!(reached(&desk.team("max_delegate_depth = 3")), 3);
    assert_eq!(reached(&desk.team("max_delegate_depth = 3").with_variable(VARIABLE, "1")), 1);
    assert_eq!(reached(&desk.team("max_delegate_depth = 1").with_variable(VARIABLE, "3")), 3);
}

#[test]
fn any_other_depth_is_a_start_up_error() {
    let desk = Desk::start();
    for (in_file, in_variable) in [("0", "0"), ("4", "4"), ("'2x'", "2x")] {
        let by_file = desk.team(&format!("max_delegate_depth = {in_file}"));
        by_file.run("[]").exits(2, &["max_delegate_depth"]);
        let by_variable = desk.team("").with_variable(VARIABLE, in_variable);
        by_variable.run("[]").exits(2, &[VARIABLE, "1, 2 or 3"]);
        by_variable.bothy(&["serve", "--listen", "127.0.0.1:0"]).exits(2, &[VARIABLE]);
    }
}

#[test]
fn a_model_is_offered_what_its_place_in_the_tree_allows() {
    use crate::support::model::{calls, subtask, text};
    let model = Model::calling(|prompt| match prompt {
        "top" => calls([("ask_a", json!({"task": "middle"})), subtask("leaf")]),
        "middle" => calls([("ask_b", json!({"task": "bottom"}))]),
        _ => text("done"),
    });
    let desk = Desk::start();
    let project = desk.assistants(&model, "");
    project.edit("[bots.a]", "[bots.a]\ndescription = 'Checks sums.'");
    project.run("top").answer();
    let first = |prompt| model.requests_for(prompt).remove(0);
    let starting =
        "run_subagent spawn_a ask_a spawn_b ask_b message_subagent cancel_subagent decide";
    assert_eq!(
        first("top").tools()[3..].join(" "),
        format!("{starting} inbox wait_for_message max_subagents")
    );
    assert_eq!(
        first("middle").tools()[3..].join(" "),
        format!("{starting} inbox wait_for_message send")
    );
    assert_eq!(first("bottom").tools()[3..], ["inbox", "wait_for_message", "send"]);
    assert_eq!(first("leaf").tools().len(), 3);
    assert_has(&first("top").0["tools"], "Checks sums.");
    assert_has(first("bottom").system(), "You are the job `b-1`");
    assert!(
        first("middle").system().contains("run_subagent")
            && !first("bottom").system().contains("run_subagent")
    );
}

#[test]
fn a_subtask_reaches_no_other_bot_by_tool_or_by_import() {
    let desk = Desk::start();
    let project = desk.team("");
    let tries = json!([
        spawn("a", json!([])),
        send("parent", "hi"),
        decide("allow"),
        ["door", "spawn", ["a", "[]"]],
        ["door", "inbox"]
    ]);
    let results = &project.run(json!([subtask(tries)])).json()[0][1]["answer"];
    assert_refused(&results[0], "A subtask has no jobs");
    assert_refused(&results[1], "no tool `send`");
    assert_refused(&results[2], "A subtask has no jobs");
    (3..5).for_each(|step| assert_has(&results[step]["error"], "cannot start children"));
    assert_eq!(tree(&project), ["helper done"; 2]);
}
