//! Background turns: routines, which a [`Schedule`] finds due, and the tasks that check-ins suggest.

use std::collections::HashMap;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use super::{Claim, Error, Host};
use crate::domain::{Initiator, Part, ThreadId};
use crate::store::{Opening, Store, StoreError, Suggestion};

/// A due time that is missed by more than this, while no server runs, is skipped.
const CATCH_UP: SignedDuration = SignedDuration::from_mins(10);

/// Remembers how far each routine's times have been looked at.
#[derive(Default)]
pub struct Schedule(HashMap<String, Timestamp>);

impl Schedule {
    /// The routines that have come due by `now`, each with its due time. One is given again and again
    /// until some process has taken that time, so no failure on the way to its turn loses it.
    pub async fn due(
        &mut self,
        host: &Host,
        now: Timestamp,
    ) -> Result<Vec<(String, Timestamp)>, StoreError> {
        let (store, routines, mut found) = (host.store(), &host.config().routines, Vec::new());
        self.0.retain(|name, _| routines.contains_key(name));
        for (name, routine) in routines {
            let from = match self.0.get(name) {
                Some(from) => *from,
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
            match times.take_while(|&due| due <= now).last() {
                Some(due) if is_open(store, name, due).await? => found.push((name.clone(), due)),
                _ => _ = self.0.insert(name.clone(), now),
            }
        }
        Ok(found)
    }
}

/// Whether the time `due` is yet to be taken. A routine that is slow, or waits for an answer, must not
/// pile up on itself, so its time is then taken here and nothing starts.
async fn is_open(store: &Store, name: &str, due: Timestamp) -> Result<bool, StoreError> {
    let state = store.routine(name).await?;
    if !state.is_on() || state.last_due >= Some(due) {
        return Ok(false);
    }
    match state.last_thread {
        Some(thread) if store.is_routine_underway(&thread).await? => {
            store.take_due_time(name, due).await.map(|_| false)
        }
        _ => Ok(true),
    }
}

impl Host {
    /// Starts the routine `name` on a new thread, unless another process has taken the time `due`. If its
    /// Bot does not load, that counts as a failure.
    pub async fn start_routine(
        self: &Arc<Self>,
        name: &str,
        due: Option<Timestamp>,
    ) -> Result<Option<(ThreadId, Box<Claim>)>, Error> {
        let routine = self.config().routines.get(name);
        let routine =
            routine.ok_or_else(|| Error::Usage(format!("there is no routine `{name}`")))?;
        let initiator = if routine.check_in { Initiator::CheckIn } else { Initiator::Routine };
        let (store, thread) = (self.store(), ThreadId::fresh());
        let opening = Opening {
            routine: Some(name.into()),
            due,
            ..in_background(&routine.prompt, initiator)
        };
        match self.send(&routine.bot, &thread, opening).await {
            Ok(delivery) => Ok(delivery.claim().map(|claim| (thread, claim))),
            Err(error @ Error::Store(_)) => Err(error),
            Err(error) => {
                if let Some(due) = due
                    && !store.take_due_time(name, due).await?
                {
                    return Ok(None);
                }
                store.note_routine(name, Some(error.to_string())).await?;
                Err(error)
            }
        }
    }

    /// Starts a check-in's suggestion, on the thread that has its id. Returns `None` if it has been
    /// started before.
    pub async fn start_task(
        self: &Arc<Self>,
        suggestion: &Suggestion,
    ) -> Result<Option<Box<Claim>>, Error> {
        let opening = in_background(&suggestion.prompt, Initiator::CheckInTask);
        Ok(self.send(&suggestion.bot, &suggestion.id.as_str().into(), opening).await?.claim())
    }
}

fn in_background(prompt: &str, initiator: Initiator) -> Opening {
    Opening {
        messages: vec![vec![Part::text(prompt)].into()],
        initiator: Some(initiator),
        ..Opening::default()
    }
}
