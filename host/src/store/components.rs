//! The `components` table: the bytes that runs were started with.

use rusqlite::params;

use super::db::{self, Db};
use super::{Result, Store};
use crate::domain::Digest;

/// How far `used_at` may lag, so that not every turn writes to the same row.
const HOUR: i64 = 3_600_000;

impl Store {
    /// The bytes of the component with this digest.
    pub async fn component(&self, digest: Digest) -> Result<Vec<u8>> {
        let select =
            move |db: &Db| db.value("SELECT bytes FROM components WHERE digest = ?", [digest]);
        let bytes = self.read(select).await?.filter(|bytes: &Vec<u8>| Digest::of(bytes) == digest);
        bytes.ok_or_else(|| {
            self.writer.place.error(format!("component {digest} is missing or damaged"))
        })
    }
}

pub(super) fn keep(db: &Db, digest: Digest, bytes: &[u8]) -> db::Result<()> {
    const FRESH: &str =
        "SELECT 1 FROM components INDEXED BY last_uses WHERE digest = ? AND used_at > ?";
    const KEEP: &str = "INSERT INTO components VALUES (?1, ?2, ?3)
        ON CONFLICT (digest) DO UPDATE SET used_at = ?3";
    if !db.exists(FRESH, params![digest, db.now() - HOUR])? {
        db.run(KEEP, params![digest, bytes, db.now()])?;
    }
    Ok(())
}

/// Those that no run names, and that none has begun on lately.
pub(super) fn unused(db: &Db) -> db::Result<Vec<Digest>> {
    const UNUSED: &str =
        "SELECT digest FROM components WHERE used_at < ? EXCEPT SELECT component FROM runs";
    db.all(UNUSED, [db.now() - 2 * HOUR], |row| row.get(0))
}

/// Erases one that was unused, unless a run has begun on it since.
pub(super) fn erase(db: &Db, digest: Digest) -> db::Result<bool> {
    const ERASE: &str = "DELETE FROM components WHERE digest = ? AND used_at < ? RETURNING 1";
    db.exists(ERASE, params![digest, db.now() - 2 * HOUR])
}
