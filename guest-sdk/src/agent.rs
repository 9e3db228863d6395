//! [`Agent`]: the usual loop. Ask the model, run the calls that it makes, and ask again.

use crate::model::{self, Finish, ModelError, Options, Reply};
use crate::raw::types::Refusal;
use crate::raw::{self, components};
use crate::{Answer, Result, Tool, ToolCall, Value, bail, compaction, conversation, tools};

/// How often one reply may be cut by the output limit and continued.
const MAX_CONTINUATIONS: usize = 3;
/// How often the thread is compacted for one request.
const MAX_COMPACTIONS: usize = 3;

const CONTINUE: &str = "Your reply was cut off at the output limit. If it was text, go on from \
    exactly where it stopped. If it was a tool call, that call did not run: make smaller ones.";

/// The loop of the built-in assistant. It compacts a thread that outgrows the model's context.
pub struct Agent {
    options: Options,
    tools: Vec<Tool>,
}

impl Default for Agent {
    fn default() -> Self {
        Self::new()
    }
}

impl Agent {
    /// A loop with the operator's instructions and every granted tool.
    pub fn new() -> Self {
        Self { options: Options { orchestrate: true, ..Options::default() }, tools: Vec::new() }
    }

    /// Instructions that follow the operator's.
    pub fn instructions(mut self, text: impl Into<String>) -> Self {
        self.options.instructions = Some(text.into());
        self
    }

    /// Adds a component tool. In a child the host does not allow one, and it is left out.
    pub fn tool(mut self, tool: Tool) -> Self {
        self.tools.push(tool);
        self
    }

    /// Makes the answer JSON of this schema.
    pub fn schema(mut self, schema: Value) -> Self {
        self.options.schema = Some(schema.to_string());
        self
    }

    /// Runs until the model answers without calling a tool.
    pub fn run(mut self) -> Result<Answer> {
        self.offer_tools()?;
        let mut pieces = Vec::new();
        loop {
            let reply = self.complete()?;
            if !reply.calls.is_empty() {
                pieces.clear();
                self.run_calls(&reply.calls)?;
                continue;
            }
            pieces.push(reply.text);
            match reply.finish {
                Finish::Filtered => bail!("the provider's content filter ended the reply"),
                Finish::Length
                    if self.options.schema.is_some() || pieces.len() > MAX_CONTINUATIONS =>
                {
                    bail!("the reply was cut off at the output limit; raise `max_output_tokens`")
                }
                Finish::Length => conversation::note(CONTINUE),
                _ if self.options.schema.is_some() => return Ok(Answer::Json(pieces.concat())),
                _ => return Ok(Answer::Text(pieces.concat())),
            }
        }
    }

    fn offer_tools(&mut self) -> Result<()> {
        if !self.tools.is_empty() {
            let specs: Vec<_> = self.tools.iter().map(|tool| tool.spec().clone()).collect();
            match components::offer(&specs) {
                Err(Refusal::Denied(_)) => self.tools.clear(),
                other => other?,
            }
        }
        Ok(())
    }

    fn complete(&self) -> Result<Reply> {
        for _ in 0..MAX_COMPACTIONS {
            match model::complete(&self.options) {
                Err(ModelError::ContextTooLong(why)) if !compaction::shorten()? => {
                    bail!("{why}. The thread has nothing left to compact.")
                }
                Err(ModelError::ContextTooLong(_)) => {}
                other => return Ok(other?),
            }
        }
        Ok(model::complete(&self.options)?)
    }

    /// The host's calls go as one batch, so that the person is asked about them together.
    fn run_calls(&self, calls: &[ToolCall]) -> Result<()> {
        let mut granted = Vec::new();
        for call in calls {
            match (self.tools.iter().find(|tool| tool.spec().name == call.name), &call.id) {
                (Some(tool), Some(id)) => {
                    components::answer(
                        id,
                        tool.call(&call.args).as_deref().map_err(String::as_str),
                    )?;
                }
                _ => granted.push(call.clone()),
            }
        }
        if !granted.is_empty() {
            tools::finish(raw::tools::relay(&granted));
        }
        Ok(())
    }
}
