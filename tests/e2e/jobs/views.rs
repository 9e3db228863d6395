//! The tree of jobs as people and clients see it, and the example.

use super::*;
use crate::support::client::{Client, lines};
use crate::support::project::REPOSITORY;
use crate::support::served::{Served, Transcript};
use crate::support::terminal::Terminal;

/// Each subagent that a stream announces, as its Bot and its parent's.
fn nesting(events: &Transcript) -> Vec<String> {
    let started = events.of("SUBAGENT_STARTED");
    let name = |id: &Value| {
        started
            .iter()
            .find(|each| each["subagentRunId"] == *id)
            .map_or("-", |each| each["name"].as_str().unwrap())
    };
    started
        .iter()
        .map(|each| {
            format!("{} in {}", name(&each["subagentRunId"]), name(&each["parentSubagentRunId"]))
        })
        .collect()
}

#[test]
fn the_listing_and_the_live_view_show_each_run_under_its_parent() {
    let desk = Desk::start();
    let project = desk.team("");
    let first = json!([at("meet second"), ask("b", json!([at("hold deep")]))]);
    let script =
        json!([spawn("a", first), ask("a", json!([at("hold second")])), gather(1)]).to_string();
    let mut terminal = Terminal::start(&project, &["run", "helper", &script, "--thread", "t"]);
    terminal.wait_until(|screen| {
        let titles = screen.lines().filter_map(|line| {
            Some(line.split_once(": [[")?.0.replace(|c| ('⠀'..='⣿').contains(&c) || c == '◦', "*"))
        });
        titles.collect::<Vec<_>>() == ["├─ * a-1", "│  └─ * b-1", "└─ * a-2"]
    });
    let listing = project.bothy(&["runs"]).answer();
    let rows: Vec<_> = listing
        .lines()
        .skip(1)
        .map(|row| {
            (
                row.find('r').unwrap(),
                row.split_whitespace().find(|cell| cell.starts_with('t')).unwrap(),
            )
        })
        .collect();
    assert_eq!(rows, [(0, "t"), (4, "t.2"), (6, "t.2.4"), (4, "t.4")]);
    ["deep", "second"].iter().for_each(|gate| desk.open(gate));
    let (code, screen) = terminal.finish();
    assert!(code == 0 && screen.contains("✓ Job b-1: ") && !screen.contains("├─"), "{screen}");
}

#[test]
fn jobs_that_do_not_fit_on_the_screen_are_counted() {
    let desk = Desk::start();
    let project =
        desk.team("max_subagents = 210\nmax_subagents_ceiling = 210\nmax_turn_children = 210");
    project.edit("[bots.helper]", "[bots.helper]\nlimits = { steps = 300 }");
    let job = json!(["ask_a", {"task": json!([tool("wait_for_message", json!({}))]).to_string()}]);
    let mut terminal = Terminal::start(
        &project,
        &["run", "helper", &json!([["call", vec![job; 210]]]).to_string()],
    );
    terminal.wait_for(&["a-195: ", "… and 15 more"]);
}

#[test]
fn the_terminal_asks_while_other_jobs_go_on() {
    let desk = Desk::start();
    let project = desk.team("");
    let other = json!([at("hold other"), ask("b", json!([at("hold went on")]))]);
    let script =
        json!([spawn("a", other), ask("a", json!([ask("b", json!([pay("x")]))])), gather(1)])
            .to_string();
    let mut terminal = Terminal::start(&project, &["run", "helper", &script]);
    terminal.wait_for(&["Bot     helper > a > b", "Allow crm_pay?"]);
    desk.open("other");
    desk.meet("went on");
    desk.open("went on");
    terminal.press("y\r");
    assert_eq!((terminal.finish().0, desk.keys("pay")), (0, vec!["x".into()]));
}

#[test]
fn a_chat_goes_on_while_jobs_run() {
    let desk = Desk::start();
    let project = desk.team("");
    let mut terminal = Terminal::start(&project, &["chat", "helper"]);
    terminal.wait_until(|screen| screen.ends_with("\n>"));
    terminal.press(&format!("{}\r", json!([spawn("a", json!([at("hold late")]))])));
    terminal.wait_for(&["Enter writes a message"]);
    terminal.press("\r");
    terminal.wait_until(|screen| screen.ends_with("\n>"));
    terminal.press("[[\"echo\", \"42\"]]\r");
    terminal.wait_for(&["says:\n[42]", "Enter writes a message"]);
    terminal.press("\r");
    terminal.wait_until(|screen| screen.ends_with("\n>"));
    terminal.press("/exit\r");
    terminal.wait_for(&["That command has to wait"]);
    desk.open("late");
    terminal.wait_until(|screen| screen.contains("\"kind\":\"result\"") && screen.ends_with("\n>"));
    assert_eq!(tree(&project), ["helper done", "a-1 done", "helper done", "helper done"]);
}

