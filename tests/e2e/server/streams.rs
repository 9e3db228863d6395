//! Attaching, detaching, and clients that do not keep up.

use std::io::Write;
use std::net::TcpStream;

use serde_json::json;

use super::{assistant, column};
use crate::cli::{Crm, batch, keyed, rule};
use crate::support::client::lines;
use crate::support::latch::Hold;
use crate::support::model::{Model, Says, calls, subtask, text};
use crate::support::served::{Served, TOKEN, user};

#[test]
fn a_detached_run_outlives_its_stream_and_attaching_misses_no_word() {
    let hold = Hold::default();
    let held = hold.clone();
    let model = Model::start(move |asked| match asked.prompt().as_str() {
        "one" => text("First."),
        _ => Says::Slowly("Half", held.clone(), " of it."),
    });
    let project = assistant(&model);
    let server = Served::start(&project);
    server.say("one").finish();
    let mut first =
        server.agui(json!({"messages": [user("two")], "forwardedProps": {"detach": true}}));
    first.wait_for("TEXT_MESSAGE_CONTENT");
    drop(first);
    server.attach("t").wait_for("TEXT_MESSAGE_CONTENT");

    let mut attached = server.attach("t");
    let snapshot = attached.wait_for("MESSAGES_SNAPSHOT");
    assert_eq!(
        lines(snapshot["messages"].as_array().unwrap()),
        ["user: one", "assistant: First.", "user: two"]
    );
    hold.release();
    let events = attached.finish();
    assert_eq!((events.text(), events.result()), ("Half of it.".into(), &json!("Half of it.")));

    let later = server.attach("t").finish();
    assert_eq!((later.0.len(), later.result()), (3, &json!("Half of it.")));
}

#[test]
fn attaching_shows_the_children_that_are_under_way_and_one_can_be_followed_alone() {
    let model = Model::start(|asked| match (asked.prompt().as_str(), asked.results().len()) {
        ("go", 0) => calls([subtask("dig")]),
        ("dig", 0) => calls([keyed("crm_peek", "first"), keyed("crm_lookup", "slow")]),
        (prompt, _) => text(format!("{prompt} done")),
    });
    let crm = Crm::start();
    let project = crm.assistant(&model, "");
    let server = Served::start(&project);
    let _owner = server.say("go");
    crm.hold.arrived.wait_for(1);
    let (whole, child) = (server.attach("t"), server.attach("t.2"));
    crm.hold.release();

    let (whole, child) = (whole.finish(), child.finish());
    let id = &whole.of("SUBAGENT_STARTED")[0]["subagentRunId"];
    let snapshot = &whole.of("MESSAGES_SNAPSHOT")[0]["messages"];
    assert_eq!(column(snapshot, "subagentRunId"), json!([null, null, id, id]));
    assert_eq!(snapshot[3]["content"], "peek first");
    assert_eq!(whole.each("TOOL_CALL_RESULT", "toolCallId"), json!(["c-t.2-3", "c-t-2"]));
    assert_eq!((child.text(), child.result()), ("dig done".into(), &json!("dig done")));
    assert!(child.0.iter().all(|event| event["subagentRunId"].is_null()));
}

#[test]
fn whenever_a_client_attaches_it_gets_each_message_exactly_once() {
    let crm = Crm::start();
    let project = crm.puppet("");
    let server = Served::start(&project);
    let child = vec![batch(&["peek a"]); 25];
    let owner = server.say(json!([["delegate", [child, child]]]));
    let attached = [(); 12].map(|()| server.attach("t"));
    owner.finish().result();
    for events in attached.map(|each| each.finish()) {
        let snapshot = events.of("MESSAGES_SNAPSHOT")[0]["messages"].as_array().unwrap();
        let before = snapshot
            .iter()
            .filter(|message| message["role"] == "tool")
            .map(|message| &message["id"]);
        let mut ids: Vec<_> = before
            .chain(events.of("TOOL_CALL_RESULT").into_iter().map(|event| &event["messageId"]))
            .map(|id| id.as_str())
            .collect();
        ids.sort_unstable();
        assert_eq!(ids.len(), 52);
        ids.dedup();
        assert_eq!(ids.len(), 52);
    }
}

#[test]
fn a_run_in_a_terminal_can_be_followed_and_stopped_over_http() {
    let crm = Crm::start();
    let project = crm.puppet("");
    let server = Served::start(&project);
    let terminal =
        project.start(json!([batch(&["peek a"]), ["delegate", [[batch(&["lookup slow"])]]]]));
    crm.hold.arrived.wait_for(1);
    let mut attached = server.attach("t");
    let id = attached.wait_for("RUN_STARTED")["runId"].clone();
    attached.wait_for("SUBAGENT_STARTED");
    assert_eq!(server.post(&format!("/api/runs/{}/stop", id.as_str().unwrap()), json!({})).0, 200);
    assert_eq!(attached.finish().end()["outcome"]["type"], "cancelled");
    terminal.wait().exits(1, &["Stopped."]);
}

#[test]
fn a_message_to_a_busy_thread_is_read_before_the_next_step_and_both_streams_end() {
    let model = Model::start(|asked| match asked.all("tool").len() {
        0 => calls([keyed("crm_lookup", "slow")]),
        _ => text(asked.all("user").join(" + ")),
    });
    let crm = Crm::start();
    let project = crm.assistant(&model, "");
    let server = Served::start(&project);
    let first = server.say("one");
    crm.hold.arrived.wait_for(1);
    let second = server.say("two");
    crm.hold.release();
    assert_eq!([first.finish().result(), second.finish().result()], ["one + two"; 2]);
    assert_eq!(project.statuses(), ["done"]);
}

#[test]
fn a_client_that_stops_reading_grows_no_backlog_and_holds_up_no_run() {
    let crm = Crm::start();
    let project = crm.puppet(&format!(
        "workspace = '.'\nlimits = {{ steps = 1000 }}\n{}",
        rule("crm_note", "", "allow")
    ));
    project.edit("['crm_*']", "['crm_*', 'computer_read']");
    project.write("page.txt", "word\n".repeat(16_000));
    let server = Served::start(&project);
    // Over 30 MB of results, far more than the sockets and the backlog hold.
    let flood = json!(["relay", vec![json!(["computer_read", {"path": "page.txt"}]); 350]]);
    let steps = json!([batch(&["lookup slow"]), flood, batch(&["note last"])]);
    let body = json!({"threadId": "t", "runId": "r", "messages": [user(steps)]}).to_string();
    let mut deaf = TcpStream::connect(server.url.strip_prefix("http://").unwrap()).unwrap();
    let head =
        format!("host: x\r\nauthorization: Bearer {TOKEN}\r\ncontent-length: {}", body.len());
    write!(deaf, "POST /api/bots/helper/agui HTTP/1.1\r\n{head}\r\n\r\n{body}").unwrap();
    crm.hold.arrived.wait_for(1);
    let late = server.attach("t");
    crm.hold.release();

    assert_eq!(
        server.agui(json!({"threadId": "other", "messages": [user("[]")]})).finish().result(),
        &json!([])
    );
    project.resume().answer();
    assert_eq!(crm.calls(), ["lookup slow", "note last"]);
    assert!(server.metric("bothy_backlog_bytes") < 300_000);
    assert_eq!(late.finish().end()["code"], "too-slow");
}
