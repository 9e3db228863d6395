//! How a process comes to have a run: it begins a turn, starts a child, or claims one that nobody
//! has. Parking gives it up again.

use std::sync::Arc;
use std::time::Duration;

use rusqlite::{Connection, params};

use super::columns::{Json, Sql};
use super::{Approval, Awaited, NewRun, Pen, Placed, Result, RunRecord, Store};
use super::{approvals, awaited, components, messages, now, routines, runs, threads};
use crate::domain::{Entry, Initiator, RunId, RunStatus, Sent, Surface, ThreadId};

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

/// What a run is parked for.
pub enum Wait {
    Answers(Vec<Approval>),
    Client(Vec<Awaited>),
}

impl Store {
    /// Starts `run`, unless its thread is busy.
    pub async fn begin_turn(
        &self,
        run: NewRun,
        opening: Opening,
        component: Arc<[u8]>,
    ) -> Result<Begun> {
        let me = self.me()?;
        let begun = self.write_quietly(move |db| begin(db, run, opening, &component, &me)).await?;
        if matches!(begun, Begun::Queued) {
            self.write(|_| Ok(())).await?;
        }
        Ok(begun)
    }

    /// Takes over the tree of `turn` if no live process has it and it waits for nothing. Returns its
    /// runs, the top one first.
    pub async fn claim(&self, turn: &RunId) -> Result<Option<Vec<RunRecord>>> {
        const TAKE: &str =
            "UPDATE runs SET owner = ?, wake_at = NULL WHERE turn = ? AND ended_at IS NULL";
        let (me, owners, turn) = (self.me()?, self.owners.clone(), turn.clone());
        self.write_quietly(move |db| {
            let tree = runs::select(db, &owners, "turn = ? ORDER BY rowid", [&turn])?;
            let free = |top: &&RunRecord| {
                matches!(top.status, RunStatus::Waiting | RunStatus::Interrupted)
            };
            let Some(top) = tree.first().filter(free) else { return Ok(None) };
            approvals::expire(db, &turn)?;
            if approvals::any_pending(db, &turn)?
                || !awaited::of_thread(db, &top.new.thread)?.is_empty()
            {
                return Ok(None);
            }
            db.run(TAKE, params![me, turn]).map(|_| Some(tree))
        })
        .await
    }

    /// Lets go of a tree that this process can no longer drive. It then counts as interrupted.
    pub async fn release(&self, turn: &RunId) -> Result<()> {
        let (me, turn) = (self.me()?, turn.clone());
        self.write(move |db| {
            db.run("UPDATE runs SET owner = 'gone' WHERE turn = ? AND owner = ?", params![turn, me])
                .map(drop)
        })
        .await
    }

    /// The threads on which a turn could go on or start, and no live process is seeing to it.
    pub async fn neglected_threads(&self) -> Result<Vec<ThreadId>> {
        const WOKEN: &str = "SELECT thread FROM runs WHERE wake_at <= ?
            UNION SELECT thread FROM queue WHERE NOT EXISTS (
                SELECT 1 FROM runs WHERE runs.thread = queue.thread AND ended_at IS NULL)";
        const OWNERS: &str =
            "SELECT DISTINCT owner FROM runs WHERE owner IS NOT NULL AND parent IS NULL";
        const OWNED: &str = "SELECT thread FROM runs WHERE owner = ? AND parent IS NULL";
        let owners = self.owners.clone();
        self.read(move |db| {
            let mut threads = db.all(WOKEN, [now()], |row| row.get(0))?;
            for owner in db.all(OWNERS, [], |row| row.get::<_, String>(0))? {
                if !owners.is_alive(&owner) {
                    threads.extend(db.all(OWNED, [owner], |row| row.get::<_, ThreadId>(0))?);
                }
            }
            Ok(threads)
        })
        .await
    }

    fn me(&self) -> Result<String> {
        self.owners.me().map_err(|cause| self.writer.error(cause))
    }
}

impl Pen {
    /// Records a child and the message that holds its task.
    pub fn start_child(&self, run: NewRun, task: Arc<Entry>) -> Result<()> {
        let me = self.store.me()?;
        self.soon(move |db| {
            run.insert(db, 0, &me)?;
            messages::insert(db, &run.thread, 0, &task)
        })
    }

    /// Records what the run waits for and gives it up, all at once. Returns false, and does neither,
    /// if the run has been stopped.
    pub async fn park(&self, run: &NewRun, wait: Wait, elapsed: Duration) -> Result<bool> {
        let (id, thread, elapsed) =
            (run.id.clone(), run.thread.clone(), elapsed.as_millis() as i64);
        self.now(move |db| {
            if runs::is_stopped(db, &id)? {
                return Ok(false);
            }
            match wait {
                Wait::Answers(requests) => {
                    requests.iter().try_for_each(|request| request.insert(db))?
                }
                Wait::Client(calls) => {
                    calls.iter().try_for_each(|call| call.insert(db, &thread))?
                }
            }
            db.run("UPDATE runs SET owner = NULL, elapsed = ? WHERE id = ?", params![elapsed, id])?;
            set_wake_time(db, &thread).map(|()| true)
        })
        .await
    }
}

/// The parked run on `thread` can go on when its last request is settled or times out, and never
/// while it waits for the client.
pub(super) fn set_wake_time(db: &Connection, thread: &ThreadId) -> rusqlite::Result<()> {
    const UPDATE: &str = "UPDATE runs SET wake_at = CASE
            WHEN EXISTS (SELECT 1 FROM awaited WHERE thread = ?1) THEN NULL
            ELSE (SELECT coalesce(max(expires_at), 0) FROM approvals WHERE run = runs.id AND status = 'pending')
        END WHERE thread = ?1 AND ended_at IS NULL AND owner IS NULL";
    db.run(UPDATE, [thread]).map(drop)
}

fn begin(
    db: &Connection,
    mut run: NewRun,
    opening: Opening,
    component: &[u8],
    me: &str,
) -> rusqlite::Result<Begun> {
    const LAST: &str = "SELECT bot, person, ended_at IS NULL, initiator, surface FROM runs
        WHERE thread = ? ORDER BY start DESC LIMIT 1";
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
            run.surface = if opening.messages.is_empty() { surface } else { alone };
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
    let start = messages::end(db, &thread)?;
    let input = if busy { Vec::new() } else { messages::deliver(db, &thread, start, new)? };
    let Some((_, first)) = input.first() else { return Ok(Begun::NothingNew) };

    (run.inputs.messages, run.routine) = (input.len() as u32, opening.routine);
    run.surface = opening.surface.unwrap_or(run.surface);
    components::keep(db, run.component, component)?;
    threads::touch(db, &run, &first.message.text())?;
    run.routine.iter().try_for_each(|name| routines::started(db, name, &thread))?;
    run.insert(db, start, me)?;
    let history = if start == 0 { input } else { messages::working_set(db, &thread, start)? };
    Ok(Begun::Started(Box::new(run.starting_at(start)), history))
}
