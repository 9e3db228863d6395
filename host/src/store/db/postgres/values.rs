//! Values on their way to and from PostgreSQL: [`Param`] and [`Cell`].
//!
//! Its text cannot hold a NUL, which a Bot's log or a person's message can. So NUL is stored as the
//! characters 1 and `0`, and character 1 as 1 and `1`. JSON has neither, and is stored as it is.

use std::borrow::Cow;
use std::error::Error;

use bytes::BytesMut;
use rusqlite::types::{ToSqlOutput, Value, ValueRef};
use tokio_postgres::types::{FromSql, IsNull, ToSql, Type, to_sql_checked};

use crate::store::db;

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

/// It takes the type that the server expects in its place.
#[derive(Debug)]
pub(super) struct Param(Value);

pub(super) fn of(params: &[&dyn rusqlite::ToSql]) -> db::Result<Vec<Param>> {
    let own = |param: &&dyn rusqlite::ToSql| match param.to_sql()? {
        ToSqlOutput::Owned(value) => Ok(Param(value)),
        ToSqlOutput::Borrowed(value) => Ok(Param(value.try_into()?)),
        other => Err(db::Error::other(format!("{other:?} is not a plain value"))),
    };
    params.iter().map(own).collect()
}

impl ToSql for Param {
    fn to_sql(&self, kind: &Type, out: &mut BytesMut) -> Result<IsNull> {
        match (&self.0, kind) {
            (Value::Null, _) => Ok(IsNull::Yes),
            (Value::Integer(number), &Type::BOOL) => (*number != 0).to_sql(kind, out),
            (Value::Integer(number), &Type::INT4) => i32::try_from(*number)?.to_sql(kind, out),
            (Value::Integer(number), _) => number.to_sql_checked(kind, out),
            (Value::Real(number), _) => number.to_sql_checked(kind, out),
            (Value::Text(text), _) => escape(text).to_sql_checked(kind, out),
            (Value::Blob(bytes), _) => bytes.to_sql_checked(kind, out),
        }
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    to_sql_checked!();
}

/// One column of a row.
pub enum Cell<'a> {
    Null,
    Integer(i64),
    Text(Cow<'a, str>),
    Blob(&'a [u8]),
}

impl Cell<'_> {
    pub fn value(&self) -> ValueRef<'_> {
        match self {
            Self::Null => ValueRef::Null,
            Self::Integer(number) => ValueRef::Integer(*number),
            Self::Text(text) => ValueRef::Text(text.as_bytes()),
            Self::Blob(bytes) => ValueRef::Blob(bytes),
        }
    }
}

impl<'a> FromSql<'a> for Cell<'a> {
    fn from_sql(kind: &Type, raw: &'a [u8]) -> Result<Self> {
        Ok(match *kind {
            Type::BOOL => Self::Integer(bool::from_sql(kind, raw)?.into()),
            Type::INT4 => Self::Integer(i32::from_sql(kind, raw)?.into()),
            Type::INT8 => Self::Integer(i64::from_sql(kind, raw)?),
            Type::TEXT => Self::Text(unescape(<&str>::from_sql(kind, raw)?)),
            _ => Self::Blob(raw),
        })
    }

    fn from_sql_null(_: &Type) -> Result<Self> {
        Ok(Self::Null)
    }

    fn accepts(kind: &Type) -> bool {
        matches!(*kind, Type::BOOL | Type::INT4 | Type::INT8 | Type::TEXT | Type::BYTEA)
    }
}

fn escape(text: &str) -> Cow<'_, str> {
    match text.contains('\0') || text.contains('\x01') {
        true => text.replace('\x01', "\x011").replace('\0', "\x010").into(),
        false => text.into(),
    }
}

fn unescape(text: &str) -> Cow<'_, str> {
    match text.contains('\x01') {
        true => text.replace("\x010", "\0").replace("\x011", "\x01").into(),
        false => text.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_short_text_of_the_awkward_characters_comes_back_as_it_was() {
        for digits in 0..4usize.pow(5) {
            let text: String =
                (0..5).map(|at| ['\0', '\x01', '0', '1'][digits >> (2 * at) & 3]).collect();
            assert!(!escape(&text).contains('\0'));
            assert_eq!(unescape(&escape(&text)), text);
        }
    }
}
