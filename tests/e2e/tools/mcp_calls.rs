//! What holds on stdio and on HTTP, in both revisions of MCP.

use std::sync::{Arc, Barrier, Mutex, mpsc};

use bothy::domain::{Blob, Part};
use bothy::tools::{Mcp, Source};
use futures_util::future::join_all;
use serde_json::json;
use tokio::sync::Notify;
use tokio::task::{block_in_place, yield_now};

use super::{call, http, names, ok, refused, stdio};
use crate::support::relay::{self, Relay};

/// Runs `test` against a fresh server for each transport and revision.
async fn each_way(relay: &Relay, test: impl AsyncFn(&Mcp)) {
    for (on_http, revision) in [(false, "old"), (false, "new"), (true, "old"), (true, "new")] {
        println!("http: {on_http}, revision: {revision}");
        let server = on_http.then(|| relay.listen(revision));
        let mcp = match &server {
            Some(server) => http(&server.url),
            None => stdio(&relay.command_with(&["--revision", revision])),
        };
        test(&mcp).await;
        mcp.close().await;
    }
}

#[tokio::test]
async fn calls_overlap_and_each_gets_its_own_answer() {
    let all_arrived = Barrier::new(20);
    let relay = Relay::start(&["echo"], move |_, args| {
        all_arrived.wait();
        relay::text(&args["amount"].to_string())
    });
    each_way(&relay, async |mcp| {
        let answers = join_all((0..20).map(|n| ok(mcp, "echo", json!({ "amount": n })))).await;
        assert_eq!(answers, (0..20).map(|n| n.to_string()).collect::<Vec<_>>());
    })
    .await;
    assert_eq!(relay.calls().len(), 80);
}

#[tokio::test]
async fn the_list_is_kept_until_the_server_changes_it() {
    let relay = Relay::start(&[], |_, _| relay::list_changed());
    each_way(&relay, async |mcp| {
        relay.set_tools(&["a"]);
        let (first, pages) = (mcp.list().await.unwrap(), relay.pages_listed());
        assert!(Arc::ptr_eq(&first, &mcp.list().await.unwrap()));
        assert_eq!(relay.pages_listed(), pages);
        relay.set_tools(&["a", "b"]);
        ok(mcp, "a", json!({})).await;
        // On HTTP the news comes by another stream than the answer.
        let news = async {
            while names(mcp).await != ["a", "b"] {
                yield_now().await;
            }
        };
        // Less than the age at which the list would be fetched anyway.
        tokio::time::timeout(std::time::Duration::from_secs(30), news).await.unwrap();
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn dropping_a_call_cancels_it_at_the_server() {
    let (arrived, (_release, held)) = (Arc::new(Notify::new()), mpsc::channel::<()>());
    let (notify, held) = (arrived.clone(), Mutex::new(held));
    let relay = Relay::start(&["slow", "quick"], move |tool, _| {
        if tool == "slow" {
            notify.notify_one();
            _ = held.lock().unwrap().recv();
        }
        relay::text("done")
    });
    each_way(&relay, async |mcp| {
        tokio::select! {
            ended = call(mcp, "slow", json!({})) => panic!("{ended:?}"),
            () = arrived.notified() => {}
        }
        assert_eq!(block_in_place(|| relay.next_cancelled()), "slow");
        ok(mcp, "quick", json!({})).await;
    })
    .await;
}

#[tokio::test]
async fn a_call_that_the_server_dies_on_is_lost_and_never_sent_again() {
    let relay = Relay::start(&["pay"], |_, _| relay::die());
    each_way(&relay, async |mcp| {
        let lost = call(mcp, "pay", json!({})).await.unwrap_err();
        assert!(lost.0.starts_with("The MCP server `crm` failed during the call"), "{lost}");
    })
    .await;
    assert_eq!(relay.calls().len(), 4);
}

#[tokio::test]
async fn every_page_of_the_list_is_read() {
    let relay = Relay::start(&["a", "b", "c", "d", "e"], |_, _| relay::text(""));
    let mcp = stdio(&relay.command_with(&["--page", "2"]));
    assert_eq!(names(&mcp).await, ["a", "b", "c", "d", "e"]);
    assert_eq!(relay.pages_listed(), 3);
}

#[tokio::test]
async fn each_kind_of_content_becomes_a_part() {
    let relay = Relay::start(&["echo"], |_, args| args.clone());
    let mcp = stdio(&relay.command());
    let result = json!({
        "content": [
            { "type": "image", "data": "aGk=", "mimeType": "image/png" },
            { "type": "audio", "data": "aGk=", "mimeType": "audio/wav" },
            { "type": "resource", "resource": { "uri": "a:b", "text": "hi" } },
            { "type": "resource", "resource": { "uri": "a:c", "blob": "aGk=", "mimeType": "x/y" } },
            { "type": "resource_link", "uri": "a:d", "name": "d" },
        ],
        "structuredContent": { "n": 1 },
    });
    let data = || Blob::new(b"hi");
    let expected = [
        Part::Image { media_type: "image/png".into(), data: data() },
        Part::File { name: "audio".into(), media_type: "audio/wav".into(), data: data() },
        Part::text("[resource a:b]\nhi"),
        Part::File { name: "a:c".into(), media_type: "x/y".into(), data: data() },
        Part::text("[link d: a:d]"),
        Part::text(r#"{"n":1}"#),
    ];
    assert_eq!(call(&mcp, "echo", result).await.unwrap().parts, expected);
    let error = json!({ "content": [{ "type": "text", "text": "no funds" }], "isError": true });
    refused(&mcp, "echo", error, "no funds").await;
}

#[tokio::test]
async fn an_oversized_answer_loses_that_call_only() {
    let size = |tool: &str| if tool == "huge" { 17 << 20 } else { 1 };
    let relay =
        Relay::start(&["huge", "small"], move |tool, _| relay::text(&"x".repeat(size(tool))));
    let mcp = stdio(&relay.command());
    assert!(call(&mcp, "huge", json!({})).await.unwrap_err().0.contains("larger than 16 MiB"));
    assert_eq!(ok(&mcp, "small", json!({})).await, "x");
}
