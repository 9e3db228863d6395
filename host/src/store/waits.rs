//! When a waiting run can go on. Whatever might end a wait calls [`review`].

use rusqlite::params;
use serde::{Deserialize, Serialize};

use super::bells::{self, Topic};
use super::db::{self, Db};
use super::live;
use crate::domain::{RunId, ThreadId};

/// The `wake_at` of a run that can go on now.
pub(super) const READY: i64 = 0;

/// What a run waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Waits {
    /// To its requests, or from the client.
    Answers,
    /// The end of all that it started with `ask_*`.
    Jobs,
    Mail,
}

/// Works out from when the run on `thread` can go on, and tells whoever is to act on that.
pub(super) fn review(db: &Db, thread: &ThreadId) -> db::Result<()> {
    const WAITING: &str = "SELECT id, waits, deadline, wake_at, lease IS NULL FROM runs
        WHERE thread = ? AND ended_at IS NULL AND waits IS NOT NULL";
    const ANSWERED: &str =
        "SELECT coalesce(max(expires_at + 0), 0) FROM approvals WHERE run = ?1 AND status = 'pending'
        HAVING NOT EXISTS (SELECT 1 FROM awaited WHERE thread = ?2)";
    type Waiting = (RunId, Waits, Option<i64>, Option<i64>, bool);
    let Some((run, waits, deadline, before, is_parked)) =
        db.first(WAITING, [thread], |row| Waiting::try_from(row))?
    else {
        return Ok(());
    };
    let wake_at = match waits {
        Waits::Answers => db.value(ANSWERED, params![run, thread])?,
        Waits::Jobs => (!live::is_asking(db, &run, thread)?).then_some(READY),
        Waits::Mail => has_news(db, thread)?.then_some(READY).or(deadline),
    };
    if wake_at != before {
        db.run("UPDATE runs SET wake_at = ? WHERE id = ?", params![wake_at, run])?;
    }
    match (wake_at == Some(READY) && before != wake_at, is_parked) {
        (false, _) => Ok(()),
        (true, false) => bells::ring(db, thread, Topic::Mail),
        (true, true) => bells::ring(db, &thread.root(), Topic::Session),
    }
}

/// Whether mail, or a message of the person's, waits for `thread`.
pub(super) fn has_unread(db: &Db, thread: &ThreadId) -> db::Result<bool> {
    const UNREAD: &str =
        "SELECT 1 FROM mail WHERE thread = ?1 UNION ALL SELECT 1 FROM queue WHERE thread = ?1";
    db.exists(UNREAD, [thread])
}

/// Like [`has_unread`], less the messages that the run knows of. Only a model step takes those in.
pub(super) fn has_news(db: &Db, thread: &ThreadId) -> db::Result<bool> {
    const NEWS: &str = "SELECT 1 FROM mail WHERE thread = ?1
        UNION ALL SELECT 1 FROM queue WHERE thread = ?1 AND NOT announced";
    db.exists(NEWS, [thread])
}
