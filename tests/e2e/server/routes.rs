//! Tokens, refusals, listings and the OpenAPI document.

use reqwest::Method;
use rustix::process::Signal;
use serde_json::{Value, json};

use super::{assistant, column, parrot, paying};
use crate::cli::{Crm, batch, puppet};
use crate::support::project::assert_has;
use crate::support::served::{Served, TOKEN, send, user};

/// Every item of a listing, fetched two at a time.
fn all_pages(server: &Served, path: &str, key: &str) -> Value {
    let (mut items, mut cursor) = (Vec::new(), String::new());
    loop {
        let page = server.get(&format!("{path}limit=2{cursor}"));
        assert!(page[key].as_array().unwrap().len() <= 2);
        items.extend(page[key].as_array().unwrap().clone());
        let Some(next) = page["next"].as_str() else { return items.into() };
        cursor = format!("&cursor={next}");
    }
}

#[test]
fn every_api_route_in_the_document_needs_the_token_and_says_so() {
    let project = puppet("");
    let server = Served::start(&project);
    let document = server.get("/api/openapi.json");
    let mut routes =
        vec![(Method::GET, "/api/openapi.json".to_owned()), (Method::GET, "/api/nothing".into())];
    for (path, methods) in document["paths"].as_object().unwrap() {
        let methods = methods
            .as_object()
            .unwrap()
            .keys()
            .map(|method| method.to_uppercase().parse().unwrap());
        routes.extend(methods.map(|method| (method, path.replace(['{', '}'], ""))));
    }
    assert_eq!(routes.len(), 21);
    for (method, path) in routes {
        let bare = || server.bare(method.clone(), &path);
        if !path.starts_with("/api") {
            assert_eq!(send(bare()).0, 200);
            continue;
        }
        let near = format!("{TOKEN}x");
        for (request, why) in [
            (bare(), "no token"),
            (bare().basic_auth(TOKEN, None::<&str>), "no token"),
            (bare().bearer_auth(near), "wrong"),
        ] {
            let (status, body) = send(request);
            assert_eq!(status, 401, "{path}");
            assert_has(&body["error"], why);
        }
        assert_ne!(send(server.request(method, &path)).0, 401);
    }
}

#[test]
fn the_listings_fit_the_schemas_of_the_document() {
    let (crm, model) = (Crm::start(), paying());
    let project =
        crm.assistant(&model, "[routines.daily]\nbot = 'helper'\ncron = '0 0 1 1 *'\nprompt = 'x'");
    let server = Served::start(&project);
    server.say("acme").finish();
    let document = server.get("/api/openapi.json");
    for path in [
        "bots",
        "threads",
        "threads/{id}/messages",
        "state",
        "approvals",
        "routines",
        "suggestions",
    ] {
        let path = format!("/api/{path}");
        let mut schema = document["paths"][&path]["get"]["responses"]["200"]["content"]["application/json"]["schema"].clone();
        assert!(schema["$ref"].is_string(), "{path}");
        schema["components"] = document["components"].clone();
        let validator = jsonschema::validator_for(&schema).unwrap();
        validator.validate(&server.get(&path.replace("{id}", "t"))).unwrap();
    }
}

#[test]
fn with_no_token_set_one_is_made_and_printed_in_a_link() {
    let project = puppet("");
    let [first, second] = [(); 2].map(|()| {
        let running = project.spawn(&["serve", "--listen", "127.0.0.1:0"]);
        running.first_line();
        running.signal(Signal::TERM);
        running.wait().answer().split_once("/#token=").unwrap().1.to_owned()
    });
    assert!(first.len() == 32 && first != second);
}

