//! Stop. Once it is recorded, nothing that it reaches can start a write or a child, and its mail
//! wakes nobody.

use rusqlite::params;

use super::bells::{self, Topic};
use super::db::{self, Db};

use super::live::{self, Live};
use super::{NewRun, Result, Store, ending, mail};
use crate::domain::{RunId, ThreadId};

/// What a client has put into a thread with one request.
#[derive(Default)]
pub struct Stake {
    /// The ids of its messages.
    pub messages: Vec<String>,
    /// The run whose request or call it answered.
    pub run: Option<RunId>,
    /// The turns that started the jobs whose requests it answered. They may have ended.
    pub turns: Vec<RunId>,
}

/// The runs that a Stop has reached.
pub struct Stopping {
    pub root: ThreadId,
    pub runs: Vec<RunId>,
}

impl Store {
    /// Marks the run on `thread` as stopped if it has, or is about to read, the `stake` of a client
    /// that has left. Returns that run. Messages that others have queued start the next turn.
    pub async fn withdraw(
        &self,
        thread: &ThreadId,
        Stake { messages, run, .. }: Stake,
    ) -> Result<Option<RunId>> {
        const HAS_MESSAGE: &str = "SELECT 1 FROM queue WHERE thread = ?1 AND client_id = ?2
            UNION ALL SELECT 1 FROM messages WHERE thread = ?1 AND client_id = ?2
                AND position >= (SELECT start FROM runs WHERE id = ?3)";
        const SPARE: &str = "UPDATE queue SET for_next = TRUE WHERE thread = ?";
        const DOOM: &str = "UPDATE queue SET for_next = FALSE WHERE thread = ? AND client_id = ?";
        let thread = thread.clone();
        self.write((&thread).into(), move |db| {
            let Some(unfinished) = live::on(db, &thread)? else { return Ok(None) };
            let mut has_stake = run.as_ref() == Some(&unfinished);
            for id in &messages {
                has_stake = has_stake || db.exists(HAS_MESSAGE, params![thread, id, unfinished])?;
            }
            if !has_stake {
                return Ok(None);
            }
            db.run("UPDATE runs SET stop = TRUE WHERE id = ?", [&unfinished])?;
            db.run(SPARE, [&thread])?;
            messages.iter().try_for_each(|id| db.run(DOOM, params![thread, id]))?;
            bells::ring(db, &thread, Topic::Stop).map(|()| Some(unfinished))
        })
        .await
    }

    /// Stops `run`, which may have ended, and what is below it. With `quietly` a job's parent gets no
    /// mail about that.
    pub async fn request_stop(&self, run: &RunId, quietly: bool) -> Result<Option<Stopping>> {
        let Some(NewRun { id: run, thread, .. }) = self.run(run).await?.map(|run| run.new) else {
            return Ok(None);
        };
        self.write((&thread).into(), move |db| {
            if quietly {
                db.run("UPDATE runs SET reports = NULL WHERE id = ? AND ended_at IS NULL", [&run])?;
            }
            stop(db, &run)
        })
        .await
    }

    /// Whether all of `stopping` have ended. It ends those whose process has died in the meantime.
    pub async fn has_stopped(&self, stopping: &Stopping) -> Result<bool> {
        let (root, runs) = (stopping.root.clone(), stopping.runs.clone());
        self.write_quietly((&root).into(), move |db| {
            let mut left = live::of(db, &root)?;
            left.retain(|run| runs.contains(&run.id));
            ending::stop_all(db, &left, Live::is_unattended)?;
            Ok(left.iter().all(Live::is_unattended))
        })
        .await
    }

    /// Which of the run on `thread` and its subtasks are to stop.
    pub async fn stops_in(&self, tree: &RunId, thread: &ThreadId) -> Result<Vec<RunId>> {
        const SELECT: &str = "SELECT id FROM runs INDEXED BY live
            WHERE root = ? AND ended_at IS NULL AND stop AND tree = ?";
        let (root, tree) = (thread.root(), tree.clone());
        self.read(move |db| db.all(SELECT, params![root, tree], |row| row.get(0))).await
    }
}

/// A conversation's last turn stands for the whole root session, and an earlier one for all that it
/// caused, wake-ups included.
pub(super) fn stop(db: &Db, run: &RunId) -> db::Result<Option<Stopping>> {
    const RUN: &str = "SELECT thread, turn, start = (SELECT max(start) FROM runs AS others
        WHERE thread = runs.thread)
        FROM runs WHERE id = ?";
    const SILENCE: &str = "UPDATE mail SET wakes = FALSE
        WHERE thread = ?1 AND (sender = ?2 OR ?1 = ?2 AND (?3 OR turn = ?4))";
    let found: Option<(ThreadId, RunId, bool)> = db.first(RUN, [run], |row| row.try_into())?;
    let Some((thread, turn, is_last)) = found else { return Ok(None) };
    let root = thread.root();
    let mut reached = live::of(db, &root)?;
    reached
        .retain(|each| each.id.is_within(run) || thread == root && (is_last || each.turn == turn));
    if thread == root && !reached.is_empty() {
        // Whoever follows a turn that has ended learns from this why its jobs have.
        db.run("UPDATE runs SET stop = TRUE WHERE id = ? AND ended_at IS NOT NULL", [run])?;
    }
    db.run(SILENCE, params![root, thread, is_last, turn])?;
    ending::stop_all(db, &reached, Live::is_unattended)?;
    if live::on(db, &root)?.is_none() {
        mail::tend(db, &root)?;
    }
    Ok(Some(Stopping { root, runs: reached.into_iter().map(|run| run.id).collect() }))
}
