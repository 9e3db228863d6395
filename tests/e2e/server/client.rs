//! The official client drives the server. It checks each stream against the protocol as it goes.

use rustix::process::Signal;
use serde_json::{Value, json};

use super::{assistant, column, parrot, paying, yes};
use crate::cli::{Crm, keyed, puppet};
use crate::support::client::{Client, lines};
use crate::support::latch::Latch;
use crate::support::model::{Model, Says, calls, subtask, text};
use crate::support::project::assert_has;
use crate::support::served::{Served, user};

fn choose() -> Value {
    let parameters =
        json!({"type": "object", "properties": {"key": {"type": "string"}}, "required": ["key"]});
    json!([{"name": "choose", "description": "Lets the user choose.", "parameters": parameters}])
}

fn answer(call: &Value, content: &str) -> Value {
    json!({"id": format!("answer {content}"), "role": "tool", "toolCallId": call, "content": content})
}

#[test]
fn a_chat_of_several_turns_leaves_the_client_and_the_server_with_the_same_history() {
    let model = parrot();
    let project = assistant(&model);
    let (server, mut client) = (Served::start(&project), Client::start());
    for (said, heard) in [("one", "one"), ("två", "one + två"), ("three", "one + två + three")] {
        let events = client.run(&server, json!({"add": [user(said)], "runId": said}));
        assert_eq!(
            (events.text(), events.result(), &events.end()["runId"]),
            (heard.into(), &json!(heard), &json!(said))
        );
        let usage =
            json!([{"model": "scripted", "inputTokens": 11, "outputTokens": 3, "totalTokens": 14}]);
        assert_eq!(events.end()["usage"], usage);
    }
    assert_eq!(server.get("/api/threads/t/messages"), json!({"messages": client.messages}));
    assert_eq!(project.run("four").answer(), "one + två + three + four");
}

#[test]
fn reasoning_and_text_stream_in_pieces_and_a_retry_leaves_no_trace() {
    let attempts = std::sync::atomic::AtomicUsize::new(0);
    let model = Model::start(move |_| {
        let finish = attempts.fetch_add(1, std::sync::atomic::Ordering::SeqCst) > 0;
        let deltas = vec![
            json!({"reasoning": "Hm"}),
            json!({"reasoning": "m."}),
            json!({"content": "Fo"}),
            json!({"content": "ur."}),
        ];
        Says::Deltas { deltas, finish }
    });
    let project = assistant(&model);
    let (server, mut client) = (Served::start(&project), Client::start());
    let retried = client.say(&server, "2 + 2");
    assert_eq!(retried.each("CUSTOM", "name"), json!(["bothy.retry"]));
    assert_eq!(client.lines(), ["user: 2 + 2", "reasoning: Hmm.", "assistant: Four."]);

    let clean = client.say(&server, "again");
    assert_eq!(clean.each("REASONING_MESSAGE_CONTENT", "delta"), json!(["Hm", "m."]));
    assert_eq!(clean.each("TEXT_MESSAGE_CONTENT", "delta"), json!(["Fo", "ur."]));
    assert!(clean.of("MESSAGES_SNAPSHOT").is_empty());
}

#[test]
fn four_subtasks_run_side_by_side_as_subagents_with_their_own_steps() {
    let together = Latch::default();
    let model = Model::calling(move |prompt| {
        if prompt == "go" {
            return calls(["a", "b", "c", "d"].map(subtask));
        }
        together.raise();
        together.wait_for(4);
        calls([keyed("crm_lookup", prompt)])
    });
    let crm = Crm::start();
    let project = crm.assistant(&model, "");
    let (server, mut client) = (Served::start(&project), Client::start());
    let events = client.say(&server, "go");

    assert_eq!(events.of("SUBAGENT_FINISHED").len(), 4);
    assert_eq!(events.end()["usage"][0]["totalTokens"], 10 * 14);
    for started in events.of("SUBAGENT_STARTED") {
        let (task, id) = (started["description"].as_str().unwrap(), &started["subagentRunId"]);
        let own =
            |kind| events.of(kind).into_iter().find(|event| event["subagentRunId"] == *id).unwrap();
        assert_eq!(own("TOOL_CALL_RESULT")["content"], format!("lookup {task}"));
        assert_eq!(own("SUBAGENT_FINISHED")["result"], format!("lookup {task}"));
        let asked = events
            .of("TOOL_CALL_ARGS")
            .into_iter()
            .find(|call| call["toolCallId"] == started["parentToolCallId"]);
        assert_eq!(asked.unwrap()["delta"], subtask(task).1.to_string());

        let thread = started["metadata"]["threadId"].as_str().unwrap();
        let steps = server.get(&format!("/api/threads/{thread}/messages"));
        assert_eq!(
            column(&steps["messages"], "role"),
            json!(["user", "assistant", "tool", "assistant"])
        );
    }
    // The client sends the children's messages back with the rest.
    client.say(&server, "b");
    assert_eq!(model.requests().last().unwrap().all("user"), ["go", "b"]);
}

