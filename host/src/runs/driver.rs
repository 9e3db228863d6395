//! Drives one run: starts its sandbox, passes the guest's calls to the session, and records its end.

use std::pin::pin;
use std::sync::Arc;

use futures_util::future::BoxFuture;

use super::error::{DIVERGED, Halt};
use super::run::Run;
use super::session::Session;
use crate::domain::{Answer, Ending, Event, RUN_SUBAGENT};
use crate::sandbox::{Call, Role, Running, Start, Step};
use crate::store::{Bell, Closing, Placed, StoreError};

/// How much of what a job printed in earlier sandboxes is kept.
const MAX_EARLIER_LOG: usize = 64 << 10;
/// How much of a Bot's own error is kept.
const MAX_ERROR: usize = 8000;

type Guest = Running<Result<Answer, String>>;

/// A run that has ended.
pub(super) struct Finished {
    pub ending: Ending,
    pub steps: u32,
    /// Its root session has nothing left to do.
    pub was_last: bool,
}

/// Returns `None` if the run is parked. One that has just begun brings its `history`, and any but a
/// subtask the bell for its `mail`.
pub(super) fn drive(
    run: Arc<Run>,
    history: Option<Vec<Placed>>,
    mail: Option<Bell>,
) -> BoxFuture<'static, Result<Option<Finished>, StoreError>> {
    Box::pin(async move {
        run.emit(Event::Started(&run.record.new.who()));
        let (mut session, mut log) =
            (Session::open(run.clone(), history, mail).await?, String::new());
        let halt = within_time_limit(&run, pin!(play(&mut session, &mut log))).await;
        let ending = match halt {
            Halt::End(ending) => ending,
            Halt::Closed(ending) => {
                run.emit(Event::Ended(&ending));
                return Ok(Some(Finished {
                    ending,
                    steps: session.thread.steps(),
                    was_last: false,
                }));
            }
            Halt::Parked => return Ok(None),
            Halt::Store(error) => return Err(error),
        };
        end(session, ending, log).await.map(Some)
    })
}

/// At the limit the work is cancelled and not dropped, so that calls in flight get their results.
async fn within_time_limit(run: &Run, mut work: impl Future<Output = Halt> + Unpin) -> Halt {
    let (limit, _) = run.time_limit();
    tokio::select! {
        biased;
        halt = &mut work => return halt,
        () = run.clock.reaches(limit) => run.cancel.cancel(),
    }
    match work.await {
        Halt::End(Ending::Stopped) => over_time(run, "the run"),
        other => other,
    }
}

fn over_time(run: &Run, what: &str) -> Halt {
    let (limit, key) = run.time_limit();
    Halt::failed(format!(
        "{what} passed its time limit of {} (`{key}`)",
        humantime::format_duration(limit)
    ))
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
        run.replays.set_running(replaying);
        let step = run.cancel.run_until_cancelled(guest.next()).await;
        run.replays.set_running(false);
        let served = match step {
            None => Err(Halt::STOPPED),
            _ if replaying && run.replays.elapsed() > run.time_limit().0 => {
                Err(over_time(&run, "the run's replaying"))
            }
            Some(Step::Call(call)) => serve(session, call, &mut sandbox).await.inspect(|()| {
                if sandbox.is_none() {
                    session.rewind();
                    log.clear();
                }
            }),
            Some(Step::Crashed(why)) => Err(Halt::failed(format!("the Bot failed: {why}"))),
            Some(Step::Returned(Ok(answer))) if run.role() == Role::Job => {
                log.drain(..log.floor_char_boundary(log.len().saturating_sub(MAX_EARLIER_LOG)));
                log.extend(sandbox.take().map(|guest| guest.log()));
                session.stop_hook(answer, log).await
            }
            Some(Step::Returned(_)) if replaying => Err(Halt::diverged()),
            Some(Step::Returned(Ok(answer))) => Err(Halt::End(Ending::Done(answer))),
            Some(Step::Returned(Err(why))) => Err(Halt::failed(format!("{why:.MAX_ERROR$}"))),
        };
        if let Err(halt) = served {
            break halt;
        }
    };
    log.extend(sandbox.map(|guest| guest.log()));
    halt
}

/// A fresh sandbox, for the input that the session has got to. `None` if the run is stopped first.
async fn start(session: &mut Session) -> Option<Guest> {
    let run = &session.run;
    let (parts, inputs) = (&run.tree.parts, &run.record.new.inputs);
    run.clock.set_running(false);
    let slot = run.cancel.run_until_cancelled(parts.host.sandboxes.slot()).await?;
    let (input, mail) = session.input();
    let start = Start {
        role: run.role(),
        limits: run.bot().limits,
        seed: inputs.seed.map(|word| word ^ u64::from(session.journal.sequence())),
        input,
        mail,
        job: run.record.new.job.clone(),
        wanted: inputs.wanted.clone(),
        instructions: inputs.instructions.clone(),
        settings: inputs.settings.to_string(),
    };
    Some(parts.host.sandboxes.start(slot, &parts.component, start))
}

/// A parent gives up its sandbox while it waits for subtasks, so that it can never starve them of one.
async fn serve(session: &mut Session, call: Call, sandbox: &mut Option<Guest>) -> Result<(), Halt> {
    let may_start_children = match &call {
        Call::Batch(calls, ..) => calls.iter().any(|call| call.name == RUN_SUBAGENT),
        other => matches!(other, Call::Ask(..)),
    };
    if !may_start_children || session.journal.is_replaying() {
        return session.serve(call).await;
    }
    let patience = session.patience();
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
        match thread.add_answer(answer) {
            Ok(new) => last.extend(new),
            Err(_) => ending = Ending::Failed(DIVERGED.into()),
        }
    }
    let closing = Closing {
        last: run.changes(last.clone()),
        ending: ending.clone(),
        log,
        tidy: thread.is_tidy(),
    };
    let was_last = match run.role() {
        Role::Subtask => run.tree.pen.end_subtask(closing).map(|()| false)?,
        _ => run.tree.pen.end(closing).await?,
    };
    run.announce(&last);
    run.emit(Event::Ended(&ending));
    Ok(Finished { ending, steps: thread.steps(), was_last })
}
