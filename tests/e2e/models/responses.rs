//! Responses streams.

use bothy::config::Api;
use bothy::domain::{Message, Usage};
use bothy::models::Finish;
use serde_json::{Value, json};

use super::rig::*;

fn rig(events: impl IntoIterator<Item = Value>) -> Rig {
    Rig::streaming(Api::OpenaiResponses, sse(events))
}

fn event(kind: &str, mut fields: Value) -> Value {
    fields["type"] = format!("response.{kind}").into();
    fields
}

fn function(call_id: &str, args: &str) -> Value {
    json!({ "type": "function_call", "call_id": call_id, "name": "look", "arguments": args })
}

fn reasoning() -> Value {
    let summary = json!([{ "type": "summary_text", "text": "hm" }]);
    json!({ "type": "reasoning", "id": "rs_1", "summary": summary, "encrypted_content": "xyz" })
}

fn message() -> Value {
    let content = json!([{ "type": "output_text", "text": "Så \"ja\"" }]);
    json!({ "type": "message", "id": "msg_1", "phase": "commentary", "content": content })
}

fn completed() -> Value {
    let usage = json!({
        "input_tokens": 9, "output_tokens": 2, "input_tokens_details": { "cached_tokens": 4 }
    });
    let output = [reasoning(), message(), function("a", r#"{"x":1}"#)];
    event("completed", json!({ "response": { "error": null, "output": output, "usage": usage } }))
}

/// Reasoning, text and a call, as OpenAI streams them.
pub fn full_reply() -> Vec<Value> {
    let item = |kind, at: u32, item| event(kind, json!({ "output_index": at, "item": item }));
    let piece = |kind, at: u32, text| event(kind, json!({ "output_index": at, "delta": text }));
    vec![
        event("created", json!({ "response": { "error": null } })),
        item("output_item.added", 0, json!({ "type": "reasoning", "id": "rs_1", "summary": [] })),
        event("reasoning_summary_part.added", json!({})),
        piece("reasoning_summary_text.delta", 0, "hm"),
        item("output_item.done", 0, reasoning()),
        item("output_item.added", 1, json!({ "type": "message", "id": "msg_1", "content": [] })),
        piece("output_text.delta", 1, "Så "),
        piece("output_text.delta", 1, "\"ja\""),
        item("output_item.done", 1, message()),
        item("output_item.added", 2, function("a", "")),
        piece("function_call_arguments.delta", 2, r#"{"x""#),
        piece("function_call_arguments.delta", 2, ":1}"),
        event(
            "function_call_arguments.done",
            json!({ "output_index": 2, "arguments": r#"{"x":1}"# }),
        ),
        item("output_item.done", 2, function("a", r#"{"x":1}"#)),
        completed(),
    ]
}

#[tokio::test]
async fn reasoning_text_and_a_call_arrive_and_go_back_in_order() {
    let rig = rig(full_reply());
    let outcome = rig.hello().await;
    let reply = outcome.done();
    assert_eq!((&*outcome.reasoning, reply.finish), ("hm", Finish::ToolCalls));
    assert_eq!(reply.usage, Usage { input_tokens: 9, cached_tokens: 4, output_tokens: 2 });
    let expected = json!([
        { "type": "message", "role": "user", "content": "hi" },
        reasoning(),
        { "type": "message", "role": "assistant", "content": "Så \"ja\"", "phase": "commentary" },
        function("a", r#"{"x":1}"#),
        { "type": "function_call_output", "call_id": "a", "output": "done" },
    ]);
    assert_eq!(rig.sent_back(&reply.message).await, expected);
}

#[tokio::test]
async fn a_reply_is_the_same_whichever_events_a_server_leaves_out() {
    let whole = rig(full_reply()).hello().await.done();
    for left_out in [".delta", ".done", "arguments"] {
        let kept = |event: &Value| !event["type"].as_str().unwrap().contains(left_out);
        let reply = rig(full_reply().into_iter().filter(kept)).hello().await.done();
        assert_eq!(reply, whole, "without {left_out}");
    }
    assert_eq!(rig([completed()]).hello().await.done(), whole);
}

#[tokio::test]
async fn text_for_an_item_that_was_never_announced_is_not_doubled() {
    let events = [event("output_text.delta", json!({ "delta": "Så \"ja\"" })), completed()];
    assert_eq!(rig(events).hello().await.done().message.text(), "Så \"ja\"");
}

#[tokio::test]
async fn llama_cpp_needs_no_index_item_id_or_arguments_done() {
    let piece =
        |id, text| event("function_call_arguments.delta", json!({ "item_id": id, "delta": text }));
    let rig = rig([
        event("output_item.added", json!({ "item": function("a", "") })),
        piece("a", r#"{"x":1}"#),
        event("output_item.added", json!({ "item": function("b", "") })),
        piece("b", r#"{"x":2}"#),
        event("output_item.done", json!({ "item": function("a", r#"{"x":1}"#) })),
        event("completed", json!({ "response": {} })),
    ]);
    let expected = [call("a", "look", r#"{"x":1}"#), call("b", "look", r#"{"x":2}"#)];
    assert_eq!(rig.hello().await.done().message.calls(), expected);
}

#[tokio::test]
async fn a_reply_cut_by_length_sends_back_neither_its_call_nor_dangling_reasoning() {
    let output = [reasoning(), function("a", "{")];
    let response =
        json!({ "output": output, "incomplete_details": { "reason": "max_output_tokens" } });
    let rig = rig([event("incomplete", json!({ "response": response }))]);
    let reply = rig.hello().await.done();
    assert_eq!((reply.message.calls().len(), reply.finish), (0, Finish::Length));
    let sent = rig.sent_back(&reply.message).await;
    assert_eq!((sent.as_array().unwrap().len(), &sent[1]["content"]), (2, &json!("(empty)")));
}

#[tokio::test]
async fn reasoning_that_only_points_to_the_server_is_not_kept() {
    let output = json!([{ "type": "reasoning", "id": "rs_1", "summary": [] }, function("a", "{}")]);
    let rig = rig([event("completed", json!({ "response": { "output": output } }))]);
    let expected = Message::assistant("", vec![call("a", "look", "{}")]);
    assert_eq!(rig.hello().await.done().message, expected);
}

#[tokio::test]
async fn a_failed_response_gives_its_reason() {
    let error = json!({ "code": "invalid_prompt", "message": "Not that." });
    let rig = rig([event("failed", json!({ "response": { "error": error } }))]).retries(3);
    rig.hello().await.fails_with(&["Not that."]);
    assert_eq!(rig.server.requests().len(), 1);
}

#[tokio::test]
async fn a_reply_that_uses_its_whole_limit_is_cut_though_llama_cpp_says_completed() {
    for (limit, finish) in [(2, Finish::Length), (3, Finish::ToolCalls)] {
        let ask = Ask { max_output_tokens: Some(limit), ..Ask::default() };
        assert_eq!(rig([completed()]).ask(ask).await.done().finish, finish);
    }
}
