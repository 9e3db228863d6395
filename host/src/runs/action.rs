//! Carries out an [`Action`]'s ruling, and stores the call's one result.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use serde_json::{Map, Value, json};

use super::ruling::{Action, Need, Ruling};

use crate::domain::{
    Author, Digest, Event, NOT_RUN_STOPPED, Outcome, Part, Status, ToolCall, ToolOutput,
};
use crate::gate::{Admitted, Basis};
use crate::store::{Caller, Changes, Intent, Placed, StoreError, Write};
use crate::tools::{self, Call, Lost, Runner, Source};

/// What the results of one turn may take in memory and in the store. Images count too.
const MAX_RESULTS: usize = 256 << 20;

/// What came of an [`Action`].
pub(super) enum Performed {
    /// Its result is stored.
    Answered(Placed),
    /// It is the client's, or the run was stopped before it could start.
    Left,
    AwaitsJob(Caller),
    /// For up to this long.
    AwaitsMail(Caller, Duration),
}

impl Action<'_> {
    /// Gives the call its result and stores it, unless that has to be waited for.
    pub async fn perform(self) -> Result<Performed, StoreError> {
        let Self { run, pending, .. } = self;
        let ruling = self.ruling().await?;
        if run.cancel.is_cancelled() {
            return Ok(Performed::Left);
        }
        run.emit(Event::CallStarted { position: pending.position, call: pending.call() });
        let outcome = match ruling {
            Ruling::Client => return Ok(Performed::Left),
            Ruling::Settled(outcome) => outcome,
            Ruling::Ask(Need { rule, .. }) => needs_yes(&rule),
            Ruling::Rejoin(child) => return self.rejoin(child).await,
            Ruling::Run(call) => match &call.tool.runner {
                Runner::Subtask => return self.start_subtask(&call.args).await,
                Runner::Job(tool) => return self.use_job_tool(tool, &call.args).await,
                Runner::Suggestion => self.suggest(&call.args).await?,
                Runner::Interrupt => {
                    let payload = self.answer.and_then(|yes| yes.payload.clone());
                    Outcome::new(
                        Status::Ok,
                        payload.unwrap_or(json!({"approved": true})).to_string(),
                    )
                }
                Runner::Source { supply, own_name } if call.tool.is_write(&call.args) => {
                    return self.write(&*supply.source, own_name, &call).await;
                }
                Runner::Source { supply, own_name } => {
                    let failed =
                        |Lost(why)| Outcome::new(Status::Error, format!("The call failed: {why}."));
                    self.invoke(&*supply.source, own_name, &call, None)
                        .await?
                        .unwrap_or_else(failed)
                }
            },
        };
        self.answer_with(outcome)
    }

    pub(super) fn answer_with(&self, outcome: Outcome) -> Result<Performed, StoreError> {
        let result = self.pending.answered(Author::Host, outcome);
        self.run.save(self.run.changes(vec![result.clone()])).map(|()| Performed::Answered(result))
    }

    /// For a result that the store has added by itself.
    pub(super) fn answered(&self, result: Placed) -> Performed {
        self.run.announce(std::slice::from_ref(&result));
        Performed::Answered(result)
    }

    pub(super) fn caller(&self) -> Caller {
        let (new, ToolCall { id, name, .. }) = (&self.run.record.new, self.pending.call());
        let call = ToolCall { id: id.clone(), name: name.clone(), args: String::new() };
        Caller {
            run: new.id.clone(),
            turn: new.turn.clone(),
            thread: new.thread.clone(),
            position: self.pending.position,
            call,
        }
    }

    async fn suggest(&self, args: &Map<String, Value>) -> Result<Outcome, StoreError> {
        let [title, prompt] =
            ["title", "prompt"].map(|key| args[key].as_str().unwrap_or_default().trim());
        let (run, position) = (self.run, self.pending.position);
        Ok(
            if !(1..=200).contains(&title.chars().count()) || !(1..=20_000).contains(&prompt.len())
            {
                Outcome::new(
                    Status::Error,
                    "Give a title of up to 200 characters and a prompt of up to 20 KB.",
                )
            } else if run.tree.pen.suggest(&run.record.new, position, title, prompt).await? {
                Outcome::new(Status::Ok, "The user will see the suggestion.")
            } else {
                Outcome::new(Status::Error, "A check-in may leave 5 suggestions at most.")
            },
        )
    }

    /// The intent is on disk before the tool starts, and the result before anything else does.
    async fn write(
        &self,
        source: &dyn Source,
        own_name: &str,
        call: &Admitted<'_>,
    ) -> Result<Performed, StoreError> {
        let (run, position, identity) = (self.run, self.pending.position, call.identity());
        let tool = call.tool.spec.name.clone();
        let intent = Write {
            run: run.id().clone(),
            position,
            tool,
            call: identity,
            status: Status::Unknown,
        };
        let unasked_in = self.answer.is_none().then(|| run.record.new.turn.clone());
        match run.tree.pen.begin_write(intent.clone(), unasked_in, call.tool.idempotent).await? {
            Intent::Recorded => {}
            Intent::Stopped => run.cancel.cancel(),
            Intent::Repeats(other) => {
                run.ledger().note(other);
                return self.answer_with(match run.ledger().was_cut_off(run.id(), position) {
                    true => Outcome::unknown("the process that ran it died"),
                    false => needs_yes(&Basis::RepeatsUnknown.to_string()),
                });
            }
        }
        let outcome = if run.cancel.is_cancelled() && !run.ledger().was_cut_off(run.id(), position)
        {
            Outcome::new(Status::Error, NOT_RUN_STOPPED)
        } else {
            // The same at every try, and for no other call.
            let key = call.tool.idempotent.then(|| {
                format!("{:.32}", Digest::of(format!("{}-{position}", run.id())).to_string())
            });
            self.invoke(source, own_name, call, key.as_deref())
                .await?
                .unwrap_or_else(|Lost(why)| Outcome::unknown(&why))
        };
        let status = outcome.status;
        run.ledger().note(Write { status, ..intent });
        let result = self.pending.answered(Author::Host, outcome);
        run.save(Changes { write: Some((position, status)), ..run.changes(vec![result.clone()]) })?;
        run.tree.pen.flush().await.map(|()| Performed::Answered(result))
    }

    async fn invoke(
        &self,
        source: &dyn Source,
        own_name: &str,
        call: &Admitted<'_>,
        key: Option<&str>,
    ) -> Result<Result<Outcome, Lost>, StoreError> {
        self.run.tree.pen.confirm().await?;
        let config = self.run.config();
        let timed = tokio::time::timeout(
            config.tool_timeout,
            source.call(Call { tool: own_name, args: &call.args, key }),
        );
        Ok(match self.run.cancel.run_until_cancelled(timed).await {
            Some(Ok(Ok(mut output))) => {
                output.parts = tools::tidy(output.parts, &config.secrets);
                Ok(self.within_budget(output).into())
            }
            Some(Ok(Err(Lost(why)))) => {
                let why = config.secrets.mask(why);
                Err(Lost(format!("{:.4000}", why.trim_end_matches('.'))))
            }
            Some(Err(_)) => {
                let limit = humantime::format_duration(config.tool_timeout);
                Err(Lost(format!("the tool did not answer within {limit} (`tool_timeout`)")))
            }
            None => Err(Lost("the run ended while it was in flight".into())),
        })
    }

    fn within_budget(&self, mut output: ToolOutput) -> ToolOutput {
        let size = output.parts.iter().map(Part::size).sum();
        if self.run.tree.result_bytes.fetch_add(size, Relaxed) + size > MAX_RESULTS && size > 1000 {
            output.parts =
                vec![Part::text("[left out: this turn's results are over their limit of 256 MiB]")];
        }
        output
    }
}

fn needs_yes(rule: &str) -> Outcome {
    Outcome::new(
        Status::Denied,
        format!("Not run: it now needs a yes ({rule}). Call it again to ask."),
    )
}
