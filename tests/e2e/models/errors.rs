//! An error names its cause and its fix, and holds no secret.

use bothy::config::{Api, Setting};
use bothy::domain::Secrets;
use bothy::models::{Model, ModelError};
use serde_json::{Value, json};

use super::rig::*;

fn refusing(api: Api, status: u16, body: Value) -> Rig {
    Rig::new(api, move |_, reply| reply.json(status, &body)).retries(3)
}

fn error(message: &str) -> Value {
    json!({ "error": { "message": message } })
}

#[test]
fn a_missing_variable_or_a_reserved_option_fails_before_any_request() {
    let rig = Rig::answering(Api::OpenaiChat);
    let unset = Setting::Env { variable: "UNSET_ONE".into(), value: None };
    let mut configs = [(); 3].map(|()| rig.config.clone());
    configs[0].key = Some(unset.clone());
    configs[1].headers.insert("api-key".into(), unset);
    configs[2].options.insert("stream".into(), false.into());
    for (config, word) in configs.iter().zip(["UNSET_ONE", "UNSET_ONE", "`stream`"]) {
        let text = Model::new("main", config, Secrets::default()).unwrap_err().to_string();
        assert!(text.contains("`main`") && text.contains(word), "{text}");
    }
}

#[tokio::test]
async fn a_wrong_key_names_its_variable_and_not_its_value() {
    for api in APIS {
        let rig = refusing(api, 401, error(&format!("Incorrect key {KEY}.")));
        let words =
            ["`main`", &rig.server.url("/v1/"), "401", "key [secret]; check the key in MY_KEY"];
        rig.hello().await.fails_with(&words);
        assert_eq!(rig.server.requests().len(), 1);
    }
}

#[tokio::test]
async fn a_server_that_wants_a_key_says_how_to_give_one() {
    let mut rig = refusing(Api::OpenaiChat, 401, error("No key."));
    rig.config.key = None;
    rig.hello().await.fails_with(&["`key_env` in [models.main]"]);
}

#[tokio::test]
async fn geminis_error_is_read_from_its_array() {
    let rig = refusing(Api::OpenaiChat, 400, json!([error("API key not valid.")]));
    rig.hello().await.fails_with(&["(HTTP 400): API key not valid; check the key in MY_KEY"]);
    let stream = sse([json!([{ "error": { "code": 400, "message": "Odd." } }])]);
    Rig::streaming(Api::OpenaiChat, stream).hello().await.fails_with(&["request: Odd."]);
}

#[tokio::test]
async fn an_unknown_model_and_an_unknown_route_point_to_different_settings() {
    let rig = refusing(Api::Anthropic, 404, error("model: m1"));
    rig.hello().await.fails_with(&["`name = \"m1\"` in [models.main]"]);
    let rig = refusing(Api::OpenaiChat, 404, json!({ "detail": "Not Found" }));
    rig.hello().await.fails_with(&["Not Found", "`api` and `url`"]);
}

#[tokio::test]
async fn a_secret_is_masked_before_a_long_error_is_cut() {
    let message = format!("{}{KEY}{}", "é".repeat(590), "y".repeat(5000));
    let text = refusing(Api::OpenaiChat, 400, error(&message)).hello().await.fails_with(&["…"]);
    assert!(text.contains("[secret]") && !text.contains("sk-") && text.len() < 2000, "{text}");
}

#[tokio::test]
async fn the_address_is_shown_without_credentials_or_query() {
    let mut rig = refusing(Api::OpenaiChat, 400, error("No\u{1b}[2J\nway."));
    rig.config.url =
        format!("http://ann:hunter2@{}/v1?k=private", rig.server.host()).parse().unwrap();
    let address = rig.server.url("/v1/chat/completions");
    let expected = format!("model `main` at {address} refused the request (HTTP 400): No [2J way.");
    assert_eq!(rig.hello().await.fails_with(&[]), expected);
}

#[tokio::test]
async fn a_page_or_plain_json_instead_of_a_stream_points_to_the_url() {
    for (body, word) in [("\n<!doctype html><p>Hi", "HTML page"), (r#"{"ok":1}"#, r#"{"ok":1}"#)] {
        let rig = Rig::new(Api::OpenaiChat, move |_, reply| _ = reply.head(200, &[]).write(body));
        let outcome = rig.retries(3).hello().await;
        outcome.fails_with(&[word, "`url` in [models.main]"]);
        assert_eq!(outcome.retries, []);
    }
}

#[tokio::test]
async fn a_redirect_is_reported_and_not_followed() {
    let other = Rig::answering(Api::OpenaiChat);
    let to = other.server.url("/new?token=private");
    let rig = Rig::new(Api::OpenaiChat, move |_, reply| _ = reply.head(307, &[("location", &to)]));
    let text = rig.hello().await.fails_with(&["redirects", &other.server.url("/new"), "`url`"]);
    assert!(!text.contains("private") && other.server.requests().is_empty());
}

#[tokio::test]
async fn each_providers_words_for_an_overflow_are_recognised() {
    let flat = |message| json!({ "object": "error", "message": message });
    let bodies = [
        json!({ "error": { "message": "Too much.", "code": "context_length_exceeded" } }),
        error("prompt is too long: 250000 tokens > 200000 maximum"),
        json!({ "error": { "message": "Too much.", "type": "exceed_context_size_error" } }),
        flat("This model's maximum context length is 4096 tokens."),
        flat("The prompt (length 9000) is longer than the maximum model length of 8192."),
        json!([error(
            "The input token count (9) exceeds the maximum number of tokens allowed (8)."
        )]),
        flat("Prompt contains 9 tokens, too large for model with 8 maximum context length"),
        json!({ "error": { "message": "Failed", "metadata": { "raw": "prompt is too long" } } }),
    ];
    for body in bodies {
        let streamed = Rig::streaming(Api::OpenaiChat, sse([body.clone()])).retries(3);
        for rig in [refusing(Api::OpenaiChat, 400, body.clone()), streamed] {
            let result = rig.hello().await.result;
            assert!(matches!(result, Err(ModelError::ContextTooLong(_))), "{body}: {result:?}");
            assert_eq!(rig.server.requests().len(), 1);
        }
    }
}

#[tokio::test]
async fn a_stream_that_ends_without_a_finish_is_an_error() {
    for api in APIS {
        let outcome = Rig::streaming(api, begins(api, "half")).hello().await;
        outcome.fails_with(&["before the reply was finished"]);
    }
}

#[tokio::test]
async fn a_reply_without_end_stops_at_the_size_limit() {
    let stream = begins(Api::OpenaiChat, &"x".repeat(1 << 20)).repeat(17);
    let outcome = Rig::streaming(Api::OpenaiChat, stream).retries(3).hello().await;
    outcome.fails_with(&["more than 16 MiB", "`max_output_tokens`"]);
    assert_eq!(outcome.retries, []);
}
