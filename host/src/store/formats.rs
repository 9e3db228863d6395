//! The store's formats. Each has a script in `formats/` that leads to it from the one before, on
//! either database, and a new store goes through them all.

use super::db::{Db, Error, FORMAT, Result};

const OLDEST: u32 = 2;
const SCRIPTS: [&str; (FORMAT - OLDEST + 1) as usize] =
    [include_str!("formats/2.sql"), include_str!("formats/3.sql")];

/// The store's format, which is zero if there is no store. It fails for one that cannot be read.
pub(super) fn of(db: &Db) -> Result<u32> {
    match db.engine.format()? {
        format @ (0 | OLDEST..=FORMAT) => Ok(format),
        other => Err(Error::format(other)),
    }
}

/// Takes the store from one format to another, within the caller's transaction.
pub(super) fn migrate(db: &Db, from: u32, to: u32) -> Result<()> {
    db.engine.set_format(to)?;
    let mut steps = (OLDEST..=to).zip(SCRIPTS).filter(|(format, _)| *format > from);
    steps.try_for_each(|(_, script)| db.engine.define(script))
}
