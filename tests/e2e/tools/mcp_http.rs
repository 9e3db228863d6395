//! MCP on HTTP: sessions, headers and redirects.

use bothy::net::client_for;
use bothy::tools::{Mcp, Source};
use serde_json::json;

use super::{SECRET, call, http, ok, refused, secrets, settings};
use crate::support::http::Server;
use crate::support::relay::{self, Relay};

#[tokio::test]
async fn a_session_that_expired_while_idle_costs_no_call() {
    let relay = Relay::start(&["pay"], |_, _| relay::text("paid"));
    let server = relay.listen("old");
    let mcp = http(&server.url);
    ok(&mcp, "pay", json!({})).await;
    for status in [404, 400] {
        let forget = format!("{}/forget/{status}", server.url).parse().unwrap();
        client_for(&forget).build().unwrap().get(forget).send().await.unwrap();
        ok(&mcp, "pay", json!({})).await;
    }
    assert_eq!(relay.calls().len(), 3);
}

#[tokio::test]
async fn a_call_that_meets_an_expired_session_is_not_sent_again() {
    let relay = Relay::start(&["pay"], |_, _| relay::text("paid"));
    let server = relay.listen("expiring");
    refused(&http(&server.url), "pay", json!({}), "did not run the call").await;
    assert_eq!(relay.calls().len(), 1);
}

#[tokio::test]
async fn a_call_to_a_server_that_has_gone_did_not_run() {
    let relay = Relay::start(&["pay"], |_, _| relay::text("paid"));
    let server = relay.listen("old");
    let mcp = http(&server.url);
    call(&mcp, "pay", json!({})).await.unwrap();
    drop(server);
    refused(&mcp, "pay", json!({}), "could not be used").await;
}

#[tokio::test]
async fn headers_are_sent_masked_in_errors_and_kept_from_a_redirect() {
    let other = Server::start(|_, _| {});
    let to = other.url("/");
    let server = Server::start(move |request, reply| {
        reply.head(307, &[("location", &to)]).write(&request.headers["x-key"]);
    });
    let url = server.url("/mcp").parse().unwrap();
    let mcp = Mcp::http("crm", &url, &settings(&[("X-Key", SECRET)]), secrets());
    let error = mcp.list().await.unwrap_err();
    assert!(
        error.contains("`crm`") && error.contains("307") && error.contains("[secret]"),
        "{error}"
    );
    assert!(other.requests().is_empty());
}

#[tokio::test]
async fn a_server_that_wants_credentials_says_how_to_give_them() {
    let server = Server::start(|_, reply| _ = reply.head(401, &[("www-authenticate", "Bearer")]));
    let error = http(&server.url("/mcp")).list().await.unwrap_err();
    assert!(error.contains("headers = {"), "{error}");
}
