//! Serves the `model` interface: what a completion is asked with, and its record, [`Asked`].

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::context::{self, CHECK_IN, ORCHESTRATION, WRAP_UP};
use super::error::Halt;
use super::modelling::is_chosen;
use super::session::Session;
use crate::domain::{Author, Entry, Event, Message, RUN_SUBAGENT, Status, Usage};
use crate::models::{Completion, Finish};
use crate::sandbox::{ModelError, Options};
use crate::store::{Changes, Placed};
use crate::tools::Menu;

/// A completion's record. The reply of one that is not quiet is in the thread.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Asked {
    /// The end of the thread, once mail and queued messages had joined it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mail_end: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reply: Option<(Finish, Usage)>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub quiet_text: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fault: Option<Fault>,
    /// How the request ended, if it went to a remote agent and so was a write.
    #[serde(skip)]
    pub write: Option<(u32, Status)>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Fault {
    ContextTooLong(String),
    SchemaMismatch(String),
    Failed(String),
}

impl Asked {
    pub fn failed(fault: Fault) -> Self {
        Self { fault: Some(fault), ..Self::default() }
    }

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
                self.thread.advance_to(asked.mail_end.unwrap_or(0))?;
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
                self.check_tokens()?;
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

    fn check_tokens(&self) -> Result<(), Halt> {
        let cap = self.run.config().caps.tokens;
        if self.run.ledger().tokens() >= cap.into() {
            return Err(Halt::failed(format!(
                "the turn, with all that it started, reached its limit of {cap} tokens (`max_turn_tokens`)"
            )));
        }
        Ok(())
    }

    async fn continue_thread(
        &mut self,
        options: Options,
        calls_left: u32,
    ) -> Result<(Asked, Option<Arc<Entry>>), Halt> {
        self.check_tokens()?;
        let mail_end = self.deliver_mail().await?;
        let run = self.run.clone();
        let inputs = &run.record.new.inputs;
        let wrap_up = run.record.new.parent.is_some()
            && (self.thread.steps() >= inputs.step_limit || calls_left == 0);
        let delegates = run.may_delegate() && is_chosen(&options.tools, RUN_SUBAGENT);
        let as_job =
            run.record.new.job.as_ref().map(|name| context::as_job(name, &inputs.ancestry));
        let instructions = context::instructions([
            Some(inputs.instructions.as_str()),
            options.instructions.as_deref(),
            (options.orchestrate && delegates).then_some(ORCHESTRATION),
            (run.menu() == Menu::CheckIn).then_some(CHECK_IN),
            as_job.as_deref(),
            wrap_up.then_some(WRAP_UP),
        ]);
        run.emit(Event::Thinking { position: self.thread.end() });
        let (asked, reply) = match &run.equipment().remote {
            Some(remote) => self.ask_remote(remote, &instructions, wrap_up, &options).await?,
            None => {
                let note = context::application_note(&run.surface.lock());
                let messages = context::messages(&self.thread, note);
                self.ask_model(&instructions, &messages, Some(wrap_up), &options).await?
            }
        };
        let asked = Asked { mail_end, ..asked };
        let new = reply
            .map(|reply| self.thread.append(Entry::new(Author::Model, reply)))
            .transpose()?
            .flatten();
        self.commit_completion(&asked, new.iter().cloned().collect())?;
        if asked.write.is_some() {
            run.tree.pen.flush().await?;
        }
        // A reply with no calls is likely to be the final answer, which the Stop hook sees to.
        if let Some((position, _)) =
            new.as_ref().filter(|(_, entry)| !entry.message.calls().is_empty())
        {
            self.reply_to_parent(*position).await?;
        }
        Ok((asked, new.map(|(_, entry)| entry)))
    }

    fn commit_completion(&mut self, asked: &Asked, messages: Vec<Placed>) -> Result<(), Halt> {
        let (record, usage) =
            (self.journal.record(asked), asked.reply.map(|(_, usage)| usage).unwrap_or_default());
        self.store(Changes { record, usage, write: asked.write, ..self.run.changes(messages) })
    }
}
