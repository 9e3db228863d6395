//! The `allowed` table: each [`Allowance`] is an `always` answer.

use jiff::Timestamp;
use rusqlite::params;
use serde::{Deserialize, Serialize};

use super::columns::Time;
use super::db::{self, Db, Lock};
use super::{Result, Store};

/// What an `always` answer covers. If any part changes, the person is asked again.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct AllowanceKey {
    pub person: String,
    pub bot: String,
    /// `builtin:NAME`, or the digest of a third party's component.
    pub component: String,
    pub tool: String,
    /// The fingerprint of the tool and its source.
    pub source: String,
}

/// An `always` answer.
#[derive(Debug, Serialize, utoipa::ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Allowance {
    pub id: String,
    #[serde(flatten)]
    pub key: AllowanceKey,
    pub created_at: Timestamp,
}

impl AllowanceKey {
    pub(super) fn insert(&self, db: &Db) -> db::Result<()> {
        const INSERT: &str = "INSERT INTO allowed VALUES (?, ?, ?, ?, ?, ?, ?)
            ON CONFLICT (person, bot, component, tool, source) DO NOTHING";
        let Self { person, bot, component, tool, source } = self;
        let id = format!("y{:012x}", rand::random::<u64>() >> 16);
        db.run(INSERT, params![id, person, bot, component, tool, source, db.now()])
    }
}

impl Store {
    /// Whether an `always` answer covers `key`.
    pub async fn is_allowed(&self, key: AllowanceKey) -> Result<bool> {
        const SELECT: &str = "SELECT 1 FROM allowed
            WHERE person = ? AND bot = ? AND component = ? AND tool = ? AND source = ?";
        let AllowanceKey { person, bot, component, tool, source } = key;
        let found = self.read(|db| db.value(SELECT, [person, bot, component, tool, source]));
        Ok(found.await?.unwrap_or(false))
    }

    /// Every `always` answer, oldest first.
    pub async fn allowances(&self) -> Result<Vec<Allowance>> {
        self.read(|db| {
            db.all("SELECT * FROM allowed ORDER BY created_at", (), |row| {
                let (id, person, bot, component, tool, source, Time(created_at)) =
                    row.try_into()?;
                let key = AllowanceKey { person, bot, component, tool, source };
                Ok(Allowance { id, key, created_at })
            })
        })
        .await
    }

    /// Takes an `always` answer back. Returns whether there was one with this id.
    pub async fn revoke(&self, id: &str) -> Result<bool> {
        let id = id.to_owned();
        self.write(Lock::named(&id), |db| {
            db.exists("DELETE FROM allowed WHERE id = ? RETURNING 1", [id])
        })
        .await
    }
}
