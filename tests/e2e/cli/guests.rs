//! The sandbox: what a guest can reach, and how one that misbehaves ends.

use serde_json::json;

use super::puppet;
use crate::support::http::Server;
use crate::support::model::{Model, text};
use crate::support::project::{BOTHY, Running, assert_has};

/// The guest's run fails with `expected`, and the next turn on its thread works.
#[track_caller]
fn assert_ends(limits: &str, step: &[&str], expected: &[&str]) {
    let project = puppet(&format!("limits = {{ {limits} }}"));
    project.run(json!([["say", "before"], step])).exits(1, expected);
    assert_has(&project.column(&["runs"], "error")[0], expected[0]);
    let history = project.run(json!([["history"]])).json();
    assert_eq!(history[0].as_array().unwrap()[..2], ["0 Author::Person", "1 Author::Bot"]);
    assert_eq!(project.statuses(), ["failed", "done"]);
}

#[test]
fn a_guest_that_loops_is_ended_by_its_cpu_limit() {
    assert_ends("cpu = '200ms'", &["spin"], &["used up its 200ms of CPU (`limits.cpu`)"]);
}

#[test]
fn a_guest_that_loops_over_host_calls_or_printing_is_ended_too() {
    assert_ends("cpu = '200ms'", &["pester"], &["`limits.cpu`"]);
    assert_ends("cpu = '200ms'", &["flood"], &["`limits.cpu`"]);
}

#[test]
fn a_guest_that_eats_memory_is_ended_by_its_memory_limit() {
    assert_ends(
        "memory = '16 MiB'",
        &["eat"],
        &["more than its 16 MiB of memory (`limits.memory`)"],
    );
}

#[test]
fn a_guest_that_panics_keeps_its_panic_text() {
    assert_ends(
        "",
        &["panic", "the ledger is off by 3"],
        &["the ledger is off by 3", "panicked at", "lib.rs:"],
    );
}

#[test]
fn a_guest_that_recurses_exits_or_gives_up_says_so() {
    assert_ends("", &["recurse"], &["overflowed its stack"]);
    assert_ends("", &["exit"], &["exited with status 1"]);
    assert_ends("", &["fail", "no such account"], &["no such account"]);
}

#[test]
fn a_guest_that_sleeps_is_ended_by_the_turns_time_limit() {
    let project = puppet("limits = { turn = '200ms' }");
    project.run(json!([["sleep", 3_600_000]])).exits(1, &["`limits.turn`"]);
}

#[test]
fn a_guest_cannot_fill_the_store_or_spend_tokens_for_ever() {
    puppet("").run(json!([["scribble"]])).exits(1, &["128 MiB sent to the host"]);

    let model = Model::start(|_| text("again"));
    let project = puppet(&format!("model = 'main'\nlimits = {{ steps = 1 }}\n{}", model.table()));
    project.run(json!(vec![["ask", "more"]; 30])).exits(1, &["limit of 22 model calls"]);
    assert_eq!(model.requests().len(), 22);
}

#[test]
fn wasi_is_there_but_empty_and_output_goes_to_the_log() {
    let server = Server::start(|_, reply| reply.json(200, &json!({})));
    let project = puppet("").with_variable("PRIVATE", "value");
    let output = project.run(json!([["look-around", server.host()], ["print", "noted\x1b[2J"]]));
    assert_eq!(output.json()[0], json!({"variables": 0, "files": false, "sockets": false}));
    assert!(!output.stderr.contains("noted"));
    assert_has(project.bothy(&["show", "t"]).answer(), "log\n    noted\\u001b[2J");
}

#[test]
fn state_is_kept_per_thread_or_per_bot_and_is_capped() {
    let project = puppet("");
    let both = json!([["count", "thread"], ["count", "bot"]]).to_string();
    assert_eq!(project.run(&both).json(), json!([1, 1]));
    assert_eq!(project.run(&both).json(), json!([2, 2]));
    assert_eq!(project.bothy(&["run", "helper", &both]).json(), json!([1, 3]));

    let results =
        project.run(json!([["store", "small", 1000], ["store", "large", 2_000_000]])).json();
    assert_eq!(results[0], "Ok(())");
    assert_has(&results[1], "values of up to 1 MiB");
}

#[test]
fn children_that_update_one_value_at_once_lose_nothing() {
    let project = puppet("");
    let child = vec![["count", "bot"]; 10];
    let results = project.run(json!([["delegate", vec![child; 5]], ["count", "bot"]])).json();
    assert_eq!(results[1], 51);
}

#[test]
fn a_completion_with_a_schema_is_checked_and_reports_its_usage() {
    let model = Model::start(|asked| {
        text(if asked.all("assistant").is_empty() { r#"{"n": 1}"# } else { r#"{"n": "x"}"# })
    });
    let project = puppet(&format!("model = 'main'\n{}", model.table()));
    let typed = json!(["complete", {"type": "object", "properties": {"n": {"type": "integer"}}}]);
    let results = project.run(json!([typed, typed])).json();
    assert_eq!(results[0], json!([r#"{"n": 1}"#, 11]));
    assert_has(&results[1], "SchemaMismatch");
    assert_eq!(model.requests()[0].0["response_format"]["type"], "json_schema");
    assert_eq!(
        project.list(&["runs"])[0]["usage"],
        json!({"inputTokens": 22, "cachedTokens": 0, "outputTokens": 6})
    );
}

#[test]
fn the_host_starts_where_address_space_is_capped() {
    let project = puppet("");
    let steps = json!([["delegate", [[], [], [], [], []]]]).to_string();
    let script = r#"ulimit -v 4000000 && exec "$0" run helper "$1""#;
    Running::start(project.command("sh").args(["-c", script, BOTHY, &steps]), "").wait().answer();
    assert_eq!(project.statuses(), ["done"; 6]);
}

#[test]
fn compiled_code_is_cached_and_a_damaged_entry_is_replaced() {
    let project = puppet("");
    let project = {
        let cache = project.path("cache");
        project.with_variable("BOTHY_CACHE", cache.to_str().unwrap())
    };
    let entries = || {
        std::fs::read_dir(project.path("cache"))
            .unwrap()
            .map(|entry| entry.unwrap().path())
            .collect::<Vec<_>>()
    };
    project.run("[]").answer();
    let [entry] = &entries()[..] else { panic!("{:?}", entries()) };
    let written = || entry.metadata().unwrap().modified().unwrap();
    let first = written();
    project.run("[]").answer();
    assert_eq!(written(), first);

    std::fs::write(entry, "not code").unwrap();
    project.run("[]").answer();
    assert!(entry.metadata().unwrap().len() > 1000);
}
