//! The `threads` table, which lists conversations, and the erasing of one.

use jiff::Timestamp;
use rusqlite::params;
use serde::Serialize;
use utoipa::ToSchema;

use super::columns::Time;
use super::db::{self, Db};
use super::{NewRun, Page, Paging, Result, Store, live};
use crate::config::Budget;
use crate::domain::{Initiator, ThreadId};

const TITLE: usize = 80;

/// A conversation.
#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ThreadInfo {
    pub id: ThreadId,
    pub bot: String,
    /// The start of its first message.
    pub title: String,
    /// What caused its first turn.
    pub initiator: Initiator,
    /// When its last turn began.
    pub updated_at: Timestamp,
}

impl Store {
    /// The conversations of `person`, the latest first.
    pub async fn threads(&self, person: &str, paging: Paging) -> Result<Page<ThreadInfo>> {
        const SELECT: &str = "SELECT id, bot, title, initiator, updated_at FROM threads
            WHERE person = ? AND (updated_at, id) < (?, ?) ORDER BY updated_at DESC, id DESC LIMIT ?";
        let person = person.to_owned();
        self.read(move |db| {
            let last = paging
                .cursor
                .as_deref()
                .and_then(|cursor| cursor.split_once('~'))
                .map_or("", |(_, id)| id);
            let rows =
                db.all(SELECT, params![person, paging.before(), last, paging.probe()], |row| {
                    let (id, bot, title, initiator, Time(updated_at)) = row.try_into()?;
                    let key = format!("{}~{id}", updated_at.as_millisecond());
                    Ok((key, ThreadInfo { id, bot, title, initiator, updated_at }))
                });
            Ok(paging.cut(rows?))
        })
        .await
    }

    /// Erases a conversation and its descendants. Returns false, and erases nothing, if a run on it
    /// has not ended.
    pub async fn erase_thread(&self, thread: &ThreadId) -> Result<bool> {
        let thread = thread.clone();
        self.write((&thread).into(), move |db| erase(db, &thread)).await
    }
}

pub(super) fn erase(db: &Db, thread: &ThreadId) -> db::Result<bool> {
    const TREE: &str = "FROM runs WHERE turn IN (SELECT id FROM runs WHERE thread = ?1)";
    if !live::of(db, thread)?.is_empty() {
        return Ok(false);
    }
    let erase = |rows: &str| db.run(&format!("DELETE FROM {rows}"), [thread]);
    for table in ["journal", "writes", "approvals", "answers"] {
        erase(&format!("{table} WHERE run IN (SELECT id {TREE})"))?;
    }
    for table in ["messages", "queue", "awaited", "suggestions", "mail", "bells"] {
        erase(&format!("{table} WHERE thread IN (SELECT thread {TREE})"))?;
    }
    erase(&format!("state WHERE scope IN (SELECT 'thread/' || thread {TREE})"))?;
    erase("tallies WHERE turn IN (SELECT id FROM runs WHERE thread = ?1)")?;
    // Or the suggestion that this thread was the task of could be started again.
    erase("suggestions WHERE id = ?1")?;
    erase("threads WHERE id = ?1")?;
    erase(&format!("runs WHERE id IN (SELECT id {TREE})")).map(|()| true)
}

/// Notes that `run` begins a turn, whose first message is `text`.
pub(super) fn touch(db: &Db, run: &NewRun, text: &str, budget: Budget) -> db::Result<()> {
    const UPSERT: &str = "INSERT INTO threads VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, FALSE)
        ON CONFLICT (id) DO UPDATE SET updated_at = ?6";
    let title: String =
        text.trim_start().lines().next().unwrap_or_default().chars().take(TITLE).collect();
    let row = params![
        run.thread,
        run.bot,
        run.person,
        title,
        run.initiator,
        run.created_at.as_millisecond(),
        budget.initial
    ];
    db.run(UPSERT, row)
}
