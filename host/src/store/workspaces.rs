//! Ties a store that machines share to one folder of private workspaces. A machine with a folder of
//! its own would show a Bot none of its files, so the store names a mark that the folder must have.

use std::fs;
use std::path::Path;

use super::db::{self, Db, Lock};
use super::{Result, Store};

impl Store {
    /// Fails if the store's workspaces are in another folder. Returns whether it has any, which it
    /// does from now on if this is to `claim` them.
    pub async fn vet_workspaces(&self, folder: &Path, claim: bool) -> Result<bool> {
        const INSERT: &str = "INSERT INTO state VALUES ('workspaces', ?, 1, ?)";
        let mut found = self.read(mark).await?;
        let (place, shown) = (&self.writer.place, folder.display());
        if found.is_none() && claim {
            let new = format!(".store-{:016x}", rand::random::<u64>());
            let made = fs::create_dir_all(folder)
                .and_then(|()| fs::File::create(folder.join(&new))?.sync_all());
            made.map_err(|why| place.error(format!("cannot write in {shown}: {why}")))?;
            let first = self.write_quietly(Lock::named("workspaces"), move |db| {
                if mark(db)?.is_none() {
                    db.run(INSERT, rusqlite::params![new, b""])?;
                }
                mark(db)
            });
            found = first.await?;
        }
        vet(found, folder).map_err(|why| place.error(why))
    }
}

pub(super) fn mark(db: &Db) -> db::Result<Option<String>> {
    // No Bot's scope lacks a slash.
    db.value("SELECT key FROM state WHERE scope = 'workspaces'", ())
}

/// Whether there is a `mark`. It fails if `folder` lacks it.
pub(super) fn vet(mark: Option<String>, folder: &Path) -> Result<bool, String> {
    match mark {
        Some(mark) if !folder.join(&mark).exists() => Err(format!(
            "its private workspaces are not in {}. Set `workspaces` to the folder that all machines \
            share, which has the file {mark}; or create that file to go on without them",
            folder.display()
        )),
        mark => Ok(mark.is_some()),
    }
}
