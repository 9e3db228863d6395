//! [`Db`]: a connection to either database, on which the store's one set of queries runs.
//!
//! An [`Engine`] is what differs between SQLite and PostgreSQL. Above it, `transaction` sees a
//! transaction through whatever happens to the connection, and `lease` says which process may write.

mod engine;
mod error;
mod lease;
mod postgres;
mod row;
mod sqlite;
mod transaction;

use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::time::{Duration, Instant};

use rusqlite::types::FromSql;

pub(super) use engine::{Access, Engine, Lock};
pub(super) use error::{Error, Result};
pub(super) use lease::{Owner, Vitals};
pub(super) use postgres::Postgres;
pub(super) use row::{Params, Row};
pub(super) use sqlite::Sqlite;

/// The format that these queries are written for.
pub(super) const FORMAT: u32 = 3;

pub(super) struct Db {
    pub engine: Box<dyn Engine>,
    pub vitals: Arc<Vitals>,
    lease: RefCell<lease::Lease>,
    /// Since when no transaction has got through.
    cut_since: Cell<Option<Instant>>,
}

impl Db {
    /// `term` is how long its lease lasts without a renewal.
    pub fn new(engine: Box<dyn Engine>, term: Duration) -> Self {
        let (vitals, cut_since) = Default::default();
        Self { engine, vitals, lease: lease::Lease::new(term).into(), cut_since }
    }

    /// The database's time, in milliseconds.
    pub fn now(&self) -> i64 {
        local_now() + self.engine.skew()
    }

    /// Runs a change. It may not have been answered yet, so its error can come from a later call.
    pub fn run(&self, sql: &str, params: impl Params) -> Result<()> {
        params.with(|params| self.engine.run(sql, params))
    }

    /// Visits rows while `visit` returns true. It must make no query of its own.
    pub fn each(
        &self,
        sql: &str,
        params: impl Params,
        mut visit: impl FnMut(&Row) -> Result<bool>,
    ) -> Result<()> {
        params.with(|params| self.engine.each(sql, params, &mut visit))
    }

    pub fn first<T>(
        &self,
        sql: &str,
        params: impl Params,
        mut read: impl FnMut(&Row) -> Result<T>,
    ) -> Result<Option<T>> {
        let mut first = None;
        self.each(sql, params, |row| read(row).map(|found| first = Some(found)).and(Ok(false)))?;
        Ok(first)
    }

    pub fn all<T>(
        &self,
        sql: &str,
        params: impl Params,
        mut read: impl FnMut(&Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut all = Vec::new();
        self.each(sql, params, |row| read(row).map(|found| all.push(found)).and(Ok(true)))?;
        Ok(all)
    }

    /// Whether there is any row.
    pub fn exists(&self, sql: &str, params: impl Params) -> Result<bool> {
        Ok(self.first(sql, params, |_| Ok(()))?.is_some())
    }

    /// The first column of the first row, unless there is none or it is null.
    pub fn value<T: FromSql>(&self, sql: &str, params: impl Params) -> Result<Option<T>> {
        Ok(self.first(sql, params, |row| row.get(0))?.flatten())
    }
}

/// This machine's time, in milliseconds. Unlike an `Instant` it goes on while the machine sleeps.
fn local_now() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}
