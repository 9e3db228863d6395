//! Turns that go from one process to another: detached, taken over, and retried.

use reqwest::Method;
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::cli::{self, rule};
use crate::jobs::{Desk, ask, at, gather, pay, spawn};
use crate::support::http::Server;
use crate::support::latch::Hold;
use crate::support::model::{Model, text};
use crate::support::project::{Project, Running, assert_has, guest};
use crate::support::served::{Served, send};

fn worker(project: &Project, args: &[&str]) -> Running {
    let worker = project.spawn(&[&["worker"], args].concat());
    assert_has(worker.first_line(), "Working on the store in");
    worker
}

fn detach(project: &Project, thread: &str, script: Value) -> String {
    project.bothy(&["run", "helper", &script.to_string(), "--thread", thread, "--detach"]).answer()
}

/// Writes `brief.toml`, which is the project's configuration with a short lease.
fn brief_lease(project: &Project) -> [&'static str; 2] {
    project.write("brief.toml", format!("lease = '2s'\n{}", project.read("bothy.toml")));
    ["--config", "brief.toml"]
}

#[test]
fn a_detached_turn_waits_for_a_worker_which_sees_it_through_an_approval() {
    let desk = Desk::start();
    let project = desk.team("");
    assert_eq!(detach(&project, "t", json!([ask("a", json!([at("x"), pay("y")]))])), "t");
    assert_eq!((project.statuses(), desk.keys("lookup").len()), (vec!["waiting".into()], 0));

    let worker = worker(&project, &[]);
    project.wait_until("the job asks", || project.pending().len() == 1);
    project.allow();
    project.wait_until("the turn has ended", || project.statuses() == ["done"; 2]);
    assert_has(project.resume().answer(), "pay y");
    assert_eq!(desk.keys("pay"), ["y"]);
    worker.signal(Signal::TERM);
    worker.wait().exits(0, &["Draining"]);
}

#[test]
fn a_detached_turn_can_be_resumed_or_stopped_with_no_worker() {
    let project = cli::puppet("");
    detach(&project, "t", json!([["echo", "1"]]));
    assert_eq!(project.resume().json(), json!([1]));
    detach(&project, "t", json!([["echo", "2"]]));
    assert_has(project.bothy(&["stop", "t"]).answer(), "is stopped");
    project.bothy(&["run", "nobody", "[]", "--detach"]).exits(2, &["nobody"]);
}

#[test]
fn workers_share_detached_turns_and_each_runs_once() {
    let desk = Desk::start();
    let project = desk.team("");
    let keys: Vec<_> = (0..8).map(|number| format!("t{number}")).collect();
    let _workers = [(); 2].map(|()| worker(&project, &[]));
    keys.iter().for_each(|key| _ = detach(&project, key, json!([at(key)])));
    project.wait_until("all have ended", || project.statuses() == ["done"; 8]);
    let mut looked_up = desk.keys("lookup");
    looked_up.sort();
    assert_eq!(looked_up, keys);
}

#[test]
fn a_run_that_outlasts_its_lease_keeps_it_by_renewal() {
    let desk = Desk::start();
    let project = desk.team("");
    let _waiting = worker(&project, &[]);
    let script = json!([at("hold long")]).to_string();
    let running =
        project.spawn(&[&["run", "helper", &script], &brief_lease(&project)[..]].concat());
    desk.meet("long");
    let outlasted =
        "runs JOIN leases ON leases.id = lease WHERE renewed_at > created_at + term + 1000";
    let store = project.database();
    project.wait_until("a whole term has passed", || store.count(outlasted) == 1);
    desk.open("long");
    running.wait().answer();
    assert_eq!(desk.keys("lookup"), ["hold long"]);
    assert_eq!(store.count("runs WHERE lease IS NOT NULL"), 0);
}

#[test]
fn a_server_that_is_paused_past_its_lease_comes_back_and_starts_nothing() {
    let (desk, model) = (Desk::start(), Model::start(|_| text("thought")));
    let project = desk.team("");
    project.edit("[bots.a]", "[bots.a]\nmodel = 'main'");
    project.add(&(model.table() + &rule("crm_pay", "", "allow")));
    let paused = Served::with(&project, &brief_lease(&project));
    // When it comes back, its three runs are about to read, to ask the model and to write.
    let thinks = json!([at("hold b"), ["ask", "once"]]);
    let writes = json!([pay("hold c"), pay("once")]);
    let events = paused.say(json!([
        spawn("a", thinks),
        spawn("b", writes),
        at("hold a"),
        at("once"),
        gather(2)
    ]));
    ["a", "b", "c"].iter().for_each(|gate| desk.meet(gate));
    let _others = [(); 2].map(|()| Served::start(&project));
    paused.process.signal(Signal::STOP);
    ["a", "b", "c"].iter().for_each(|gate| desk.open(gate));
    project.wait_until("the others have finished it", || project.statuses() == ["done"; 3]);

    let (made, stored) = (desk.relay.calls(), project.database().count("messages"));
    paused.process.signal(Signal::CONT);
    assert_has(events.finish().result(), "outcome unknown");
    assert_eq!(project.database().count("messages"), stored);
    // It works on under a new lease.
    assert_eq!(paused.say("[]").finish().result(), &json!([]));
    assert_eq!((desk.relay.calls(), model.requests().len()), (made, 1));
    assert_eq!(desk.keys("pay"), ["hold c", "once"]);
}

