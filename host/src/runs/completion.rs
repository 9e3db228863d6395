//! Serves the `model` interface. [`Modelling`] is what a run remembers between completions.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::context::{self, ORCHESTRATION, WRAP_UP};
use super::error::Halt;
use super::session::Session;
use crate::domain::{Author, Entry, Event, Message, RUN_SUBAGENT, Schema, Usage};
use crate::models::{self, Completion, Delta, Finish, Model, Request, Toolset};
use crate::sandbox::{ModelError, Options, Role};
use crate::store::Changes;

#[derive(Default)]
pub(super) struct Modelling {
    calls: u32,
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

/// A completion's record. The reply of one that is not quiet is in the thread.
#[derive(Serialize, Deserialize)]
struct Asked {
    /// The end of the thread, once queued messages had joined it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    mail_end: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    reply: Option<(Finish, Usage)>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    quiet_text: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    fault: Option<Fault>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Fault {
    ContextTooLong(String),
    SchemaMismatch(String),
    Failed(String),
}

impl Asked {
    fn for_guest(self, message: Message) -> Result<Result<Completion, ModelError>, Halt> {
        Ok(match (self.fault, self.reply) {
            (Some(Fault::ContextTooLong(why)), _) => Err(ModelError::ContextTooLong(why)),
            (Some(Fault::SchemaMismatch(why)), _) => Err(ModelError::SchemaMismatch(why)),
            (Some(Fault::Failed(why)), _) => Err(ModelError::Failed(why)),
            (None, Some((finish, usage))) => Ok(Completion { message, usage, finish }),
            (None, None) => return Err(Halt::diverged()),
        })
    }
}

impl Session {
    pub(super) async fn complete(
        &mut self,
        options: Options,
    ) -> Result<Result<Completion, ModelError>, Halt> {
        let calls_left = self.count_model_call()?;
        let unanswered = self.thread.close_all();
        if !unanswered.is_empty() {
            self.store(self.run.changes(unanswered))?;
        }
        let (asked, reply) = match self.journal.replayed::<Asked>()? {
            Some(asked) => {
                while Some(self.thread.end()) < asked.mail_end {
                    self.thread.advance()?;
                }
                let reply = asked.reply.map(|_| self.thread.advance()).transpose()?;
                (asked, reply)
            }
            None => self.continue_thread(options, calls_left).await?,
        };
        let for_guest = |entry: Arc<Entry>| {
            Message::assistant(entry.message.text(), entry.message.calls().into())
        };
        asked.for_guest(reply.map_or_else(|| Message::user(""), for_guest))
    }

    pub(super) async fn complete_quietly(
        &mut self,
        messages: Vec<Message>,
        options: Options,
    ) -> Result<Result<Completion, ModelError>, Halt> {
        self.count_model_call()?;
        let mut asked = match self.journal.replayed::<Asked>()? {
            Some(asked) => asked,
            None => {
                let entry = |message| Arc::new(Entry::new(Author::Bot, message));
                let messages: Vec<_> = messages.into_iter().map(entry).collect();
                let instructions = options.instructions.as_deref().unwrap_or_default();
                let (mut asked, reply) =
                    self.ask_model(instructions, &messages, None, &options).await?;
                asked.quiet_text = reply.map(|reply| reply.text().into_owned());
                self.commit_completion(&asked, Vec::new()).map(|()| asked)?
            }
        };
        let text = asked.quiet_text.take().unwrap_or_default();
        asked.for_guest(Message::assistant(text, Vec::new()))
    }

    /// A Bot that calls no tool must not be able to spend for ever. Returns how many calls are left.
    fn count_model_call(&mut self) -> Result<u32, Halt> {
        let limit = self.run.record.new.inputs.step_limit.saturating_mul(2).saturating_add(20);
        self.guest.model.calls += 1;
        limit.checked_sub(self.guest.model.calls).ok_or_else(|| {
            Halt::failed(format!(
                "the Bot reached its limit of {limit} model calls, which grows with `limits.steps`"
            ))
        })
    }

