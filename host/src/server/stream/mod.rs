//! [`Stream`]: one client's AG-UI events, from a run's task to the socket.
//!
//! A run never waits for a client. Events are written to a buffer, which the connection takes whole
//! whenever it can, and a client that falls too far behind loses its stream and nothing else.

mod budget;
mod closing;
mod translator;
mod wire;

use std::convert::Infallible;
use std::pin::Pin;
use std::sync::{Arc, Weak};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use http::header::{CACHE_CONTROL, CONTENT_TYPE, HeaderName};
use parking_lot::{Mutex, MutexGuard};
use tokio::time::{Instant, Sleep, sleep};
use tokio_util::sync::CancellationToken;

use super::metrics::Metrics;
use crate::agui;
use crate::domain::{Event, Observer, RunId, ThreadId};
pub(super) use budget::Budget;
use budget::Debtor;
pub(super) use closing::Rest;
pub(super) use translator::Identity;
use translator::Translator;

/// After a write, events gather for this long. A write for each token would cost more than the run.
const PACE: Duration = Duration::from_millis(15);
/// How far one client may fall behind.
const MAX_BACKLOG: usize = 8 << 20;
/// The [`Budget`] leaves a backlog of this size alone.
const SMALL_BACKLOG: usize = 64 << 10;
/// The connection keeps what it has been given, so it is given little at a time.
const MAX_CHUNK: usize = 128 << 10;

pub(super) struct Stream {
    state: Mutex<State>,
    this: Weak<Self>,
    metrics: Arc<Metrics>,
    budget: Arc<Budget>,
    pub thread: ThreadId,
    /// The `runId` that its client chose.
    pub run_id: String,
    /// Cancelled when the client has gone.
    pub closed: CancellationToken,
}

struct State {
    translator: Translator,
    reader: Option<Waker>,
    /// The backlog as the gauge has it.
    counted: usize,
    /// What snapshots have added to the backlog, which is no fault of the client's.
    excused: usize,
    /// The terminal event is written.
    finished: bool,
    /// It was the server that ended it, for being read too slowly.
    cut_off: bool,
    /// When the client last took something, or had nothing to take.
    progressed: Instant,
    known_to_budget: bool,
    /// The connection waits for `PACE` to pass.
    pausing: bool,
    /// The start of the stream and the model's first token do not wait for that.
    hurry: bool,
    heard_model: bool,
}

impl Stream {
    /// A stream that gathers events, and sends none until it is opened.
    pub fn new(identity: Identity, metrics: Arc<Metrics>, budget: Arc<Budget>) -> Arc<Self> {
        metrics.streams.inc();
        let (thread, run_id) = (identity.thread.clone(), identity.run_id.clone());
        let state = State {
            translator: Translator::new(identity),
            reader: None,
            counted: 0,
            excused: 0,
            finished: false,
            cut_off: false,
            progressed: Instant::now(),
            known_to_budget: false,
            pausing: false,
            hurry: true,
            heard_model: false,
        };
        Arc::new_cyclic(|this| Self {
            state: Mutex::new(state),
            this: this.clone(),
            metrics,
            budget,
            thread,
            run_id,
            closed: CancellationToken::new(),
        })
    }

    /// Puts `RUN_STARTED` and any `snapshot` before the events gathered so far, and gives the response.
    pub fn open(self: &Arc<Self>, snapshot: Option<Vec<agui::Message>>) -> Response {
        let mut state = self.state.lock();
        state.translator.open(snapshot);
        state.excused = state.translator.wire.len();
        self.charge(state);

        let (stream, gone) = (self.clone(), self.closed.clone().drop_guard());
        let mut pause = Box::pin(sleep(Duration::ZERO));
        let chunks = futures_util::stream::poll_fn(move |context| {
            let _held_until_the_body_is_dropped = &gone;
            stream.next_chunk(pause.as_mut(), context).map(|chunk| chunk.map(Ok::<_, Infallible>))
        });
        let headers = [
            (CONTENT_TYPE, "text/event-stream"),
            (CACHE_CONTROL, "no-store"),
            (HeaderName::from_static("x-accel-buffering"), "no"),
        ];
        (headers, Body::from_stream(chunks)).into_response()
    }

    /// Whether the client has been told something that only a snapshot can put right.
    pub fn needs_snapshot(&self) -> bool {
        self.state.lock().translator.is_astray
    }

    /// Whether its client has left of its own accord.
    pub fn is_abandoned(&self) -> bool {
        self.closed.is_cancelled() && !self.state.lock().cut_off
    }

    /// Has calls of these tools wait for the end of the stream, like those that its client declared.
    pub fn hold_back(&self, tools: impl Iterator<Item = String>) {
        self.state.lock().translator.identity.client_tools.extend(tools);
    }

