//! The shape of a request: route, headers, fields and options.

use bothy::config::{Api, Setting};
use serde_json::{Value, json};

use super::rig::*;

fn schema() -> Value {
    json!({ "type": "object", "properties": { "x": { "type": "integer" } } })
}

fn full() -> Ask {
    Ask {
        instructions: "Be brief.",
        tools: vec![tool(schema())],
        cache_key: "t1",
        ..Ask::default()
    }
}

#[tokio::test]
async fn a_chat_request_has_only_fields_that_strict_servers_take() {
    let function = json!({ "name": "look", "description": "Looks.", "parameters": schema() });
    let expected = json!({
        "model": "m1", "stream": true, "stream_options": { "include_usage": true },
        "tools": [{ "type": "function", "function": function }],
        "messages": [
            { "role": "system", "content": "Be brief." },
            { "role": "user", "content": "hi" },
        ],
    });
    assert_eq!(Rig::answering(Api::OpenaiChat).sent(full()).await, expected);
}

#[tokio::test]
async fn a_responses_request_leaves_no_state_on_the_server() {
    let expected = json!({
        "model": "m1", "stream": true, "store": false, "include": ["reasoning.encrypted_content"],
        "prompt_cache_key": "t1", "instructions": "Be brief.",
        "tools": [{
            "type": "function", "name": "look", "description": "Looks.", "parameters": schema(),
            "strict": false,
        }],
        "input": [{ "type": "message", "role": "user", "content": "hi" }],
    });
    assert_eq!(Rig::answering(Api::OpenaiResponses).sent(full()).await, expected);
}

#[tokio::test]
async fn a_messages_request_has_breakpoints_on_tools_system_and_the_last_message() {
    let cache = json!({ "type": "ephemeral" });
    let expected = json!({
        "model": "m1", "stream": true, "max_tokens": 16_384,
        "tools": [{
            "name": "look", "description": "Looks.", "input_schema": schema(),
            "cache_control": cache,
        }],
        "system": [{ "type": "text", "text": "Be brief.", "cache_control": cache }],
        "messages": [{
            "role": "user", "content": [{ "type": "text", "text": "hi", "cache_control": cache }],
        }],
    });
    assert_eq!(Rig::answering(Api::Anthropic).sent(full()).await, expected);
}

#[tokio::test]
async fn a_one_off_request_asks_for_no_caching() {
    for api in APIS {
        let body = Rig::answering(api).sent(Ask { cache_key: "", ..full() }).await.to_string();
        assert!(!body.contains("cache"), "{body}");
    }
}

#[tokio::test]
async fn each_api_gets_its_route_its_key_the_extra_headers_and_a_length() {
    let bearer = ("authorization", format!("Bearer {KEY}"));
    let expected = [
        ("/v1/chat/completions?v=2", bearer.clone()),
        ("/v1/responses?v=2", bearer),
        ("/v1/messages?v=2", ("x-api-key", KEY.into())),
    ];
    for (api, (path, (header, value))) in APIS.into_iter().zip(expected) {
        let mut rig = Rig::answering(api);
        rig.config.url.set_query(Some("v=2"));
        rig.config.headers.insert("X-Team".into(), Setting::Literal("blue".into()));
        rig.hello().await.done();
        let request = rig.server.requests().remove(0);
        assert_eq!((&*request.path, &request.headers[header]), (path, &value));
        assert_eq!(request.headers["x-team"], "blue");
        assert_eq!(request.headers["content-length"], request.body.len().to_string());
        assert_eq!(request.headers.contains_key("anthropic-version"), api == Api::Anthropic);
    }
}

#[tokio::test]
async fn forbidden_tools_are_left_out_or_on_anthropic_switched_off() {
    for api in APIS {
        let rig = Rig::answering(api).options(json!({ "tool_choice": "required" }));
        let body = rig.sent(Ask { forbid_tools: true, ..full() }).await;
        let expected = (api == Api::Anthropic).then(|| json!({ "type": "none" }));
        assert_eq!(body.get("tool_choice"), expected.as_ref());
        assert_eq!(body.get("tools").is_some(), api == Api::Anthropic);
    }
}

#[tokio::test]
async fn the_smallest_output_limit_holds_and_is_sent_once() {
    for (api, key) in APIS.into_iter().zip(["max_tokens", "max_output_tokens", "max_tokens"]) {
        let mut rig = Rig::answering(api).options(json!({ key: 300, "temperature": 0.5 }));
        rig.config.max_output_tokens = Some(200);
        for (asked, sent) in [(None, 200), (Some(900), 200), (Some(100), 100)] {
            let body = rig.sent(Ask { max_output_tokens: asked, ..Ask::default() }).await;
            assert_eq!((&body[key], &body["temperature"]), (&json!(sent), &json!(0.5)));
        }
        let raw = String::from_utf8(rig.server.requests().remove(0).body).unwrap();
        assert_eq!(raw.matches(key).count(), 1);
    }
}

#[tokio::test]
async fn options_join_a_list_and_false_removes_a_table() {
    let rig = Rig::answering(Api::OpenaiResponses).options(json!({ "include": ["more"] }));
    assert_eq!(rig.sent(full()).await["include"], json!(["reasoning.encrypted_content", "more"]));
    let rig = Rig::answering(Api::OpenaiChat).options(json!({ "stream_options": false }));
    assert_eq!(rig.sent(full()).await.get("stream_options"), None);
}

#[tokio::test]
async fn a_schema_is_strict_on_openai_only_if_strict_mode_takes_it() {
    let mut closed = schema();
    closed["required"] = json!(["x"]);
    closed["additionalProperties"] = false.into();
    for (schema, strict) in [(schema(), false), (closed, true)] {
        let ask = Ask { schema: Some(schema.clone()), ..Ask::default() };
        let mut format = json!({ "name": "reply", "schema": schema, "strict": strict });
        let body = Rig::answering(Api::OpenaiChat).sent(ask.clone()).await;
        assert_eq!(
            body["response_format"],
            json!({ "type": "json_schema", "json_schema": format })
        );
        let options = json!({ "text": { "verbosity": "low" } });
        let body = Rig::answering(Api::OpenaiResponses).options(options).sent(ask).await;
        format["type"] = "json_schema".into();
        assert_eq!(body["text"], json!({ "verbosity": "low", "format": format }));
    }
}

#[tokio::test]
async fn a_schema_for_anthropic_is_closed_and_describes_its_constraints() {
    let schema = json!({
        "type": "object", "properties": { "minimum": { "type": "integer", "minimum": 1 } },
    });
    let body = Rig::answering(Api::Anthropic).sent(Ask { schema: Some(schema), ..full() }).await;
    let expected = json!({
        "type": "object", "additionalProperties": false,
        "properties": { "minimum": { "type": "integer", "description": "{\"minimum\":1}" } },
    });
    assert_eq!(
        body["output_config"]["format"],
        json!({ "type": "json_schema", "schema": expected })
    );
}

#[tokio::test]
async fn a_tools_arguments_are_always_a_plain_object() {
    let tools = vec![tool(json!(true)), tool(json!({ "$schema": "x", "oneOf": [schema()] }))];
    let body = Rig::answering(Api::Anthropic).sent(Ask { tools, ..Ask::default() }).await;
    assert_eq!(body["tools"][0]["input_schema"], json!({ "type": "object", "properties": {} }));
    assert_eq!(body["tools"][1]["input_schema"], schema());
}
