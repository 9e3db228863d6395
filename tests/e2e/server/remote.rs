//! Remote AG-UI agents as Bots: a real one on Pydantic AI, and scripted streams for what it never does.

use rustix::process::Signal;
use serde_json::{Value, json};

use super::{column, yes};
use crate::cli::{Crm, keyed, rule};
use crate::support::client::Client;
use crate::support::http::Server;
use crate::support::latch::{Hold, Latch};
use crate::support::model::{Model, calls, subtask, text};
use crate::support::project::{Project, assert_has};
use crate::support::relay::{Listening, tests_path};
use crate::support::served::{Served, send, user};

const ORCHESTRATION: &str = "Hand work of more than two or three tool calls";

fn pydantic_agent(model: &Model) -> Listening {
    Listening::start(&[
        tests_path(".venv/bin/python"),
        tests_path("servers/remote_agent.py"),
        model.0.url("/v1"),
    ])
}

fn remote_bot(url: &str, more: &str) -> Project {
    Project::new(format!(
        "[bots.helper]\nremote = '{url}'\ninstructions = 'Mind the accounts.'\n{more}"
    ))
}

fn with_crm(url: &str, crm: &Crm) -> Project {
    remote_bot(url, &format!("tools = ['crm_*']\n{}", crm.table()))
}

/// An agent that answers each input with `RUN_STARTED` and then these events.
fn scripted(script: impl Fn(&Value) -> Value + Send + Sync + 'static) -> Server {
    Server::start(move |request, reply| {
        let events = script(&request.json());
        let all =
            [json!({"type": "RUN_STARTED"})].into_iter().chain(events.as_array().unwrap().clone());
        reply.sse(all.map(|event| format!("data: {event}\n\n")).collect::<String>());
    })
}

fn says(words: &str) -> Value {
    json!([{"type": "TEXT_MESSAGE_CHUNK", "messageId": words, "delta": words}, {"type": "RUN_FINISHED"}])
}

