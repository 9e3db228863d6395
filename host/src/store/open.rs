//! Opening the database: its folder, its settings and its format version.

use std::fs::{self, DirBuilder, File};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;
use std::time::Duration;

use rusqlite::Connection;

const FILE: &str = "bothy.db";
const FORMAT: u32 = 2;
/// How long to wait for another process's transaction.
const BUSY_TIMEOUT: Duration = Duration::from_secs(30);

pub(super) type Error = Box<dyn std::error::Error>;

pub(super) fn create(folder: &Path) -> Result<Connection, Error> {
    if !folder.exists() {
        // Transcripts are private, and belong in no repository.
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        fs::write(folder.join(".gitignore"), "*\n")?;
    }
    // SQLite does not wait for a lock while it switches to WAL, so first openers take turns.
    let turn = File::open(folder)?;
    turn.lock()?;
    prepare(Connection::open(folder.join(FILE))?)
}

pub(super) fn existing(folder: &Path) -> Result<Connection, Error> {
    if folder.join(FILE).try_exists()? {
        create(folder)
    } else {
        prepare(Connection::open_in_memory()?)
    }
}

fn prepare(db: Connection) -> Result<Connection, Error> {
    db.busy_timeout(BUSY_TIMEOUT)?;
    db.set_prepared_statement_cache_capacity(128);
    match db.pragma_query_value(None, "user_version", |row| row.get(0))? {
        FORMAT => {}
        0 => db.execute_batch(&format!(
            "PRAGMA journal_mode = WAL; BEGIN; {} PRAGMA user_version = {FORMAT}; COMMIT;",
            include_str!("schema.sql")
        ))?,
        1 => Err("it has format 1, which no release reads; move the folder away to start anew")?,
        newer => {
            Err(format!("it has format {newer} and this Bothy reads {FORMAT}; upgrade Bothy"))?
        }
    }
    db.execute_batch(
        "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA secure_delete = ON;",
    )?;
    Ok(db)
}
