//! Stop and `cancel_subagent`.

use rustix::process::Signal;

use super::*;
use crate::cli::rule;
use crate::support::served::{Served, send as request};

/// A job with a parked job, and one whose subtask is at the gate `deep`. Each would pay afterwards.
fn branch() -> Value {
    let running = json!([subtask(json!([at("hold deep"), pay("late")])), pay("late")]);
    spawn(
        "a",
        json!([
            spawn("b", json!([tool("crm_note", json!({"key": "n"}))])),
            gather(1),
            ask("b", running),
            pay("late")
        ]),
    )
}

fn team(desk: &Desk) -> Project {
    let project = desk.team("max_delegate_depth = 3");
    project.add(&rule("crm_pay", "", "allow"));
    project
}

#[track_caller]
fn assert_all_stopped(desk: &Desk, project: &Project, top: &str) {
    assert_eq!(project.statuses(), [top, "stopped", "stopped", "stopped", "stopped"]);
    assert!(project.pending().is_empty() && desk.keys("pay").is_empty());
}

#[test]
fn stop_reaches_every_descendant() {
    let desk = Desk::start();
    let project = team(&desk);
    let root = project.start(json!([branch(), at("hold root")]));
    desk.meet("deep");
    assert_has(project.bothy(&["stop", "t"]).answer(), "is stopped");
    assert_all_stopped(&desk, &project, "stopped");
    root.wait().exits(1, &["Stopped."]);
    assert_eq!(project.run(json!([ask("a", json!([]))])).json()[0][0], "ok");
}

#[test]
fn cancel_reaches_every_descendant_and_sends_no_mail() {
    let desk = Desk::start();
    let project = team(&desk);
    let results = project
        .run(json!([
            branch(),
            at("meet deep"),
            cancel("a-1"),
            tool("inbox", json!({})),
            cancel("a-1")
        ]))
        .json();
    assert_eq!(
        [&results[2][1]["status"], &results[4][1]["status"]],
        ["cancelled", "finished already"]
    );
    assert_eq!(results[3][1], json!({"mail": [], "more": false, "running": []}));
    assert_all_stopped(&desk, &project, "done");
}

#[test]
fn stop_reaches_the_jobs_of_a_finished_turn_and_their_mail_wakes_nothing() {
    for way in ["turn", "job", "ctrl-c"] {
        let desk = Desk::start();
        let project = team(&desk);
        let root = project.start(json!([branch()]));
        root.first_line();
        desk.meet("deep");
        match way {
            "turn" => assert_has(
                project.bothy(&["stop", &run_of(&project, "helper")]).answer(),
                "left running is stopped",
            ),
            "job" => assert_has(
                project.bothy(&["stop", &run_of(&project, "a-1")]).answer(),
                "is stopped",
            ),
            _ => root.signal(Signal::INT),
        }
        assert_eq!(root.wait().code, Some(i32::from(way != "job")));
        project.resume().answer();
        assert_all_stopped(&desk, &project, "done");
        assert_has(project.bothy(&["show", "t"]).answer(), "it was stopped");
    }
}

#[test]
fn a_client_that_answered_a_background_job_stops_it_by_leaving_or_hears_of_a_stop() {
    for leaves in [true, false] {
        let desk = Desk::start();
        let project = desk.team("");
        let server = Served::start(&project);
        let asked =
            server.say(json!([spawn("a", json!([pay("x"), at("hold paid")])), gather(1)])).finish();
        let resumed = server.agui(json!({"resume": asked.resolved(json!({"approved": true}))}));
        desk.meet("paid");
        if leaves {
            drop(resumed);
        } else {
            assert_eq!(server.post("/api/runs/run/stop", json!({})).0, 200);
            assert_eq!(resumed.finish().end()["outcome"]["type"], "cancelled");
        }
        project
            .wait_until("the job has stopped", || tree(&project) == ["helper done", "a-1 stopped"]);
    }
}

