//! Drives one run: starts its sandbox, passes the guest's calls to the session, and records its end.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use serde_json::Value;

use super::error::{DIVERGED, Halt};
use super::run::Run;
use super::session::Session;
use crate::domain::{Answer, Author, Ending, Entry, Event, Message, Part, RUN_SUBAGENT};
use crate::sandbox::{Call, Role, Running, Start, Step};
use crate::store::{Placed, StoreError};

/// How long a run keeps its sandbox while it waits for children.
const KEEP_SANDBOX: Duration = Duration::from_secs(2);
/// How much of a Bot's own error is kept.
const MAX_ERROR: usize = 8000;

type Guest = Running<Result<Answer, String>>;

/// A run that has ended.
pub(super) struct Finished {
    pub ending: Ending,
    pub steps: u32,
}

/// Returns `None` if the run is parked. One that has just begun brings its `history`.
pub(super) fn drive(
    run: Arc<Run>,
    history: Option<Vec<Placed>>,
) -> BoxFuture<'static, Result<Option<Finished>, StoreError>> {
    Box::pin(async move {
        run.emit(run.record.new.started());
        let (mut session, mut log) = (Session::open(run.clone(), history).await?, String::new());
        let ending = match within_time_limit(&run, play(&mut session, &mut log)).await {
            Halt::End(ending) => ending,
            Halt::Parked => return Ok(None),
            Halt::Store(error) => return Err(error),
        };
        end(session, ending, log).await.map(Some)
    })
}

/// At the limit the work is cancelled and not dropped, so that calls in flight get their results.
async fn within_time_limit(run: &Run, work: impl Future<Output = Halt>) -> Halt {
    let (mut work, (limit, key)) = (pin!(work), run.time_limit());
    tokio::select! {
        biased;
        halt = &mut work => return halt,
        () = run.clock.reaches(limit) => run.cancel.cancel(),
    }
    match work.await {
        Halt::End(Ending::Stopped) => Halt::failed(format!(
            "the run passed its time limit of {} (`{key}`)",
            humantime::format_duration(limit)
        )),
        other => other,
    }
}

/// Plays the run in one sandbox after another, until it halts.
async fn play(session: &mut Session, log: &mut String) -> Halt {
    let run = session.run.clone();
    let mut sandbox: Option<Guest> = None;
    let halt = loop {
        let guest = match &mut sandbox {
            Some(guest) => guest,
            None => match start(session).await {
                Some(guest) => sandbox.insert(guest),
                None => break Halt::STOPPED,
            },
        };
        let replaying = session.journal.is_replaying();
        run.clock.set_running(!replaying);
        guest.set_time(session.journal.time(), replaying);
        let served = match run.cancel.run_until_cancelled(guest.next()).await {
            None => Err(Halt::STOPPED),
            Some(Step::Call(call)) => serve(session, call, &mut sandbox).await,
            Some(Step::Crashed(why)) => Err(Halt::failed(format!("the Bot failed: {why}"))),
            Some(Step::Returned(_)) if replaying => Err(Halt::diverged()),
            Some(Step::Returned(Ok(answer))) => Err(Halt::End(Ending::Done(answer))),
            Some(Step::Returned(Err(why))) => Err(Halt::failed(format!("{why:.MAX_ERROR$}"))),
        };
        if let Err(halt) = served {
            break halt;
        }
    };
    *log = sandbox.map(|guest| guest.log()).unwrap_or_default();
    halt
}

/// A fresh sandbox, at the start of the journal. `None` if the run is stopped first.
async fn start(session: &mut Session) -> Option<Guest> {
    session.rewind();
    let run = &session.run;
    let (parts, inputs) = (&run.tree.parts, &run.record.new.inputs);
    run.clock.set_running(false);
    let slot = run.cancel.run_until_cancelled(parts.sandboxes.slot()).await?;
    let start = Start {
        role: run.role(),
        limits: run.bot().limits,
        seed: inputs.seed,
        input: inputs
            .task
            .as_ref()
            .map_or_else(|| session.thread.input(), |task| vec![Part::text(task)]),
        wanted: inputs.wanted.clone(),
        instructions: inputs.instructions.clone(),
        settings: inputs.settings.to_string(),
    };
    Some(parts.sandboxes.start(slot, &parts.component, start))
}

/// A parent gives up its sandbox while it waits, so that it can never starve its children of one.
async fn serve(session: &mut Session, call: Call, sandbox: &mut Option<Guest>) -> Result<(), Halt> {
    let may_start_children = match &call {
        Call::Batch(calls, ..) => calls.iter().any(|call| call.name == RUN_SUBAGENT),
        other => matches!(other, Call::Ask(..)),
    };
    if !may_start_children || session.journal.is_replaying() {
        return session.serve(call).await;
    }
    let patience =
        if session.run.tree.parts.sandboxes.is_full() { Duration::ZERO } else { KEEP_SANDBOX };
    let mut serving = pin!(session.serve(call));
    if let Ok(served) = tokio::time::timeout(patience, &mut serving).await {
        return served;
    }
    *sandbox = None;
    serving.await
}

async fn end(
    mut session: Session,
    mut ending: Ending,
    log: String,
) -> Result<Finished, StoreError> {
    let (run, thread) = (&session.run, &mut session.thread);
    let mut last = Vec::new();
    if let Ending::Done(answer) = &ending {
        let text = answer.to_string();
        if !text.is_empty() && !thread.last_words().is_some_and(|said| repeats(answer, said)) {
            match thread.append(Entry::new(Author::Bot, Message::assistant(text, Vec::new()))) {
                Ok(new) => last.extend(new),
                Err(_) => ending = Ending::Failed(DIVERGED.into()),
            }
        }
    }
    run.tree.pen.end(run.changes(last.clone()), ending.clone(), log, thread.is_tidy())?;
    if run.role() != Role::Subtask {
        run.tree.pen.flush().await?;
    }
    run.announce(&last);
    run.emit(Event::Ended(&ending));
    Ok(Finished { ending, steps: thread.steps() })
}

/// Whether the thread has `answer` already, because it is, or ends in, what was `said` last.
fn repeats(answer: &Answer, said: &str) -> bool {
    match answer {
        Answer::Text(text) => !said.is_empty() && text.ends_with(said),
        Answer::Json(value) => serde_json::from_str::<Value>(said).is_ok_and(|said| said == *value),
    }
}
