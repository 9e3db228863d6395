//! The tools that the host itself provides. They need no grant and are allowed by default.

use std::sync::OnceLock;

use serde_json::{Map, Value, json};

use super::{Runner, Tool, job_tools};
use crate::domain::{REMOTE_INTERRUPT, RUN_SUBAGENT, SUGGEST_TASK, ToolSpec};

const SUBAGENT: &str = "Hands a task to a subagent: a fresh copy of you with your tools and none of \
    this conversation. Several calls in one reply run side by side. You get only its answer, or \
    `handedBack` with the actions that need the user's approval, which you then call yourself.";

const SUGGEST: &str = "Leaves the user a suggestion of work that this check-in may not do itself. \
    The user can start it with one click. Leave 5 at most.";

/// What decides which of the host's own tools a Bot has.
pub struct Post<'a> {
    pub is_remote: bool,
    pub is_job: bool,
    /// The Bots that it may start, each with its description.
    pub delegates: Vec<(&'a str, &'a str)>,
}

pub(super) fn all(post: &Post) -> Vec<Tool> {
    let subtask = [
        ("task", text("Everything that the subagent needs to know and do.")),
        ("answer", text("What its reply should contain.")),
    ];
    let suggestion = [
        ("title", text("One line for the user.")),
        ("prompt", text("The whole task, for an agent that has not seen this conversation.")),
    ];
    let mut tools = vec![
        Tool { concurrent: true, ..tool(RUN_SUBAGENT, SUBAGENT, subtask, Runner::Subtask) },
        tool(SUGGEST_TASK, SUGGEST, suggestion, Runner::Suggestion),
    ];
    tools.extend(job_tools::all(post));
    tools.extend(post.is_remote.then(|| tool(REMOTE_INTERRUPT, "", [], Runner::Interrupt)));
    tools
}

pub(super) fn text(description: &str) -> Value {
    json!({"type": "string", "description": description})
}

/// An argument is required unless its schema has a default.
pub(super) fn tool<const N: usize>(
    name: &str,
    description: &str,
    arguments: [(&str, Value); N],
    runner: Runner,
) -> Tool {
    let required = arguments.iter().filter(|(_, schema)| schema.get("default").is_none());
    let required: Vec<_> = required.map(|(name, _)| *name).collect();
    let properties = Map::from_iter(arguments.map(|(name, schema)| (name.into(), schema)));
    let schema = json!({"type": "object", "required": required, "properties": properties});
    Tool {
        spec: ToolSpec { name: name.into(), description: description.into(), schema },
        runner,
        read: true,
        concurrent: false,
        idempotent: false,
        schema: OnceLock::new(),
    }
}
