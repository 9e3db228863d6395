//! Who gets which mail, and how a job ends.

use super::*;
use crate::support::model::{Asked, Says, calls, text};

/// Each piece of mail as `from kind`.
fn senders(mail: &Value) -> Vec<String> {
    let describe = |mail: &Value| {
        format!("{} {}", mail["from"].as_str().unwrap(), mail["kind"].as_str().unwrap())
    };
    mail.as_array().unwrap().iter().map(describe).collect()
}

/// The mail that the hook has put before a model.
fn hooked(asked: &Asked) -> Value {
    let json = |text: String| {
        text.strip_prefix("Mail. It is not from the user:")?.trim().parse::<Value>().ok()
    };
    asked.all("user").into_iter().filter_map(json).collect()
}

fn lookup(key: &str) -> Says {
    calls([("crm_lookup", json!({"key": key}))])
}

/// A model whose replies follow from a thread's first message, and from how many it has given there.
fn scripted(script: impl Fn(&str, usize) -> Says + Send + Sync + 'static) -> Model {
    Model::start(move |asked| script(&asked.all("user")[0], asked.all("assistant").len()))
}

fn last_request(model: &Model, task: &str) -> Asked {
    model.requests().into_iter().rfind(|asked| asked.all("user")[0] == task).unwrap()
}

#[test]
fn a_result_reaches_the_direct_parent_only_by_waiting_or_by_the_inbox() {
    let desk = Desk::start();
    let project = desk.team("");
    let inbox = || tool("inbox", json!({}));
    let middle = json!([
        spawn("b", json!([["job"]])),
        gather(1),
        spawn("b", json!([at("hold b")])),
        inbox(),
        at("hold a"),
        inbox(),
        inbox()
    ]);
    let root = project.start(json!([
        spawn("a", middle),
        gather(1),
        inbox(),
        tool("wait_for_message", json!({"timeout_sec": 3600}))
    ]));
    desk.meet("a");
    desk.open("b");
    project.wait_until("b-2 has ended", || tree(&project).contains(&"b-2 done".into()));
    desk.open("a");
    let results = root.wait().json();
    let empty = json!({"mail": [], "more": false, "running": []});
    assert_eq!(
        (senders(&results[1]), &results[2][1], &results[3][1]),
        (vec!["a-1 result".into()], &empty, &empty)
    );
    let middle = steps(&results[1][0]);
    assert_eq!(
        middle[1],
        json!([{"from": "b-1", "kind": "result", "answers": [{"messageId": "m-t.2.2-1", "answer": ["b-1"]}], "threadId": "t.2.2", "steps": 0}])
    );
    assert_eq!(middle[3][1], json!({"mail": [], "more": false, "running": ["b-2"]}));
    assert_eq!(
        (senders(&middle[5][1]["mail"]), &middle[6][1]),
        (vec!["b-2 result".into()], &empty)
    );
}

#[test]
fn the_hook_delivers_messages_live_answers_and_results_before_the_next_model_step() {
    let model = scripted(|task, step| match (task, step) {
        ("go", 0) => calls([("ask_a", json!({"task": "lead"}))]),
        ("lead", 0) => calls([
            ("spawn_b", json!({"task": "work"})),
            ("crm_lookup", json!({"key": "meet busy"})),
        ]),
        ("lead", 1) => calls([
            ("message_subagent", json!({"job": "b-1", "message": "How far?"})),
            ("crm_lookup", json!({"key": "open busy"})),
            ("crm_lookup", json!({"key": "meet more"})),
        ]),
        ("lead", 2) => lookup("hold result"),
        ("work", 0) => lookup("hold busy"),
        ("work", step @ (1 | 2)) => {
            let arguments = json!({"key": if step == 1 { "x" } else { "hold more" }}).to_string();
            let call = json!({"index": 0, "id": format!("c{step}"), "function": {"name": "crm_lookup", "arguments": arguments}});
            Says::Deltas {
                deltas: vec![
                    json!({"content": format!("Half {step}.")}),
                    json!({"tool_calls": [call]}),
                ],
                finish: true,
            }
        }
        _ => text(format!("{task} is done")),
    });
    let desk = Desk::start();
    let project = desk.assistants(&model, "");
    let root = project.start("go");
    desk.meet("result");
    assert_eq!(
        hooked(&last_request(&model, "lead")),
        json!([{"from": "b-1", "kind": "answer", "messageId": "m-t.2.2-4", "answer": "Half 1."}])
    );
    desk.open("more");
    project.wait_until("b-1 has ended", || tree(&project).contains(&"b-1 done".into()));
    desk.open("result");
    assert_eq!(root.wait().answer(), "go is done");
    assert_eq!(last_request(&model, "work").all("user"), ["work", "How far?"]);
    assert_eq!(senders(&hooked(&last_request(&model, "lead"))), ["b-1 answer", "b-1 result"]);
    assert_eq!(hooked(&last_request(&model, "go")), json!([]));
}

