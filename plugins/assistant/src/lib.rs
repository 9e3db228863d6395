//! The default Bot. It has no privilege: this is all of it.

use bothy_sdk::{Agent, Answer, Result, Turn, json};

const SUBTASK: &str = "You are doing one task for another agent, which sees nothing but your last \
    reply. Nobody can answer a question. Do the task, then give the reply that is wanted.";

fn run(turn: Turn) -> Result<Answer> {
    let mut instructions = Vec::new();
    if turn.settings != "{}" {
        instructions.push(format!("Follow these preferences: {}", turn.settings));
    }
    if turn.is_subtask() {
        instructions.push(SUBTASK.into());
    }
    Agent::new().instructions(instructions.join("\n\n")).run()
}

bothy_sdk::bot!(run, |manifest| manifest.needs_model().settings(json!({"type": "object"})));
