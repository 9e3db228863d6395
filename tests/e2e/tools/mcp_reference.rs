//! MCP's own reference servers.

use std::path::Path;

use bothy::domain::Part;
use bothy::tools::{Mcp, Source};
use serde_json::{Value, json};

use super::{Disk, call, http, ok, refused, secrets, settings, stdio};
use crate::support::relay::{Listening, tests_path};

fn script(package: &str) -> String {
    tests_path(&format!("node_modules/@modelcontextprotocol/{package}/dist/index.js"))
}

#[tokio::test]
async fn the_filesystem_server_reads_and_writes_inside_its_folder_only() {
    let disk = Disk::new(&[("../outside", "no")]);
    let root = disk.root.to_str().unwrap();
    let mcp = stdio(&["node".into(), script("server-filesystem"), root.into()]);
    let tools = mcp.list().await.unwrap();
    let reads = |name| tools.iter().find(|tool| tool.spec.name == name).unwrap().read_hint;
    assert!(reads("read_text_file") && !reads("write_file"));

    let path = format!("{root}/a");
    ok(&mcp, "write_file", json!({ "path": path, "content": "hello" })).await;
    assert_eq!(ok(&mcp, "read_text_file", json!({ "path": path })).await, "hello");
    refused(&mcp, "read_text_file", json!({ "path": format!("{root}/../outside") }), "denied")
        .await;
}

async fn everything_works(mcp: &Mcp) {
    assert_eq!(ok(mcp, "echo", json!({ "message": "hi" })).await, "Echo: hi");
    let image = call(mcp, "get-tiny-image", json!({})).await.unwrap();
    assert!(image.parts.iter().any(|part| matches!(part, Part::Image { .. })));
    let weather = ok(mcp, "get-structured-content", json!({ "location": "Chicago" })).await;
    assert!(serde_json::from_str::<Value>(&weather).unwrap()["temperature"].is_number());
    assert!(ok(mcp, "get-resource-links", json!({ "count": 1 })).await.contains("[link "));
    refused(mcp, "absent", json!({}), "not found").await;
}

#[tokio::test]
async fn the_everything_server_works_on_stdio_and_inherits_almost_nothing() {
    let command = ["node".into(), script("server-everything")];
    let mcp =
        Mcp::stdio("all", &command, &settings(&[("REGION", "eu")]), Path::new("."), secrets());
    everything_works(&mcp).await;
    let env: Value = ok(&mcp, "get-env", json!({})).await.parse().unwrap();
    assert!(env["REGION"] == "eu" && env["PATH"].is_string());
    assert!(std::env::var("CARGO_MANIFEST_DIR").is_ok() && env["CARGO_MANIFEST_DIR"].is_null());
}

#[tokio::test]
async fn the_everything_server_works_on_http() {
    let (loopback, server) = (tests_path("servers/loopback.mjs"), script("server-everything"));
    let command = ["node", "--import", &loopback, &server, "streamableHttp"].map(String::from);
    let server = Listening::start(&command);
    let mcp = http(&server.url);
    everything_works(&mcp).await;
    mcp.close().await;
}
