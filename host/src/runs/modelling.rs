//! Asks a Bot's model. [`Modelling`] is what a run remembers between requests.

use std::sync::Arc;

use super::completion::{Asked, Fault};
use super::context;
use super::error::Halt;
use super::run::Run;
use super::session::Session;
use crate::domain::{Entry, Event, Message, Schema, ToolSpec};
use crate::models::{self, Completion, Delta, Finish, Model, Request, Toolset};
use crate::sandbox::Options;

#[derive(Default)]
pub(super) struct Modelling {
    pub calls: u32,
    /// By how many tokens the provider's last count exceeded our guess.
    undercount: u64,
    /// The last set of tools that was not the Bot's usual one, and the names that chose it.
    toolset: Option<(Option<Vec<String>>, Toolset)>,
}

impl Modelling {
    pub fn forget_size(&mut self) {
        self.undercount = 0;
    }

    pub fn forget_tools(&mut self) {
        self.toolset = None;
    }
}

impl Session {
    /// `wrap_up` is `None` for a quiet completion.
    pub(super) async fn ask_model(
        &mut self,
        instructions: &str,
        messages: &[Arc<Entry>],
        wrap_up: Option<bool>,
        options: &Options,
    ) -> Result<(Asked, Option<Message>), Halt> {
        let failed = |fault| Ok((Asked::failed(fault), None));
        let (run, quiet) = (self.run.clone(), wrap_up.is_none());
        let (Some(model), Some(name)) = (&run.equipment().model, &run.bot().model) else {
            return failed(Fault::Failed(format!(
                "the Bot has no model; set `model` in [bots.{}]",
                run.record.new.bot
            )));
        };
        let schema = match options.schema.as_deref().map(Schema::parse).transpose() {
            Ok(schema) => schema,
            Err(why) => {
                return failed(Fault::Failed(format!(
                    "the Bot's schema for the reply is broken: {why}"
                )));
            }
        };
        // Some servers drop the start of a prompt that is too long, and say nothing.
        let window = run.config().models[name].context_window.map(u64::from);
        let guess = window.map_or(0, |_| context::tokens(instructions, messages));
        let tokens = guess + if quiet { 0 } else { self.guest.model.undercount };
        if let Some(window) = window.filter(|window| tokens > window - window / 8) {
            let why = format!(
                "about {tokens} tokens leave no room for a reply in the `context_window` of {window}"
            );
            return failed(Fault::ContextTooLong(why));
        }

        let request = Request {
            instructions,
            messages,
            tools: &if quiet { Toolset::default() } else { self.toolset(model, &options.tools) },
            forbid_tools: wrap_up == Some(true),
            schema: schema.as_ref().map(Schema::source),
            max_output_tokens: options.max_output_tokens,
            cache_key: if quiet { "" } else { run.record.new.thread.as_str() },
        };
        let mut on_delta = |delta: Delta| {
            if !quiet {
                relay(&run, delta);
            }
        };
        run.tree.pen.confirm().await?;
        let completed =
            run.cancel.run_until_cancelled(model.complete(request, &mut on_delta)).await;
        let Completion { message, usage, finish } = match completed.ok_or(Halt::STOPPED)? {
            Ok(completion) => completion,
            Err(models::ModelError::ContextTooLong(why)) => {
                return failed(Fault::ContextTooLong(why));
            }
            Err(models::ModelError::Failed(why)) => return failed(Fault::Failed(why)),
        };
        if !quiet {
            self.guest.model.undercount = usage.input_tokens.saturating_sub(guess);
        }
        let checked = schema
            .filter(|_| finish == Finish::Stop)
            .map_or(Ok(()), |schema| fits(&schema, &message));
        let fault = checked.err().map(Fault::SchemaMismatch);
        Ok((Asked { reply: Some((finish, usage)), fault, ..Asked::default() }, Some(message)))
    }

    fn toolset(&mut self, model: &Model, names: &Option<Vec<String>>) -> Toolset {
        let (run, own_tools) = (&self.run, &self.guest.own_tools);
        let encode = || model.toolset(&offered(run, own_tools, names));
        if names.is_none() && own_tools.is_empty() && run.surface.lock().tools.is_empty() {
            return run.equipment().toolsets[run.menu() as usize].get_or_init(encode).clone();
        }
        let last = &mut self.guest.model.toolset;
        last.take_if(|(chosen_by, _)| chosen_by != names);
        last.get_or_insert_with(|| (names.clone(), encode())).1.clone()
    }
}

/// The host's tools, the client's and the Bot's own, as far as `names` chooses them.
pub(super) fn offered(
    run: &Run,
    own_tools: &[ToolSpec],
    names: &Option<Vec<String>>,
) -> Vec<ToolSpec> {
    let (granted, surface) = (run.equipment().catalog.offered(run.menu()), run.surface.lock());
    let all = granted.map(|tool| &tool.spec).chain(&surface.tools).chain(own_tools);
    all.filter(|spec| is_chosen(names, &spec.name)).cloned().collect()
}

/// Passes a piece of the reply on to whoever is watching.
pub(super) fn relay(run: &Run, delta: Delta) {
    run.emit(match delta {
        Delta::Retry { reason, wait } => Event::Retry { reason, wait },
        Delta::Text(text) => Event::Text(text),
        Delta::Reasoning(text) => Event::Reasoning(text),
    });
}

pub(super) fn is_chosen(names: &Option<Vec<String>>, tool: &str) -> bool {
    names.as_ref().is_none_or(|names| names.iter().any(|name| name == tool))
}

fn fits(schema: &Schema, reply: &Message) -> Result<(), String> {
    let value = serde_json::from_str(&reply.text())
        .map_err(|error| format!("the model's reply is not JSON: {error}"))?;
    schema.check(&value).map_err(|why| format!("the model's reply does not fit the schema: {why}"))
}
