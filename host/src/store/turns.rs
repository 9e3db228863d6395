//! How a process comes to have a run that is no new child: it begins a turn, or claims a run that
//! nobody has.

use std::sync::Arc;

use rusqlite::params;

use super::bells::{self, Topic};
use super::columns::Json;
use super::db::{self, Db};
use super::{NewRun, Placed, Result, RunRecord, Store};
use super::{
    approvals, awaited, components, ending, mail, messages, routines, runs, slots, threads, waits,
};
use crate::config::Budget;
use crate::domain::{Initiator, RunId, Sent, Surface, ThreadId};

/// What a turn begins with.
#[derive(Clone, Default)]
pub struct Opening {
    /// They follow any that are queued.
    pub messages: Vec<Sent>,
    /// With `None` there is no client. The run then has the state that the last one left.
    pub surface: Option<Surface>,
    /// Set for a background turn, which only ever starts a new thread.
    pub initiator: Option<Initiator>,
    pub routine: Option<String>,
    /// The routine's due time, which is taken with the turn's beginning or not at all.
    pub due: Option<jiff::Timestamp>,
    /// The turn is left for a server or a worker to take up.
    pub detached: bool,
}

/// What became of an [`Opening`].
pub enum Begun {
    /// This process has the run. The messages are those that it needs.
    Started(Box<RunRecord>, Vec<Placed>),
    /// The run waits for any process to claim it.
    Detached,
    /// The thread has a run already, for which the messages are queued.
    Queued,
    /// There is no message that the thread has not seen.
    NothingNew,
    /// The thread is this other Bot's or person's.
    Foreign { bot: String },
}

/// This process's hold on a run. It names the lease, since the run may be claimed again under another.
#[derive(Clone)]
pub struct Tenure {
    run: RunId,
    root: ThreadId,
    owner: Option<Arc<str>>,
}

impl From<&RunRecord> for Tenure {
    fn from(RunRecord { new, owner, .. }: &RunRecord) -> Self {
        Self { run: new.id.clone(), root: new.thread.root(), owner: owner.clone() }
    }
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
        let lock = (&run.thread).into();
        self.write_quietly(lock, move |db| begin(db, run, opening, &component, budget)).await
    }

    /// Takes over `run` if no live process has it and it waits for nothing. Returns it, and then the
    /// children whose ends are results of its calls.
    pub async fn claim(&self, run: &NewRun, budget: Budget) -> Result<Option<Vec<RunRecord>>> {
        const READY: &str =
            "SELECT 1 FROM runs WHERE id = ? AND lease IS NULL AND coalesce(wake_at <= ?, FALSE)";
        const TAKE: &str = "UPDATE runs INDEXED BY live SET lease = ?, waits = NULL, wake_at = NULL
            WHERE root = ? AND ended_at IS NULL AND tree = ?";
        const FAMILY: &str = "id >= ?1 AND id < ?1 || '/' AND (id = ?1 OR parent = ?1
            AND reports IS DISTINCT FROM 'mail') ORDER BY id";

        let (id, root) = (run.id.clone(), run.thread.root());
        self.write_quietly((&root).into(), move |db| {
            slots::configure(db, &root, budget)?;
            slots::reap(db, &root)?;
            ending::rebalance(db, &root)?;
            if !db.exists(READY, params![id, db.now()])? {
                return Ok(None);
            }
            approvals::expire(db, &id)?;
            db.run(TAKE, params![db.me(), root, id])?;
            let mut family = runs::select(db, FAMILY, [&id])?;
            for RunRecord { new, .. } in family.iter_mut().filter(|run| run.here) {
                if new.metadata.bridge_version != runs::VERSION {
                    new.metadata.bridge_version = runs::VERSION.into();
                    db.run(
                        "UPDATE runs SET metadata = ? WHERE id = ?",
                        params![Json(&new.metadata), new.id],
                    )?;
                }
            }
            Ok(Some(family))
        })
        .await
    }

    /// Lets go of a run that this process can no longer drive. It then counts as interrupted.
    pub async fn release(&self, Tenure { run, root, owner }: Tenure) -> Result<()> {
        const RELEASE: &str = "UPDATE runs INDEXED BY live SET lease = 'gone'
            WHERE root = ? AND ended_at IS NULL AND tree = ? AND lease = ?";

        self.write((&root).into(), move |db| {
            db.run(RELEASE, params![root, run, owner])?;
            bells::ring(db, &root, Topic::Session)
        })
        .await
    }
}

fn begin(
    db: &Db,
    mut run: NewRun,
    opening: Opening,
    component: &[u8],
    budget: Budget,
) -> db::Result<Begun> {
    const LAST: &str = "SELECT bot, person, ended_at IS NULL, initiator, surface FROM runs
        WHERE thread = ? ORDER BY start DESC LIMIT 1";
    // With no word from the person it is a wake-up, which belongs to the turn that caused it.
    const WAKER: &str = "SELECT runs.id, initiator FROM mail JOIN runs ON runs.id = mail.turn
        WHERE mail.thread = ?1 AND NOT EXISTS (SELECT 1 FROM queue WHERE thread = ?1)
        ORDER BY wakes DESC, mail.id LIMIT 1";
    type Last = (String, String, bool, Initiator, Json<Surface>);
    if let Some((name, due)) = opening.routine.as_ref().zip(opening.due)
        && !routines::take(db, name, due)?
    {
        return Ok(Begun::NothingNew);
    }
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
    run.insert(db, start, (!opening.detached).then(|| db.me()), None)?;
    if opening.detached {
        db.run("UPDATE runs SET wake_at = ? WHERE id = ?", params![waits::READY, run.id])?;
        return bells::ring(db, &thread, Topic::Session).map(|()| Begun::Detached);
    }
    let history = if start == 0 { input } else { messages::working_set(db, &thread, start)? };
    Ok(Begun::Started(Box::new(run.starting_at(db, start)), history))
}
