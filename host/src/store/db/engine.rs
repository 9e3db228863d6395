//! [`Engine`]: all that differs between the databases.

use rusqlite::ToSql;

use super::{Result, Row};
use crate::domain::Digest;

/// A part of the store that one transaction at a time may change, such as a root session.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Lock(pub(super) i64);

impl Lock {
    pub fn named(name: &str) -> Self {
        Self(Digest::of(name).0[..8].iter().fold(0, |key, &byte| key << 8 | i64::from(byte)))
    }
}

/// What a transaction may do.
#[derive(Clone, Copy)]
pub enum Access<'a> {
    /// See the store as of one moment.
    Read,
    /// The same, for as long as a backup takes.
    Copy,
    /// Change these parts. They are sorted, so that no two writers wait for each other.
    Write(&'a [Lock]),
    /// Change anything, while every other writer waits.
    Whole,
}

impl Access<'_> {
    pub(super) fn writes(self) -> bool {
        matches!(self, Self::Write(_) | Self::Whole)
    }
}

/// What has been committed since the last look.
#[derive(Default)]
pub struct News {
    /// Another process has written.
    pub changed: bool,
    /// The thread and the topic of each ring, this process's own included.
    pub rings: Vec<(String, String)>,
}

/// Queries come in SQLite's dialect. What only PostgreSQL is to see stands in `/*pg comments */`.
pub trait Engine {
    fn run(&self, sql: &str, params: &[&dyn ToSql]) -> Result<()>;
    fn each(
        &self,
        sql: &str,
        params: &[&dyn ToSql],
        visit: &mut dyn FnMut(&Row) -> Result<bool>,
    ) -> Result<()>;
    /// Runs statements that define tables.
    fn define(&self, script: &str) -> Result<()>;

    fn begin(&self, access: Access) -> Result<()>;
    fn commit(&self) -> Result<()>;
    fn rollback(&self);
    /// How many jobs may share a transaction, which bounds the time that its locks are held.
    fn max_group(&self) -> usize;

    /// Zero where there is no store yet.
    fn format(&self) -> Result<u32>;
    fn set_format(&self, format: u32) -> Result<()>;

    /// Has every process hear of this, once the transaction is committed.
    fn ring(&self, thread: &str, topic: &str) -> Result<()>;
    fn news(&self) -> Result<News>;

    /// A number that other processes find present until this one dies or loses its connection.
    fn presence(&self) -> Result<i64>;
    /// When in doubt the answer is yes.
    fn is_present(&self, presence: i64) -> Result<bool>;
    /// Whether any other process is present.
    fn has_company(&self) -> Result<bool>;

    /// Whether the connection is known to be broken.
    fn is_cut(&self) -> bool {
        false
    }

    /// Gives up a connection that has proved useless.
    fn hang_up(&self) {}

    fn reconnect(&self) -> Result<()> {
        Ok(())
    }

    /// How many milliseconds the database's clock is ahead of this machine's.
    fn skew(&self) -> i64 {
        0
    }

    /// When the database server started, before which nobody could renew a lease.
    fn started_at(&self) -> i64 {
        0
    }
}
