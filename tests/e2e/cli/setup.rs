//! What is wrong with a set-up is named, and `check` shows what is right.

use std::net::TcpListener;

use serde_json::json;

use super::{Crm, puppet, rule};
use crate::support::model::{Model, Says, text};
use crate::support::project::{Project, assert_has, crm_table, guest};
use crate::support::relay::{self, Relay};

const ASSISTANT: &str = "[bots.helper]\nmodel = 'main'\n";

#[test]
fn a_bad_file_shows_the_line_and_the_likely_fix() {
    let project = puppet("tols = ['computer_*']");
    for args in [&["run", "helper", "hi"][..], &["check"], &["serve"]] {
        project.bothy(args).exits(2, &["bothy.toml:3", "tols", "`tools`"]);
    }
}

#[test]
fn a_wrong_or_missing_key_names_its_variable() {
    let model = Model::start(|_| {
        Says::Refuses(401, json!({"error": {"message": "Incorrect key sk-wrong-1"}}))
    });
    let project = Project::new(format!("{}key_env = 'MY_KEY'\n{ASSISTANT}", model.table()));
    project.run("hi").exits(2, &["MY_KEY", "not set"]);
    assert_eq!(project.statuses(), [""; 0]);

    let output = project.with_variable("MY_KEY", "sk-wrong-1").run("hi");
    output.exits(1, &["401", "MY_KEY", "Incorrect key [secret]"]);
    assert_eq!(model.requests().len(), 1);
}

#[test]
fn a_dead_model_server_is_named_and_the_thread_goes_on_once_it_is_back() {
    let dead = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
    let model = Model::start(|asked| text(asked.all("user").join(", ")));
    let project = Project::new(format!(
        "{}retries = 0\n{ASSISTANT}",
        model.table().replace(&model.0.host(), &dead)
    ));
    project.run("one").exits(1, &["main", &dead, "refused"]);
    project.edit(&dead, &model.0.host());
    assert_has(project.run("two").answer(), "one");
}

