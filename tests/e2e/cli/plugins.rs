//! Tool plugins: a fresh sandbox for each call, and HTTP to listed hosts only.

use serde_json::{Value, json};

use super::{puppet, rule};
use crate::support::http::Server;
use crate::support::project::{Project, assert_has, guest};

fn rough(more: &str) -> Project {
    let table = format!("[tools.rough]\ncomponent = '{}'\n{more}", guest("rough_tools"));
    puppet(&format!("tools = ['rough_*']\n{table}\n{}", rule("rough_*", "", "allow")))
}

fn call(project: &Project, tool: &str, args: Value) -> Value {
    project.run(json!([["call", [[tool, args]]]])).json()[0][0].take()
}

#[test]
fn the_example_plugin_counts_behind_the_gate() {
    let project = puppet(&format!(
        "tools = ['text_*']\n[tools.text]\ncomponent = '{}'\nread = ['count']",
        guest("text_tools")
    ));
    let counted = call(&project, "text_count", json!({"text": "två ord\n"}));
    assert_eq!(counted, json!(["ok", {"lines": 1, "words": 2, "characters": 8}]));
    assert_has(&call(&project, "text_count", json!({}))[1], "required");
}

#[test]
fn each_call_has_a_fresh_sandbox_and_a_panic_is_an_error_result() {
    let calls = [json!({}), json!({"how": "panic"}), json!({})]
        .map(|args| json!(["rough_misbehave", args]));
    let results = rough("").run(json!([["call", calls]])).json()[0].take();
    assert_eq!([&results[0], &results[2]], [&json!(["ok", 0]); 2]);
    assert_eq!(results[1][0], "error");
    assert_has(&results[1][1], "the tool's own words");
}

#[test]
fn a_plugin_that_loops_is_ended_by_the_tool_timeout() {
    let project = rough("read = ['misbehave']");
    project.edit("[bots.helper]", "tool_timeout = '200ms'\n[bots.helper]");
    assert_has(&call(&project, "rough_misbehave", json!({"how": "spin"}))[1], "`tool_timeout`");
}

#[test]
fn a_plugin_reaches_a_listed_host_with_credentials_that_it_never_sees() {
    let echo = Server::start(|request, reply| reply.json(200, &json!(request.headers["x-key"])));
    let unlisted = Server::start(|_, reply| reply.json(200, &json!({})));
    let project =
        rough(&format!("hosts = ['{}']\nheaders = {{ x-key = {{ env = 'KEY' }} }}", echo.host()));
    let project = project.with_variable("KEY", "abc-123-key");

    // The plugin also upper-cases the body, which a mask applied only afterwards would miss.
    let fetched = call(&project, "rough_get", json!({"host": echo.host()}));
    assert_eq!(fetched, json!(["ok", r#"200 "[SECRET]" "[secret]""#]));
    assert_eq!(echo.requests()[0].headers["x-key"], "abc-123-key");

    let refused = call(&project, "rough_get", json!({"host": unlisted.host()}));
    assert_eq!(refused[0], "error");
    assert_has(&refused[1], "hosts");
    assert!(unlisted.requests().is_empty());
}

#[test]
fn a_plugin_that_crashes_after_a_request_has_an_unknown_outcome() {
    let server = Server::start(|_, reply| reply.json(200, &json!({})));
    let project = rough(&format!("hosts = ['{}']", server.host()));
    let result = call(&project, "rough_get", json!({"host": server.host(), "then": "panic"}));
    assert_eq!(result[0], "unknown");
    assert_has(&result[1], "after the request");
}