#[test]
fn an_interrupt_is_resumed_across_a_restart_and_the_action_runs_once() {
    let (crm, model) = (Crm::start(), paying());
    let project = crm.assistant(&model, "");
    let (first, mut client) = (Served::start(&project), Client::start());
    let asked = client.say(&first, "acme");
    let [interrupt] = asked.interrupts() else { panic!() };
    assert_eq!(interrupt["id"], first.get("/api/approvals")["approvals"][0]["id"]);
    assert_eq!(interrupt["toolCallId"], asked.of("TOOL_CALL_START")[0]["toolCallId"]);
    assert_eq!(interrupt["metadata"]["args"], json!({"key": "acme"}));
    first.process.signal(Signal::KILL);
    first.process.wait();

    let resumed = client.run(&Served::start(&project), json!({"resume": asked.resolved(yes())}));
    assert_eq!(resumed.result(), "pay acme");
    assert_eq!(
        client.lines(),
        ["user: acme", "assistant: ", "tool: pay acme", "assistant: pay acme"]
    );
    assert_eq!((crm.calls(), model.requests().len()), (vec!["pay acme".into()], 2));
}

#[test]
fn a_refusal_or_a_cancelled_entry_denies_and_a_subtask_hands_back_without_an_interrupt() {
    let model = Model::calling(|prompt| match prompt {
        "go" => calls([subtask("child"), keyed("crm_pay", "a"), keyed("crm_pay", "b")]),
        _ => calls([keyed("crm_pay", "c")]),
    });
    let crm = Crm::start();
    let project = crm.assistant(&model, "");
    let (server, mut client) = (Served::start(&project), Client::start());
    let asked = client.say(&server, "go");
    assert_eq!(
        asked.of("SUBAGENT_FINISHED")[0]["result"]["handedBack"][0]["args"],
        json!({"key": "c"})
    );
    let [a, b] = asked.interrupts() else { panic!() };

    let refusal = json!({"interruptId": a["id"], "status": "resolved", "payload": {"approved": false, "reason": "too much"}});
    let events = client.run(
        &server,
        json!({"resume": [refusal, {"interruptId": b["id"], "status": "cancelled"}]}),
    );
    assert_eq!(
        events.each("TOOL_CALL_RESULT", "content"),
        json!(["The person denied this: too much", "The person denied this."])
    );
    assert_eq!(events.of("TOOL_CALL_RESULT")[0]["metadata"], json!({"status": "denied"}));
    assert_eq!(crm.calls(), [""; 0]);
}

#[test]
fn a_request_answered_elsewhere_is_caught_up_with_on_resume() {
    let (crm, model) = (Crm::start(), paying());
    let project = crm.assistant(&model, "");
    let (server, mut client) = (Served::start(&project), Client::start());
    let asked = client.say(&server, "acme");
    let id = asked.interrupts()[0]["id"].as_str().unwrap();
    assert_eq!(server.post(&format!("/api/approvals/{id}"), json!({"decision": "deny"})).0, 200);
    client.run(&server, json!({"resume": asked.resolved(yes())})).result();
    assert_eq!(
        client.lines()[2..],
        ["tool: The person denied this.", "assistant: The person denied this."]
    );
    assert_eq!(crm.calls(), [""; 0]);
}

