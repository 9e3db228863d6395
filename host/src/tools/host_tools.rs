//! The tools that the host itself provides. They need no grant and are allowed by default.

use std::sync::OnceLock;

use serde_json::{Map, json};

use super::{Runner, Tool};
use crate::domain::{REMOTE_INTERRUPT, RUN_SUBAGENT, SUGGEST_TASK, ToolSpec};

const SUBAGENT: &str = "Hands a task to a subagent: a fresh copy of you with your tools and none of \
    this conversation. Several calls in one reply run side by side. You get only its answer, or \
    `handedBack` with the actions that need the user's approval, which you then call yourself.";

const SUGGEST: &str = "Leaves the user a suggestion of work that this check-in may not do itself. \
    The user can start it with one click. Leave 5 at most.";

pub(super) fn all(remote: bool) -> Vec<Tool> {
    let subtask = [
        ("task", "Everything that the subagent needs to know and do."),
        ("answer", "What its reply should contain."),
    ];
    let suggestion = [
        ("title", "One line for the user."),
        ("prompt", "The whole task, for an agent that has not seen this conversation."),
    ];
    let mut tools = vec![
        Tool { concurrent: true, ..tool(RUN_SUBAGENT, SUBAGENT, &subtask, Runner::Subtask) },
        tool(SUGGEST_TASK, SUGGEST, &suggestion, Runner::Suggestion),
    ];
    tools.extend(remote.then(|| tool(REMOTE_INTERRUPT, "", &[], Runner::Interrupt)));
    tools
}

/// A tool whose arguments are all required strings.
fn tool(name: &str, description: &str, arguments: &[(&str, &str)], runner: Runner) -> Tool {
    let property = |&(name, description): &(&str, &str)| {
        (name.into(), json!({"type": "string", "description": description}))
    };
    let properties: Map<_, _> = arguments.iter().map(property).collect();
    let schema = json!({"type": "object", "required": Vec::from_iter(properties.keys()), "properties": properties});
    Tool {
        spec: ToolSpec { name: name.into(), description: description.into(), schema },
        runner,
        read: true,
        concurrent: false,
        idempotent: false,
        schema: OnceLock::new(),
    }
}
