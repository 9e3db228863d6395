//! [`Sqlite`]: a store in a folder. One process writes at a time, so every lock is the same one.
//! Each holds a lock on a file of its own, which the kernel releases however the process ends.

use std::cell::{Cell, OnceCell};
use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::ErrorKind::NotFound;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::{Connection, OpenFlags, ToSql};

use super::engine::News;
use super::{Access, Engine, Result, Row};

const FILE: &str = "bothy.db";
/// How long to wait for another process's transaction.
const BUSY_TIMEOUT: Duration = Duration::from_secs(30);

pub struct Sqlite {
    connection: Connection,
    /// Where the files of the processes that are present lie.
    owners: PathBuf,
    presence: OnceCell<(i64, File)>,
    /// SQLite's `data_version`, which changes when another connection commits.
    seen: Cell<i64>,
    /// The last ring that was passed on. There is none before the first look.
    heard: Cell<Option<i64>>,
    has_rung: Cell<bool>,
}

impl Sqlite {
    /// Whether `folder` holds a store.
    pub fn exists(folder: &Path) -> Result<bool> {
        Ok(folder.join(FILE).try_exists()?)
    }

    /// Makes `folder` fit for transcripts, which are private and belong in no repository.
    pub fn make_folder(folder: &Path) -> Result<()> {
        if !folder.exists() {
            DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
            fs::write(folder.join(".gitignore"), "*\n")?;
        }
        Ok(())
    }

    /// Opens the store in `folder`, and creates its file if need be.
    pub fn open(folder: &Path) -> Result<Self> {
        Self::make_folder(folder)?;
        // SQLite does not wait for a lock while it switches to WAL, so first openers take turns.
        let turn = File::open(folder)?;
        turn.lock()?;
        let mut sqlite = Self::file(&folder.join(FILE), OpenFlags::default())?;
        sqlite.owners = folder.join("owners");
        if sqlite.format()? == 0 {
            sqlite.define("PRAGMA journal_mode = WAL")?;
        }
        Ok(sqlite)
    }

    /// A database that no other process shares.
    pub fn file(file: &Path, flags: OpenFlags) -> Result<Self> {
        let connection = Connection::open_with_flags(file, flags)?;
        connection.busy_timeout(BUSY_TIMEOUT)?;
        connection.set_prepared_statement_cache_capacity(160);
        connection.execute_batch(
            "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA secure_delete = ON;",
        )?;
        let (owners, presence, seen, heard, has_rung) = Default::default();
        Ok(Self { connection, owners, presence, seen, heard, has_rung })
    }

    fn number(&self, sql: &str) -> Result<i64> {
        Ok(self.connection.prepare_cached(sql)?.query_row([], |row| row.get(0))?)
    }

    fn is_private(&self) -> bool {
        self.owners.as_os_str().is_empty()
    }

    fn file_of(&self, presence: i64) -> PathBuf {
        self.owners.join(format!("{presence:016x}"))
    }
}

impl Engine for Sqlite {
    fn run(&self, sql: &str, params: &[&dyn ToSql]) -> Result<()> {
        Ok(self.connection.prepare_cached(sql)?.execute(params).map(drop)?)
    }

    fn each(
        &self,
        sql: &str,
        params: &[&dyn ToSql],
        visit: &mut dyn FnMut(&Row) -> Result<bool>,
    ) -> Result<()> {
        let mut statement = self.connection.prepare_cached(sql)?;
        let mut rows = statement.query(params)?;
        while let Some(row) = rows.next()?
            && visit(&Row::Sqlite(row))?
        {}
        Ok(())
    }

    fn define(&self, script: &str) -> Result<()> {
        Ok(self.connection.execute_batch(script)?)
    }

    fn begin(&self, access: Access) -> Result<()> {
        self.run(if access.writes() { "BEGIN IMMEDIATE" } else { "BEGIN" }, &[])
    }

    fn commit(&self) -> Result<()> {
        self.run("COMMIT", &[])
    }

    fn rollback(&self) {
        _ = self.run("ROLLBACK", &[]);
    }

    fn max_group(&self) -> usize {
        1024
    }

    fn format(&self) -> Result<u32> {
        Ok(self.number("PRAGMA user_version")? as u32)
    }

    fn set_format(&self, format: u32) -> Result<()> {
        Ok(self.connection.pragma_update(None, "user_version", format)?)
    }

    fn ring(&self, thread: &str, topic: &str) -> Result<()> {
        self.has_rung.set(true);
        self.run("INSERT OR REPLACE INTO bells (thread, topic) VALUES (?, ?)", &[&thread, &topic])
    }

    fn news(&self) -> Result<News> {
        const NEW: &str = "SELECT id, thread, topic FROM bells WHERE id > ? ORDER BY id";
        let version = self.number("PRAGMA data_version")?;
        let mut news = News { changed: version != self.seen.get(), rings: Vec::new() };
        match self.heard.get() {
            None => self.heard.set(Some(self.number("SELECT coalesce(max(id), 0) FROM bells")?)),
            Some(mut heard) if news.changed || self.has_rung.get() => {
                self.each(NEW, &[&heard.clone()], &mut |row| {
                    heard = row.get(0)?;
                    news.rings.push((row.get(1)?, row.get(2)?));
                    Ok(true)
                })?;
                self.heard.set(Some(heard));
            }
            Some(_) => {}
        }
        self.seen.set(version);
        self.has_rung.set(false);
        Ok(news)
    }

    fn presence(&self) -> Result<i64> {
        if self.presence.get().is_none() && !self.is_private() {
            fs::create_dir_all(&self.owners)?;
            let presence = rand::random();
            let file = File::create(self.file_of(presence))?;
            file.lock()?;
            _ = self.presence.set((presence, file));
        }
        Ok(self.presence.get().map_or(0, |(presence, _)| *presence))
    }

    fn is_present(&self, presence: i64) -> Result<bool> {
        Ok(is_held(&self.file_of(presence)))
    }

    fn has_company(&self) -> Result<bool> {
        let files = fs::read_dir(&self.owners).into_iter().flatten().flatten();
        Ok(files.into_iter().any(|file| is_held(&file.path())))
    }
}

impl Drop for Sqlite {
    fn drop(&mut self) {
        if let Some((presence, _)) = self.presence.get() {
            _ = fs::remove_file(self.file_of(*presence));
        }
    }
}

/// Removes the file if its process has died.
fn is_held(file: &Path) -> bool {
    match File::open(file).map(|file| file.try_lock_shared()) {
        Ok(Ok(())) => {
            _ = fs::remove_file(file);
            false
        }
        Ok(Err(TryLockError::WouldBlock | TryLockError::Error(_))) => true,
        Err(error) => error.kind() != NotFound,
    }
}