#[test]
fn any_server_attaches_to_a_turn_and_stops_it() {
    let desk = Desk::start();
    let project = desk.team("");
    let [first, second] = [(); 2].map(|()| Served::start(&project));
    let own = first.say(json!([ask("a", json!([at("seen"), at("hold a")]))]));
    desk.meet("a");
    let mut attached = second.attach("t");
    attached.wait_until(|seen| format!("{seen:?}").contains("lookup seen"));
    let run = &project.column(&["runs"], "id")[0];
    assert!(send(second.request(Method::POST, &format!("/api/runs/{run}/stop"))).0 < 300);
    for events in [own, attached] {
        assert_eq!(events.finish().end()["outcome"]["type"], "cancelled");
    }
    assert_eq!(desk.relay.next_cancelled(), "lookup");
}

#[test]
fn a_retried_write_has_the_same_idempotency_key_and_no_other_call_does() {
    let desk = Desk::start();
    let project = desk.team("");
    project.edit("read =", "idempotent = ['pay']\nread =");
    project.add(&rule("crm_pay", "", "allow"));
    let running = project.start(json!([at("x"), pay("hold a"), pay("hold a")]));
    desk.meet("a");
    drop(running);
    desk.open("a");
    assert_eq!(project.resume().json()[1][0], "ok");
    let [read, first, retried, next] = &desk.relay.keys()[..] else { panic!() };
    assert!(read.is_null() && first.is_string() && next.is_string());
    assert!(first == retried && first != next);
}

#[test]
fn a_tool_plugin_sends_the_key_as_a_header() {
    let hold = Hold::default();
    let held = hold.clone();
    let server = Server::start(move |_, reply| {
        held.enter();
        reply.json(200, &json!({}));
    });
    let table = format!(
        "[tools.rough]\ncomponent = '{}'\nhosts = ['{}']\nidempotent = ['get']",
        guest("rough_tools"),
        server.host()
    );
    let project =
        cli::puppet(&format!("tools = ['rough_*']\n{table}\n{}", rule("rough_*", "", "allow")));
    let call = |post| json!(["tool", "rough_get", {"host": server.host(), "post": post}]);
    let running = project.start(json!([call(true), call(true), call(false)]));
    hold.arrived.wait_for(1);
    drop(running);
    hold.release();
    project.resume().answer();
    let keys: Vec<_> = server
        .requests()
        .into_iter()
        .map(|mut each| each.headers.remove("idempotency-key"))
        .collect();
    assert!(
        matches!(&keys[..], [Some(first), Some(retried), Some(next), None] if first == retried && first != next),
        "{keys:?}"
    );
}

#[test]
fn any_character_survives_the_store() {
    const ODD: &str = "a\0b\u{1}0\u{1}1 ?1 $1 '; --";
    let project = cli::puppet("");
    let server = Served::start(&project);
    let script = json!([["print", ODD], ["store", ODD, 3], ["say", ODD]]).to_string();
    let input = json!({"messages": [{"id": ODD, "role": "user", "content": script}]});
    assert_eq!(server.agui(input.clone()).finish().result()[1], "Ok(())");
    server.agui(input).finish();
    assert_eq!(project.statuses(), ["done"]);
    assert_eq!(server.get("/api/threads/t/messages")["messages"][0]["id"], ODD);
    assert_eq!(send(server.request(Method::GET, "/api/threads/a%00b/messages")).0, 404);
}

#[test]
fn a_change_that_the_store_refuses_fails_no_other_turn() {
    let project = cli::puppet("");
    let server = Served::start(&project);
    project.database().trigger(
        "picky",
        "INSERT ON messages",
        "new.thread LIKE 'bad%' AND new.position > 0",
        "refuse('not this one');",
    );
    let say = |thread: String| server.say_on(&thread, json!(vec![json!(["say", "x"]); 30]));
    let turns: Vec<_> =
        (0..6).map(|number| [say(format!("good{number}")), say(format!("bad{number}"))]).collect();
    for [good, bad] in turns {
        good.finish().result();
        assert_has(&bad.finish().end()["message"], "not this one");
    }
}

#[test]
fn a_run_that_cannot_be_read_after_its_claim_is_let_go_again() {
    let project = cli::puppet("");
    detach(&project, "t", json!([["echo", "1"]]));
    project.database().execute("ALTER TABLE writes RENAME TO hidden");
    let mut worker = worker(&project, &[]);
    worker.wait_for("Thread t cannot go on");
    project.database().execute("ALTER TABLE hidden RENAME TO writes");
    assert_eq!(project.resume().json(), json!([1]));
}

#[test]
fn a_routine_whose_turn_could_not_be_stored_is_not_lost() {
    let project = cli::puppet("");
    project.run("[]").answer();
    let (store, due) =
        (project.database(), jiff::Timestamp::now() - jiff::SignedDuration::from_mins(2));
    project.add(&format!(
        "[routines.daily]\nbot = 'helper'\ncron = '{}'\nprompt = '[]'",
        due.strftime("%M %H * * *")
    ));
    store.execute("INSERT INTO routines (name, last_due) VALUES ('daily', 1)");
    store.trigger("no_room", "INSERT ON runs", "true", "refuse('not now');");
    let mut worker = worker(&project, &[]);
    worker.wait_for("`daily` cannot start");
    store.drop_trigger("no_room");
    project.wait_until("it has run", || project.statuses() == ["done"; 2]);
}
