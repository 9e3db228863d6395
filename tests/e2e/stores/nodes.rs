//! Three nodes on one PostgreSQL database. `crashes` has the node that is paused.

use std::sync::{Barrier, Mutex};
use std::thread;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use reqwest::Method;
use rustix::process::Signal;
use serde_json::json;

use crate::cli::{puppet, rule};
use crate::crashes::scenario::Scenario;
use crate::jobs::{Desk, ask, at, pay, tool};
use crate::support::cluster::{Cluster, SHARED};
use crate::support::latch::Hold;
use crate::support::project::{Project, assert_has};
use crate::support::proxy::Proxy;
use crate::support::served::{Served, send, user};

fn three(project: &Project) -> [Served; 3] {
    thread::scope(|scope| {
        [(); 3].map(|()| scope.spawn(|| Served::start(project))).map(|node| node.join().unwrap())
    })
}

#[test]
fn the_runs_of_a_killed_node_go_on_elsewhere_unasked() {
    let desk = Desk::start();
    let project = desk.team("").with_store(&SHARED.fresh_store());
    project.add(&rule("crm_pay", "", "allow"));
    let [killed, _second, _third] = three(&project);
    let _events =
        killed.say(json!([pay("before"), ask("a", json!([pay("hold cut"), pay("after")]))]));
    desk.meet("cut");
    killed.process.signal(Signal::KILL);
    project.wait_until("the turn has ended", || project.statuses() == ["done"; 2]);
    assert_eq!(desk.keys("pay"), ["before", "hold cut", "after"]);
    assert_eq!(project.results("t.4"), ["unknown", "ok"]);
}

#[test]
fn when_the_database_restarts_or_crashes_under_load_no_request_fails_and_no_result_is_lost() {
    let cluster = Cluster::start("");
    let scenario = Scenario::new(Some(&cluster.fresh_store()));
    let nodes = Mutex::new(Vec::from(three(&scenario.project)));
    let (_, broken) = scenario.under_load(&nodes, || {
        for mode in ["fast", "immediate"] {
            scenario.progress.wait_for(scenario.progress.count() + 20);
            cluster.control(&["restart", "--mode", mode]);
        }
        scenario.progress.wait_for(scenario.progress.count() + 20);
    });
    assert_eq!((broken, scenario.project.database().count("writes WHERE status != 'ok'")), (0, 0));
}

#[test]
fn while_the_database_is_down_a_node_says_so_and_keeps_the_result_of_a_write() {
    let (cluster, desk) = (Cluster::start(""), Desk::start());
    let project = desk.team("").with_store(&cluster.fresh_store());
    project.add(&rule("crm_pay", "", "allow"));
    let [mut node, _other] = [(); 2].map(|()| Served::start(&project));
    let events = node.say(json!([pay("hold a"), pay("b")]));
    desk.meet("a");
    cluster.control(&["stop", "--mode", "immediate"]);
    node.process.wait_for("Waiting for the store");
    desk.open("a");
    assert_eq!(send(node.bare(Method::GET, "/healthz")).0, 503);
    project.bothy(&["runs"]).exits(1, &["Connection refused"]);
    assert_eq!(desk.keys("pay"), ["hold a"]);
    cluster.control(&["start"]);
    node.process.wait_for("The store is back");
    assert_eq!(events.finish().result(), &json!([["ok", "pay hold a"], ["ok", "pay b"]]));
}

#[test]
fn a_node_that_is_paused_inside_a_transaction_loses_its_locks_and_its_runs() {
    // The database has sent all of the first history, and is stuck in the middle of the second.
    for padding in [1000, 30 << 20] {
        let (desk, hold) = (Desk::start(), Hold::default());
        let (project, held) =
            (desk.team("lease = '2s'").with_store(&SHARED.fresh_store()), hold.clone());
        let proxy = Proxy::start(&SHARED, Duration::ZERO, move |answer| {
            answer
                .windows(500)
                .take(2000)
                .filter(|run| *run == [b' '; 500])
                .take(1)
                .for_each(|_| held.enter());
            false
        });
        let behind_proxy = Project::new(project.read("bothy.toml"))
            .with_store(&proxy.instead(&SHARED, &project.variable("BOTHY_STORE").unwrap()));
        let paused = Served::start(&behind_proxy);
        paused.say("[]").finish();
        let _other = paused.say_on("other", json!([at("hold a")]));
        desk.meet("a");
        project.database().execute(&format!("UPDATE messages SET body = body || repeat(' ', {padding}) WHERE thread = 't' AND position = 0"));
        let script = json!([["echo", "1"]]);
        thread::scope(|scope| {
            let next_turn =
                scope.spawn(|| send(paused.input(json!({"messages": [user(&script)]}))).0);
            hold.arrived.wait_for(1);
            paused.process.signal(Signal::STOP);
            desk.open("a");
            project.bothy(&["resume", "other"]).answer();
            hold.release();
            paused.process.signal(Signal::CONT);
            // With its lease revoked it may not know the fate of its commit, and then says so.
            assert!(matches!(next_turn.join().unwrap(), 200 | 503));
        });
        paused.say(script).finish().result();
        assert_eq!(project.statuses(), ["done"; 3]);
    }
}

