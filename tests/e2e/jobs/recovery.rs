//! Jobs across crashes and processes.

use super::*;
use crate::cli::rule;
use crate::support::served::Served;

#[test]
fn after_a_crash_the_tree_goes_on_and_no_job_mail_or_write_is_repeated() {
    let desk = Desk::start();
    let project = desk.team("");
    project.add(&rule("crm_pay", "", "allow"));
    let grandchild = json!([pay("once"), send("parent", "hello"), pay("hold cut"), ["job"]]);
    let middle = json!([send("parent", "started"), ask("b", grandchild), gather(1)]);
    let root = project.start(json!([spawn("a", middle), at("hold root"), gather(2)]));
    ["cut", "root"].iter().for_each(|gate| desk.meet(gate));
    drop(root);
    assert_eq!(tree(&project)[2], "b-1 interrupted");

    desk.open("root");
    let results = project.resume().json();
    assert_eq!(results[2][0]["message"], "started");
    let middle = steps(&results[2][1]);
    assert_eq!(middle[2], json!([{"from": "b-1", "kind": "message", "message": "hello"}]));
    assert_eq!(steps(&middle[1])[2][0], "unknown");
    assert_eq!(tree(&project), ["helper done", "a-1 done", "b-1 done"]);
    assert_eq!(desk.keys("pay"), ["once", "hold cut"]);
}

#[test]
fn resumed_jobs_queue_for_their_slots_again_ancestors_first() {
    let desk = Desk::start();
    let project = desk.team("max_subagents = 3");
    let first = json!([spawn("b", json!([at("hold grandchild")])), at("hold first")]);
    let root = project.start(json!([
        spawn("a", first),
        at("meet grandchild"),
        spawn("a", json!([at("hold second")])),
        at("meet second"),
        gather(2)
    ]));
    ["first", "second"].iter().for_each(|gate| desk.meet(gate));
    drop(root);

    project.edit("max_subagents = 3", "max_subagents = 2");
    let resumed = project.spawn(&["resume", "t"]);
    ["first", "second"].iter().for_each(|gate| desk.gate(gate).arrived.wait_for(2));
    assert_eq!(tree(&project)[1..], ["a-1 running", "b-1 queued", "a-2 running"]);
    ["first", "second", "grandchild"].iter().for_each(|gate| desk.open(gate));
    resumed.wait().answer();
    assert_eq!(project.statuses(), ["done"; 4]);
}

#[test]
fn a_dead_process_gives_its_slots_back() {
    let desk = Desk::start();
    let project = desk.team("max_subagents = 1");
    let root = project.start(json!([spawn("a", json!([at("hold a")]))]));
    root.first_line();
    desk.meet("a");
    drop(root);
    // With its Bot gone the dead job cannot be resumed, and so cannot take its slot again.
    project.write(
        "bothy.toml",
        format!("max_subagents = 1\n{}{}", puppet("helper", "delegates = ['b']"), puppet("b", "")),
    );
    let output = project.run(json!([ask("b", json!([]))]));
    output.exits(
        2,
        &[&format!("its run {} is stopped: there is no Bot `a`", run_of(&project, "a-1"))],
    );
    assert_has(output.stdout, r#""job":"b-1""#);
    assert_eq!(tree(&project), ["helper done", "a-1 interrupted", "helper done", "b-1 done"]);
    assert_eq!(
        Served::start(&project).say(json!([ask("b", json!([]))])).finish().result()[0][0],
        "ok"
    );
}

#[test]
fn budget_mail_and_cancellation_hold_across_processes() {
    let desk = Desk::start();
    let project = desk.team("max_subagents = 2");
    let server = Served::start(&project);
    let listens = json!([at("hold a"), gather(1), ["say", "heard"], at("hold for ever")]);
    server
        .say(json!([spawn("a", listens), spawn("b", json!([at("hold for ever")])), at("meet a")]))
        .finish();

    let script = json!([
        ask("a", json!([])),
        message("a-1", json!([])),
        at("open a"),
        gather(1),
        cancel("a-1"),
        cancel("b-1"),
        ask("a", json!([]))
    ]);
    let output = project.run(script);
    output.exits(0, &["Another process has"]);
    let results = output.json();
    assert_refused(&results[0], "slots for subagents are taken");
    assert_eq!(
        [&results[3][0]["answer"], &results[4][1]["status"], &results[6][0]],
        ["heard", "cancelled", "ok"]
    );
}

#[test]
fn a_server_takes_up_the_jobs_of_a_dead_terminal_and_wakes_the_root() {
    let desk = Desk::start();
    let project = desk.team("");
    let root = project.start(json!([spawn("a", json!([ask("b", json!([at("hold b")]))]))]));
    root.first_line();
    desk.meet("b");
    drop(root);
    desk.open("b");
    let _server = Served::start(&project);
    project.wait_until("the root has been woken", || project.statuses() == ["done"; 4]);
}

#[test]
fn a_delegate_that_cannot_load_is_an_error_result() {
    let desk = Desk::start();
    let project = desk.team("");
    project.edit("[bots.b]", "[bots.b]\nsettings = { tone = 'loud' }");
    let results = project
        .run(json!([
            spawn("b", json!([])),
            tool("ask_a", json!({"task": " "})),
            ask("a", json!([]))
        ]))
        .json();
    assert_refused(&results[0], "`b` cannot start: `settings` in [bots.b]");
    assert_refused(&results[1], "The task is empty");
    assert_eq!(tree(&project), ["helper done", "a-1 done"]);
}

#[test]
fn after_a_crash_no_later_call_of_a_batch_overtakes_a_running_child() {
    let desk = Desk::start();
    for (child, gate) in [("ask_b", "job"), ("run_subagent", "subtask")] {
        let project = desk.team("");
        let slow = json!({"task": json!([at(&format!("hold {gate}")), at(gate)]).to_string(), "answer": "x"});
        // The first is refused, and so has its result before the crash.
        let batch = json!(["call", [["ask_a", {"task": ""}], ["cancel_subagent", {"job": "b-1"}], ["crm_lookup", {"key": "after"}], [child, slow]]]);
        let root = project.start(json!([batch]));
        desk.meet(gate);
        project.wait_until("the refusal is stored", || project.results("t") == ["error"]);
        drop(root);
        desk.open(gate);
        assert_eq!(project.resume().json()[0][3][0], "ok");
        assert!(desk.keys("lookup").ends_with(&[gate, "after"].map(String::from)));
    }
}

#[test]
fn a_call_that_asks_only_after_the_crash_leaves_no_running_child_behind() {
    let desk = Desk::start();
    let project = desk.team("");
    project.add(&rule("crm_pay", "", "allow"));
    let slow = |script: Value| json!(["run_subagent", {"task": script.to_string(), "answer": "x"}]);
    let root = project.start(json!([["call", [slow(json!([])), ["crm_pay", {"key": "x"}], slow(json!([at("hold slow")]))]]]));
    desk.meet("slow");
    drop(root);
    desk.open("slow");
    project.edit("'allow'", "'ask'");
    project.resume().waits();
    assert_eq!(project.statuses(), ["waiting", "done", "done"]);
}

#[test]
fn a_run_whose_replays_have_taken_too_long_fails() {
    let desk = Desk::start();
    let project = desk.team("");
    project.run(json!([ask("a", json!([pay("x")]))])).waits();
    project.database().execute("UPDATE runs SET replayed = 600000 WHERE job = 'a-1'");
    project.allow();
    assert_refused(
        &project.resume().json()[0],
        "replaying passed its time limit of 10m (`limits.turn`)",
    );
}