#[test]
fn a_front_end_tool_is_the_top_runs_alone_and_its_answer_continues_the_turn() {
    let model = Model::calling(|prompt| match prompt {
        "go" => calls([keyed("choose", "colour"), ("choose", json!({})), subtask("child")]),
        _ => calls([keyed("choose", "size")]),
    });
    let project = assistant(&model);
    let (first, mut client) = (Served::start(&project), Client::start());
    let asked = client.run(&first, json!({"add": [user("go")], "tools": choose()}));
    assert_eq!(model.requests_for("go")[0].tools(), ["run_subagent", "choose"]);
    assert_eq!(model.requests_for("child")[0].tools(), [""; 0]);

    let call = &asked.of("TOOL_CALL_START").pop().unwrap()["toolCallId"];
    assert_eq!(asked.end()["outcome"], json!({"type": "success", "pendingToolCallIds": [call]}));
    assert!(!asked.each("TOOL_CALL_RESULT", "toolCallId").as_array().unwrap().contains(call));
    drop(first);

    let server = Served::start(&project);
    let events = client.run(&server, json!({"add": [answer(call, "green")], "tools": choose()}));
    let result = events.result().as_str().unwrap();
    assert!(result.starts_with("green | The arguments of `choose` do not fit"), "{result}");
    assert_has(result, "This Bot has no tool `choose`");
    assert_eq!(project.statuses(), ["done", "done"]);
}

#[test]
fn a_front_end_call_is_sent_only_once_the_approvals_of_its_batch_are_settled() {
    let model = Model::calling(|_| calls([keyed("choose", "colour"), keyed("crm_pay", "a")]));
    let crm = Crm::start();
    let project = crm.assistant(&model, "");
    let (server, mut client) = (Served::start(&project), Client::start());
    let asked = client.run(&server, json!({"add": [user("go")], "tools": choose()}));
    assert_eq!(asked.each("TOOL_CALL_START", "toolCallName"), json!(["crm_pay"]));

    let resumed = client.run(&server, json!({"resume": asked.resolved(yes())}));
    assert_eq!(resumed.each("TOOL_CALL_START", "toolCallName"), json!(["choose"]));
    let call = &resumed.end()["outcome"]["pendingToolCallIds"][0];
    let events = client.run(&server, json!({"add": [answer(call, "green")], "tools": choose()}));
    assert_eq!((events.result(), crm.calls().len()), (&json!("green | pay a"), 1));
}

#[test]
fn a_new_message_moves_on_from_a_front_end_call_that_was_never_answered() {
    let model = Model::start(|asked| match asked.all("tool").pop() {
        None => calls([keyed("choose", "colour")]),
        Some(result) => text(format!("{result} {}", asked.prompt())),
    });
    let project = assistant(&model);
    let (server, mut client) = (Served::start(&project), Client::start());
    client.run(&server, json!({"add": [user("go")], "tools": choose()}));
    project.resume().exits(3, &["Waiting for the application"]);
    assert_eq!(
        client.say(&server, "never mind").result(),
        "The application gave no result. never mind"
    );
}

#[test]
fn an_abort_stops_the_children_and_the_thread_goes_on() {
    let model = Model::calling(|prompt| match prompt {
        "go" => calls([subtask("slow"), subtask("slow")]),
        "slow" => calls([keyed("crm_lookup", "slow")]),
        _ => text("still here"),
    });
    let crm = Crm::start();
    let project = crm.assistant(&model, "");
    let (server, mut client) = (Served::start(&project), Client::start());
    client.begin(&server, json!({"add": [user("go")]}));
    crm.hold.arrived.wait_for(2);
    let watching = server.attach("t");
    client.abort();
    client.end();

    let watched = watching.finish();
    assert_eq!(watched.each("SUBAGENT_ERROR", "code"), json!(["stopped", "stopped"]));
    assert_eq!(watched.end()["outcome"], json!({"type": "cancelled"}));
    assert_eq!(project.statuses(), ["stopped"; 3]);
    assert_eq!([crm.relay.next_cancelled(), crm.relay.next_cancelled()], ["lookup"; 2]);
    assert_eq!(client.say(&server, "again").result(), "still here");
}

