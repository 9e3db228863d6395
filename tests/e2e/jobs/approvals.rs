//! How a job's request climbs, and who may answer it.

use super::*;
use crate::support::model::{calls, text};
use crate::support::served::Served;

/// The root could pay without asking. Its jobs could not.
fn trusted_root(desk: &Desk, top: &str) -> Project {
    let project = desk.team(top);
    project.add(&rule_of("helper", "crm_pay", "allow"));
    project
}

fn holders(project: &Project) -> Vec<String> {
    project.column(&["approvals"], "supervisorThread")
}

#[test]
fn a_request_goes_to_the_direct_parent_which_may_allow_what_it_could_run_or_deny() {
    let desk = Desk::start();
    let project = trusted_root(&desk, "");
    project.add(&rule_of("a", "crm_pay", "allow"));
    let middle = json!([
        spawn("b", json!([pay("x"), pay("y")])),
        gather(1),
        decide("allow"),
        decide("deny"),
        gather(1),
        ["door", "deny", ["$approval", "too much"]],
        gather(1)
    ]);
    let results = project.run(json!([spawn("a", middle), gather(1)])).json();
    assert_eq!(results[1][0]["kind"], "result");
    let middle = steps(&results[1][0]);
    let request = &middle[1][0];
    assert_eq!(
        [&request["from"], &request["tool"], &request["args"], &request["ancestry"]],
        [&json!("b-1"), &json!("crm_pay"), &json!({"key": "x"}), &json!(["helper", "a", "b"])]
    );
    assert_refused(&middle[3], "settled already: it was allowed");
    assert_eq!(
        *steps(&middle[6][0]),
        json!([["ok", "pay x"], ["denied", "Your supervisor denied this: too much"]])
    );
    assert_eq!(desk.keys("pay"), ["x"]);
}

#[test]
fn escalating_keeps_the_id_and_the_deadline_and_decides_nothing() {
    let desk = Desk::start();
    let project = desk.team("");
    let supervise = |gate: &str, job| {
        json!([job, gather(1), at(gate), decide("escalate"), decide("escalate"), gather(1)])
    };
    let root = project.start(supervise(
        "hold root",
        spawn("a", supervise("hold middle", spawn("b", json!([pay("x")])))),
    ));
    let mut seen = Vec::new();
    for gate in ["middle", "root"] {
        desk.meet(gate);
        seen.extend(project.list(&["approvals"]));
        desk.open(gate);
    }
    root.wait().waits();
    seen.extend(project.list(&["approvals"]));
    let holders: Vec<_> = seen
        .iter_mut()
        .map(|request| request.as_object_mut().unwrap().shift_remove("supervisorThread"))
        .collect();
    assert_eq!(holders, [Some(json!("t.2")), Some(json!("t")), None]);
    assert!(seen[0] == seen[1] && seen[1] == seen[2] && seen[2]["status"] == "pending");
    assert!(desk.keys("pay").is_empty());

    project.allow();
    project.resume().answer();
    assert_eq!(desk.keys("pay"), ["x"]);
}

#[test]
fn a_request_from_depth_three_passes_blocked_parents_and_reaches_the_person() {
    let desk = Desk::start();
    let project = desk.team("max_delegate_depth = 3");
    let output =
        project.run(json!([ask("a", json!([ask("b", json!([ask("a", json!([pay("x")]))]))]))]));
    output.exits(3, &["Bot     helper > a > b > a", "Job     a-2", "resume t\n"]);
    assert_eq!(project.statuses(), ["waiting"; 4]);
    assert!(
        project.bothy(&["decide", &project.pending()[0], "allow"]).answer().ends_with("resume t")
    );
    assert_has(project.resume().answer(), "pay x");
    assert_eq!((project.statuses(), desk.keys("pay")), (vec!["done".into(); 4], vec!["x".into()]));
}

