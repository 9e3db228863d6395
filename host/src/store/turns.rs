//! How a process comes to have a run that is no new child: it begins a turn, or claims a run that
//! nobody has.

use std::sync::Arc;

use rusqlite::{Connection, params};

use super::bells::{self, Topic};
use super::columns::{Json, Sql};
use super::{NewRun, Placed, Result, RunRecord, Store};
use super::{
    approvals, awaited, components, ending, mail, messages, now, routines, runs, slots, threads,
};
use crate::config::Budget;
use crate::domain::{Initiator, RunId, Sent, Surface, ThreadId};

/// What a turn begins with.
#[derive(Default)]
pub struct Opening {
    /// They follow any that are queued.
    pub messages: Vec<Sent>,
    /// With `None` there is no client. The run then has the state that the last one left.
    pub surface: Option<Surface>,
    /// Set for a background turn, which only ever starts a new thread.
    pub initiator: Option<Initiator>,
    pub routine: Option<String>,
}

/// What became of an [`Opening`].
pub enum Begun {
    /// This process has the run. The messages are those that it needs.
    Started(Box<RunRecord>, Vec<Placed>),
    /// The thread has a run already, for which the messages are queued.
    Queued,
    /// There is no message that the thread has not seen.
    NothingNew,
    /// The thread is this other Bot's or person's.
    Foreign { bot: String },
}

impl Store {
    /// Starts `run`, unless its thread is busy.
    pub async fn begin_turn(
        &self,
        run: NewRun,
        opening: Opening,
        component: Arc<[u8]>,
        budget: Budget,
    ) -> Result<Begun> {
        let me = self.me()?;
        self.write_quietly(move |db| begin(db, run, opening, &component, budget, &me)).await
    }

    /// Takes over `run` if no live process has it and it waits for nothing. Returns it, and then the
    /// children whose ends are results of its calls.
    pub async fn claim(&self, run: &NewRun, budget: Budget) -> Result<Option<Vec<RunRecord>>> {
        const READY: &str = "SELECT 1 FROM runs WHERE id = ? AND owner IS NULL AND wake_at <= ?";
        const TAKE: &str =
            "UPDATE runs INDEXED BY live SET owner = ?1, waits = NULL, wake_at = NULL,
                metadata = json_set(metadata, '$.bridgeVersion', ?2)
            WHERE root = ?3 AND ended_at IS NULL AND tree = ?4";
        const FAMILY: &str = "id >= ?1 AND id < ?1 || '/' AND (id = ?1 OR parent = ?1
            AND reports IS NOT 'mail') ORDER BY id";
        let (me, owners) = (self.me()?, self.owners.clone());
        let (id, root) = (run.id.clone(), run.thread.root());
        self.write_quietly(move |db| {
            slots::configure(db, &root, budget)?;
            slots::reap(db, &owners, &root)?;
            ending::rebalance(db, &root)?;
            if !db.exists(READY, params![id, now()])? {
                return Ok(None);
            }
            approvals::expire(db, &id)?;
            db.run(TAKE, params![me, runs::VERSION, root, id])?;
            runs::select(db, &owners, FAMILY, [&id]).map(Some)
        })
        .await
    }

    /// Lets go of a run that this process can no longer drive. It then counts as interrupted.
    pub async fn release(&self, run: &RunId, root: &ThreadId) -> Result<()> {
        const RELEASE: &str = "UPDATE runs INDEXED BY live SET owner = 'gone'
            WHERE root = ? AND ended_at IS NULL AND tree = ? AND owner = ?";
        let (me, run, root) = (self.me()?, run.clone(), root.clone());
        self.write(move |db| {
            db.run(RELEASE, params![root, run, me])?;
            bells::ring(db, &root, Topic::Session)
        })
        .await
    }

    pub(super) fn me(&self) -> Result<String> {
        self.owners.me().map_err(|cause| self.writer.error(cause))
    }
}

fn begin(
    db: &Connection,
    mut run: NewRun,
    opening: Opening,
    component: &[u8],
    budget: Budget,
    me: &str,
) -> rusqlite::Result<Begun> {
    const LAST: &str = "SELECT bot, person, ended_at IS NULL, initiator, surface FROM runs
        WHERE thread = ? ORDER BY start DESC LIMIT 1";
    // With no word from the person it is a wake-up, which belongs to the turn that caused it.
    const WAKER: &str = "SELECT runs.id, initiator FROM mail JOIN runs ON runs.id = mail.turn
        WHERE mail.thread = ?1 AND NOT EXISTS (SELECT 1 FROM queue WHERE thread = ?1)
        ORDER BY wakes DESC, mail.id LIMIT 1";
    type Last = (String, String, bool, Initiator, Json<Surface>);
    let (thread, mut busy) = (run.thread.clone(), false);
    match db.first(LAST, [&thread], |row| Last::try_from(row))? {
        Some((bot, person, ..)) if bot != run.bot || person != run.person => {
            return Ok(Begun::Foreign { bot });
        }
        Some(_) if opening.initiator.is_some() => return Ok(Begun::NothingNew),
        Some((_, _, unfinished, initiator, Json(surface))) => {
            (busy, run.initiator) = (unfinished, initiator.followed_up());
            // A turn on queued messages alone goes on with the client that sent them.
            let alone = Surface { state: surface.state.clone(), ..Surface::default() };
            let is_queued =
                opening.messages.is_empty() && !messages::queued(db, &thread)?.is_empty();
            run.surface = if is_queued { surface } else { alone };
        }
        None => run.initiator = opening.initiator.unwrap_or(Initiator::Person),
    }
    let mut new = Vec::new();
    for message in opening.messages {
        if !message
            .client_id
            .as_ref()
            .map_or(Ok(false), |id| messages::has_seen(db, &thread, id))?
        {
            new.push(message);
        }
    }
    if busy && !new.is_empty() {
        new.iter().try_for_each(|message| messages::enqueue(db, &thread, message))?;
        // Whoever writes again has moved on from the calls that their application left open.
        return awaited::give_up(db, &thread).map(|()| Begun::Queued);
    }
    if new.is_empty()
        && let Some((turn, initiator)) = db.first(WAKER, [&thread], |row| row.try_into())?
    {
        (run.turn, run.initiator) = (turn, initiator);
    }
    let start = messages::end(db, &thread)?;
    let input = if busy { Vec::new() } else { mail::deliver(db, &thread, start, new)? };
    let Some((_, first)) = input.first() else { return Ok(Begun::NothingNew) };

    (run.inputs.messages, run.routine) = (input.len() as u32, opening.routine);
    run.surface = opening.surface.unwrap_or(run.surface);
    components::keep(db, run.component, component)?;
    threads::touch(db, &run, &first.message.text(), budget)?;
    slots::configure(db, &thread, budget)?;
    run.routine.iter().try_for_each(|name| routines::started(db, name, &thread))?;
    run.insert(db, start, Some(me), None)?;
    let history = if start == 0 { input } else { messages::working_set(db, &thread, start)? };
    Ok(Begun::Started(Box::new(run.starting_at(start)), history))
}
