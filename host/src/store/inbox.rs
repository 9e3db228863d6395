//! [`Inbox`]: the writer's queue. Unlike a channel it wakes its reader once for a group and not for
//! each job, and waking a thread costs more than storing a row.

use std::time::Duration;

use parking_lot::{Condvar, Mutex};

/// How long jobs that nobody waits for may gather before they are committed.
const LINGER: Duration = Duration::from_millis(10);
/// How often an idle writer looks for other processes' commits.
const POLL: Duration = Duration::from_millis(20);
/// This many jobs gather no longer.
const FULL: usize = 1024;

pub(super) struct Inbox<T> {
    state: Mutex<State<T>>,
    bell: Condvar,
}

struct State<T> {
    jobs: Vec<T>,
    urgent: bool,
    closed: bool,
}

impl<T> Default for Inbox<T> {
    fn default() -> Self {
        Self {
            state: Mutex::new(State { jobs: Vec::new(), urgent: false, closed: false }),
            bell: Condvar::new(),
        }
    }
}

impl<T> Inbox<T> {
    /// `awaited` says that someone is waiting for the job.
    pub fn push(&self, job: T, awaited: bool) {
        let mut state = self.state.lock();
        state.jobs.push(job);
        state.urgent |= awaited || state.jobs.len() >= FULL;
        if state.urgent || state.jobs.len() == 1 {
            self.bell.notify_one();
        }
    }

    pub fn close(&self) {
        let mut state = self.state.lock();
        (state.urgent, state.closed) = (true, true);
        self.bell.notify_one();
    }

    /// The jobs that can share a commit. It is empty after an idle moment, and `None` at the end.
    pub fn next_group(&self, most: usize) -> Option<Vec<T>> {
        let mut state = self.state.lock();
        self.bell.wait_while_for(&mut state, |state| state.jobs.is_empty() && !state.closed, POLL);
        self.bell.wait_while_for(
            &mut state,
            |state| !state.jobs.is_empty() && !state.urgent,
            LINGER,
        );
        let size = state.jobs.len().min(most);
        let group: Vec<T> = state.jobs.drain(..size).collect();
        state.urgent = !state.jobs.is_empty();
        (size > 0 || !state.closed).then_some(group)
    }
}
