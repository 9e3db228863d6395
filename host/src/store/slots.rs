//! A root session's budget. An unfinished child holds a slot unless it has a ticket, so a slot comes
//! back with whatever ends a run, and none can leak.

use rusqlite::params;

use super::bells::{self, Topic};
use super::db::{self, Db};
use super::live::{self, Live};
use super::waits::{READY, Waits};
use crate::config::Budget;
use crate::domain::{RunId, ThreadId};

/// The ticket of a continuation. A run that is resumed has its depth, and so comes first.
pub(super) const CONTINUATION: u32 = 100;

pub(super) fn budget(db: &Db, root: &ThreadId) -> db::Result<usize> {
    Ok(db.value::<u32>("SELECT budget FROM threads WHERE id = ?", [root])?.unwrap_or(0) as usize)
}

/// Brings the budget in line with the configuration. The top supervisor's choice stands if it may.
pub(super) fn configure(
    db: &Db,
    root: &ThreadId,
    Budget { initial, ceiling }: Budget,
) -> db::Result<()> {
    const UPDATE: &str = "UPDATE threads SET budget = CASE WHEN chosen THEN ?3 ELSE ?2 END
        WHERE id = ?1 AND CASE WHEN chosen THEN budget > ?3 ELSE budget != ?2 END";
    db.run(UPDATE, params![root, initial, ceiling])
}

/// Whether a first call gets a slot. It overtakes nobody, and what a dead process held is free.
pub(super) fn has_room(db: &Db, root: &ThreadId) -> db::Result<bool> {
    const UNFINISHED: &str =
        "SELECT count(*) FROM runs INDEXED BY live WHERE root = ? AND ended_at IS NULL";
    let budget = budget(db, root)?;
    if has_queue(db, root)? {
        return Ok(false);
    }
    // Counting the index alone is cheap, and settles most cases.
    Ok(db.value::<u32>(UNFINISHED, [root])?.is_some_and(|all| (all as usize) < budget)
        || live::of(db, root)?.iter().filter(|run| run.holds_slot() && !run.is_orphan).count()
            < budget)
}

/// Takes the runs of dead processes off them, and makes them queue, ancestors first.
pub(super) fn reap(db: &Db, root: &ThreadId) -> db::Result<()> {
    const QUEUE: &str =
        "UPDATE runs SET lease = NULL, waits = NULL, wake_at = NULL, ticket = depth WHERE id = ?";
    for run in live::of(db, root)?.iter().filter(|run| run.is_orphan) {
        db.run(QUEUE, [&run.id])?;
        db.run("UPDATE writes SET flying = FALSE WHERE run = ? AND flying", [&run.id])?;
    }
    Ok(())
}

/// Gives free slots to those that queue, in order. If the rest would wait for ever, returns one that
/// has to give up.
pub(super) fn grant(db: &Db, root: &ThreadId) -> db::Result<Option<(RunId, ThreadId)>> {
    const GRANT: &str = "UPDATE runs SET ticket = NULL, wake_at = ? WHERE id = ?";
    if !has_queue(db, root)? {
        return Ok(None);
    }
    let (live, budget) = (live::of(db, root)?, budget(db, root)?);
    let mut queue: Vec<_> =
        live.iter().filter(|run| run.ticket.is_some() && !run.is_subtask()).collect();
    queue.sort_by_key(|run| run.ticket);
    let holders: Vec<_> = live.iter().filter(|run| run.holds_slot()).collect();
    let mut used = holders.len();
    for head in &queue {
        // A run that is resumed needs slots for its subtasks too. Alone, it gets them in any case.
        let tree = || live.iter().filter(|run| run.tree == head.id);
        let need = tree().filter(|run| run.depth > 0 && !run.stop).count();
        if need > 0 && used > 0 && used + need > budget {
            return Ok((used == holders.len()).then(|| deadlocked(&holders, &queue)).flatten());
        }
        used += need;
        tree().try_for_each(|run| {
            db.run(GRANT, params![(!run.is_subtask()).then_some(READY), run.id])
        })?;
        bells::ring(db, root, Topic::Session)?;
    }
    Ok(None)
}

/// If every holder waits for one that queues, the last of those.
fn deadlocked(holders: &[&Live], queue: &[&Live]) -> Option<(RunId, ThreadId)> {
    let waits_for = |holder: &Live, queued: &Live| {
        matches!(holder.waits, Some(Waits::Jobs | Waits::Mail))
            && holder.wake_at != Some(READY)
            && queued.id.is_within(&holder.id)
    };
    let all_wait =
        holders.iter().all(|holder| queue.iter().any(|queued| waits_for(holder, queued)));
    let last = queue.iter().rfind(|queued| holders.iter().any(|holder| waits_for(holder, queued)));
    last.filter(|_| all_wait).map(|run| (run.id.clone(), run.thread.clone()))
}

fn has_queue(db: &Db, root: &ThreadId) -> db::Result<bool> {
    db.exists("SELECT 1 FROM runs INDEXED BY queued WHERE root = ? AND ticket IS NOT NULL", [root])
}
