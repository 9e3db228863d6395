//! Chat Completions streams, as each known server writes them.

use bothy::config::Api;
use bothy::domain::{Message, Usage};
use bothy::models::{Completion, Finish};
use serde_json::{Value, json};

use super::rig::*;

fn rig(events: impl IntoIterator<Item = Value>) -> Rig {
    Rig::streaming(Api::OpenaiChat, sse(events) + DONE)
}

/// The reply that a chunk for each of `fragments` makes.
async fn assembled(fragments: Value) -> Completion {
    let chunks = fragments.as_array().unwrap().iter().map(|f| delta(json!({ "tool_calls": [f] })));
    rig(chunks.chain([finish("tool_calls", json!({}))])).hello().await.done()
}

fn names_and_args(reply: &Completion) -> Vec<(&str, &str)> {
    reply.message.calls().iter().map(|call| (&*call.name, &*call.args)).collect()
}

#[tokio::test]
async fn interleaved_calls_are_joined_by_index() {
    let reply = assembled(json!([
        { "index": 0, "id": "a", "function": { "name": "one", "arguments": "" } },
        { "index": 1, "id": "b", "function": { "name": "two", "arguments": "{\"y\"" } },
        { "index": 0, "id": null, "function": { "name": null, "arguments": "{\"x\":1}" } },
        { "index": 1, "id": "", "function": { "name": "", "arguments": ":2}" } },
    ]))
    .await;
    let expected = [call("a", "one", r#"{"x":1}"#), call("b", "two", r#"{"y":2}"#)];
    assert_eq!((reply.message.calls(), reply.finish), (&expected[..], Finish::ToolCalls));
}

#[tokio::test]
async fn the_id_counts_before_an_index_that_is_always_zero() {
    let reply = assembled(json!([
        { "index": 0, "id": "a", "function": { "name": "one", "arguments": "{\"x\"" } },
        { "index": 0, "id": "b", "function": { "name": "two", "arguments": "{}" } },
        { "index": 0, "id": "a", "function": { "arguments": ":1}" } },
    ]))
    .await;
    assert_eq!(names_and_args(&reply), [("one", r#"{"x":1}"#), ("two", "{}")]);
}

#[tokio::test]
async fn missing_and_repeated_ids_are_replaced_and_empty_arguments_are_an_object() {
    let reply = assembled(json!([
        { "function": { "name": "one", "arguments": "{\"x\":1}" } },
        { "function": { "name": "one", "arguments": "{\"x\":2}" } },
        { "index": 2, "id": "same", "function": { "name": "two" } },
        { "index": 3, "id": "same", "function": { "name": "two", "arguments": "" } },
    ]))
    .await;
    let expected = [("one", r#"{"x":1}"#), ("one", r#"{"x":2}"#), ("two", "{}"), ("two", "{}")];
    assert_eq!(names_and_args(&reply), expected);
    let ids: std::collections::HashSet<_> = reply.message.calls().iter().map(|c| &*c.id).collect();
    assert!(ids.len() == 4 && !ids.contains(""), "{ids:?}");
}

#[tokio::test]
async fn a_call_that_is_sent_twice_counts_once() {
    let whole = json!({ "index": 0, "id": "a", "function": { "name": "pay", "arguments": "{}" } });
    assert_eq!(assembled(json!([whole, whole])).await.message.calls(), [call("a", "pay", "{}")]);
}

#[tokio::test]
async fn llama_cpp_may_repeat_the_name_and_send_arguments_as_an_object() {
    let reply = assembled(json!([
        { "index": 0, "id": "a", "function": { "name": "one", "arguments": "{\"x\":" } },
        { "index": 0, "function": { "name": "one", "arguments": "{}" } },
        { "index": 0, "function": { "name": "one", "arguments": "}" } },
        { "index": 1, "id": "b", "function": { "name": "two", "arguments": { "y": 2 } } },
    ]))
    .await;
    assert_eq!(names_and_args(&reply), [("one", r#"{"x":{}}"#), ("two", r#"{"y":2}"#)]);
}

#[tokio::test]
async fn geminis_calls_need_no_index_survive_stop_and_get_their_signature_back() {
    let extra = json!({ "google": { "thought_signature": "c2ln" } });
    let rig = rig([finish(
        "stop",
        json!({ "tool_calls": [
            { "id": "a", "function": { "name": "one", "arguments": "{}" }, "extra_content": extra },
            { "id": "b", "function": { "name": "two", "arguments": "{}" } },
        ]}),
    )]);
    let reply = rig.hello().await.done();
    assert_eq!((reply.message.calls().len(), reply.finish), (2, Finish::ToolCalls));
    let calls = &rig.sent_back(&reply.message).await[1]["tool_calls"];
    assert_eq!((&calls[0]["extra_content"], calls[1].get("extra_content")), (&extra, None));
}

#[tokio::test]
async fn ollama_reasons_and_then_calls_in_the_finish_chunk() {
    let fragment = json!({ "id": "a", "function": { "name": "one", "arguments": "{}" } });
    let thought = delta(json!({ "content": "", "reasoning": "hm" }));
    let rig = rig([thought, finish("tool_calls", json!({ "tool_calls": [fragment] }))]);
    let outcome = rig.hello().await;
    assert_eq!(outcome.done().message.calls(), [call("a", "one", "{}")]);
    assert_eq!(outcome.reasoning, "hm");
}

#[tokio::test]
async fn vllm_reasons_in_either_field_and_puts_content_in_the_finish_chunk() {
    let rig = rig([
        json!({ "choices": [{ "delta": { "reasoning_content": "a" } }] }),
        json!({ "choices": [{ "delta": { "reasoning_content": "b", "reasoning": "b" } }] }),
        finish("stop", json!({ "content": "yes" })),
    ]);
    let outcome = rig.hello().await;
    assert_eq!((&*outcome.reasoning, &*outcome.text), ("ab", "yes"));
    assert_eq!(rig.sent_back(&outcome.done().message).await[1]["reasoning_content"], "ab");
}

#[tokio::test]
async fn the_done_mark_ends_a_reply_that_has_no_finish_reason_but_not_an_empty_stream() {
    let reply = rig([json!({ "choices": [{ "delta": { "content": "yes" } }] })]).hello().await;
    assert_eq!((reply.done().finish, &*reply.text), (Finish::Stop, "yes"));
    rig([]).hello().await.fails_with(&["before the reply was finished"]);
}

#[tokio::test]
async fn openrouter_sends_comments_and_its_usage_without_choices() {
    let usage = json!({
        "prompt_tokens": 9, "completion_tokens": 2, "prompt_tokens_details": { "cached_tokens": 4 }
    });
    let events =
        [finish("stop", json!({ "content": "yes" })), json!({ "choices": [], "usage": usage })];
    let stream = format!(": OPENROUTER PROCESSING\n\n{}{DONE}", sse(events));
    let reply = Rig::streaming(Api::OpenaiChat, stream).hello().await.done();
    assert_eq!(reply.usage, Usage { input_tokens: 9, cached_tokens: 4, output_tokens: 2 });
}

#[tokio::test]
async fn openrouters_reasoning_details_go_back_joined() {
    let detail = |detail: Value| delta(json!({ "reasoning_details": [detail] }));
    let sealed = json!({ "type": "reasoning.encrypted", "index": 0, "data": "xyz" });
    let rig = rig([
        detail(json!({ "type": "reasoning.text", "index": 0, "text": "a", "signature": "" })),
        detail(json!({ "type": "reasoning.text", "index": 0, "text": "b" })),
        detail(json!({ "type": "reasoning.text", "index": 0, "text": null, "signature": "s" })),
        detail(sealed.clone()),
        finish("stop", json!({ "content": "yes" })),
    ]);
    let sent = rig.sent_back(&rig.hello().await.done().message).await;
    let joined = json!({ "type": "reasoning.text", "index": 0, "text": "ab", "signature": "s" });
    assert_eq!(sent[1]["reasoning_details"], json!([joined, sealed]));
}

#[tokio::test]
async fn mistral_and_perplexity_send_content_as_an_array_and_no_done_mark() {
    let thinking = json!({ "type": "thinking", "thinking": [{ "type": "text", "text": "hm" }] });
    let content = json!({ "content": [thinking, { "type": "text", "text": "yes" }] });
    let outcome = Rig::streaming(Api::OpenaiChat, sse([finish("stop", content)])).hello().await;
    assert_eq!(outcome.done().finish, Finish::Stop);
    assert_eq!((&*outcome.reasoning, &*outcome.text), ("hm", "yes"));
}

#[tokio::test]
async fn a_reply_cut_by_length_loses_its_calls_and_their_signatures() {
    let fragment = json!({ "id": "a", "function": { "name": "one" }, "extra_content": { "s": 1 } });
    let details = json!([{ "type": "reasoning.encrypted", "id": "a", "data": "xyz" }]);
    let change = json!({ "content": "so", "tool_calls": [fragment], "reasoning_details": details });
    let reply = rig([finish("length", change), finish("stop", json!({}))]).hello().await.done();
    assert_eq!((reply.message, reply.finish), (Message::assistant("so", vec![]), Finish::Length));
}

#[tokio::test]
async fn a_filter_and_a_refusal_both_finish_as_filtered() {
    for chunk in [finish("content_filter", json!({})), finish("stop", json!({ "refusal": "no" }))] {
        assert_eq!(rig([chunk]).hello().await.done().finish, Finish::Filtered);
    }
}

#[tokio::test]
async fn reasoning_that_only_the_total_counts_is_output() {
    let mut chunk = finish("stop", json!({ "content": "yes" }));
    chunk["usage"] = json!({ "prompt_tokens": 9, "completion_tokens": 1, "total_tokens": 30 });
    assert_eq!(rig([chunk]).hello().await.done().usage.output_tokens, 21);
}

#[tokio::test]
async fn a_thousand_calls_pass_and_one_more_fails() {
    let calls = |count: usize| {
        let one = |index| json!({ "index": index, "function": { "name": "one" } });
        rig([finish("stop", json!({ "tool_calls": (0..count).map(one).collect::<Value>() }))])
    };
    assert_eq!(calls(1000).hello().await.done().message.calls().len(), 1000);
    calls(1001).hello().await.fails_with(&["more than 1000 tool calls"]);
}