#[test]
fn a_live_answer_can_be_waited_for() {
    let desk = Desk::start();
    let project = desk.team("");
    let job = json!([
        ["say", "unasked"],
        at("hold asking"),
        gather(1),
        ["say", "halfway"],
        ["say", "more"],
        at("hold answered")
    ]);
    let script = json!([
        spawn("a", job),
        at("meet asking"),
        ["door", "message", ["a-1", "How far?"]],
        at("open asking"),
        gather(1),
        at("open answered"),
        gather(1)
    ]);
    let results = project.run(script).json();
    assert_eq!(
        (senders(&results[4]), &results[4][0]["answer"]),
        (vec!["a-1 answer".into()], &json!("halfway"))
    );
    assert_eq!(
        steps(&results[6][0])[2],
        json!([{"from": "parent", "kind": "message", "message": "How far?"}])
    );
}

#[test]
fn a_job_writes_to_its_parent_its_children_and_its_running_siblings_and_to_nobody_else() {
    let desk = Desk::start();
    let project = desk.team("max_sibling_messages = 3");
    let grandchild = json!([
        send("helper", "x"),
        send("a-1", "x"),
        send("a-2", "x"),
        at("hold nephew"),
        send("a-3", "up"),
        gather(1)
    ]);
    let job = json!([
        spawn("b", grandchild),
        at("meet nephew"),
        send("a-1", "finished"),
        send("a-3", "myself"),
        send("nobody", "x"),
        message("a-2", json!([])),
        cancel("a-2"),
        send("a-2", "1"),
        gather(1),
        send("a-2", "3"),
        send("a-2", "4"),
        send("parent", "to the root"),
        send("helper", "by name"),
        send("b-1", "down"),
        send("b-1", ""),
        at("open nephew"),
        gather(2),
    ]);
    let sibling =
        json!([gather(1), send("b-1", "x"), send("a-3", "2"), gather(1), at("hold sibling")]);
    let script = json!([
        ask("a", json!([])),
        spawn("a", sibling),
        ask("a", job),
        message("b-1", json!([])),
        cancel("b-1"),
        cancel(""),
        at("open sibling"),
        gather(3)
    ]);
    let results = project.run(script).json();
    let (job, sibling) = (steps(&results[2]), steps(&results[7][2]));
    let grandchild = steps(&job[16][1]);
    for stranger in [&grandchild[0], &grandchild[1], &grandchild[2], &job[3], &job[4], &sibling[1]]
    {
        assert_refused(stranger, "is not your `parent`, a job that you started, or a sibling");
    }
    for not_its_own in [&job[5], &job[6], &results[3], &results[4], &results[5]] {
        assert_refused(not_its_own, "You have started no job");
    }
    assert_refused(&job[2], "only its parent continues it");
    assert_refused(&job[10], "max_sibling_messages");
    assert_refused(&job[14], "must have some text");
    assert_eq!(senders(&results[7]), ["a-3 message", "a-3 message", "a-2 result"]);
    assert_eq!(
        [&sibling[3][0]["message"], &grandchild[5][0]["message"], &job[16][0]["message"]],
        ["3", "down", "up"]
    );
}

