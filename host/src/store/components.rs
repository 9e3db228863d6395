//! The `components` table: the bytes that runs were started with.

use rusqlite::params;

use super::db::{self, Db};
use super::{Result, Store};
use crate::domain::Digest;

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
    if !db.exists("SELECT 1 FROM components WHERE digest = ?", [digest])? {
        db.run(
            "INSERT INTO components VALUES (?, ?) ON CONFLICT DO NOTHING",
            params![digest, bytes],
        )?;
    }
    Ok(())
}
