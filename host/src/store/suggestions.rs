//! The `suggestions` table: work that check-ins have proposed.

use jiff::Timestamp;
use rusqlite::params;
use serde::Serialize;
use utoipa::ToSchema;

use super::columns::Time;
use super::db::{self, Row};
use super::{NewRun, Page, Paging, Pen, Result, Store};
use crate::domain::ThreadId;

const MAX_PER_CHECK_IN: u32 = 5;

/// A suggestion is started once, because its task's thread has its id.
const SELECT: &str = "SELECT suggestions.id, thread, suggestions.bot, suggestions.title, prompt,
        created_at, threads.id, suggestions.rowid
    FROM suggestions LEFT JOIN threads ON threads.id = suggestions.id";

/// Work that a check-in proposes. The title and the prompt are the Bot's words.
#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Suggestion {
    pub id: String,
    /// The check-in's thread.
    pub thread_id: ThreadId,
    pub bot: String,
    pub title: String,
    pub prompt: String,
    pub created_at: Timestamp,
    /// The thread of its task, once that is started.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task_thread_id: Option<ThreadId>,
}

impl Pen {
    /// Stores the suggestion of the call at `position`. Returns false if the check-in has left all
    /// that it may.
    pub async fn suggest(
        &self,
        run: &NewRun,
        position: u32,
        title: &str,
        prompt: &str,
    ) -> Result<bool> {
        const OTHERS: &str = "SELECT count(*) FROM suggestions WHERE thread = ? AND id != ?";
        const INSERT: &str = "INSERT INTO suggestions VALUES (?1, ?2, ?3, ?4, ?5, ?6)
            ON CONFLICT (id) DO UPDATE SET title = ?4, prompt = ?5";
        let (id, thread, bot) =
            (format!("s{}-{position}", &run.id.as_str()[1..]), run.thread.clone(), run.bot.clone());
        let (title, prompt) = (title.to_owned(), prompt.to_owned());
        self.now(move |db| {
            let has_room = db.value(OTHERS, params![thread, id])? < Some(MAX_PER_CHECK_IN);
            if has_room {
                db.run(INSERT, params![id, thread, bot, title, prompt, db.now()])?;
            }
            Ok(has_room)
        })
        .await
    }
}

impl Store {
    /// The suggestion with this id.
    pub async fn suggestion(&self, id: &str) -> Result<Option<Suggestion>> {
        let id = id.to_owned();
        self.read(move |db| {
            db.first(&format!("{SELECT} WHERE suggestions.id = ?"), [id], |row| Ok(read(row)?.1))
        })
        .await
    }

    /// Suggestions, newest first.
    pub async fn suggestions(&self, paging: Paging) -> Result<Page<Suggestion>> {
        let sql =
            format!("{SELECT} WHERE suggestions.rowid < ? ORDER BY suggestions.rowid DESC LIMIT ?");
        self.read(move |db| {
            Ok(paging.cut(db.all(&sql, params![paging.before(), paging.probe()], read)?))
        })
        .await
    }
}

fn read(row: &Row) -> db::Result<(i64, Suggestion)> {
    let (id, thread_id, bot, title, prompt, Time(created_at), task_thread_id, key) =
        row.try_into()?;
    Ok((key, Suggestion { id, thread_id, bot, title, prompt, created_at, task_thread_id }))
}