    /// Writes the terminal event, unless there is one already.
    pub fn finish(&self, rest: &Rest, snapshot: Option<Vec<agui::Message>>) {
        let mut state = self.state.lock();
        if !std::mem::replace(&mut state.finished, true) {
            state.translator.close(rest, snapshot);
            self.charge(state);
        }
    }

    /// Writes a comment, so that proxies do not take a quiet stream for a dead one.
    pub fn keep_alive(&self) {
        let mut state = self.state.lock();
        if !state.finished && state.counted == 0 {
            state.translator.wire.comment();
            self.settle(&mut state);
        }
    }

    fn next_chunk(&self, mut pause: Pin<&mut Sleep>, context: &mut Context) -> Poll<Option<Bytes>> {
        let mut state = self.state.lock();
        state.pausing = !state.is_urgent() && pause.as_mut().poll(context).is_pending();
        if state.pausing || state.counted == 0 && !state.finished {
            state.reader = Some(context.waker().clone());
            return Poll::Pending;
        }
        let chunk = state.translator.wire.take(MAX_CHUNK);
        (state.excused, state.reader, state.hurry) =
            (state.excused.saturating_sub(chunk.len()), None, false);
        self.settle(&mut state);
        state.progressed = Instant::now();
        pause.reset(state.progressed + PACE);
        Poll::Ready(Some(chunk).filter(|chunk| !chunk.is_empty()))
    }

    /// Accounts for what has been written. Other streams may have to make room for it.
    fn charge(&self, mut state: MutexGuard<State>) {
        if state.counted == 0 {
            state.progressed = Instant::now();
        }
        self.settle(&mut state);
        if state.counted > SMALL_BACKLOG {
            let is_new = !std::mem::replace(&mut state.known_to_budget, true);
            drop(state);
            if is_new {
                self.budget.enlist(self.this.clone());
            }
            self.budget.enforce();
        }
    }

    /// Brings the gauge up to date, and wakes the connection if it has something to send now.
    fn settle(&self, state: &mut State) {
        let backlog = state.translator.wire.len();
        let grown = backlog as i64 - std::mem::replace(&mut state.counted, backlog) as i64;
        self.budget.used.inc_by(grown);
        if state.is_urgent() || grown > 0 && !state.pausing {
            state.reader.take().into_iter().for_each(Waker::wake);
        }
    }
}

impl State {
    fn cut_off(&mut self) {
        (self.finished, self.cut_off) = (true, true);
        self.translator.cut_off();
    }

    fn is_urgent(&self) -> bool {
        self.finished || self.hurry || self.counted >= SMALL_BACKLOG / 2
    }
}

impl Observer for Stream {
    fn event(&self, run: &RunId, event: Event<'_>) {
        let mut state = self.state.lock();
        if state.finished {
            return;
        }
        if state.counted > MAX_BACKLOG + state.excused {
            state.cut_off();
        } else {
            state.translator.translate(run, event);
            if matches!(event, Event::Text(_) | Event::Reasoning(_)) && !state.heard_model {
                (state.hurry, state.heard_model) = (true, true);
            }
        }
        self.charge(state);
    }
}

impl Debtor for Stream {
    fn stalled_since(&self) -> Option<Instant> {
        let state = self.state.lock();
        (state.counted > SMALL_BACKLOG).then_some(state.progressed)
    }

    fn evict(&self) {
        let mut state = self.state.lock();
        state.cut_off();
        // No event can follow one that is left half sent.
        if state.translator.wire.len() > SMALL_BACKLOG {
            state.translator.wire = Default::default();
        }
        self.settle(&mut state);
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        self.metrics.streams.dec();
        self.budget.used.dec_by(self.state.get_mut().counted as i64);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::Ending;

    #[tokio::test]
    async fn unread_snapshots_make_room_for_the_newest_stream_whether_or_not_they_are_finished() {
        let metrics = Arc::new(Metrics::default());
        let budget = Arc::new(Budget::new(1 << 20, metrics.backlog.clone()));
        let attach = |size: usize| {
            let identity = Identity {
                thread: "t".into(),
                run_id: "r".into(),
                model: None,
                client_tools: Default::default(),
            };
            let stream = Stream::new(identity, metrics.clone(), budget.clone());
            let message =
                agui::Message::new("m".into(), agui::Role::User, "x".repeat(size).as_str());
            let response = stream.open(Some(vec![message]));
            stream.finish(&Rest::Ended(Ending::Stopped), None);
            response
        };
        let text = async |response: Response| {
            let body = axum::body::to_bytes(response.into_body(), usize::MAX).await.unwrap();
            String::from_utf8(body.into()).unwrap()
        };
        let mut deaf: Vec<_> = (0..20).map(|_| attach(300_000)).collect();
        assert!(metrics.backlog.get() <= 1 << 20);
        assert!(text(deaf.remove(0)).await.contains("too-slow"));
        assert!(text(deaf.pop().unwrap()).await.contains("RUN_FINISHED"));
        assert!(text(attach(2 << 20)).await.contains("RUN_FINISHED"));
    }
}
