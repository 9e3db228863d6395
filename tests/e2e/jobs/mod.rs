//! Nested delegation, through the real executable. Most Bots here are puppets, whose tasks are scripts.

mod ancestry;
mod approvals;
mod budget;
mod depth;
mod mail;
pub mod random;
mod recovery;
mod rights;
mod stop;
mod views;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::support::latch::Hold;
use crate::support::model::Model;
use crate::support::project::{Output, Project, assert_has, crm_table, guest};
use crate::support::relay::{self, Relay};

/// A real MCP server with the read `lookup` and the writes `pay` and `note`, by which scripts keep
/// step: the key `hold X` stays at the gate X, `meet X` waits until someone is there, and `open X`
/// lets them go on.
pub struct Desk {
    pub relay: Relay,
    gates: Arc<Mutex<HashMap<String, Hold>>>,
}

impl Desk {
    pub fn start() -> Self {
        let gates = Arc::<Mutex<HashMap<String, Hold>>>::default();
        let shared = gates.clone();
        let relay = Relay::start(&["lookup", "pay", "note"], move |tool, args| {
            let key = args["key"].as_str().unwrap_or_default();
            let (verb, name) = key.split_once(' ').unwrap_or_default();
            let gate = shared.lock().unwrap().entry(name.into()).or_default().clone();
            match verb {
                "hold" => gate.enter(),
                "meet" => gate.arrived.wait_for(1),
                "open" => gate.release(),
                _ => {}
            }
            relay::text(&format!("{tool} {key}"))
        });
        Self { relay, gates }
    }

    pub fn gate(&self, name: &str) -> Hold {
        self.gates.lock().unwrap().entry(name.into()).or_default().clone()
    }

    #[track_caller]
    pub fn meet(&self, name: &str) {
        self.gate(name).arrived.wait_for(1);
    }

    pub fn open(&self, name: &str) {
        self.gate(name).release();
    }

    /// The keys of the calls of `tool` that reached the server.
    pub fn keys(&self, tool: &str) -> Vec<String> {
        let calls = self.relay.calls().into_iter().filter(|(called, _)| called == tool);
        calls.map(|(_, args)| args["key"].as_str().unwrap().into()).collect()
    }

    pub fn table(&self) -> String {
        crm_table(&self.relay) + "read = ['lookup']\n"
    }

    /// The puppets `helper`, `a` and `b`, which all have this server's tools and may start `a` and
    /// `b`. `top` goes at the top of the file.
    pub fn team(&self, top: &str) -> Project {
        let bots = ["helper", "a", "b"]
            .map(|name| puppet(name, "tools = ['crm_*']\ndelegates = ['a', 'b']"));
        Project::new(format!("{top}\n{}{}", self.table(), bots.concat()))
    }

    /// The same team of built-in assistants.
    pub fn assistants(&self, model: &Model, top: &str) -> Project {
        let bot = |name| {
            format!("[bots.{name}]\nmodel = 'main'\ntools = ['crm_*']\ndelegates = ['a', 'b']\n")
        };
        Project::new(format!(
            "{top}\n{}{}{}",
            model.table(),
            self.table(),
            ["helper", "a", "b"].map(bot).concat()
        ))
    }
}

impl Drop for Desk {
    fn drop(&mut self) {
        self.gates.lock().unwrap().values().for_each(Hold::release);
    }
}

pub fn puppet(name: &str, more: &str) -> String {
    format!("[bots.{name}]\ncomponent = '{}'\n{more}\n", guest("puppet"))
}

/// A rule of one Bot's.
fn rule_of(bot: &str, tool: &str, then: &str) -> String {
    format!("[[bots.{bot}.rules]]\ntool = '{tool}'\nthen = '{then}'\n")
}

/// The puppet's step that calls a tool. It gives `[status, result]`.
pub fn tool(name: &str, args: Value) -> Value {
    json!(["tool", name, args])
}

pub fn spawn(bot: &str, script: Value) -> Value {
    tool(&format!("spawn_{bot}"), json!({"task": script.to_string()}))
}

pub fn ask(bot: &str, script: Value) -> Value {
    tool(&format!("ask_{bot}"), json!({"task": script.to_string()}))
}

pub fn subtask(script: Value) -> Value {
    tool("run_subagent", json!({"task": script.to_string(), "answer": "results"}))
}

fn message(job: &str, script: Value) -> Value {
    tool("message_subagent", json!({"job": job, "message": script.to_string()}))
}

pub fn send(to: &str, message: &str) -> Value {
    tool("send", json!({"to": to, "message": message}))
}

fn cancel(job: &str) -> Value {
    tool("cancel_subagent", json!({"job": job}))
}

/// Answers the last request that came as mail.
fn decide(decision: &str) -> Value {
    tool("decide", json!({"approval_id": "$approval", "decision": decision, "reason": "too much"}))
}

fn budget(count: u32) -> Value {
    tool("max_subagents", json!({"count": count}))
}

/// Waits until it has this many pieces of mail, and gives them.
pub fn gather(count: u32) -> Value {
    json!(["gather", count])
}

pub fn at(key: &str) -> Value {
    tool("crm_lookup", json!({"key": key}))
}

pub fn pay(key: &str) -> Value {
    tool("crm_pay", json!({"key": key}))
}

/// What a puppet's steps gave, from the outcome of its `ask_*` or from the mail of its result.
#[track_caller]
fn steps(report: &Value) -> &Value {
    let answers = &report.get(1).unwrap_or(report)["answers"];
    assert!(answers[0]["answer"].is_array(), "{report:#}");
    &answers[0]["answer"]
}

#[track_caller]
fn assert_refused(outcome: &Value, why: &str) {
    assert_ne!(outcome[0], "ok", "{outcome:#}");
    assert_has(&outcome[1], why);
}

/// The answer of each turn that a command saw.
#[track_caller]
fn answers(output: &Output) -> Vec<Value> {
    output.answer().lines().map(|line| line.parse().unwrap()).collect()
}

/// Each run as `name status`, as `bothy runs` orders them.
fn tree(project: &Project) -> Vec<String> {
    let describe = |run: &Value| {
        let name = run["job"].as_str().or(run["bot"].as_str()).unwrap();
        format!("{name} {}", run["status"].as_str().unwrap())
    };
    project.list(&["runs"]).iter().map(describe).collect()
}

fn run_of(project: &Project, name: &str) -> String {
    let runs = project.list(&["runs"]);
    let run = runs.iter().find(|run| run["job"] == name || run["bot"] == name).unwrap();
    run["id"].as_str().unwrap().into()
}
