//! What is sent again, and after which wait. The waits are read from the deltas, not a clock.

use std::time::Duration;

use bothy::config::Api;
use bothy::domain::Message;
use serde_json::json;

use super::rig::*;

/// Answers `failures` requests with `status` and `header`, and the next one properly.
fn flaky(failures: usize, status: u16, header: (&'static str, &'static str)) -> Rig {
    let rig = Rig::new(Api::OpenaiChat, move |earlier, reply| {
        if earlier < failures {
            reply.head(status, &[header]).write("Busy.");
        } else {
            reply.sse(says(Api::OpenaiChat, "ok"));
        }
    });
    rig.retries(2)
}

const AT_ONCE: (&str, &str) = ("retry-after", "0");

#[tokio::test]
async fn timeouts_rate_limits_and_server_errors_are_sent_again_unchanged() {
    for status in [408, 429, 500, 503, 529] {
        let rig = flaky(2, status, AT_ONCE);
        let outcome = rig.hello().await;
        assert_eq!((&*outcome.done().message.text(), outcome.retries.len()), ("ok", 2));
        assert!(outcome.retries[0].0.ends_with(&format!("(HTTP {status}): Busy.")));
        let requests = rig.server.requests();
        assert_eq!(requests[0].body, requests[2].body);
    }
}

#[tokio::test]
async fn retries_run_out_and_a_bad_request_gets_none() {
    for (status, requests, words) in [(503, 3, "Busy. (tried 3 times)"), (400, 1, "Busy.")] {
        let rig = flaky(9, status, AT_ONCE);
        rig.hello().await.fails_with(&[words]);
        assert_eq!(rig.server.requests().len(), requests);
    }
}

#[tokio::test]
async fn the_wait_doubles_where_the_server_names_none() {
    let retries = flaky(2, 500, ("retry-after", "soon")).hello().await.retries;
    let waits: Vec<_> = retries.iter().map(|(_, wait)| wait.as_millis()).collect();
    assert!((250..=500).contains(&waits[0]) && (500..=1000).contains(&waits[1]), "{waits:?}");
}

#[tokio::test]
async fn retry_after_is_read_as_seconds_milliseconds_or_a_date() {
    let past = ("retry-after", "Sun, 06 Nov 1994 08:49:37 GMT");
    for (header, ms) in [(("retry-after", "0.02"), 20), (("retry-after-ms", "30"), 30), (past, 0)] {
        let (asked, wait) =
            (Duration::from_millis(ms), flaky(1, 429, header).hello().await.retries[0].1);
        assert!(asked <= wait && wait <= asked * 2, "{header:?}: {wait:?}");
    }
}

#[tokio::test]
async fn a_huge_retry_after_fails_at_once_and_says_so() {
    for value in ["3600", "1e300", "Fri, 01 Jan 2100 00:00:00 GMT"] {
        let outcome = flaky(1, 429, ("retry-after", value)).hello().await;
        outcome.fails_with(&["asks for a wait of", "at most 120 s"]);
        assert_eq!(outcome.retries, []);
    }
}

#[tokio::test]
async fn an_exhausted_quota_is_not_retried() {
    let body = json!({ "error": { "message": "Spent.", "code": "insufficient_quota" } });
    let rig = Rig::new(Api::OpenaiChat, move |_, reply| reply.json(429, &body)).retries(3);
    rig.hello().await.fails_with(&["no quota", "billing"]);
    assert_eq!(rig.server.requests().len(), 1);
}

#[tokio::test]
async fn a_stream_that_breaks_or_reports_a_passing_error_starts_over() {
    let overloaded =
        json!({ "type": "error", "error": { "type": "overloaded_error", "message": "Busy" } });
    let endings = [
        (Api::OpenaiChat, String::new()),
        (Api::OpenaiChat, "data: {\"choi".into()),
        (
            Api::OpenaiChat,
            sse([json!({ "error": { "code": 502, "message": "Busy" }, "choices": [] })]),
        ),
        (Api::OpenaiChat, sse([finish("error", json!({}))])),
        (Api::OpenaiResponses, sse([json!({ "type": "error", "code": "server_error" })])),
        (Api::Anthropic, format!("event: error\n{}", sse([overloaded]))),
    ];
    let check = |(api, ending): (Api, String)| async move {
        let streams = [begins(api, "void") + &ending, says(api, "ok")];
        let rig = Rig::new(api, move |earlier, reply| reply.sse(&streams[earlier])).retries(1);
        let outcome = rig.hello().await;
        assert_eq!((&*outcome.done().message.text(), outcome.retries.len()), ("ok", 1), "{ending}");
    };
    futures_util::future::join_all(endings.map(check)).await;
}

#[tokio::test]
async fn a_lasting_error_inside_a_stream_is_not_retried() {
    let error = json!({ "error": { "code": 400, "message": "Flagged." } });
    let rig = Rig::streaming(Api::OpenaiChat, begins(Api::OpenaiChat, "so") + &sse([error]));
    let outcome = rig.retries(3).hello().await;
    outcome.fails_with(&["Flagged."]);
    assert_eq!(outcome.retries, []);
}

#[tokio::test]
async fn reasoning_that_the_server_no_longer_accepts_is_left_out_once() {
    let stale = json!({ "error": { "message": "Invalid `signature` in `thinking` block." } });
    let rig = Rig::new(Api::Anthropic, move |earlier, reply| match earlier {
        0 | 2 => reply.sse(sse(super::anthropic::full_reply("max_tokens"))),
        _ => reply.json(400, &stale),
    });
    let reply = rig.hello().await.done().message;
    let ask = Ask::about([Message::user("hi"), reply, Message::user("more")]);
    rig.ask(ask.clone()).await.done();
    rig.ask(ask).await.fails_with(&["refused its earlier reasoning"]);
    let signed: Vec<_> =
        rig.server.requests().iter().map(|r| r.json().to_string().contains("c2ln")).collect();
    assert_eq!(signed, [false, true, false, true, false]);
}
