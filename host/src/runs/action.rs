//! Carries out an [`Action`]'s ruling, and stores the call's one result.

use std::sync::atomic::Ordering::Relaxed;

use serde_json::{Map, Value, json};

use super::ruling::{Action, Need, Ruling};
use super::subtask;
use crate::domain::{Author, Event, Outcome, Part, Status, ToolOutput};
use crate::gate::Admitted;
use crate::store::{Changes, Placed, StoreError, Write};
use crate::tools::{self, Lost, Runner, Source};

/// What the results of one turn may take in memory and in the store. Images count too.
const MAX_RESULTS: usize = 256 << 20;

impl Action<'_> {
    /// Gives the call its result and stores it. Returns `None` if the call is the client's, or the
    /// run was stopped before it could start.
    pub async fn perform(self) -> Result<Option<Placed>, StoreError> {
        let Self { run, pending, .. } = self;
        let ruling = self.ruling().await?;
        if run.cancel.is_cancelled() {
            return Ok(None);
        }
        run.emit(Event::CallStarted { position: pending.position, call: pending.call() });
        let outcome = match ruling {
            Ruling::Client => return Ok(None),
            Ruling::Settled(outcome) => outcome,
            Ruling::Ask(Need { rule, .. }) => {
                let why = format!("Not run: it now needs a yes ({rule}). Call it again to ask.");
                Outcome::new(Status::Denied, why)
            }
            Ruling::Rejoin => subtask::rejoin(run, pending.position).await?,
            Ruling::Run(call) => match &call.tool.runner {
                Runner::Subtask => {
                    subtask::start(run, pending.position, &call.args, self.subtasks).await?
                }
                Runner::Suggestion => self.suggest(&call.args).await?,
                Runner::Interrupt => {
                    let payload = self.answer.and_then(|yes| yes.payload.clone());
                    Outcome::new(
                        Status::Ok,
                        payload.unwrap_or(json!({"approved": true})).to_string(),
                    )
                }
                Runner::Source { supply, own_name } if call.tool.is_write(&call.args) => {
                    return self.write(&*supply.source, own_name, &call).await.map(Some);
                }
                Runner::Source { supply, own_name } => {
                    let failed =
                        |Lost(why)| Outcome::new(Status::Error, format!("The call failed: {why}."));
                    self.invoke(&*supply.source, own_name, &call).await.unwrap_or_else(failed)
                }
            },
        };
        let result = pending.answered(Author::Host, outcome);
        run.save(run.changes(vec![result.clone()]))?;
        Ok(Some(result))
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
    ) -> Result<Placed, StoreError> {
        let (run, position, identity) = (self.run, self.pending.position, call.identity());
        let tool = call.tool.spec.name.clone();
        let intent = Write {
            run: run.id().clone(),
            position,
            tool,
            call: identity,
            status: Status::Unknown,
        };
        if !run.tree.pen.begin_write(intent).await? {
            run.cancel.cancel();
        }
        let key = (run.id().clone(), position);
        let outcome = if run.cancel.is_cancelled() && !run.tree.unknown.lock().contains_key(&key) {
            Outcome::new(Status::Error, "Not run: the run was stopped.")
        } else {
            self.invoke(source, own_name, call)
                .await
                .unwrap_or_else(|Lost(why)| Outcome::unknown(&why))
        };
        let status = outcome.status;
        match status {
            Status::Unknown => run.tree.unknown.lock().insert(key, identity),
            _ => run.tree.unknown.lock().remove(&key),
        };
        let result = self.pending.answered(Author::Host, outcome);
        run.save(Changes { write: Some((position, status)), ..run.changes(vec![result.clone()]) })?;
        run.tree.pen.flush().await.map(|()| result)
    }

    async fn invoke(
        &self,
        source: &dyn Source,
        own_name: &str,
        call: &Admitted<'_>,
    ) -> Result<Outcome, Lost> {
        let config = self.run.config();
        let timed = tokio::time::timeout(config.tool_timeout, source.call(own_name, &call.args));
        match self.run.cancel.run_until_cancelled(timed).await {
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
        }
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
