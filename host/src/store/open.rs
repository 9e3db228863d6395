//! Opening the database that the configuration names, and bringing it to this version's format.

use std::path::Path;

use rusqlite::OpenFlags;

use super::db::{Access, Db, Engine, Error, FORMAT, Postgres, Result, Sqlite};
use super::{backup, formats};
use crate::config::StoreConfig;

/// The database as it is. It may hold no store yet.
pub(super) fn connect(config: &StoreConfig) -> Result<Db> {
    let engine: Box<dyn Engine> = match &config.postgres {
        Some(postgres) => Box::new(Postgres::connect(postgres, config.lease)?),
        None => Box::new(Sqlite::open(&config.folder)?),
    };
    Ok(Db::new(engine, config.lease))
}

/// The store as it is, with its format, if there is one.
pub(super) fn find(config: &StoreConfig) -> Result<Option<(Db, u32)>> {
    if config.postgres.is_none() && !Sqlite::exists(&config.folder)? {
        return Ok(None);
    }
    let db = connect(config)?;
    let format = formats::of(&db)?;
    Ok((format > 0).then_some((db, format)))
}

/// The store, which is created if need be.
pub(super) fn create(config: &StoreConfig) -> Result<Db> {
    // Private workspaces are there even if the record is not.
    Sqlite::make_folder(&config.folder)?;
    up_to_date(connect(config)?, config)
}

/// The store, or else an empty one in memory.
pub(super) fn existing(config: &StoreConfig) -> Result<Db> {
    let in_memory = || Sqlite::file(Path::new(":memory:"), OpenFlags::default());
    match find(config)? {
        Some((db, _)) => up_to_date(db, config),
        None => up_to_date(Db::new(Box::new(in_memory()?), config.lease), config),
    }
}

fn up_to_date(db: Db, config: &StoreConfig) -> Result<Db> {
    if formats::of(&db)? < FORMAT {
        // Another process may get there first.
        db.once(Access::Whole, || match formats::of(&db)? {
            FORMAT => Ok(()),
            0 => formats::migrate(&db, 0, FORMAT),
            older => upgrade(&db, older, config),
        })?;
    }
    Ok(db)
}

fn upgrade(db: &Db, format: u32, config: &StoreConfig) -> Result<()> {
    if db.engine.has_company()? {
        return Err(Error::other(format!(
            "it has format {format}, and an older Bothy is using it. End every process of that \
            one, and this one will migrate it to format {FORMAT}"
        )));
    }
    Sqlite::make_folder(&config.folder)?;
    let name = format!("format-{format}-{}", jiff::Timestamp::now().strftime("%Y%m%dT%H%M%S%.3fZ"));
    backup::write(db, format, None, &config.folder.join("backups").join(name))
        .map_err(|why| Error::other(format!("it was not migrated, as the backup failed: {why}")))?;
    formats::migrate(db, format, FORMAT)?;
    db.run("DELETE FROM leases", ())
}