#[test]
fn a_file_that_is_no_bot_is_refused_with_the_cause() {
    let component = |text: &str| wat::parse_str(format!("(component {text})")).unwrap();
    let importing =
        |name: &str| component(&format!(r#"(import "{name}" (instance (export "f" (func))))"#));
    let real = std::fs::read(guest("puppet")).unwrap();
    let cases = [
        (b"#!/bin/sh\n".to_vec(), "it is not a WebAssembly component"),
        (Vec::new(), "it is not a WebAssembly component"),
        (wat::parse_str("(module)").unwrap(), "core WebAssembly module, not a component"),
        (real[..real.len() / 2].to_vec(), "does not compile"),
        (component(""), "it is not a Bot"),
        (importing("acme:shell/exec@1.0.0"), "acme:shell/exec@1.0.0"),
        (importing("bothy:agent/tools@0.7.0"), "rebuild it with a matching SDK"),
        (std::fs::read(guest("rough_tools")).unwrap(), "wasi:http/"),
    ];
    let project = Project::new("[bots.helper]\ncomponent = 'bot.wasm'");
    for (bytes, cause) in cases {
        project.write("bot.wasm", bytes);
        project.run("hi").exits(2, &["[bots.helper]", "bot.wasm", cause]);
    }
}

#[test]
fn a_bot_is_no_tool_plugin() {
    let project = puppet(&format!("tools = ['x_*']\n[tools.x]\ncomponent = '{}'", guest("puppet")));
    project.run("[]").exits(2, &["[tools.x]", "more than a tool plugin is given", "bothy:agent/"]);
}

#[test]
fn a_server_that_cannot_start_is_named_with_its_last_words() {
    let command = json!(["node", "-e", "console.error('no licence file'); process.exit(7)"]);
    let project = puppet(&format!("tools = ['crm_*']\n[tools.crm]\ncommand = {command}"));
    project.run("[]").exits(2, &["crm", "no licence file"]);
    project.bothy(&["check"]).exits(2, &["crm", "no licence file"]);
}

#[test]
fn two_tools_that_would_share_a_name_are_a_load_error() {
    let relay = Relay::start(&["a.b", "a_b"], |_, _| relay::text(""));
    let project = puppet(&format!("tools = ['crm_*']\n{}", crm_table(&relay)));
    project.run("[]").exits(2, &["`a.b`", "`a_b`", "`crm_a_b`"]);
}

#[test]
fn a_manifest_says_what_a_bot_needs_and_grants_nothing() {
    let survey =
        Project::new("[bots.helper]\ncomponent = 'builtin:survey'\ntools = ['computer_list']");
    survey.run("hi").exits(2, &["needs the tool `computer_read`"]);
    puppet("settings = { tone = 'rude' }")
        .run("[]")
        .exits(2, &["`settings` in [bots.helper]", "`tone`"]);
}

#[test]
fn a_name_that_points_nowhere_is_a_usage_error() {
    let project = puppet("");
    project.bothy(&["run", "helpr", "hi"]).exits(2, &["did you mean `helper`?"]);
    project.bothy(&["run", "helper", " "]).exits(2, &["empty"]);
    project.resume().exits(2, &["no thread t"]);
    project.bothy(&["show", "t"]).exits(1, &["no thread t"]);
    project.bothy(&["stop", "r"]).exits(1, &["no run r"]);
    project.bothy(&["decide", "a", "allow"]).exits(1, &["no request a"]);
    project.bothy(&["run", "helper", "hi", "--config", "other.toml"]).exits(2, &["other.toml"]);
}

#[test]
fn listing_and_checking_create_no_store() {
    let project = puppet("");
    project.bothy(&["check"]).answer();
    for command in ["runs", "approvals", "allowed"] {
        assert_eq!(project.bothy(&[command, "--json"]).answer(), "[]");
    }
    assert!(!project.path(".bothy").exists());
}

#[test]
fn with_no_file_the_flags_make_an_assistant() {
    let model = Model::start(|asked| text(asked.tools().join(" ")));
    let project = Project::new("").with_variable("OLLAMA_HOST", &model.0.host());
    std::fs::remove_file(project.path("bothy.toml")).unwrap();
    project.bothy(&["chat"]).exits(2, &["no bothy.toml", "--model"]);

    let crm = Crm::start();
    let command = crm.relay.command();
    project.write(
        "mcp.json",
        json!({"mcpServers": {"crm": {"command": command[0], "args": command[1..]}}}).to_string(),
    );
    let tools = project
        .bothy(&[
            "run",
            "assistant",
            "hi",
            "--model",
            "ollama/tiny",
            "--workspace",
            ".",
            "--mcp",
            "mcp.json",
        ])
        .answer();
    ["crm_pay", "computer_read", "run_subagent"].iter().for_each(|tool| assert_has(&tools, tool));
    assert_eq!(project.statuses(), ["done"]);
}

#[test]
fn check_shows_what_a_bot_reaches_and_what_will_ask() {
    let crm = Crm::start();
    let rules = rule("crm_pay", "args.amount < 50", "allow") + &rule("crm_note", "", "deny");
    let project = crm.puppet(&format!("workspace = '.'\n{rules}"));
    project.edit("['crm_*']", "['crm_*', 'computer_read']");
    let report =
        project.bothy(&["check"]).answer().split_whitespace().collect::<Vec<_>>().join(" ");
    for expected in [
        "not sandboxed, it runs with your rights",
        "shared with everyone",
        "crm_lookup read runs",
        "crm_pay write asks default: a write asks runs the rule at bothy.toml:5 (when args.amount < 50)",
        "crm_note write denied",
        "computer_read read runs",
    ] {
        assert_has(&report, expected);
    }
    assert!(!report.contains("computer_write"));
}

#[test]
fn a_rule_for_a_tool_that_its_server_does_not_have_is_a_load_error() {
    let crm = Crm::start();
    let project = crm.puppet(&(rule("crm_*", "", "allow") + &rule("crm_pya", "", "deny")));
    for args in [&["run", "helper", "[]"][..], &["check"]] {
        project.bothy(args).exits(2, &["bothy.toml:7", "`crm_pya`", "did you mean `crm_pay`?"]);
    }
}

#[test]
fn a_mistake_in_the_file_does_not_keep_anyone_from_stopping_a_run() {
    for (from, to) in [("puppet.wasm", "gone.wasm"), ("[bots.helper]", "[bots.helper")] {
        let crm = Crm::start();
        let project = crm.puppet("");
        let running = project.start(json!([super::batch(&["lookup slow"])]));
        crm.hold.arrived.wait_for(1);
        project.edit(from, to);
        project.bothy(&["stop", "t"]).exits(0, &["bothy check"]);
        running.wait().exits(1, &["Stopped."]);
    }
}
