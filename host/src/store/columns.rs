//! How Rust values sit in columns, and [`Sql`], the ways to run a cached statement.

use jiff::Timestamp;
use rusqlite::types::{FromSql, FromSqlError, FromSqlResult, ToSqlOutput, ValueRef};
use rusqlite::{Connection, OptionalExtension, Params, Result, Row, ToSql};
use serde::Serialize;
use serde::de::{DeserializeOwned, IntoDeserializer};

use super::waits::Waits;
use super::{ApprovalStatus, Topic};
use crate::domain::{ApprovalId, Author, Digest, Initiator, RunId, Status, ThreadId, read_own};

pub(super) trait Sql {
    /// Returns the number of rows changed.
    fn run(&self, sql: &str, params: impl Params) -> Result<usize>;
    fn first<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnOnce(&Row) -> Result<T>,
    ) -> Result<Option<T>>;
    fn all<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&Row) -> Result<T>,
    ) -> Result<Vec<T>>;

    /// Whether there is any row.
    fn exists(&self, sql: &str, params: impl Params) -> Result<bool> {
        Ok(self.first(sql, params, |_| Ok(()))?.is_some())
    }

    /// The first column of the first row, unless there is none or it is null.
    fn value<T: FromSql>(&self, sql: &str, params: impl Params) -> Result<Option<T>> {
        Ok(self.first(sql, params, |row| row.get(0))?.flatten())
    }
}

impl Sql for Connection {
    fn run(&self, sql: &str, params: impl Params) -> Result<usize> {
        self.prepare_cached(sql)?.execute(params)
    }

    fn first<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnOnce(&Row) -> Result<T>,
    ) -> Result<Option<T>> {
        self.prepare_cached(sql)?.query_row(params, read).optional()
    }

    fn all<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.prepare_cached(sql)?.query_map(params, read)?.collect()
    }
}

/// A value in a column as JSON.
pub(super) struct Json<T>(pub T);

impl<T: Serialize> Json<T> {
    pub fn text(&self) -> Result<String> {
        let text = serde_json::to_string(&self.0);
        text.map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))
    }
}

impl<T: Serialize> ToSql for Json<T> {
    fn to_sql(&self) -> Result<ToSqlOutput<'_>> {
        self.text().map(Into::into)
    }
}

impl<T: DeserializeOwned> FromSql for Json<T> {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        read_own(value.as_bytes()?).map(Self).map_err(FromSqlError::other)
    }
}

/// A time in a column as milliseconds.
pub(super) struct Time(pub Timestamp);

impl FromSql for Time {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        Timestamp::from_millisecond(value.as_i64()?).map(Self).map_err(FromSqlError::other)
    }
}

impl ToSql for Digest {
    fn to_sql(&self) -> Result<ToSqlOutput<'_>> {
        self.0.to_sql()
    }
}

impl FromSql for Digest {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        FromSql::column_result(value).map(Self)
    }
}

/// Types whose serde form is one string are stored as that string.
macro_rules! as_text {
    ($($name:ty),*) => {$(
        impl ToSql for $name {
            fn to_sql(&self) -> Result<ToSqlOutput<'_>> {
                Ok(std::fmt::from_fn(|f| self.serialize(f)).to_string().into())
            }
        }

        impl FromSql for $name {
            fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
                serde::Deserialize::deserialize(value.as_str()?.into_deserializer())
                    .map_err(FromSqlError::other::<serde::de::value::Error>)
            }
        }
    )*};
}

as_text!(ApprovalId, ApprovalStatus, Author, Initiator, RunId, Status, ThreadId, Topic, Waits);
