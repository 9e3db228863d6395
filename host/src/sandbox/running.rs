//! [`Running`]: a guest in its sandbox, driven one [`Step`] at a time. Dropping it frees the sandbox.

use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Poll;
use std::time::Duration;

use futures_util::future::BoxFuture;
use rustix::time::{ClockId, clock_gettime};
use wasmtime::{Store, Trap};
use wasmtime_wasi::I32Exit;

use super::guest::{Guest, Link};
use super::{Call, LoadError, Slot};

const LOAD_TIMEOUT: Duration = Duration::from_secs(30);

/// What a guest did next.
pub enum Step<T> {
    /// It waits for the reply to this.
    Call(Call),
    Returned(T),
    /// It trapped or passed a limit. The text reads on from "…failed: ".
    Crashed(String),
}

/// A guest that has been started.
pub struct Running<T> {
    guest: BoxFuture<'static, wasmtime::Result<T>>,
    link: Arc<Link>,
    cpu_limit: Duration,
    cpu_used: Duration,
    /// Declared after `guest`, so the pool has its memory back before the next one is let in.
    _slot: Slot,
}

impl<T> Running<T> {
    pub(super) fn new<F: Future<Output = wasmtime::Result<T>> + Send + 'static>(
        slot: Slot,
        store: Store<Guest>,
        cpu_limit: Duration,
        enter: impl FnOnce(Store<Guest>) -> F,
    ) -> Self {
        let link = store.data().link.clone();
        Self {
            guest: Box::pin(enter(store)),
            link,
            cpu_limit,
            cpu_used: Duration::ZERO,
            _slot: slot,
        }
    }

    /// Runs the guest until it needs the host or ends. After it has ended, do not call this again.
    pub async fn next(&mut self) -> Step<T> {
        poll_fn(|context| {
            // The guest runs only inside this poll, and yields at every epoch.
            let before = thread_cpu();
            let poll = self.guest.as_mut().poll(context);
            self.cpu_used += thread_cpu().saturating_sub(before);
            match poll {
                Poll::Ready(Ok(value)) => Poll::Ready(Step::Returned(value)),
                Poll::Ready(Err(error)) => Poll::Ready(Step::Crashed(self.explain(&error))),
                Poll::Pending if self.cpu_used > self.cpu_limit => {
                    let limit = humantime::format_duration(self.cpu_limit);
                    Poll::Ready(Step::Crashed(format!(
                        "it used up its {limit} of CPU (`limits.cpu`)"
                    )))
                }
                Poll::Pending => self
                    .link
                    .call
                    .lock()
                    .take()
                    .map_or(Poll::Pending, |call| Poll::Ready(Step::Call(call))),
            }
        })
        .await
    }

    /// Moves the guest's clocks on to `milliseconds`.
    pub fn set_time(&self, milliseconds: i64, replaying: bool) {
        self.link.now.fetch_max(milliseconds.unsigned_abs().saturating_mul(1_000_000), Relaxed);
        self.link.replaying.store(replaying, Relaxed);
    }

    /// The end of what the guest has printed.
    pub fn log(&self) -> String {
        self.link.log.text()
    }

    /// Runs a guest that has no run behind it. If it calls the host, it crashes.
    pub(super) async fn finish(mut self) -> Result<T, String> {
        self.set_time(jiff::Timestamp::now().as_millisecond(), false);
        loop {
            match self.next().await {
                Step::Call(unanswered) => drop(unanswered),
                Step::Returned(value) => return Ok(value),
                Step::Crashed(why) => return Err(why),
            }
        }
    }

    /// Like [`Self::finish`], for a guest that is being loaded and so has no run's time limit.
    pub(super) async fn finish_loading(self) -> Result<T, LoadError> {
        let finished = tokio::time::timeout(LOAD_TIMEOUT, self.finish()).await;
        let finished = finished.unwrap_or_else(|_| Err("it did not answer in time".into()));
        finished.map_err(|why| LoadError(format!("it failed while loading: {why}")))
    }

    fn explain(&self, error: &wasmtime::Error) -> String {
        let cause = match (error.downcast_ref::<Trap>(), error.downcast_ref::<I32Exit>()) {
            (Some(Trap::StackOverflow), _) => return "it overflowed its stack".into(),
            (Some(trap), _) => match self.link.log.panic() {
                Some(panic) => return format!("it {panic}"),
                None => trap.to_string(),
            },
            (None, Some(I32Exit(code))) => format!("it exited with status {code}"),
            (None, None) => return error.root_cause().to_string(),
        };
        match self.link.log.tail() {
            tail if tail.is_empty() => cause,
            tail => format!("{cause}. Its last output:\n{tail}"),
        }
    }
}

fn thread_cpu() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}