#[test]
fn a_stock_agent_runs_two_subagents_in_parallel_and_one_hands_an_action_back() {
    let together = Latch::default();
    let model = Model::start(move |asked| match (asked.prompt().as_str(), &asked.results()[..]) {
        ("go", []) => calls([subtask("read"), subtask("settle")]),
        ("go", [_, handed]) => {
            let action = &handed.parse::<Value>().unwrap()["handedBack"][0];
            calls([(action["tool"].as_str().unwrap(), action["args"].clone())])
        }
        (task, []) => {
            together.raise();
            together.wait_for(2);
            calls([keyed(if task == "read" { "crm_lookup" } else { "crm_pay" }, "acme")])
        }
        (_, results) => text(results.last().unwrap()),
    });
    let (agent, crm) = (pydantic_agent(&model), Crm::start());
    let project = with_crm(&agent.url, &crm);
    let (server, mut client) = (Served::start(&project), Client::start());
    let asked = client.say(&server, "go");

    let results = asked.each("SUBAGENT_FINISHED", "result");
    assert!(results.as_array().unwrap().contains(&json!("lookup acme")), "{results}");
    assert_has(&results, r#""handedBack":[{"tool":"crm_pay""#);
    assert_eq!((asked.interrupts().len(), crm.calls()), (1, vec!["lookup acme".into()]));
    assert_eq!(client.run(&server, json!({"resume": asked.resolved(yes())})).text(), "pay acme");
    assert_eq!(crm.calls(), ["lookup acme", "pay acme"]);

    let (top, child) = (&model.requests_for("go")[0], &model.requests_for("read")[0]);
    assert!(top.system().starts_with("Mind the accounts.") && top.system().contains(ORCHESTRATION));
    assert!(
        child.system().starts_with("Mind the accounts.") && !child.system().contains(ORCHESTRATION)
    );
    assert!(top.tools().contains(&"run_subagent") && !child.tools().contains(&"run_subagent"));
    assert_eq!(child.all("user").len(), 1);
}

#[test]
fn a_stock_agents_own_tools_and_interrupts_work_beside_the_granted_ones() {
    let model = Model::calling(|prompt| match prompt {
        "mixed" => calls([("weather", json!({"city": "Oslo"})), keyed("crm_peek", "a")]),
        "delegate" => calls([subtask("child")]),
        rocket => calls([("launch", json!({"rocket": rocket}))]),
    });
    let (agent, crm) = (pydantic_agent(&model), Crm::start());
    let project = with_crm(&agent.url, &crm);
    project.add(&rule("*", "", "allow"));
    assert_eq!(project.run("mixed").answer(), "sunny in Oslo | peek a");

    project.run("one").waits();
    let request = &project.list(&["approvals"])[0];
    assert_eq!(
        (&request["tool"], &request["args"]["call"]["name"]),
        (&json!("remote_interrupt"), &json!("launch"))
    );
    project.allow();
    assert_eq!(project.resume().answer(), "launched one");

    let server = Served::start(&project);
    let asked = server.say("two").finish();
    let denied =
        server.agui(json!({"resume": asked.resolved(json!({"approved": false}))})).finish();
    assert!(!denied.result().as_str().unwrap().contains("launched"));

    let report: Value = server.say("delegate").finish().result().as_str().unwrap().parse().unwrap();
    assert_eq!(report["handedBack"][0]["args"]["call"]["name"], "launch");
    assert_eq!(project.pending(), [""; 0]);
}

#[test]
fn its_concurrent_calls_start_together_and_the_rest_run_in_order() {
    let agent = scripted(|input| {
        let results = input["messages"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|message| message["role"] == "tool");
        let results: Vec<_> = results.map(|message| message["content"].as_str().unwrap()).collect();
        let calls = [("peek", "1"), ("lookup", "slow"), ("peek", "2"), ("lookup", "slow")]
            .into_iter()
            .enumerate();
        let call = |(id, (tool, key)): (usize, (&str, &str))| {
            let (name, args) = (format!("crm_{tool}"), json!({"key": key}).to_string());
            json!({"type": "TOOL_CALL_CHUNK", "toolCallId": id.to_string(), "toolCallName": name, "delta": args})
        };
        if results.is_empty() {
            calls.map(call).chain([json!({"type": "RUN_FINISHED"})]).collect()
        } else {
            says(&results.join(" | "))
        }
    });
    let crm = Crm::start();
    let project = with_crm(&agent.url("/"), &crm);
    let running = project.start("go");
    crm.hold.arrived.wait_for(2);
    assert_eq!(crm.calls(), ["peek 1", "lookup slow", "lookup slow"]);
    crm.hold.release();
    assert_eq!(running.wait().answer(), "peek 1 | lookup slow | peek 2 | lookup slow");
    let second = agent.requests()[1].json();
    assert_eq!(
        column(&second["messages"], "role"),
        json!(["system", "user", "assistant", "tool", "tool", "tool", "tool"])
    );
}

#[test]
fn a_request_that_fails_or_breaks_off_is_never_sent_again() {
    let failing = Server::start(|_, reply| reply.json(503, &json!("overloaded")));
    let cases = [
        (failing, "outcome unknown: the remote agent at"),
        (
            scripted(|_| json!([{"type": "TEXT_MESSAGE_CHUNK", "messageId": "m", "delta": "Hal"}])),
            "neither RUN_FINISHED nor RUN_ERROR",
        ),
        (
            scripted(|_| json!([{"type": "TOOL_CALL_ARGS", "toolCallId": "x", "delta": "{"}])),
            "never started",
        ),
        (
            scripted(|_| json!([{"type": "RUN_ERROR", "message": "out of ideas"}])),
            "failed: out of ideas",
        ),
    ];
    for (agent, why) in cases {
        remote_bot(&agent.url("/"), "").run("go").exits(1, &[why]);
        assert_eq!(agent.requests().len(), 1);
    }
}

#[test]
fn a_request_that_a_crash_cut_off_is_not_sent_again_and_the_thread_goes_on() {
    let hold = Hold::default();
    let held = hold.clone();
    let agent = scripted(move |_| {
        held.enter();
        says("fine")
    });
    let project = remote_bot(&agent.url("/"), "");
    let running = project.start("go");
    hold.arrived.wait_for(1);
    running.signal(Signal::KILL);
    running.wait();
    hold.release();
    project.resume().exits(1, &["outcome unknown"]);
    assert_eq!(agent.requests().len(), 1);
    assert_eq!(project.run("again").answer(), "fine");
}

#[test]
fn state_context_front_end_tools_and_a_questions_own_answer_pass_through() {
    let schema = json!({"type": "object", "properties": {"colour": {"type": "string"}}});
    let question = json!({"id": "q", "reason": "input_required", "responseSchema": schema});
    let agent = scripted(move |input| match input["resume"][0]["payload"]["colour"].as_str() {
        Some(colour) => says(colour),
        None => json!([
            {"type": "STATE_DELTA", "delta": [{"op": "replace", "path": "/n", "value": 2}]},
            {"type": "RUN_FINISHED", "outcome": {"type": "interrupt", "interrupts": [question]}},
        ]),
    });
    let project = remote_bot(&agent.url("/"), "");
    let (server, mut client) = (Served::start(&project), Client::start());
    let (tools, context) = (
        json!([{"name": "chart", "description": ""}]),
        json!([{"description": "page", "value": "home"}]),
    );
    let asked = client.run(
        &server,
        json!({"add": [user("go")], "state": {"n": 1}, "tools": tools, "context": context}),
    );
    assert_eq!(
        (&client.state, &asked.interrupts()[0]["responseSchema"]),
        (&json!({"n": 2}), &schema)
    );
    let (status, _) = send(server.input(json!({"resume": asked.resolved(Value::Null)})));
    assert_eq!(status, 400);
    assert_eq!(
        client.run(&server, json!({"resume": asked.resolved(json!({"colour": "green"}))})).text(),
        "green"
    );

    let [first, second] = [0, 1].map(|at| agent.requests()[at].json());
    assert_eq!(
        (column(&first["tools"], "name"), &first["context"][1]),
        (json!(["run_subagent", "chart"]), &context[0])
    );
    assert_eq!((&first["state"], &second["state"]), (&json!({"n": 1}), &json!({"n": 2})));
    assert_ne!(first["runId"], second["runId"]);
}

#[test]
fn a_yes_from_a_stopped_turn_does_not_reach_the_agent_later() {
    let interrupts = json!([{"id": "q", "reason": "confirm"}]);
    let agent = scripted(move |input| match input["resume"][0]["status"].as_str() {
        Some("resolved") => json!([]),
        Some(status) => says(status),
        None => {
            json!([{"type": "RUN_FINISHED", "outcome": {"type": "interrupt", "interrupts": interrupts}}])
        }
    });
    let project = remote_bot(&agent.url("/"), "");
    project.run("go").waits();
    project.allow();
    project.resume().exits(1, &["outcome unknown"]);
    assert_eq!(project.run("again").answer(), "cancelled");
}

#[test]
fn its_header_is_sent_and_masked_and_a_snapshot_counts_as_its_reply() {
    let agent = scripted(|input| {
        let mut messages = input["messages"].clone();
        messages
            .as_array_mut()
            .unwrap()
            .push(json!({"id": "new", "role": "assistant", "content": "I got agent-key-1"}));
        json!([{"type": "MESSAGES_SNAPSHOT", "messages": messages}, {"type": "RUN_FINISHED"}])
    });
    let project = remote_bot(&agent.url("/"), "headers = { x-key = { env = 'KEY' } }");
    project.run("go").exits(2, &["KEY", "not set"]);
    let project = project.with_variable("KEY", "agent-key-1");
    assert_eq!(project.run("go").answer(), "I got [secret]");
    assert_eq!(agent.requests()[0].headers["x-key"], "agent-key-1");
    assert_has(project.bothy(&["check"]).answer(), "may act by itself");
}

#[test]
fn patches_cannot_blow_the_state_up_or_nest_it_without_end() {
    let copy = |path: String| json!({"op": "copy", "from": "", "path": path});
    let wide: Vec<_> = (0..40).map(|n| copy(format!("/k{n}"))).collect();
    let deep: Vec<_> = (0..20).map(|n| copy("/a".repeat(1 << n.min(8)))).collect();
    for (patch, why) in [(wide, "copied more than 4 MiB"), (deep, "more than 64 levels")] {
        let agent = scripted(move |_| {
            json!([
                {"type": "STATE_SNAPSHOT", "snapshot": {"text": "x".repeat(1000)}},
                {"type": "STATE_DELTA", "delta": patch},
                {"type": "RUN_FINISHED"},
            ])
        });
        remote_bot(&agent.url("/"), "").run("go").exits(1, &[why]);
    }
}

#[test]
fn a_whole_reply_counts_even_if_the_connection_then_breaks_or_stays_open() {
    for stays in [false, true] {
        let hold = Hold::default();
        let held = hold.clone();
        let agent = Server::start(move |_, reply| {
            reply.head(200, &[("content-type", "text/event-stream"), ("content-length", "9999")]);
            for event in says("fine").as_array().unwrap() {
                reply.write(format!("data: {event}\n\n"));
            }
            if stays {
                held.enter();
            }
        });
        assert_eq!(remote_bot(&agent.url("/"), "").run("go").answer(), "fine");
        hold.release();
    }
}