#[test]
fn it_reaches_the_person_from_a_background_turn_too_and_the_wake_up_keeps_the_initiator() {
    let desk = Desk::start();
    let project = desk.team("max_delegate_depth = 3");
    let script = json!([spawn("a", json!([ask("b", json!([ask("a", json!([pay("x")]))]))]))]);
    project.add(&format!(
        "[routines.daily]\nbot = 'helper'\ncron = '0 0 1 1 *'\nprompt = {}",
        json!(script.to_string())
    ));
    let server = Served::start(&project);
    let thread = server.post("/api/routines/daily/start", json!({})).1["threadId"].take();
    let thread = thread.as_str().unwrap();
    project.wait_until("the person has it", || holders(&project) == ["null"]);
    let id = server.attach(thread).finish().interrupts()[0]["id"].clone();
    assert_eq!(
        server
            .post(&format!("/api/approvals/{}", id.as_str().unwrap()), json!({"decision": "allow"}))
            .0,
        200
    );
    assert_has(server.attach(thread).finish().result(), "pay x");
    assert_eq!(project.column(&["runs"], "initiator"), ["routine"; 5]);
}

#[test]
fn a_request_leaves_a_supervisor_that_is_silent_ends_its_turn_or_blocks() {
    let desk = Desk::start();
    let job = || spawn("a", json!([pay("x")]));
    let silent = desk.team("escalate_after = '200ms'");
    let root = silent.start(json!([job(), at("hold silent"), tool("inbox", json!({}))]));
    desk.meet("silent");
    silent.wait_until("it has moved up", || holders(&silent) == ["null"]);
    desk.open("silent");
    assert_has(root.wait().stdout, r#"{"mail":[],"more":false,"running":["a-1"]}"#);

    let ended = desk.team("");
    ended.run(json!([job(), gather(1)])).exits(3, &["Waiting for 1 approval"]);
    assert_eq!(tree(&ended), ["helper done", "a-1 waiting"]);

    let blocked = desk.team("");
    let _root = blocked.start(json!([job(), gather(1), ask("b", json!([at("hold blocked")]))]));
    desk.meet("blocked");
    assert_eq!(holders(&blocked), ["null"]);
}

#[test]
fn the_supervisor_and_the_api_race_and_the_first_answer_wins() {
    let desk = Desk::start();
    let project = trusted_root(&desk, "");
    let server = Served::start(&project);
    let mut paid = Vec::new();
    // First the person leads, then the supervisor, and then neither.
    for round in 0..8 {
        let (before, after, key) =
            (format!("before {round}"), format!("after {round}"), round.to_string());
        let script = json!([
            spawn("a", json!([pay(&key)])),
            gather(1),
            at(&format!("hold {before}")),
            decide("allow"),
            at(&format!("hold {after}")),
            gather(1)
        ]);
        let events = server.agui(json!({"threadId": key, "messages": [{"id": "m", "role": "user", "content": script.to_string()}]}));
        desk.meet(&before);
        let route = format!(
            "/api/approvals/{}",
            server.get("/api/approvals")["approvals"][0]["id"].as_str().unwrap()
        );
        if round > 0 {
            desk.open(&before);
        }
        if round == 1 {
            desk.meet(&after);
        }
        let person_won = match server.post(&route, json!({"decision": "deny"})).0 {
            200 => true,
            other => (assert_eq!(other, 409), false).1,
        };
        [before, after].iter().for_each(|gate| desk.open(gate));
        assert_eq!(events.finish().result()[3][0] == "ok", !person_won);
        assert!(round > 1 || person_won == (round == 0));
        paid.extend((!person_won).then_some(key));
    }
    assert_eq!(desk.keys("pay"), paid);
}

#[test]
fn a_timeout_a_cancellation_and_the_askers_end_each_deny_and_remove_the_request() {
    let desk = Desk::start();
    let statuses = |project: &Project| project.column(&["approvals", "--all"], "status");
    let job = || spawn("a", json!([pay("x")]));

    let project = trusted_root(&desk, "approval_timeout = '3s'");
    let results = project.run(json!([job(), gather(2), decide("allow")])).json();
    assert_refused(&steps(&results[1][1])[0], "nobody answered");
    assert_refused(&results[2], "it was expired");
    assert_eq!(statuses(&project), ["expired"]);

    let project = trusted_root(&desk, "");
    let results = project.run(json!([job(), gather(1), cancel("a-1"), decide("allow")])).json();
    assert_refused(&results[3], "it was cancelled");
    assert_eq!(statuses(&project), ["cancelled"]);

    // The asker ends with its parent.
    let project = trusted_root(&desk, "");
    project.run(json!([ask("b", json!([job(), gather(1), ["fail", "gave up"]]))])).answer();
    assert_eq!(
        (statuses(&project), tree(&project)),
        (
            vec!["cancelled".into()],
            ["helper done", "b-1 failed", "a-1 stopped"].map(String::from).into()
        )
    );
    assert!(desk.keys("pay").is_empty());
}

#[test]
fn a_plain_yes_from_the_parent_or_the_person_decides_nothing() {
    let model =
        Model::start(|asked| match (asked.all("user")[0].as_str(), asked.all("tool").len()) {
            ("go", 0) => calls([("spawn_a", json!({"task": "pay"}))]),
            ("go", 1) if !asked.prompt().starts_with("Mail") => {
                calls([("wait_for_message", json!({}))])
            }
            ("go", _) if !asked.all("tool").concat().contains("sent") => {
                calls([("message_subagent", json!({"job": "a-1", "message": "yes"}))])
            }
            ("pay", 0) => calls([("crm_pay", json!({"key": "x"}))]),
            _ => text(asked.all("user").join("|")),
        });
    let desk = Desk::start();
    let project = desk.assistants(&model, "");
    project.run("go").exits(3, &["Waiting for 1 approval"]);
    project.run("yes").exits(3, &["Waiting for 1 approval"]);
    assert!(desk.keys("pay").is_empty());
    project.bothy(&["decide", &project.pending()[0], "deny"]).answer();
    // It was kept for the job to read.
    assert_has(project.resume().answer(), "pay|yes");
    assert!(desk.keys("pay").is_empty());
}

#[test]
fn a_request_that_is_unknown_or_someone_elses_gets_a_clear_error() {
    let desk = Desk::start();
    let project = trusted_root(&desk, "");
    let middle = json!([spawn("b", json!([pay("x")])), gather(1), at("hold asked")]);
    let root = project.start(json!([spawn("a", middle), at("hold root"), gather(1)]));
    desk.meet("asked");
    let tries = |id: &str| {
        json!(
            ["allow", "deny", "escalate"]
                .map(|decision| tool("decide", json!({"approval_id": id, "decision": decision})))
        )
    };
    for id in [&project.pending()[0], "a-nothing", ""] {
        let stranger = project.bothy(&["run", "helper", &tries(id).to_string()]).json();
        (0..3).for_each(|step| assert_refused(&stranger[step], "has reached you"));
    }
    assert_eq!(holders(&project), ["t.2"]);
    drop(root);

    // Nor is it the root's, or a sibling's, while the parent has it.
    project.bothy(&["stop", "t"]).answer();
    let middle = json!([
        spawn("b", json!([pay("x")])),
        gather(1),
        send("parent", "$approval"),
        at("hold again")
    ]);
    let on_thread =
        |script: Value| project.spawn(&["run", "helper", &script.to_string(), "--thread", "u"]);
    let first = on_thread(json!([spawn("a", middle), gather(1)]));
    desk.meet("again");
    let id = &project.pending()[0];
    project.wait_until("the root's turn has ended", || {
        project.statuses().ends_with(&["done", "running", "waiting"].map(String::from))
    });
    let second = on_thread(json!([ask("a", tries(id)), tries(id)[0]]));
    let results: Value = second.first_line().parse().unwrap();
    assert_refused(&results[1], "has reached you");
    (0..3).for_each(|step| assert_refused(&steps(&results[0])[step], "has reached you"));
    assert_eq!(holders(&project), ["u.2"]);
    drop(first);
}
