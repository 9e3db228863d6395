//! The host's tools for jobs and mail, each a [`JobTool`], as a model reads about them.

use serde_json::json;

use super::host_tools::{Post, text, tool};
use super::{Runner, Tool};
use crate::domain::full_name;

const SPAWN: &str = "as a job in the background, and returns the job's name at once. Its result \
    comes as mail.";
const ASK: &str =
    "as a job, and waits for its answers. Several calls in one reply run side by side.";
const MESSAGE: &str = "Writes to a job that you started. A running one reads it before its next \
    step. A finished one is continued with all that it knew, and its result comes as mail.";
const CANCEL: &str = "Stops a job that you started, and all below it.";
const INBOX: &str = "Returns your unread mail, and your jobs that are still running. Mail also \
    reaches you by itself before each of your steps.";
const WAIT: &str = "Waits until you have mail, and returns it. Use it instead of polling.";
const DECIDE: &str = "Answers a request for approval that came to you as mail. `escalate` passes \
    it to whoever is above you. `allow` counts only for what you could run yourself without asking.";
const SEND: &str = "Writes to your parent, to a job that you started, or to a running sibling.";
const BUDGET: &str = "Sets how many subagents, of all generations, may run at once.";

/// One of the tools for jobs and mail.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum JobTool {
    /// Starts this Bot, and returns at once.
    Spawn(String),
    /// Starts this Bot, and waits for it.
    Ask(String),
    Message,
    Cancel,
    Inbox,
    Wait,
    Decide,
    Send,
    Budget,
}

impl JobTool {
    /// The name under which it is called.
    pub fn name(&self) -> String {
        match self {
            Self::Spawn(bot) => return full_name("spawn", bot),
            Self::Ask(bot) => return full_name("ask", bot),
            Self::Message => "message_subagent",
            Self::Cancel => "cancel_subagent",
            Self::Inbox => "inbox",
            Self::Wait => "wait_for_message",
            Self::Decide => "decide",
            Self::Send => "send",
            Self::Budget => "max_subagents",
        }
        .into()
    }

    fn described<const N: usize>(
        self,
        description: &str,
        arguments: [(&str, serde_json::Value); N],
    ) -> Tool {
        let concurrent = matches!(self, Self::Ask(_));
        Tool { concurrent, ..tool(&self.name(), description, arguments, Runner::Job(self)) }
    }
}

pub(super) fn all(post: &Post) -> Vec<Tool> {
    let (mut tools, supervises) = (Vec::new(), !post.delegates.is_empty());
    let task = || [("task", text("Everything that it needs: it sees none of this conversation."))];
    let (job, message) =
        (|| ("job", text("The job's name.")), || ("message", text("Up to 100 KB.")));
    for &(bot, about) in &post.delegates {
        for (kind, how) in [(JobTool::Spawn(bot.into()), SPAWN), (JobTool::Ask(bot.into()), ASK)] {
            tools.push(
                kind.described(format!("Starts the Bot `{bot}` {how} {about}").trim_end(), task()),
            );
        }
    }
    if supervises {
        let decision = [
            ("approval_id", text("From the mail.")),
            ("decision", json!({"type": "string", "enum": ["allow", "deny", "escalate"]})),
            (
                "reason",
                json!({"type": "string", "default": "", "description": "With `deny`, for the job to read."}),
            ),
        ];
        tools.extend([
            JobTool::Message.described(MESSAGE, [job(), message()]),
            JobTool::Cancel.described(CANCEL, [job()]),
            JobTool::Decide.described(DECIDE, decision),
        ]);
    }
    if supervises || post.is_job {
        let timeout = json!({"type": "number", "minimum": 0, "maximum": 86_400, "default": 60});
        tools.extend([
            JobTool::Inbox.described(INBOX, []),
            JobTool::Wait.described(WAIT, [("timeout_sec", timeout)]),
        ]);
    }
    if post.is_job {
        tools.push(
            JobTool::Send.described(SEND, [("to", text("`parent`, or a job's name.")), message()]),
        );
    } else if supervises {
        tools.push(
            JobTool::Budget
                .described(BUDGET, [("count", json!({"type": "integer", "minimum": 1}))]),
        );
    }
    tools
}
