//! Tests of the real executable, with real components and MCP servers. Only the model is scripted.

mod always;
mod approvals;
mod calls;
mod compaction;
mod conversation;
mod example;
mod guests;
mod hand_back;
mod plugins;
mod recovery;
mod reference;
mod setup;
mod subtasks;
mod terminal;

use serde_json::{Value, json};

use crate::support::latch::Hold;
use crate::support::model::Model;
use crate::support::project::{Project, crm_table, guest};
use crate::support::relay::{self, Relay};

/// A real MCP server. `lookup` and `peek` are reads; `pay`, `slow` and `note` are writes; all but
/// `note` and `peek` are concurrent. A call of `slow`, or one with the key `slow`, is held open.
pub struct Crm {
    pub relay: Relay,
    pub hold: Hold,
}

impl Crm {
    pub fn start() -> Self {
        let hold = Hold::default();
        let held = hold.clone();
        let relay = Relay::start(&["lookup", "peek", "pay", "slow", "note"], move |tool, args| {
            if tool == "slow" || args["key"] == "slow" {
                held.enter();
            }
            match args["key"].as_str().unwrap_or_default() {
                "die" => relay::die(),
                key => relay::text(format!("{tool} {key}").trim()),
            }
        });
        Self { relay, hold }
    }

    /// The calls that reached the server, each as `tool key`.
    pub fn calls(&self) -> Vec<String> {
        let describe = |(tool, args): (String, Value)| {
            format!("{tool} {}", args["key"].as_str().unwrap_or_default()).trim().into()
        };
        self.relay.calls().into_iter().map(describe).collect()
    }

    pub fn table(&self) -> String {
        crm_table(&self.relay)
            + "read = ['lookup', 'peek']\nconcurrent = ['lookup', 'pay', 'slow']\n"
    }

    /// The built-in assistant as `helper`, with this server's tools. `more` goes in its table.
    pub fn assistant(&self, model: &Model, more: &str) -> Project {
        let bot = "model = 'main'\ninstructions = 'Mind the accounts.'\ntools = ['crm_*']";
        Project::new(format!("{}{}[bots.helper]\n{bot}\n{more}\n", model.table(), self.table()))
    }

    /// The puppet as `helper`, with this server's tools.
    pub fn puppet(&self, more: &str) -> Project {
        puppet(&format!("tools = ['crm_*']\n{more}\n{}", self.table()))
    }
}

impl Drop for Crm {
    fn drop(&mut self) {
        self.hold.release();
    }
}

/// The puppet as `helper`. `more` goes in its table.
pub fn puppet(more: &str) -> Project {
    Project::new(format!("[bots.helper]\ncomponent = '{}'\n{more}\n", guest("puppet")))
}

/// A rule for every Bot.
pub fn rule(tool: &str, when: &str, then: &str) -> String {
    let when = if when.is_empty() { String::new() } else { format!("when = {}\n", json!(when)) };
    format!("[[rules]]\ntool = '{tool}'\n{when}then = '{then}'\n")
}

/// A model's call with a `key`.
pub fn keyed<'a>(tool: &'a str, key: &str) -> (&'a str, Value) {
    (tool, json!({"key": key}))
}

/// The puppet's step that calls each `tool key` in one batch.
pub fn batch(calls: &[&str]) -> Value {
    let call = |call: &&str| {
        let (tool, key) = call.split_once(' ').unwrap_or((call, ""));
        json!([format!("crm_{tool}"), {"key": key}])
    };
    json!(["call", calls.iter().map(call).collect::<Value>()])
}
