//! Background turns: routines, which a [`Schedule`] finds due, and the tasks that check-ins suggest.

use std::collections::HashMap;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use super::{Claim, Error, Host};
use crate::domain::{Initiator, Part, ThreadId};
use crate::store::{Opening, StoreError, Suggestion};

/// A due time that is missed by more than this, while no server runs, is skipped.
const CATCH_UP: SignedDuration = SignedDuration::from_mins(10);

/// Remembers how far each routine's times have been looked at.
#[derive(Default)]
pub struct Schedule(HashMap<String, Timestamp>);

impl Schedule {
    /// The routines that have come due by `now` and that this process is to start. However many
    /// processes share the store, each due time goes to one.
    pub async fn take_due(
        &mut self,
        host: &Host,
        now: Timestamp,
    ) -> Result<Vec<String>, StoreError> {
        let (store, routines, mut taken) = (host.store(), &host.config().routines, Vec::new());
        self.0.retain(|name, _| routines.contains_key(name));
        for (name, routine) in routines {
            let from = match self.0.insert(name.clone(), now) {
                Some(from) => from,
                None => match store.routine(name).await?.last_due {
                    Some(last) => last,
                    // So that even its first due time is made up for after a restart.
                    None => store.take_due_time(name, now).await.map(|_| now)?,
                },
            };
            let times =
                std::iter::successors(routine.due_after(from.max(now - CATCH_UP)), |&due| {
                    routine.due_after(due)
                });
            let Some(due) = times.take_while(|&due| due <= now).last() else { continue };
            if store.take_due_time(name, due).await? && !is_unfinished(host, name).await? {
                taken.push(name.clone());
            }
        }
        Ok(taken)
    }
}

/// A routine that is slow, or waits for an answer, must not pile up on itself.
async fn is_unfinished(host: &Host, name: &str) -> Result<bool, StoreError> {
    let Some(thread) = host.store().routine(name).await?.last_thread else { return Ok(false) };
    host.store().is_routine_underway(&thread).await
}

impl Host {
    /// Starts the routine `name` on a new thread. If it cannot start, that counts as a failure.
    pub async fn start_routine(
        self: &Arc<Self>,
        name: &str,
    ) -> Result<(ThreadId, Box<Claim>), Error> {
        let routine = self.config().routines.get(name);
        let routine =
            routine.ok_or_else(|| Error::Usage(format!("there is no routine `{name}`")))?;
        let initiator = if routine.check_in { Initiator::CheckIn } else { Initiator::Routine };
        let thread = ThreadId::fresh();
        match self
            .start_in_background(&routine.bot, &thread, &routine.prompt, initiator, Some(name))
            .await
        {
            Ok(claim) => Ok((thread, claim.expect("the thread is new"))),
            Err(error) => self
                .store()
                .note_routine(name, Some(error.to_string()))
                .await
                .map_err(Into::into)
                .and(Err(error)),
        }
    }

    /// Starts a check-in's suggestion, on the thread that has its id. Returns `None` if it has been
    /// started before.
    pub async fn start_task(
        self: &Arc<Self>,
        suggestion: &Suggestion,
    ) -> Result<Option<Box<Claim>>, Error> {
        let thread = suggestion.id.as_str().into();
        self.start_in_background(
            &suggestion.bot,
            &thread,
            &suggestion.prompt,
            Initiator::CheckInTask,
            None,
        )
        .await
    }

    async fn start_in_background(
        self: &Arc<Self>,
        bot: &str,
        thread: &ThreadId,
        prompt: &str,
        initiator: Initiator,
        routine: Option<&str>,
    ) -> Result<Option<Box<Claim>>, Error> {
        let messages = vec![vec![Part::text(prompt)].into()];
        let opening = Opening {
            messages,
            surface: None,
            initiator: Some(initiator),
            routine: routine.map(Into::into),
            detached: false,
        };
        Ok(self.send(bot, thread, opening).await?.claim())
    }
}
