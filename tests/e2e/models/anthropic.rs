//! Messages streams, and what only that API asks of a request.

use bothy::config::Api;
use bothy::domain::{Message, Part, Status, Usage};
use bothy::models::Finish;
use serde_json::{Value, json};

use super::rig::*;

fn rig(events: impl IntoIterator<Item = Value>) -> Rig {
    let named = |event: Value| {
        format!("event: {}\n{}", event["type"].as_str().unwrap(), sse([event.clone()]))
    };
    Rig::streaming(Api::Anthropic, events.into_iter().map(named).collect())
}

fn start(index: u32, block: Value) -> Value {
    json!({ "type": "content_block_start", "index": index, "content_block": block })
}

fn more(index: u32, kind: &str, key: &str, text: &str) -> Value {
    json!({ "type": "content_block_delta", "index": index, "delta": { "type": kind, key: text } })
}

fn end(reason: &str) -> [Value; 2] {
    let (delta, usage) = (json!({ "stop_reason": reason }), json!({ "output_tokens": 7 }));
    [
        json!({ "type": "message_delta", "delta": delta, "usage": usage }),
        json!({ "type": "message_stop" }),
    ]
}

/// Thinking on both sides of text, and a call.
pub fn full_reply(reason: &str) -> Vec<Value> {
    let usage = json!({
        "input_tokens": 1, "cache_creation_input_tokens": 20, "cache_read_input_tokens": 300,
        "output_tokens": 1,
    });
    let blocks = [
        json!({ "type": "message_start", "message": { "usage": usage } }),
        start(0, json!({ "type": "thinking", "thinking": "" })),
        more(0, "thinking_delta", "thinking", "h"),
        more(0, "thinking_delta", "thinking", "m"),
        more(0, "signature_delta", "signature", "c2ln"),
        json!({ "type": "content_block_stop", "index": 0 }),
        json!({ "type": "ping" }),
        start(1, json!({ "type": "text", "text": "" })),
        more(1, "text_delta", "text", "Så 🌧"),
        start(2, json!({ "type": "redacted_thinking", "data": "xyz" })),
        start(3, json!({ "type": "tool_use", "id": "a", "name": "look", "input": {} })),
        more(3, "input_json_delta", "partial_json", r#"{"x""#),
        more(3, "input_json_delta", "partial_json", ":1}"),
    ];
    blocks.into_iter().chain(end(reason)).collect()
}

#[tokio::test]
async fn thinking_text_and_a_call_arrive_and_go_back_in_order() {
    let rig = rig(full_reply("tool_use"));
    let outcome = rig.hello().await;
    let reply = outcome.done();
    assert_eq!((&*outcome.reasoning, reply.finish), ("hm", Finish::ToolCalls));
    assert_eq!(reply.usage, Usage { input_tokens: 321, cached_tokens: 300, output_tokens: 7 });
    let expected = json!([
        { "type": "thinking", "thinking": "hm", "signature": "c2ln" },
        { "type": "text", "text": "Så 🌧" },
        { "type": "redacted_thinking", "data": "xyz" },
        { "type": "tool_use", "id": "a", "name": "look", "input": { "x": 1 } },
    ]);
    assert_eq!(rig.sent_back(&reply.message).await[1]["content"], expected);
}

#[tokio::test]
async fn a_reply_cut_by_length_sends_back_no_call() {
    let rig = rig(full_reply("max_tokens"));
    let reply = rig.hello().await.done();
    assert_eq!((reply.message.calls().len(), reply.finish), (0, Finish::Length));
    let sent = rig.sent_back(&reply.message).await;
    let kinds: Vec<_> = sent[1]["content"].as_array().unwrap().iter().map(|b| &b["type"]).collect();
    assert_eq!(kinds, ["thinking", "text"]);
}

#[tokio::test]
async fn a_call_may_start_without_input_as_in_llama_cpp_or_with_all_of_it() {
    let blocks = [
        start(0, json!({ "type": "tool_use", "id": "a", "name": "look" })),
        more(0, "input_json_delta", "partial_json", r#"{"x":1}"#),
        start(1, json!({ "type": "tool_use", "id": "b", "name": "look", "input": { "x": 2 } })),
        more(1, "input_json_delta", "partial_json", ""),
    ];
    let reply = rig(blocks.into_iter().chain(end("end_turn"))).hello().await.done();
    let expected = [call("a", "look", r#"{"x":1}"#), call("b", "look", r#"{"x":2}"#)];
    assert_eq!(reply.message.calls(), expected);
}

#[tokio::test]
async fn a_refusal_finishes_as_filtered() {
    assert_eq!(rig(end("refusal")).hello().await.done().finish, Finish::Filtered);
}

#[tokio::test]
async fn neighbours_of_one_role_share_a_message_and_the_user_has_the_last_word() {
    let ask = Ask::about([
        Message::user("one"),
        Message::user("two"),
        Message::assistant("", vec![call("a", "look", "{}"), call("b", "look", "{}")]),
        result("a", vec![Part::text("A")]),
        Message::Tool {
            call_id: "b".into(),
            name: "look".into(),
            parts: vec![],
            status: Status::Error,
        },
        Message::user("three"),
        Message::assistant("four", vec![]),
    ]);
    let sent = history_of(&Rig::answering(Api::Anthropic).sent(ask).await);
    let shape = |m: &Value| {
        format!("{} {}", m["role"].as_str().unwrap(), m["content"].as_array().unwrap().len())
    };
    let shapes: Vec<_> = sent.as_array().unwrap().iter().map(shape).collect();
    assert_eq!(shapes, ["user 2", "assistant 2", "user 3", "assistant 1", "user 1"]);
    assert_eq!(sent[2]["content"][1]["is_error"], true);
}

#[tokio::test]
async fn the_last_breakpoint_moves_with_the_history() {
    let rig = Rig::answering(Api::Anthropic);
    let mut ask = Ask { cache_key: "t1", ..Ask::default() };
    assert!(rig.sent(ask.clone()).await["messages"][0]["content"][0]["cache_control"].is_object());
    ask.messages
        .extend(Ask::about([Message::assistant("ok", vec![]), Message::user("more")]).messages);
    let sent = history_of(&rig.sent(ask).await);
    assert_eq!(sent.to_string().matches("cache_control").count(), 1);
    assert!(sent[2]["content"][0]["cache_control"].is_object());
}

#[tokio::test]
async fn calls_in_the_history_get_a_stand_in_tool_when_none_is_offered() {
    let reply = Message::assistant("", vec![call("a", "look", "{}")]);
    let ask = Ask::about([Message::user("hi"), reply, result("a", vec![])]);
    let body = Rig::answering(Api::Anthropic).sent(ask).await;
    assert_eq!(
        (&body["tools"][0]["name"], &body["tool_choice"]["type"]),
        (&json!("none"), &json!("none"))
    );
}

#[tokio::test]
async fn thinking_gets_room_by_default_and_gives_way_to_a_smaller_limit() {
    let thinking = json!({ "type": "enabled", "budget_tokens": 20_000 });
    let rig = Rig::answering(Api::Anthropic).options(json!({ "thinking": thinking }));
    let body = rig.sent(Ask::default()).await;
    assert_eq!((&body["max_tokens"], &body["thinking"]), (&json!(36_384), &thinking));
    let body = rig.sent(Ask { max_output_tokens: Some(500), ..Ask::default() }).await;
    assert_eq!((&body["max_tokens"], body.get("thinking")), (&json!(500), None));
}

#[tokio::test]
async fn the_base_address_may_have_v1_or_not() {
    let mut rig = Rig::answering(Api::Anthropic);
    for base in ["/x", "/x/", "/x/v1", "/x/v1/", "/x/v1/messages"] {
        rig.config.url = rig.server.url(base).parse().unwrap();
        rig.hello().await.done();
        assert_eq!(rig.server.requests().last().unwrap().path, "/x/v1/messages");
    }
}
