//! What goes into a query and what comes out: [`Params`] and [`Row`]. On both databases, values are
//! converted by rusqlite's traits.

use rusqlite::ToSql;
use rusqlite::types::{FromSql, ValueRef};

use super::{Error, Result, postgres};

pub trait Params {
    fn with<T>(&self, query: impl FnOnce(&[&dyn ToSql]) -> T) -> T;
}

impl Params for () {
    fn with<T>(&self, query: impl FnOnce(&[&dyn ToSql]) -> T) -> T {
        query(&[])
    }
}

impl Params for &[&dyn ToSql] {
    fn with<T>(&self, query: impl FnOnce(&[&dyn ToSql]) -> T) -> T {
        query(self)
    }
}

impl<P: ToSql, const N: usize> Params for [P; N] {
    fn with<T>(&self, query: impl FnOnce(&[&dyn ToSql]) -> T) -> T {
        query(&self.each_ref().map(|param| param as &dyn ToSql))
    }
}

pub enum Row<'a> {
    Sqlite(&'a rusqlite::Row<'a>),
    Postgres(&'a tokio_postgres::Row),
}

/// A column's position or its name.
pub trait Column: rusqlite::RowIndex + tokio_postgres::row::RowIndex + std::fmt::Display {}

impl Column for usize {}
impl Column for &str {}

impl Row<'_> {
    pub fn get<T: FromSql>(&self, column: impl Column) -> Result<T> {
        let convert = |value: ValueRef| Ok(T::column_result(value)?);
        match self {
            Self::Sqlite(row) => convert(row.get_ref(column)?),
            Self::Postgres(row) => convert(row.try_get::<_, postgres::Cell>(column)?.value()),
        }
    }
}

/// A row converts to the tuple of its first columns.
macro_rules! tuples {
    ($last:ident) => {};
    ($first:ident $($rest:ident)+) => {
        impl<$first: FromSql, $($rest: FromSql),+> TryFrom<&Row<'_>> for ($first, $($rest),+) {
            type Error = Error;

            fn try_from(row: &Row) -> Result<Self> {
                let mut column = 0;
                Ok((row.get(0)?, $({ column += 1; row.get::<$rest>(column)? }),+))
            }
        }

        tuples!($($rest)+);
    };
}

tuples!(A B C D E F G H I J);
