//! Erasing by age: conversations that have long been at rest, and components that no run names.

use std::time::Duration;

use futures_util::future::try_join_all;
use rusqlite::params;

use super::db::{self, Db, Lock};
use super::{Result, Store, components, threads, waits};
use crate::domain::ThreadId;

/// Conversations in one transaction, so that those who write meanwhile wait only briefly.
const BATCH: u32 = 64;

/// What was erased, or would be.
#[derive(Default)]
pub struct Pruned {
    pub conversations: u32,
    pub components: u32,
}

impl Store {
    /// Erases each conversation in which every run ended more than `age` ago, and nothing waits to be
    /// read. With `dry_run` it only counts them.
    pub async fn prune(&self, age: Duration, dry_run: bool) -> Result<Pruned> {
        const OLD: &str =
            "SELECT id FROM threads WHERE id > ? AND updated_at < ? ORDER BY id LIMIT ?";
        let age = age.as_millis().try_into().unwrap_or(i64::MAX);
        let before = self.read(move |db| Ok(db.now().saturating_sub(age))).await?;
        let (mut pruned, mut after) = (Pruned::default(), ThreadId::from(""));
        loop {
            let old: Vec<ThreadId> = self
                .read(move |db| db.all(OLD, params![after, before, BATCH], |row| row.get(0)))
                .await?;
            let Some(last) = old.last().cloned() else { break };
            let each = old.into_iter().map(async |thread| match dry_run {
                true => self.read(move |db| is_at_rest(db, &thread, before)).await,
                false => {
                    let lock = (&thread).into();
                    self.write_quietly(lock, move |db| {
                        Ok(is_at_rest(db, &thread, before)? && threads::erase(db, &thread)?)
                    })
                    .await
                }
            });
            pruned.conversations +=
                try_join_all(each).await?.into_iter().map(u32::from).sum::<u32>();
            after = last;
        }
        if !dry_run {
            for digest in self.read(components::unused).await? {
                let erased = self.write_quietly(Lock::named("components"), move |db| {
                    components::erase(db, digest)
                });
                pruned.components += u32::from(erased.await?);
            }
        }
        Ok(pruned)
    }
}

fn is_at_rest(db: &Db, thread: &ThreadId, before: i64) -> db::Result<bool> {
    const RECENT: &str = "SELECT 1 FROM runs WHERE turn IN (SELECT id FROM runs WHERE thread = ?1)
        AND coalesce(ended_at, ?2) >= ?2 LIMIT 1";
    Ok(!db.exists(RECENT, params![thread, before])? && !waits::has_unread(db, thread)?)
}
