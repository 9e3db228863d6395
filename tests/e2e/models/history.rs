//! Any history must be acceptable to any API: media, odd calls, other models' messages.

use bothy::config::Api;
use bothy::domain::{Blob, Message, Part};
use serde_json::{Value, json};

use super::rig::*;

async fn sent(api: Api, messages: impl IntoIterator<Item = Message>) -> Value {
    history_of(&Rig::answering(api).sent(Ask::about(messages)).await)
}

fn image() -> Part {
    Part::Image { media_type: "image/png".into(), data: Blob::new(b"png") }
}

fn file(name: &str, media_type: &str, bytes: &[u8]) -> Part {
    Part::File { name: name.into(), media_type: media_type.into(), data: Blob::new(bytes) }
}

/// Every value under one of `keys`, in document order.
fn all(json: &Value, keys: &[&str]) -> Vec<Value> {
    match json {
        Value::Array(items) => items.iter().flat_map(|item| all(item, keys)).collect(),
        Value::Object(fields) => fields
            .iter()
            .flat_map(|(k, v)| if keys.contains(&&**k) { vec![v.clone()] } else { all(v, keys) })
            .collect(),
        _ => Vec::new(),
    }
}

fn ids(history: &Value) -> Vec<String> {
    let ids = all(history, &["id", "call_id", "tool_call_id", "tool_use_id"]);
    ids.iter().map(|id| id.as_str().unwrap().to_owned()).collect()
}

fn step(id: &str) -> [Message; 2] {
    [Message::assistant("", vec![call(id, "look", "{}")]), result(id, vec![Part::text("done")])]
}

#[tokio::test]
async fn images_and_pdfs_go_in_each_apis_own_form() {
    let (png, pdf) = ("data:image/png;base64,cG5n", "data:application/pdf;base64,cGRm");
    let source = |kind, data| json!({ "type": "base64", "media_type": kind, "data": data });
    let expected = [
        json!([
            { "type": "image_url", "image_url": { "url": png } },
            { "type": "file", "file": { "filename": "a.pdf", "file_data": pdf } },
        ]),
        json!([
            { "type": "input_image", "image_url": png, "detail": "auto" },
            { "type": "input_file", "filename": "a.pdf", "file_data": pdf },
        ]),
        json!([
            { "type": "image", "source": source("image/png", "cG5n") },
            { "type": "document", "source": source("application/pdf", "cGRm") },
        ]),
    ];
    for (api, expected) in APIS.into_iter().zip(expected) {
        let parts = vec![image(), file("a.pdf", "application/pdf", b"pdf")];
        assert_eq!(sent(api, [Message::User { parts }]).await[0]["content"], expected);
    }
}

#[tokio::test]
async fn a_text_file_goes_as_text_and_any_other_as_a_note() {
    for api in APIS {
        let parts =
            vec![file("a.csv", "text/csv", "blå,2".as_bytes()), file("b.bin", "x/y", b"\xff")];
        let sent = sent(api, [Message::User { parts }]).await.to_string();
        assert!(sent.contains(r"[file a.csv, text/csv, 6 bytes]\nblå,2"), "{sent}");
        assert!(sent.contains("[file b.bin, x/y, 1 bytes] is not shown"), "{sent}");
    }
}

#[tokio::test]
async fn a_mislabelled_image_is_relabelled_and_an_oversized_one_is_a_note() {
    let jpeg = [&b"\xff\xd8\xff\xe0"[..], &[0; 20]].concat();
    let parts = vec![file("a", "image/png", &jpeg), file("b", "image/png", &vec![0; 4 << 20])];
    let content = &sent(Api::Anthropic, [Message::User { parts }]).await[0]["content"];
    assert_eq!(content[0]["source"]["media_type"], "image/jpeg");
    assert!(content[1]["text"].as_str().unwrap().ends_with("it is too large"));
}