#[test]
fn a_bad_request_is_refused_with_its_reason_and_starts_nothing() {
    let model = parrot();
    let project = assistant(&model);
    let server = Served::start(&project);
    let raw = |body: Vec<u8>| server.request(Method::POST, "/api/bots/helper/agui").body(body);
    let with_content = |content| {
        server.input(json!({"messages": [{"id": "u", "role": "user", "content": content}]}))
    };
    let get = |path| server.request(Method::GET, path);
    let cases = [
        (raw(b"{\"threadId\": ".into()), 400, "EOF while parsing"),
        (raw(b"\xff\xfe{\0".into()), 400, "not the JSON expected"),
        (raw("[".repeat(100_000).into()), 400, "not the JSON expected"),
        (raw(br#"{"threadId": "t", "messages": []}"#.into()), 400, "runId"),
        (raw(vec![b' '; 33 << 20]), 413, "32 MiB"),
        (server.input(json!({})), 400, "user message"),
        (server.input(json!({"threadId": "t.2", "messages": [user("x")]})), 400, "subtask"),
        (server.input(json!({"threadId": "../x", "messages": [user("x")]})), 400, "thread id"),
        (with_content(json!(7)), 400, "`content`"),
        (with_content(json!(" ")), 400, "empty"),
        (
            with_content(
                json!([{"type": "image", "source": {"type": "data", "value": "?", "mimeType": "image/png"}}]),
            ),
            400,
            "base64",
        ),
        (
            server
                .request(Method::POST, "/api/bots/nobody/agui")
                .body(r#"{"threadId":"t","runId":"r","messages":[]}"#),
            404,
            "nobody",
        ),
        (
            server.request(Method::POST, "/api/approvals/a").body(r#"{"decision": "maybe"}"#),
            400,
            "maybe",
        ),
        (
            server.request(Method::POST, "/api/approvals/a").body(r#"{"decision": "allow"}"#),
            404,
            "request",
        ),
        (server.request(Method::POST, "/api/runs/r/stop"), 404, "run"),
        (get("/api/threads/t/messages"), 404, "thread"),
        (get("/api/threads/t/events"), 404, "thread"),
        (get("/api/threads?limit=0"), 400, "limit"),
        (get("/api/state?limit=x"), 400, "limit"),
        (get("/api/approvals?cursor=x"), 400, "cursor"),
        (get("/api/bots/helper/agui"), 405, "GET"),
    ];
    for (request, expected, why) in cases {
        let (status, body) = send(request);
        assert_eq!(status, expected, "{body}");
        assert_has(&body["error"], why);
    }
    assert_eq!(project.statuses(), [""; 0]);
}

#[test]
fn every_listing_comes_in_pages_that_miss_and_repeat_nothing() {
    let crm = Crm::start();
    let project = crm.puppet("");
    let server = Served::start(&project);
    let steps = json!([["delegate", [[]]], batch(&["pay a", "pay b", "pay c"])]);
    for thread in ["one", "two", "three"] {
        server.agui(json!({"threadId": thread, "messages": [user(&steps)]})).finish();
    }
    for (path, key, count) in [
        ("/api/threads?", "threads", 3),
        ("/api/state?", "runs", 6),
        ("/api/state?thread=two&", "runs", 2),
        ("/api/approvals?", "approvals", 9),
        ("/api/threads/one/messages?", "messages", 4),
    ] {
        let whole = &server.get(path)[key];
        assert_eq!(
            (&all_pages(&server, path, key), whole.as_array().unwrap().len()),
            (whole, count),
            "{path}"
        );
    }
    assert_eq!(
        column(&server.get("/api/threads")["threads"], "id"),
        json!(["three", "two", "one"])
    );
    let newest = server.get("/api/threads/one/messages?backwards=true&limit=2");
    assert_eq!(
        (column(&newest["messages"], "id"), &newest["next"]),
        (json!(["m-one-2", "m-one-3"]), &json!("2"))
    );

    let state = server.get("/api/state");
    assert_eq!((&state["jobs"], &state["approvals"][0]["owner"]), (&json!([]), &json!("helper")));
    assert_eq!(
        (&state["runs"][0]["metadataVersion"], &state["runs"][0]["rootSession"]),
        (&json!(2), &json!("three"))
    );
    assert_eq!(state["runs"][1], project.list(&["runs"])[4]);
}

#[test]
fn an_answer_over_the_api_continues_the_run_and_a_second_one_gets_409() {
    let (crm, model) = (Crm::start(), paying());
    let project = crm.assistant(&model, "");
    let server = Served::start(&project);
    project.run("slow").waits();
    let route = format!("/api/approvals/{}", project.pending()[0]);
    let (status, body) = server.post(&route, json!({"decision": "allow"}));
    assert_eq!((status, &body["status"]), (200, &json!("allowed")));
    crm.hold.arrived.wait_for(1);
    let (status, body) = server.post(&route, json!({"decision": "deny"}));
    assert_eq!(status, 409);
    assert_has(body, "allowed");
    crm.hold.release();
    assert_eq!(server.attach("t").finish().result(), "pay slow");
}

#[test]
fn one_child_can_be_stopped_and_its_parent_goes_on() {
    let crm = Crm::start();
    let project = crm.puppet("");
    let server = Served::start(&project);
    let mut events = server.say(json!([["delegate", [[batch(&["lookup slow"])]]]]));
    let child = events.wait_for("SUBAGENT_STARTED");
    crm.hold.arrived.wait_for(1);
    let live = server.get("/api/threads/t.2/messages");
    assert_eq!(live["messages"][1]["toolCalls"][0]["function"]["name"], "crm_lookup");
    let (status, run) = server
        .post(&format!("/api/runs/{}/stop", child["subagentRunId"].as_str().unwrap()), json!({}));
    assert_eq!((status, &run["status"]), (200, &json!("stopped")));
    assert_eq!(events.finish().result()[0][0][1]["error"], "it was stopped");
}

#[test]
fn erasing_a_thread_stops_it_and_leaves_nothing_of_it_or_its_children() {
    let crm = Crm::start();
    let project = crm.puppet("");
    let server = Served::start(&project);
    server
        .agui(json!({"threadId": "kept", "messages": [user(json!([["say", "a-kept-word"]]))]}))
        .finish();
    let child = json!([
        ["count", "thread"],
        batch(&["peek an-erased-word"]),
        batch(&["pay an-erased-word"])
    ]);
    let events = server.say(json!([["delegate", [child]], batch(&["lookup slow"])]));
    crm.hold.arrived.wait_for(1);

    let erase =
        |thread: &str| send(server.request(Method::DELETE, &format!("/api/threads/{thread}"))).0;
    assert_eq!([erase("t.2"), erase("t"), erase("t"), erase("t.2")], [400, 204, 404, 404]);
    assert_eq!(events.finish().end()["outcome"]["type"], "cancelled");
    assert_eq!(column(&server.get("/api/state")["runs"], "threadId"), json!(["kept"]));
    server.process.signal(Signal::TERM);
    server.process.wait().answer();
    let stored = project.stored();
    assert!(
        stored.contains("a-kept-word")
            && !stored.contains("an-erased-word")
            && !stored.contains("thread/t.2")
    );
}

#[test]
fn a_conversations_requests_a_bots_reach_and_the_always_answers_have_routes() {
    let crm = Crm::start();
    let project = crm.puppet("");
    let server = Served::start(&project);
    for thread in ["one", "two"] {
        server.say_on(thread, json!([batch(&["pay a"])])).finish();
    }
    let own = server.get("/api/state?thread=two")["approvals"].take();
    assert_eq!(column(&own, "threadId"), json!(["two"]));
    server.post(
        &format!("/api/approvals/{}", own[0]["id"].as_str().unwrap()),
        json!({"decision": "always"}),
    );
    let allowed = server.get("/api/allowed")["allowed"].take();
    assert_eq!(allowed, json!(project.list(&["allowed"])));
    let revoke = || {
        send(server.request(
            Method::DELETE,
            &format!("/api/allowed/{}", allowed[0]["id"].as_str().unwrap()),
        ))
        .0
    };
    assert_eq!([revoke(), revoke()], [204, 404]);

    let pay = json!({"name": "crm_pay", "kind": "write", "then": "ask", "basis": "default: a write asks"});
    assert!(server.get("/api/bots/helper")["tools"].as_array().unwrap().contains(&pay));
    assert_eq!(send(server.request(Method::GET, "/api/bots/nobody")).0, 404);
}

#[test]
fn the_page_needs_no_token_and_serves_only_its_own_files() {
    let project = puppet("");
    let server = Served::start(&project);
    let status = |path| send(server.bare(Method::GET, path)).0;
    assert_eq!(["/", "/main.js", "/vendor/LICENSES.txt"].map(status), [200; 3]);
    assert_eq!(["/bothy.toml", "/%2e%2e/Cargo.toml", "/data/types.d.ts"].map(status), [404; 3]);
}