#[test]
fn a_job_that_tries_to_end_waits_for_its_jobs() {
    let desk = Desk::start();
    let project = desk.team("");
    let root = project.start(json!([ask("a", json!([spawn("b", json!([at("hold b")]))]))]));
    // By then it has been parked, so the rest is a replay.
    project.wait_until("both wait", || {
        tree(&project) == ["helper waiting", "a-1 waiting", "b-1 running"]
    });
    desk.open("b");
    let answers = &root.wait().json()[0][1]["answers"];
    assert_eq!(answers[0]["answer"][0][1]["job"], "b-1");
    assert_eq!(senders(&answers[1]["answer"]), ["b-1 result"]);
    assert_eq!(project.statuses(), ["done"; 3]);
}

#[test]
fn after_a_while_it_is_told_to_cancel_them() {
    let model = scripted(|task, step| match (task, step) {
        ("go", 0) => calls([("ask_a", json!({"task": "lead"}))]),
        ("lead", 0) => calls([("spawn_b", json!({"task": "work"}))]),
        ("lead", 2) => calls([("cancel_subagent", json!({"job": "b-1"}))]),
        ("work", _) => lookup("hold for ever"),
        _ => text(format!("{task} {step}")),
    });
    let desk = Desk::start();
    let project = desk.assistants(&model, "stop_hook_wait = '100ms'");
    project.run("go").answer();
    let told = &hooked(&last_request(&model, "lead"))[0];
    assert_eq!([&told["from"], &told["jobs"][0]], ["host", "b-1"]);
    assert_has(&told["advice"], "cancel_subagent");
    assert_eq!(tree(&project), ["helper done", "a-1 done", "b-1 stopped"]);
}

#[test]
fn a_report_and_an_acknowledgement_after_it_are_both_kept_in_order() {
    let desk = Desk::start();
    let writing = desk.gate("report");
    let model = scripted(move |task, step| match (task, step) {
        ("go", 0) => {
            calls([("ask_a", json!({"task": "report"})), ("ask_b", json!({"task": "nudge"}))])
        }
        ("report", 0) => Says::Slowly("The ", writing.clone(), "report."),
        ("report", _) => text("Thanks, noted."),
        ("nudge", 0) => calls([
            ("crm_lookup", json!({"key": "meet report"})),
            ("send", json!({"to": "a-1", "message": "FYI"})),
            ("crm_lookup", json!({"key": "open report"})),
        ]),
        _ => text("done"),
    });
    let project = desk.assistants(&model, "");
    project.run("go").exits(0, &["[a-1] answered: The report."]);
    let report: Value = last_request(&model, "go").results()[0].parse().unwrap();
    assert_eq!(
        report["answers"],
        json!([{"messageId": "m-t.2-1", "answer": "The report."}, {"messageId": "m-t.2-3", "answer": "Thanks, noted."}])
    );
    assert_eq!(project.column(&["show", "t.2"], "author"), ["parent", "model", "mail", "model"]);
}

#[test]
fn a_job_that_fails_after_its_report_keeps_it_and_a_long_one_leaves_room_for_the_rest() {
    let desk = Desk::start();
    let project = desk.team("");
    let job = json!([["echo", json!("x".repeat(110_000)).to_string()], at("hold a")]);
    let script = json!([
        spawn("a", job),
        at("meet a"),
        message("a-1", json!([["job"], at("hold again")])),
        at("open a"),
        at("meet again"),
        message("a-1", json!([["fail", "tired"]])),
        at("open again"),
        gather(2)
    ]);
    let results = project.with_input(&["run", "helper", "-"], &script.to_string()).json();
    let report = &results[7][1];
    assert_eq!(
        (&report["error"], &report["answers"][1]["answer"][0]),
        (&json!("tired"), &json!("a-1"))
    );
    assert!(report["answers"][0]["answer"].as_str().unwrap().ends_with("the limit is 100 KB]"));
    assert!(report.to_string().len() < 101_000);
}