#[test]
fn the_report_of_a_stopped_job_names_the_writes_of_all_below_it() {
    let desk = Desk::start();
    let project = team(&desk);
    let job = json!([pay("1"), ask("b", json!([pay("2"), subtask(json!([pay("hold 3")]))]))]);
    let results = project.run(json!([spawn("a", job), at("meet 3"), cancel("a-1")])).json();
    assert_eq!(
        results[2][1]["error"],
        "it was stopped\nWrites it completed: crm_pay (2 times)\nWrites with outcome unknown: crm_pay"
    );
}

#[test]
fn stopping_an_earlier_turn_spares_a_later_one_and_stopping_the_last_spares_nothing() {
    let desk = Desk::start();
    let project = desk.team("");
    let server = Served::start(&project);
    for gate in ["x", "y", "z"] {
        server
            .say(json!([
                spawn("a", json!([at(&format!("hold {gate}"))])),
                at(&format!("meet {gate}"))
            ]))
            .finish();
    }
    let stop = |run: usize| {
        server
            .post(&format!("/api/runs/{}/stop", project.column(&["runs"], "id")[run]), json!({}))
            .0
    };
    assert_eq!(stop(0), 200);
    assert_eq!(project.statuses(), ["done", "stopped", "done", "running", "done", "running"]);
    assert_eq!(stop(4), 200);
    assert_eq!(project.statuses(), ["done", "stopped", "done", "stopped", "done", "stopped"]);
}

#[test]
fn a_turn_that_fails_stops_the_jobs_that_it_started() {
    let desk = Desk::start();
    let project = team(&desk);
    project.run(json!([branch(), at("meet deep"), ["fail", "no"]])).exits(1, &["no"]);
    assert_all_stopped(&desk, &project, "failed");
}

#[test]
fn a_child_that_is_being_born_does_not_escape() {
    let desk = Desk::start();
    let project = desk.team("max_subagents = 32\nmax_turn_children = 100_000");
    project.edit("[bots.a]", "[bots.a]\nlimits = { steps = 100_000 }");
    let server = Served::start(&project);
    for round in 0..6 {
        let gate = format!("round {round}");
        let births = (0..30).flat_map(|_| {
            [
                spawn("b", json!([tool("wait_for_message", json!({"timeout_sec": 3600}))])),
                subtask(json!([])),
            ]
        });
        let mut breeder: Vec<_> = births.chain([at("hold for ever")]).collect();
        breeder.insert(round, at(&format!("meet {gate}")));
        breeder.insert(round + 1, at(&format!("open {gate}")));
        let last = if round % 2 == 0 { cancel("a-1") } else { at("hold for ever") };
        let script = json!([spawn("a", breeder.into()), at(&format!("hold {gate}")), last]);
        let mut events = server.agui(json!({"threadId": round.to_string(), "runId": gate, "messages": [{"id": "m", "role": "user", "content": script.to_string()}]}));
        if round % 2 == 1 {
            events.wait_until(|seen| seen.of("SUBAGENT_STARTED").len() > round + 2);
            assert_eq!(server.post(&format!("/api/runs/{gate}/stop"), json!({})).0, 200);
        } else {
            events.finish();
        }
        let unfinished =
            project.statuses().into_iter().find(|status| status != "done" && status != "stopped");
        assert_eq!(unfinished, None);
    }
}

#[test]
fn erasing_a_conversation_stops_its_jobs_and_leaves_nothing() {
    let desk = Desk::start();
    let project = team(&desk);
    let server = Served::start(&project);
    server
        .say(json!([ask("b", json!([send("parent", "hi")])), gather(1), branch(), at("meet deep")]))
        .finish();
    assert_eq!(request(server.request(reqwest::Method::DELETE, "/api/threads/t")).0, 204);
    for table in ["runs", "messages", "mail", "answers", "tallies", "bells", "approvals", "journal"]
    {
        assert_eq!(project.database().count(table), 0, "{table}");
    }
}
