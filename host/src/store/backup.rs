//! Backups. One is a folder with the record as a SQLite file, whichever database it came from, and
//! with the private workspaces. It can be restored into either.

use std::fs::{self, File};
use std::path::Path;

use rusqlite::types::Value;
use rusqlite::{OpenFlags, ToSql};

use super::db::{self, Access, Db, Error, FORMAT, Sqlite};
use super::{Place, Result, formats, open, stopping, workspaces};
use crate::config::StoreConfig;
use crate::domain::RunId;

const RECORD: &str = "backup.db";
const WORKSPACES: &str = "workspaces";

/// The tables whose order matters, and the column that the database numbers their rows in.
const NUMBERED: [(&str, &str); 5] = [
    ("runs", "rowid"),
    ("approvals", "rowid"),
    ("suggestions", "rowid"),
    ("mail", "id"),
    ("queue", "id"),
];

/// What a backup holds.
pub struct Contents {
    pub conversations: u32,
    /// The runs that had not ended.
    pub unfinished: u32,
}

/// Copies the store, as it is at one moment, to the new folder `to`. Others may go on using it. It
/// blocks, and must not be called on an async runtime.
pub fn backup(config: &StoreConfig, to: &Path) -> Result<Contents> {
    let copied = open::find(config).and_then(|found| {
        let (db, format) = found.ok_or_else(|| Error::other("there is none yet"))?;
        db.once(Access::Copy, || {
            workspaces::vet(workspaces::mark(&db)?, &config.workspaces).map_err(Error::other)?;
            write(&db, format, Some(&config.workspaces), to).and_then(|()| contents(&db))
        })
    });
    copied.map_err(|why| {
        Place::of(config).error(format!("no backup was made in {}: {why}", to.display()))
    })
}

/// Makes the store, which must not exist, from the backup in `from`. Unless it is to `resume` them,
/// it stops the runs that had not ended, since they may have gone on after the backup. It blocks like
/// [`backup`].
pub fn restore(config: &StoreConfig, from: &Path, resume: bool) -> Result<Contents> {
    read(config, from, resume)
        .map_err(|why| Place::of(config).error(format!("nothing was restored: {why}")))
}

/// Within a transaction on `db`. The folder gets its name only once it is whole.
pub(super) fn write(db: &Db, format: u32, workspaces: Option<&Path>, to: &Path) -> db::Result<()> {
    let to = std::path::absolute(to)?;
    if to.symlink_metadata().is_ok() {
        return Err(Error::other(format!("{} exists already", to.display())));
    }
    let draft = to.with_added_extension(format!("partial-{}", std::process::id()));
    let written = (|| {
        Sqlite::make_folder(&draft)?;
        if let Some(workspaces) = workspaces
            && draft.canonicalize()?.starts_with(workspaces)
        {
            return Err(Error::other("that is among the workspaces, which it would copy"));
        }
        let copy = file(&draft, OpenFlags::default())?;
        copy.once(Access::Whole, || {
            formats::migrate(&copy, 0, format)?;
            copy_tables(db, &copy, &copy)
        })?;
        workspaces.map_or(Ok(()), |workspaces| copy_files(workspaces, &draft.join(WORKSPACES)))?;
        fs::rename(&draft, &to)?;
        Ok(to.parent().map_or(Ok(()), |folder| File::open(folder)?.sync_all())?)
    })();
    written.inspect_err(|_| _ = fs::remove_dir_all(&draft))
}

