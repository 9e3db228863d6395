//! The computer's `fetch`.

use bothy::config::ComputerConfig;
use bothy::net::Hosts;
use bothy::tools::{Computer, Source};
use serde_json::{Value, json};

use super::{SECRET, call, names, ok, refused, secrets};
use crate::support::http::Server;

fn computer(hosts: &[&Server], read_hosts: &[&Server]) -> Computer {
    let list = |s: &[&Server]| Hosts::new(&s.iter().map(|s| s.host()).collect::<Vec<_>>()).unwrap();
    let (hosts, read_hosts) = (list(hosts), list(read_hosts));
    let config = ComputerConfig { hosts, read_hosts, ..Default::default() };
    Computer::new("unused".into(), false, &config, &[], secrets()).unwrap()
}

fn page() -> Server {
    Server::start(|_, reply| _ = reply.head(200, &[("content-type", "text/plain")]).write("hello"))
}

fn redirect(status: u16, to: String) -> Server {
    Server::start(move |_, reply| _ = reply.head(status, &[("location", &to)]))
}

#[tokio::test]
async fn fetch_is_offered_only_with_hosts_and_reaches_only_those() {
    let (listed, other) = (page(), page());
    assert_eq!(names(&computer(&[], &[])).await, ["list", "read", "search", "write", "edit"]);
    let computer = computer(&[&listed], &[&other]);
    assert_eq!(names(&computer).await.last().unwrap(), "fetch");

    let url = listed.url("/a");
    let text = ok(&computer, "fetch", json!({ "url": url, "method": "PUT", "body": "x" })).await;
    assert_eq!(text, format!("HTTP 200 OK\nurl: {url}\ncontent-type: text/plain\n\nhello"));
    assert_eq!(listed.requests()[0].body, b"x");

    let fix = format!("hosts = [{:?}, {:?}]", listed.host(), other.host());
    refused(&computer, "fetch", json!({ "url": other.url("/") }), &fix).await;
    assert!(other.requests().is_empty());
}

#[tokio::test]
async fn a_redirect_is_followed_to_a_listed_host_only_and_without_the_headers() {
    let target = page();
    let first = redirect(302, target.url("/"));
    let args = json!({ "url": first.url("/"), "headers": { "x-key": "k" } });
    refused(&computer(&[&first], &[]), "fetch", args.clone(), "not followed").await;
    assert!(target.requests().is_empty());

    assert!(ok(&computer(&[&first, &target], &[]), "fetch", args).await.ends_with("hello"));
    assert!(first.requests()[1].headers.contains_key("x-key"));
    assert!(!target.requests()[0].headers.contains_key("x-key"));
}

#[tokio::test]
async fn a_read_follows_no_redirect_out_of_the_read_hosts() {
    let target = page();
    let first = redirect(307, target.url("/"));
    let (both, args) = ([&first, &target], json!({ "url": first.url("/") }));
    refused(&computer(&both, &[&first]), "fetch", args.clone(), "read_hosts = [").await;
    assert!(target.requests().is_empty());
    ok(&computer(&both, &both), "fetch", args).await;
}

#[tokio::test]
async fn a_redirect_never_sends_a_write_again_and_a_loop_ends() {
    let target = page();
    let (again, see) = (redirect(307, target.url("/")), redirect(303, target.url("/")));
    let endless = redirect(302, "/".into());
    let computer = computer(&[&again, &see, &target, &endless], &[]);
    let post = |to: &Server| json!({ "url": to.url("/"), "method": "POST", "body": "pay" });
    assert!(ok(&computer, "fetch", post(&again)).await.contains("location: "));
    ok(&computer, "fetch", post(&see)).await;
    let seen: Vec<_> = target.requests().into_iter().map(|r| (r.method, r.body.len())).collect();
    assert_eq!(seen, [("GET".into(), 0)]);
    refused(&computer, "fetch", json!({ "url": endless.url("/") }), "5 before it").await;
}

#[tokio::test]
async fn only_a_plain_get_to_a_read_host_is_a_read() {
    let (read, other) = (page(), page());
    let computer = computer(&[&read, &other], &[&read]);
    let is_read = |args: Value| computer.is_read("fetch", args.as_object().unwrap());
    let url = read.url("/");
    assert!(is_read(json!({ "url": url })));
    assert!(!is_read(json!({ "url": other.url("/") })));
    assert!(!is_read(json!({ "url": url, "method": "POST" })));
    assert!(!is_read(json!({ "url": url, "body": "x" })));
    assert!(!computer.is_read("write", json!({ "url": url }).as_object().unwrap()));
    for header in ["Host", "X-HTTP-Method-Override", "x_forwarded_host", "Content-Length"] {
        let args = json!({ "url": url, "headers": { header: "1" } });
        refused(&computer, "fetch", args, "never be set").await;
    }
    assert!(read.requests().is_empty());
}

#[tokio::test]
async fn a_long_body_is_masked_then_cut() {
    let server = Server::start(|_, reply| _ = reply.head(200, &[]).write(SECRET.repeat(1 << 20)));
    let text = ok(&computer(&[&server], &[]), "fetch", json!({ "url": server.url("/") })).await;
    assert!(text.len() < 90_000 && text.ends_with("[cut: the body is longer]"));
    assert!(!text.contains("sk-"));
}

#[tokio::test]
async fn an_unanswered_request_is_lost_and_an_error_status_is_not() {
    let (silent, missing) = (Server::start(|_, _| {}), Server::start(|_, r| _ = r.head(404, &[])));
    let computer = computer(&[&silent, &missing], &[]);
    call(&computer, "fetch", json!({ "url": silent.url("/"), "method": "POST" }))
        .await
        .unwrap_err();
    assert_eq!(silent.requests().len(), 1);
    refused(&computer, "fetch", json!({ "url": missing.url("/") }), "HTTP 404").await;
}