#[test]
fn answers_that_race_on_several_nodes_have_one_winner() {
    let desk = Desk::start();
    let project = desk.team("").with_store(&SHARED.fresh_store());
    let (nodes, barrier, mut allowed) = (three(&project), Barrier::new(3), Vec::new());
    for round in 0..12 {
        let key = format!("t{round}");
        let asked = nodes[round % 3].say_on(&key, json!([pay(&key)])).finish();
        let route = format!("/api/approvals/{}", asked.interrupts()[0]["id"].as_str().unwrap());
        let decisions = [0, 1, 2].map(|node| ["allow", "deny"][(node + round) % 2]);
        let statuses = thread::scope(|scope| {
            let race = |node: usize| {
                let request = nodes[node]
                    .request(Method::POST, &route)
                    .body(json!({"decision": decisions[node]}).to_string());
                scope.spawn(|| (barrier.wait(), send(request).0).1)
            };
            [0, 1, 2].map(race).map(|racer| racer.join().unwrap())
        });
        assert_eq!(statuses.iter().filter(|&&status| status == 409).count(), 2, "{statuses:?}");
        let won = decisions[statuses.iter().position(|&status| status == 200).unwrap()] == "allow";
        assert_eq!(
            nodes[0].attach(&key).finish().result()[0][0],
            if won { "ok" } else { "denied" }
        );
        allowed.extend(won.then_some(key));
    }
    assert_eq!(desk.keys("pay"), allowed);
}

#[test]
fn a_routine_that_every_node_finds_due_fires_once() {
    let desk = Desk::start();
    let project = desk.team("").with_store(&SHARED.fresh_store());
    project.run("[]").answer();
    let (due, prompt) = (Timestamp::now() - SignedDuration::from_mins(2), json!([at("fired")]));
    project.add(&format!(
        "[routines.daily]\nbot = 'helper'\ncron = '{}'\ntime_zone = 'UTC'\nprompt = '{prompt}'",
        due.strftime("%M %H * * *")
    ));
    // The lock holds each node at the moment that it would take the due time, until all have started.
    let store = project.database();
    store.execute("INSERT INTO routines (name, last_due) VALUES ('daily', 1)");
    store.execute("BEGIN; SELECT 1 FROM routines FOR UPDATE");
    let nodes = three(&project);
    store.execute("COMMIT");
    project.wait_until("it has run", || project.statuses().len() > 1);
    for node in nodes {
        assert_has(node.get("/api/routines"), "daily");
        node.process.signal(Signal::TERM);
        node.process.wait().answer();
    }
    assert_eq!((project.statuses().len(), desk.keys("lookup")), (2, vec!["fired".into()]));
}

#[test]
fn nodes_that_count_in_one_bot_state_at_once_lose_no_update() {
    let project = puppet("").with_store(&SHARED.fresh_store());
    let (nodes, script) = (three(&project), json!(vec![json!(["count", "bot"]); 5]).to_string());
    let turn = |number: usize| nodes[number % 3].say_on(&format!("t{number}"), &script);
    let turns: Vec<_> = (0..6).map(turn).collect();
    let mut counts: Vec<u64> = turns
        .into_iter()
        .flat_map(|events| {
            serde_json::from_value::<Vec<u64>>(events.finish().result().clone()).unwrap()
        })
        .collect();
    counts.sort_unstable();
    assert_eq!(counts, Vec::from_iter(1..=30));
}

#[test]
fn a_machine_that_does_not_share_the_private_workspaces_runs_no_bot_that_has_one() {
    let store = SHARED.fresh_store();
    let [first, second] = [(); 2].map(|()| puppet("tools = ['computer_*']").with_store(&store));
    first.add(&rule("computer_*", "", "allow"));
    let read = json!([tool("computer_read", json!({"path": "a.txt"}))]);
    second.bothy(&["check"]).answer();
    first
        .run(json!([tool("computer_write", json!({"path": "a.txt", "content": "kept"}))]))
        .answer();
    second.run(&read).exits(1, &["its private workspaces are not in", "`workspaces`"]);
    second.bothy(&["backup", "copy"]).exits(1, &["its private workspaces are not in"]);
    second.bothy(&["run", "helper", "[]", "--detach"]).answer();

    second.edit(
        "[bots",
        &format!("workspaces = '{}'\n[bots", first.path(".bothy/workspaces").display()),
    );
    assert_has(second.run(&read).answer(), "kept");
}