    async fn continue_thread(
        &mut self,
        options: Options,
        calls_left: u32,
    ) -> Result<(Asked, Option<Arc<Entry>>), Halt> {
        let mail_end = self.deliver_mail().await?;
        let run = self.run.clone();
        let inputs = &run.record.new.inputs;
        let wrap_up = run.role() == Role::Subtask
            && (self.thread.steps() >= inputs.step_limit || calls_left == 0);
        let delegates = run.may_delegate() && is_chosen(&options.tools, RUN_SUBAGENT);
        let instructions = context::instructions([
            Some(inputs.instructions.as_str()),
            options.instructions.as_deref(),
            (options.orchestrate && delegates).then_some(ORCHESTRATION),
            wrap_up.then_some(WRAP_UP),
        ]);
        let messages = context::messages(&self.thread);
        run.emit(Event::Thinking);
        let (asked, reply) =
            self.ask_model(&instructions, &messages, Some(wrap_up), &options).await?;
        let asked = Asked { mail_end, ..asked };
        let new = reply
            .map(|reply| self.thread.append(Entry::new(Author::Model, reply)))
            .transpose()?
            .flatten();
        self.commit_completion(&asked, new.iter().cloned().collect())?;
        Ok((asked, new.map(|(_, entry)| entry)))
    }

    /// Adds what the person has sent meanwhile. Returns the new end, if there was any.
    async fn deliver_mail(&mut self) -> Result<Option<u32>, Halt> {
        let (before, id) = (self.thread.end(), self.run.record.new.thread.clone());
        let mut look = self.run.role() == Role::Top && self.mail.borrow_and_update().has_changed();
        loop {
            // Some may have been delivered just before a crash.
            while self
                .thread
                .stored(self.thread.end())
                .is_some_and(|next| next.author == Author::Person)
            {
                self.thread.advance()?;
            }
            if !std::mem::take(&mut look) || self.run.store().queued(&id).await?.is_empty() {
                return Ok(Some(self.thread.end()).filter(|&end| end != before));
            }
            self.thread.keep(self.run.tree.pen.deliver_queue(&id, self.thread.end()).await?);
        }
    }

    /// `wrap_up` is `None` for a quiet completion.
    async fn ask_model(
        &mut self,
        instructions: &str,
        messages: &[Arc<Entry>],
        wrap_up: Option<bool>,
        options: &Options,
    ) -> Result<(Asked, Option<Message>), Halt> {
        let failed = |fault| {
            Ok((Asked { mail_end: None, reply: None, quiet_text: None, fault: Some(fault) }, None))
        };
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
        let mut on_delta = |delta: Delta| match delta {
            Delta::Retry { reason, wait } => run.emit(Event::Retry { reason, wait }),
            _ if quiet => {}
            Delta::Text(text) => run.emit(Event::Text(text)),
            Delta::Reasoning(text) => run.emit(Event::Reasoning(text)),
        };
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
        Ok((
            Asked { mail_end: None, reply: Some((finish, usage)), quiet_text: None, fault },
            Some(message),
        ))
    }

    fn commit_completion(
        &mut self,
        asked: &Asked,
        messages: Vec<crate::store::Placed>,
    ) -> Result<(), Halt> {
        let (record, usage) =
            (self.journal.record(asked), asked.reply.map(|(_, usage)| usage).unwrap_or_default());
        self.store(Changes { record, usage, ..self.run.changes(messages) })
    }

    fn toolset(&mut self, model: &Model, names: &Option<Vec<String>>) -> Toolset {
        let (equipment, may_delegate) = (self.run.equipment(), self.run.may_delegate());
        let own_tools = &self.guest.own_tools;
        let encode = || {
            let all =
                equipment.catalog.offered(may_delegate).map(|tool| &tool.spec).chain(own_tools);
            model.toolset(all.filter(|spec| is_chosen(names, &spec.name)))
        };
        if names.is_none() && own_tools.is_empty() {
            return equipment.toolsets[usize::from(may_delegate)].get_or_init(encode).clone();
        }
        let last = &mut self.guest.model.toolset;
        last.take_if(|(chosen_by, _)| chosen_by != names);
        last.get_or_insert_with(|| (names.clone(), encode())).1.clone()
    }
}

fn is_chosen(names: &Option<Vec<String>>, tool: &str) -> bool {
    names.as_ref().is_none_or(|names| names.iter().any(|name| name == tool))
}

fn fits(schema: &Schema, reply: &Message) -> Result<(), String> {
    let value = serde_json::from_str(&reply.text())
        .map_err(|error| format!("the model's reply is not JSON: {error}"))?;
    schema.check(&value).map_err(|why| format!("the model's reply does not fit the schema: {why}"))
}