fn read(config: &StoreConfig, from: &Path, resume: bool) -> db::Result<Contents> {
    const UNFINISHED: &str = "SELECT id FROM runs AS newest WHERE thread IN (
            SELECT root FROM runs WHERE ended_at IS NULL UNION SELECT thread FROM mail)
        AND start = (SELECT max(start) FROM runs WHERE thread = newest.thread) AND parent IS NULL";
    let damaged = || Error::other(format!("the backup in {} is damaged", from.display()));
    if !from.join(RECORD).is_file() {
        return Err(Error::other(format!(
            "{} is not a backup, as it has no {RECORD}",
            from.display()
        )));
    }
    let copy = file(from, OpenFlags::SQLITE_OPEN_READ_ONLY).map_err(|_| damaged())?;
    let is_whole = copy
        .value::<String>("PRAGMA quick_check", ())
        .is_ok_and(|verdict| verdict.as_deref() == Some("ok"));
    if !is_whole || copy.engine.format()? == 0 {
        return Err(damaged());
    }
    let format =
        formats::of(&copy).map_err(|why| Error::other(format!("as for the backup, {why}")))?;
    let contents = contents(&copy)?;
    Sqlite::make_folder(&config.folder)?;
    let db = open::connect(config)?;
    db.once(Access::Whole, || {
        if db.engine.format()? != 0 {
            return Err(Error::other(
                "it exists already; move it away, or name another in `store`",
            ));
        }
        formats::migrate(&db, 0, format)?;
        copy_tables(&copy, &db, &copy)?;
        formats::migrate(&db, format, FORMAT)?;
        if !resume {
            for run in db.all(UNFINISHED, (), |row| row.get::<RunId>(0))? {
                stopping::stop(&db, &run)?;
            }
            // A turn, or a routine's due time, may have been taken since as well.
            db.run("DELETE FROM queue", ())?;
            db.run("UPDATE routines SET last_due = ?", [db.now()])?;
        }
        copy_files(&from.join(WORKSPACES), &config.workspaces)
    })?;
    Ok(contents)
}

fn file(folder: &Path, flags: OpenFlags) -> db::Result<Db> {
    Ok(Db::new(Box::new(Sqlite::file(&folder.join(RECORD), flags)?), Default::default()))
}

fn contents(db: &Db) -> db::Result<Contents> {
    let count =
        |rows| db.value(&format!("SELECT count(*) FROM {rows}"), ()).map(Option::unwrap_or_default);
    Ok(Contents {
        conversations: count("threads")?,
        unfinished: count("runs WHERE ended_at IS NULL")?,
    })
}

/// `backup` is one of the two, and says which tables and columns the format has.
fn copy_tables(from: &Db, to: &Db, backup: &Db) -> db::Result<()> {
    const TABLES: &str = "SELECT name FROM sqlite_schema
        WHERE type = 'table' AND name NOT IN ('leases', 'bells', 'sqlite_sequence')";
    const COLUMNS: &str = "SELECT name FROM pragma_table_info(?) WHERE name IS NOT ?";
    let quoted = |name: &str| format!("\"{}\"", name.replace('"', "\"\""));
    for table in backup.all(TABLES, (), |row| row.get::<String>(0))? {
        let number = NUMBERED.iter().find(|(name, _)| *name == table).map(|(_, column)| *column);
        let columns = backup
            .all(COLUMNS, [Some(&*table), number], |row| Ok(quoted(&row.get::<String>(0)?)))?;
        let (table, names, marks) =
            (quoted(&table), columns.join(", "), vec!["?"; columns.len()].join(", "));
        let order = number.map(|column| format!("ORDER BY {column}")).unwrap_or_default();
        let insert = format!("INSERT INTO {table} ({names}) VALUES ({marks})");
        from.each(&format!("SELECT {names} FROM {table} {order}"), (), |row| {
            let values = (0..columns.len())
                .map(|column| row.get(column))
                .collect::<db::Result<Vec<Value>>>()?;
            let values: Vec<_> = values.iter().map(|value| value as &dyn ToSql).collect();
            to.run(&insert, &values[..]).and(Ok(true))
        })?;
    }
    Ok(())
}

/// Folders and plain files, which is all that a Bot can make. It replaces no file.
fn copy_files(from: &Path, to: &Path) -> db::Result<()> {
    let entries = match fs::read_dir(from) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(()),
        entries => entries?,
    };
    fs::create_dir_all(to)?;
    for entry in entries {
        let entry = entry?;
        let (kind, target) = (entry.file_type()?, to.join(entry.file_name()));
        if kind.is_dir() {
            copy_files(&entry.path(), &target)?;
        } else if kind.is_file() && !target.exists() {
            // Under its own name a file is whole, even if this is cut off and tried again.
            let draft = to.join(".partial-copy");
            match fs::copy(entry.path(), &draft) {
                // A Bot is at work there.
                Err(error) if error.kind() == std::io::ErrorKind::NotFound => {}
                copied => copied
                    .and_then(|_| File::open(&draft)?.sync_all())
                    .and_then(|()| fs::rename(&draft, &target))?,
            }
        }
    }
    Ok(File::open(to)?.sync_all()?)
}