#[tokio::test]
async fn an_image_in_a_result_reaches_the_model() {
    let messages = [
        Message::user("hi"),
        Message::assistant("", vec![call("a", "look", "{}"), call("b", "look", "{}")]),
        result("a", vec![Part::text("two\nlines"), image()]),
        result("b", vec![image()]),
    ];
    let chat = sent(Api::OpenaiChat, messages.clone()).await;
    assert_eq!(all(&chat, &["role"]), ["user", "assistant", "tool", "tool", "user"]);
    assert!(chat[2]["content"].as_str().unwrap().starts_with("two\nlines"));
    assert_eq!(all(&chat[4], &["type"]), ["text", "image_url", "text", "image_url"]);
    let responses = sent(Api::OpenaiResponses, messages.clone()).await;
    assert_eq!(responses[3]["output"][1]["type"], "input_image");
    let anthropic = sent(Api::Anthropic, messages).await;
    assert_eq!(anthropic[2]["content"][0]["content"][1]["type"], "image");
}

#[tokio::test]
async fn bad_arguments_bad_names_and_empty_messages_are_made_acceptable() {
    for api in APIS {
        let calls = vec![call("a", "no such.tool", "{\"x\":"), call("b", "", "[1]")];
        let messages = [
            Message::user(""),
            Message::assistant(" ", vec![]),
            Message::user("again"),
            Message::assistant("", calls),
            result("a", vec![]),
            result("b", vec![Part::text("")]),
        ];
        let sent = sent(api, messages).await;
        assert_eq!(all(&sent, &["name"]), ["no_such_tool", "_"]);
        let parse = |v: Value| v.as_str().map_or(v.clone(), |s| serde_json::from_str(s).unwrap());
        let args: Vec<_> = all(&sent, &["arguments", "input"]).into_iter().map(parse).collect();
        assert_eq!(args, ["{\"x\":", "[1]"].map(|raw| json!({ "invalid_arguments": raw })));
        assert_eq!(sent.to_string().matches("(empty)").count(), 4, "{sent}");
    }
}

#[tokio::test]
async fn an_id_that_an_api_refuses_changes_alike_in_call_and_result() {
    for api in APIS {
        let sent =
            ids(&sent(api, [step(&"x".repeat(70)), step("functions.look:0")].concat()).await);
        assert_eq!((sent[0].len(), &sent[0], &sent[2]), (9, &sent[1], &sent[3]));
        assert_eq!(sent[2] == "functions.look:0", api != Api::Anthropic);
    }
}

#[tokio::test]
async fn anthropic_gets_unique_ids_from_a_history_that_repeats_one() {
    let sent = ids(&sent(Api::Anthropic, [step("call_0"), step("call_0")].concat()).await);
    assert_eq!((&*sent[0], &*sent[1], &sent[2]), ("call_0", "call_0", &sent[3]));
    assert_ne!(sent[2], "call_0");
}

#[tokio::test]
async fn mistrals_models_get_short_ids_and_no_user_straight_after_a_result() {
    let mut rig = Rig::answering(Api::OpenaiChat);
    rig.config.name = "Devstral-Small".into();
    let messages = step("call_1").into_iter().chain([Message::user("more")]);
    let sent = history_of(&rig.sent(Ask::about(messages)).await);
    assert_eq!(all(&sent, &["role"]), ["assistant", "tool", "assistant", "user"]);
    let ids = ids(&sent);
    assert!(ids[0] == ids[1] && ids[0].len() == 9 && ids[0].chars().all(char::is_alphanumeric));
}

#[tokio::test]
async fn an_echo_goes_only_to_the_model_that_wrote_it() {
    let mut rig = Rig::streaming(Api::Anthropic, sse(super::anthropic::full_reply("tool_use")));
    let stored = serde_json::to_string(&rig.hello().await.done().message).unwrap();
    let reply: Message = serde_json::from_str(&stored).unwrap();
    assert!(rig.sent_back(&reply).await.to_string().contains("c2ln"));
    rig.config.name = "m2".into();
    for other in [rig, Rig::answering(Api::OpenaiChat), Rig::answering(Api::OpenaiResponses)] {
        let sent = other.sent_back(&reply).await.to_string();
        assert!(sent.contains("Så") && !sent.contains("c2ln"), "{sent}");
    }
}

#[tokio::test]
async fn an_entry_is_encoded_once_and_those_bytes_are_sent_ever_after() {
    for api in APIS {
        let (rig, first) = (Rig::answering(api), Ask::about([Message::user("first")]));
        let body = rig.sent(first.clone()).await;
        let second = Ask::about([Message::user("never encoded")]);
        second.messages[0].encoded.set(first.messages[0].encoded.get().unwrap().clone()).unwrap();
        assert_eq!(rig.sent(second).await, body);
    }
}