#[test]
fn the_official_client_sees_nested_subagents_and_answers_a_grandchilds_request() {
    let desk = Desk::start();
    let project = desk.team("");
    let (server, mut client) = (Served::start(&project), Client::start());
    let asked =
        client.say(&server, json!([ask("a", json!([at("x"), ask("b", json!([pay("x")]))]))]));
    assert_eq!(nesting(&asked), ["a in -", "b in a"]);
    assert_eq!(asked.each("SUBAGENT_STARTED", "parentToolCallId"), json!(["c-t-2", "c-t.2-4"]));
    assert_eq!(
        asked.each("SUBAGENT_STARTED", "metadata")[1],
        json!({"threadId": "t.2.4", "job": "b-1"})
    );
    assert_eq!(
        asked.each("SUBAGENT_FINISHED", "outcome"),
        json!([{"type": "suspended"}, {"type": "suspended"}])
    );
    let [interrupt] = asked.interrupts() else { panic!("{asked:#?}") };
    assert_eq!(
        [&interrupt["subagentRunId"], &interrupt["toolCallId"]],
        [&asked.each("SUBAGENT_STARTED", "subagentRunId")[1], &json!("c-t.2.4-2")]
    );

    let attached = server.attach("t").finish();
    assert_eq!((nesting(&attached), attached.interrupts()), (nesting(&asked), asked.interrupts()));
    assert_eq!(server.attach("t.2").finish().interrupts()[0]["id"], interrupt["id"]);

    let resumed = client.run(&server, json!({"resume": asked.resolved(json!({"approved": true}))}));
    assert_eq!(nesting(&resumed), nesting(&asked));
    assert_eq!(
        resumed.each("SUBAGENT_FINISHED", "outcome"),
        json!([{"type": "success"}, {"type": "success"}])
    );
    assert_has(resumed.result(), "pay x");
    assert_eq!(
        lines(server.get("/api/threads/t.2.4/messages")["messages"].as_array().unwrap())[2],
        "tool: pay x"
    );
}

#[test]
fn a_stream_ends_with_its_turn_and_one_that_attaches_follows_the_jobs_to_the_wake_up() {
    let desk = Desk::start();
    let project = desk.team("");
    let (server, mut client) = (Served::start(&project), Client::start());
    let turn = client.say(
        &server,
        json!([spawn("a", json!([ask("b", json!([at("hold late")]))])), at("meet late")]),
    );
    assert_eq!(turn.result()[0][1]["job"], "a-1");
    assert_eq!(
        turn.each("SUBAGENT_FINISHED", "outcome"),
        json!([{"type": "suspended"}, {"type": "suspended"}])
    );

    let (root, child) = (server.attach("t"), server.attach("t.2"));
    desk.open("late");
    let (root, child) = (root.finish(), child.finish());
    assert_eq!((nesting(&root), nesting(&child)), (nesting(&turn), vec!["b in -".into()]));
    assert_eq!(root.result()[0]["from"], "a-1");
    assert_eq!(steps(&child.result()[0])[0][1], "lookup hold late");
}

#[test]
fn a_parked_job_that_is_cancelled_is_shown_as_stopped() {
    let desk = Desk::start();
    let project = desk.team("");
    let (server, mut client) = (Served::start(&project), Client::start());
    let events =
        client.say(&server, json!([spawn("a", json!([pay("x")])), gather(1), cancel("a-1")]));
    assert_eq!(events.each("SUBAGENT_ERROR", "code"), json!(["stopped"]));
}

#[test]
fn the_example_has_its_lead_allow_the_search_and_the_person_the_write() {
    let config = std::fs::read_to_string(format!("{REPOSITORY}/plugins/team/bothy.toml")).unwrap();
    let config = config.replace("../../target/wasm32-wasip2/plugin/team.wasm", &guest("team"));
    let project = Project::new(config.replace("../..", "files"));
    project.write("files/a.rs", "// TODO: one\nfine\n// TODO: two\n");
    project.write("files/b.rs", "fine\n");
    project.bothy(&["run", "lead", "TODO", "--thread", "t"]).exits(3, &["Bot     lead > writer"]);
    project.allow();
    assert_eq!(project.resume().answer(), "Files that match: 1.\nSaved as loose-ends.md.");
    assert_eq!(project.read("files/loose-ends.md"), "# Lines that match `TODO`\n\n- a.rs: 2\n");
    assert_eq!(tree(&project), ["lead done", "writer-1 done", "auditor-1 done", "searcher-1 done"]);
    assert_eq!(project.column(&["approvals", "--all"], "decidedAtDepth"), ["0", "null"]);
    assert_has(
        project.bothy(&["check"]).answer(),
        "writer: it gets those of its tools that this Bot has too, and lends it computer_write",
    );
}
