//! The ways that a run waits. Each looks for what it waits for and records the wait in one
//! transaction, so nothing slips in between. The run then stays in memory, or is parked.

use std::time::Duration;

use rusqlite::params;
use serde_json::json;

use super::caller::Caller;
use super::db::{self, Db};
use super::waits::{self, Waits};
use super::{Approval, Awaited, Closing, Pen, Placed, Result};
use super::{approvals, climbing, ending, live, mail, messages, reports, runs};
use crate::domain::{Final, MAX_RESULT, Mail, News, RunId, ThreadId};

const ADVICE: &str = "You cannot end while jobs of yours are running. Cancel them with \
    `cancel_subagent`, or end again to go on waiting.";

/// A run that may have to wait.
#[derive(Clone)]
pub struct Waiter {
    pub run: RunId,
    pub thread: ThreadId,
    /// The time charged to it so far.
    pub elapsed: Duration,
    /// The time that its replays have taken.
    pub replayed: Duration,
    /// Whether to give it up if it has to wait.
    pub park: bool,
}

/// What came of a look.
pub enum Waited<T> {
    Over(T),
    /// This process still has the run. Its mail bell will ring, or it times out after this long.
    Here(Option<Duration>),
    Parked,
    Stopped,
}

/// What a run is parked for at once, because a person takes long.
#[derive(Clone)]
pub enum Wait {
    /// With how long each supervisor may keep them.
    Answers(Vec<Approval>, Duration),
    Client(Vec<Awaited>),
}

/// What becomes of a job that has given a final answer.
pub enum Hooked {
    Ended,
    /// It goes on with this mail.
    Mail(Vec<Placed>),
    /// It has waited long, and goes on with advice to cancel its jobs.
    Told(Vec<Placed>),
}

impl Pen {
    /// Records what the run waits for and gives it up, all at once.
    pub async fn park(&self, waiter: Waiter, wait: Wait) -> Result<Waited<()>> {
        self.attempt(waiter, Waits::Answers, None, move |db, waiter, _| {
            match wait {
                Wait::Answers(requests, patience) => {
                    requests.iter().try_for_each(|request| climbing::open(db, request, patience))
                }
                Wait::Client(calls) => {
                    calls.iter().try_for_each(|call| call.insert(db, &waiter.thread))
                }
            }
            .map(|()| None)
        })
        .await
    }

    /// Gives calls of `ask_*` their results, once all their jobs have ended.
    pub async fn await_jobs(
        &self,
        waiter: Waiter,
        callers: Vec<Caller>,
    ) -> Result<Waited<Vec<Placed>>> {
        self.attempt(waiter, Waits::Jobs, None, move |db, Waiter { run, thread, .. }, _| {
            if live::is_asking(db, run, thread)? {
                return Ok(None);
            }
            let answer = |caller: &Caller| {
                let report = reports::for_call(db, &run.child(caller.position))?;
                caller.answer(db, report.ok_or(db::Error::MISSING)?)
            };
            callers.iter().map(answer).collect::<db::Result<_>>().map(Some)
        })
        .await
    }

    /// Serves `inbox` and `wait_for_message`.
    pub async fn await_mail(
        &self,
        waiter: Waiter,
        caller: Caller,
        timeout: Duration,
    ) -> Result<Waited<Placed>> {
        self.attempt(
            waiter,
            Waits::Mail,
            Some(timeout),
            move |db, Waiter { thread, .. }, timed_out| {
                let (mail, running) =
                    (mail::take(db, thread, MAX_RESULT)?, live::jobs_of(db, thread)?);
                let more = waits::has_news(db, thread)?;
                // Nobody but the person could write to a root that has no jobs.
                let in_vain = running.is_empty() && thread.parent_call().is_none();
                if mail.is_empty() && !(more || timed_out || in_vain) {
                    return Ok(None);
                }
                db.run("UPDATE queue SET announced = TRUE WHERE thread = ?", [thread])?;
                caller
                    .say(db, Ok(json!({"mail": mail, "more": more, "running": running})))
                    .map(Some)
            },
        )
        .await
    }

    /// The Stop hook. It keeps a job's answer, and ends the job only if it has no unread mail and no
    /// running jobs. Mail joins the thread at `end`, as does advice to cancel after `patience`.
    pub async fn stop_hook(
        &self,
        waiter: Waiter,
        answer: Option<Final>,
        closing: Closing,
        end: u32,
        patience: Option<Duration>,
    ) -> Result<Waited<Hooked>> {
        self.attempt(
            waiter,
            Waits::Mail,
            patience,
            move |db, Waiter { run, thread, .. }, timed_out| {
                answer.iter().try_for_each(|answer| reports::keep(db, run, answer))?;
                let jobs = live::jobs_of(db, thread)?;
                if jobs.is_empty() && !waits::has_unread(db, thread)? {
                    return closing.apply(db).map(|()| Some(Hooked::Ended));
                }
                answer.into_iter().try_for_each(|Final { position, answer }| {
                    mail::reply(db, run, position, answer.to_string())
                })?;
                let mail = mail::deliver_now(db, thread, end)?;
                if !mail.is_empty() || !timed_out {
                    return Ok((!mail.is_empty()).then_some(Hooked::Mail(mail)));
                }
                let advice = Mail {
                    from: "host".into(),
                    news: News::Unfinished { jobs, advice: ADVICE.into() },
                };
                messages::place(db, thread, end, [advice.into_entry()])
                    .map(|told| Some(Hooked::Told(told)))
            },
        )
        .await
    }

    /// `look` is told whether the time is up, and returns `None` to wait. A wait that is taken up
    /// again keeps its first deadline.
    async fn attempt<T: Send + 'static>(
        &self,
        waiter: Waiter,
        waits: Waits,
        timeout: Option<Duration>,
        look: impl FnOnce(&Db, &Waiter, bool) -> db::Result<Option<T>> + Clone + Send + 'static,
    ) -> Result<Waited<T>> {
        const OVER: &str = "UPDATE runs SET waits = NULL, deadline = NULL, wake_at = NULL
            WHERE id = ? AND (waits IS NOT NULL OR deadline IS NOT NULL)";
        const WAIT: &str = "UPDATE runs SET waits = ?, deadline = ?, wake_at = NULL, elapsed = ?,
            replayed = ?, lease = CASE WHEN ? THEN NULL ELSE lease END WHERE id = ?";
        self.now(move |db| {
            let Waiter { run, thread, elapsed, replayed, park } = &waiter;
            if runs::is_stopped(db, run)? {
                return Ok(Waited::Stopped);
            }
            let (now, root) = (db.now(), thread.root());
            let first = db.value("SELECT deadline FROM runs WHERE id = ?", [run])?;
            let deadline = timeout.map(|timeout| first.unwrap_or(now + timeout.as_millis() as i64));
            if let Some(found) =
                look(db, &waiter, deadline.is_some_and(|deadline| deadline <= now))?
            {
                return db.run(OVER, [run]).map(|()| Waited::Over(found));
            }
            let park = *park || approvals::any_with_person(db, &root)?;
            let [elapsed, replayed] = [elapsed, replayed].map(|time| time.as_millis() as i64);
            db.run(WAIT, params![waits, deadline, elapsed, replayed, park, run])?;
            waits::review(db, thread)?;
            ending::rebalance(db, &root)?;
            let left =
                deadline.map(|deadline| Duration::from_millis((deadline - now).unsigned_abs()));
            Ok(if park { Waited::Parked } else { Waited::Here(left) })
        })
        .await
    }
}