#[test]
fn a_stop_closes_what_is_open_and_ends_the_stream_as_cancelled() {
    let hold = crate::support::latch::Hold::default();
    let held = hold.clone();
    let model = Model::calling(move |prompt| match prompt {
        "go" => calls([subtask("talk")]),
        _ => Says::Slowly("Half", held.clone(), " of it"),
    });
    let project = assistant(&model);
    let (server, mut client) = (Served::start(&project), Client::start());
    client.begin(&server, json!({"add": [user("go")], "runId": "mine"}));
    hold.arrived.wait_for(1);
    server.attach("t").wait_for("TEXT_MESSAGE_CONTENT");
    assert_eq!(server.post("/api/runs/mine/stop", json!({})).1["status"], "stopped");
    assert_eq!(client.finish().end()["outcome"], json!({"type": "cancelled"}));
    hold.release();
}

#[test]
fn a_failed_run_ends_in_an_error_and_its_message_is_not_sent_twice() {
    let model = Model::start(|asked| match asked.prompt().as_str() {
        "bad" => Says::Refuses(400, json!({"error": {"message": "no such luck"}})),
        _ => text(asked.all("user").join(" + ")),
    });
    let project = assistant(&model);
    let (server, mut client) = (Served::start(&project), Client::start());
    let failed = client.say(&server, "bad");
    assert_eq!(
        (&failed.end()["type"], &failed.end()["code"]),
        (&json!("RUN_ERROR"), &json!("failed"))
    );
    assert_has(&failed.end()["message"], "no such luck");
    assert_eq!(client.say(&server, "good").result(), "bad + good");
}

#[test]
fn images_context_and_state_reach_the_top_runs_model_and_no_childs() {
    let model = Model::calling(|prompt| {
        if prompt.starts_with("look") { calls([subtask("child")]) } else { text("seen") }
    });
    let project = assistant(&model);
    let (server, mut client) = (Served::start(&project), Client::start());
    let image = |source| json!({"type": "image", "source": source});
    let content = json!([
        {"type": "text", "text": "look"},
        image(json!({"type": "data", "value": "iVBORw0KGgo=", "mimeType": "image/png"})),
        image(json!({"type": "url", "value": model.0.url("/a.png")})),
    ]);
    let context = json!([{"description": "The open page", "value": "Invoices"}]);
    let message = json!({"id": "u", "role": "user", "content": content});
    client
        .run(&server, json!({"add": [message], "context": context, "state": {"row": 7}}))
        .result();

    let [top, child, _] = &model.requests()[..] else { panic!() };
    assert_eq!(
        top.all("user")[0],
        "From the user's application:\nThe open page: Invoices\nIts state: {\"row\":7}"
    );
    assert_has(&top.0, "data:image/png;base64,iVBORw0KGgo=");
    assert_has(&top.0, "a.png, which was not fetched");
    assert!(!top.system().contains("Invoices") && !child.0.to_string().contains("Invoices"));
    assert_eq!(server.get("/api/threads/t/messages")["messages"][0]["content"][1], content[1]);
}

#[test]
fn a_bots_code_reads_and_replaces_the_shared_state_and_a_childs_cannot() {
    let project = puppet("");
    let (server, mut client) = (Served::start(&project), Client::start());
    let steps = json!([["application", {"n": 2}], ["delegate", [[["application", {"n": 3}]]]]]);
    let context = json!([{"description": "page", "value": "home"}]);
    let events =
        client.run(&server, json!({"add": [user(steps)], "state": {"n": 1}, "context": context}));
    assert_eq!(events.result()[0], json!([{"n": 1}, [["page", "home"]]]));
    assert_eq!(
        events.result()[1][0][1]["answer"],
        json!([["a child has no component tools", null]])
    );
    assert_eq!(client.state, json!({"n": 2}));
    assert_eq!(lines(&client.messages).pop().unwrap(), format!("assistant: {}", events.result()));
}

#[test]
fn a_reply_that_fails_leaves_no_text_in_the_client() {
    let attempts = std::sync::atomic::AtomicUsize::new(0);
    let model =
        Model::start(move |_| match attempts.fetch_add(1, std::sync::atomic::Ordering::SeqCst) {
            0 => Says::Deltas { deltas: vec![json!({"content": "Void"})], finish: false },
            _ => Says::Refuses(400, json!({"error": {"message": "no such luck"}})),
        });
    let project = assistant(&model);
    let (server, mut client) = (Served::start(&project), Client::start());
    assert_eq!(client.say(&server, "go").end()["code"], "failed");
    assert_eq!(client.lines(), ["user: go"]);
}
