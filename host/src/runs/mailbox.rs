//! How mail reaches a run, and how it waits for more: in memory for a moment, and then parked.

use std::time::Duration;

use futures_util::future::BoxFuture;
use tokio::time::{Instant, sleep_until};

use super::error::Halt;
use super::session::Session;
use crate::domain::{Author, Message};
use crate::sandbox::Role;
use crate::store::{Bell, Pen, Placed, StoreError, Waited, Waiter};

/// How long a run that waits keeps its sandbox.
const PATIENCE: Duration = Duration::from_secs(2);

pub(super) struct Mailbox {
    /// A subtask has none.
    bell: Option<Bell>,
    /// There may be mail that the bell will not announce.
    unchecked: bool,
    /// It may have read a message of its parent's that it has not replied to.
    pub may_owe: bool,
}

impl Mailbox {
    pub fn new(bell: Option<Bell>, is_resumed: bool) -> Self {
        Self { unchecked: is_resumed && bell.is_some(), may_owe: is_resumed, bell }
    }

    fn needs_look(&mut self) -> bool {
        self.bell.as_mut().is_some_and(Bell::has_rung) | std::mem::take(&mut self.unchecked)
    }
}

impl Session {
    /// Adds what has come for the thread meanwhile. Returns the new end, if there was any.
    pub(super) async fn deliver_mail(&mut self) -> Result<Option<u32>, Halt> {
        let before = self.thread.end();
        self.pass_delivered()?;
        if self.mailbox.needs_look() {
            let delivered =
                self.run.tree.pen.deliver(&self.run.record.new.thread, self.thread.end()).await?;
            self.receive(delivered);
            self.pass_delivered()?;
        }
        Ok(Some(self.thread.end()).filter(|&end| end != before))
    }

    /// Steps over mail that is in the thread, as some may have been since just before a crash.
    pub(super) fn pass_delivered(&mut self) -> Result<(), Halt> {
        let is_mail = |author| matches!(author, Author::Person | Author::Parent | Author::Mail);
        while self.thread.stored(self.thread.end()).is_some_and(|next| is_mail(next.author)) {
            self.thread.advance()?;
        }
        Ok(())
    }

    /// Takes in messages that the store has added.
    pub(super) fn receive(&mut self, placed: Vec<Placed>) {
        self.mailbox.may_owe |= !placed.is_empty();
        self.run.announce(&placed);
        self.thread.keep(placed);
    }

    /// Sends a job's words at `position` to its parent, if they are its first since the parent's.
    pub(super) async fn reply_to_parent(&mut self, position: u32) -> Result<(), Halt> {
        if self.run.role() == Role::Job
            && let Some(Message::Assistant { text, .. }) =
                self.thread.stored(position).map(|entry| &entry.message)
            && !text.trim().is_empty()
            && std::mem::take(&mut self.mailbox.may_owe)
        {
            self.run.tree.pen.reply(self.run.id(), position, text.clone()).await?;
        }
        Ok(())
    }

    /// How long it may keep its sandbox while it waits.
    pub(super) fn patience(&self) -> Duration {
        if self.run.tree.parts.host.sandboxes.is_full() { Duration::ZERO } else { PATIENCE }
    }

    /// Looks each time the bell rings, until the wait is over or the run is parked or stopped.
    pub(super) async fn wait<T>(
        &mut self,
        look: impl Fn(&Pen, Waiter) -> BoxFuture<'_, Result<Waited<T>, StoreError>>,
    ) -> Result<T, Halt> {
        let (run, park_at) = (self.run.clone(), Instant::now() + self.patience());
        run.clock.set_running(false);
        while !run.cancel.is_cancelled() {
            let until = match look(&run.tree.pen, run.waiter(Instant::now() >= park_at)).await? {
                Waited::Over(found) => {
                    run.clock.set_running(true);
                    return Ok(found);
                }
                Waited::Here(left) => {
                    left.map_or(park_at, |left| park_at.min(Instant::now() + left))
                }
                Waited::Parked => return Err(Halt::Parked),
                Waited::Stopped => break,
            };
            let bell = self.mailbox.bell.as_mut().expect("a subtask has no tool that waits");
            tokio::select! {
                () = bell.rings() => self.mailbox.unchecked = true,
                () = run.cancel.cancelled() => {}
                () = sleep_until(until) => {}
            }
        }
        Err(Halt::STOPPED)
    }
}
