//! [`Error`]: why a query failed, in words for the operator, and whether trying again can help.

use std::error::Error as _;
use std::{fmt, io};

use rusqlite::ErrorCode;
use rusqlite::types::FromSqlError;
use tokio_postgres::error::SqlState;

pub type Result<T, E = Error> = std::result::Result<T, E>;

const FULL: &str = "Nothing is half written; make room, and go on";
const DAMAGED: &str = "It is damaged; move it away, and use `bothy restore`";

/// With these the server ends a session, or refuses one, for now.
const CUT: [SqlState; 7] = [
    SqlState::ADMIN_SHUTDOWN,
    SqlState::CRASH_SHUTDOWN,
    SqlState::CANNOT_CONNECT_NOW,
    SqlState::TOO_MANY_CONNECTIONS,
    SqlState::IDLE_IN_TRANSACTION_SESSION_TIMEOUT,
    SqlState::IDLE_SESSION_TIMEOUT,
    // After a failover, the old primary.
    SqlState::READ_ONLY_SQL_TRANSACTION,
];

#[derive(Debug, thiserror::Error)]
pub enum Error {
    Sqlite(#[from] rusqlite::Error),
    Postgres(#[from] tokio_postgres::Error),
    Io(#[from] io::Error),
    /// A column does not hold what Bothy writes there.
    Value(#[from] FromSqlError),
    /// The server has not answered in time.
    Silent,
    /// A commit got no answer, and there is no way left to learn its fate.
    Doubt,
    Other(String),
}

impl Error {
    /// A row that must be there is not.
    pub const MISSING: Self = Self::Value(FromSqlError::InvalidType);

    pub fn other(why: impl ToString) -> Self {
        Self::Other(why.to_string())
    }

    /// Whether the connection is gone, and a new one may work.
    pub fn is_cut(&self) -> bool {
        let Self::Postgres(error) = self else { return matches!(self, Self::Silent) };
        match error.code() {
            Some(code) => CUT.contains(code) || code.code().starts_with("08"),
            None => error.is_closed() || error.source().is_some_and(|why| why.is::<io::Error>()),
        }
    }

    /// Whether the same transaction may work if it is simply tried again.
    pub(super) fn is_passing(&self) -> bool {
        self.is_cut() || self.state() == Some(&SqlState::T_R_DEADLOCK_DETECTED)
    }

    /// Whether there is no point, or no safety, in trying the parts of the transaction one by one.
    pub fn is_general(&self) -> bool {
        self.is_cut()
            || matches!(self, Self::Doubt)
            || self.code() == Some(ErrorCode::DatabaseBusy)
            || self.state() == Some(&SqlState::LOCK_NOT_AVAILABLE)
    }

    fn code(&self) -> Option<ErrorCode> {
        if let Self::Sqlite(error) = self { error.sqlite_error_code() } else { None }
    }

    fn state(&self) -> Option<&SqlState> {
        if let Self::Postgres(error) = self { error.code() } else { None }
    }

    fn advice(&self) -> Option<&'static str> {
        match (self.code(), self.state()) {
            (Some(ErrorCode::DiskFull), _) | (_, Some(&SqlState::DISK_FULL)) => Some(FULL),
            (Some(ErrorCode::SystemIoFailure), _) => {
                Some("The disk may be full or failing; mend that, and go on")
            }
            (Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase), _)
            | (_, Some(&SqlState::DATA_CORRUPTED | &SqlState::INDEX_CORRUPTED)) => Some(DAMAGED),
            (Some(ErrorCode::DatabaseBusy), _) | (_, Some(&SqlState::LOCK_NOT_AVAILABLE)) => {
                Some("Another process keeps it locked, and may be paused")
            }
            _ if matches!(self, Self::Postgres(error) if format!("{error:?}").contains("UnknownIssuer")) => {
                Some("Name the certificate of the server's authority with `sslrootcert`")
            }
            _ => matches!(self, Self::Value(_)).then_some(DAMAGED),
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sqlite(error) => write!(f, "{error}"),
            // The detail of a server's error quotes rows, which may be someone's messages.
            Self::Postgres(error) => match (error.as_db_error(), error.source()) {
                (Some(refusal), _) => f.write_str(refusal.message()),
                (None, Some(cause)) => write!(f, "{error}: {cause}"),
                (None, None) => write!(f, "{error}"),
            },
            Self::Io(error) => write!(f, "{error}"),
            Self::Value(error) => write!(f, "a record cannot be read: {error}"),
            Self::Silent => f.write_str("the server does not answer"),
            Self::Doubt => f.write_str("the connection broke in a commit, which may have counted"),
            Self::Other(why) => f.write_str(why),
        }?;
        self.advice().map_or(Ok(()), |advice| write!(f, ". {advice}"))
    }
}