#[test]
fn a_late_result_wakes_the_root() {
    let model = scripted(|task, step| match (task, step) {
        ("go", 0) => calls([("spawn_a", json!({"task": "work"}))]),
        ("go", 1) => text("Started."),
        ("work", 0) => lookup("hold late"),
        _ => text(format!("{task} is done")),
    });
    let desk = Desk::start();
    let project = desk.assistants(&model, "");
    let root = project.start("go");
    assert_eq!(root.first_line(), "Started.\n");
    desk.open("late");
    assert_eq!(root.wait().answer(), "Started.\ngo is done");
    assert_eq!(hooked(&last_request(&model, "go"))[0]["answers"][0]["answer"], "work is done");
    assert_eq!(tree(&project), ["helper done", "a-1 done", "helper done"]);
}

#[test]
fn a_wait_times_out_also_when_parked_and_is_not_charged_to_the_turn() {
    let desk = Desk::start();
    let project = desk.team("");
    project.edit("[bots.a]", "[bots.a]\nlimits = { turn = '2s' }");
    let wait = |seconds: f64| tool("wait_for_message", json!({"timeout_sec": seconds}));
    let results = project.run(json!([ask("a", json!([wait(0.01), wait(2.5), wait(-1.0)]))])).json();
    assert_eq!(
        [&steps(&results[0])[0][1]["mail"], &steps(&results[0])[1][1]["mail"]],
        [&json!([]); 2]
    );
    assert_refused(&steps(&results[0])[2], "do not fit");
}

#[test]
fn the_sdk_has_a_typed_door_to_each_tool() {
    let desk = Desk::start();
    let project = desk.team("");
    let door = |name: &str, arguments: [&str; 2]| json!(["door", name, arguments]);
    let (sends, holds) =
        (json!([door("send", ["parent", "hello"]), at("hold a")]).to_string(), r#"[["job"]]"#);
    let script = json!([
        door("budget", ["3", ""]),
        door("spawn", ["a", &sends]),
        door("wait", ["", ""]),
        door("inbox", ["", ""]),
        door("cancel", ["a-1", ""]),
        door("ask", ["b", holds]),
        door("ask-all", ["b", holds]),
        door("ask", ["b", r#"[["fail", "no luck"]]"#]),
        door("message", ["c-1", "x"]),
    ]);
    let results = project.run(script).json();
    assert_eq!(results[1], "a-1");
    assert_has(results[2].as_str().unwrap(), r#"from: "a-1", news: Message { message: "hello" }"#);
    assert_has(results[3].as_str().unwrap(), r#"mail: [], more: false, running: ["a-1"]"#);
    assert_eq!(
        [&results[4], &results[5], &results[7]["error"]],
        ["it was stopped", r#"["b-1"]"#, "no luck"]
    );
    assert_eq!(results[6][0], json!([r#"["b-2"]"#, null]));
    assert_has(&results[6][1][1], "no tool `ask_nobody`");
    assert!(results[8]["error"].as_str().unwrap().starts_with("You have started no job `c-1`"));
}

#[test]
fn a_message_from_the_person_ends_one_wait_and_not_every_later_one() {
    let desk = Desk::start();
    let project = desk.team("");
    project
        .run(json!([spawn("a", json!([pay("x")])), gather(1), decide("escalate"), gather(1)]))
        .waits();
    project.run("[]").exits(3, &["Your message is queued"]);
    project.allow();
    assert_eq!(answers(&project.resume())[1], json!([]));
    assert_eq!(project.column(&["runs"], "steps"), ["5", "1", "0"]);
}

#[test]
fn an_answer_that_nests_too_deep_for_a_reader_comes_as_text() {
    let desk = Desk::start();
    let project = desk.team("");
    let deep = "[".repeat(124) + &"]".repeat(124);
    let results = project.run(json!([spawn("a", json!([["echo", deep]])), gather(1)])).json();
    assert_eq!(results[1][0]["answers"][0]["answer"], format!("[{deep}]"));
}
