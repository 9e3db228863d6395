//! How Rust values sit in columns.

use jiff::Timestamp;
use rusqlite::types::{FromSql, FromSqlError, FromSqlResult, ToSqlOutput, ValueRef};
use rusqlite::{Result, ToSql};
use serde::Serialize;
use serde::de::{DeserializeOwned, IntoDeserializer};

use super::ApprovalStatus;
use super::waits::Waits;
use crate::domain::{ApprovalId, Author, Digest, Initiator, RunId, Status, ThreadId, read_own};

/// A value in a column as JSON.
#[derive(Clone)]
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

as_text!(ApprovalId, ApprovalStatus, Author, Initiator, RunId, Status, ThreadId, Waits);
