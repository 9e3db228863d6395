//! The record, on SQLite: runs, threads, the journal and approvals.
//!
//! A [`Store`] is a handle to the process's one writer, which commits everything in groups and in
//! the order it was handed over. What is on disk is therefore always a prefix of what happened.
//! Several processes may share a store, so every transition is a conditional write, each in the
//! file of its table. A running tree writes through a [`Pen`], which need not wait for the disk.

mod alerts;
mod allowed;
mod approvals;
mod awaited;
mod columns;
mod components;
mod ending;
mod inbox;
mod journal;
mod messages;
mod open;
mod owners;
mod page;
mod routines;
mod runs;
mod state;
mod suggestions;
mod summary;
mod threads;
mod turns;
mod writer;
mod writes;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use tokio::sync::watch;

pub use alerts::Alerts;
pub use allowed::{Allowance, AllowanceKey};
pub use approvals::{Approval, ApprovalStatus, Decided, Decision, Remarks, Request};
pub use awaited::{Awaited, ClientResult};
pub use ending::Stake;
pub use journal::{Changes, Record};
pub use messages::Placed;
pub use page::{Page, Paging};
pub use routines::RoutineState;
pub use runs::{Inputs, Metadata, NewRun, RunRecord};
pub use state::{StateRefusal, StateWrite};
pub use suggestions::Suggestion;
pub use summary::RunSummary;
pub use threads::ThreadInfo;
pub use turns::{Begun, Opening, Wait};
pub use writer::Pen;
pub use writes::Write;

/// Why the store could not do something.
#[derive(Clone, Debug, thiserror::Error)]
#[error("the store in {}: {cause}", folder.display())]
pub struct StoreError {
    folder: PathBuf,
    cause: String,
}

impl StoreError {
    fn new(folder: &Path, cause: impl ToString) -> Self {
        Self { folder: folder.into(), cause: cause.to_string() }
    }
}

type Result<T, E = StoreError> = std::result::Result<T, E>;

/// A handle to the store. A clone is cheap.
#[derive(Clone)]
pub struct Store {
    writer: Arc<writer::Writer>,
    owners: Arc<owners::Owners>,
}

impl Store {
    /// Opens the store in `folder`, and creates it if need be.
    pub fn open(folder: &Path) -> Result<Self> {
        Self::on(open::create(folder), folder)
    }

    /// Like [`Store::open`], but a store that does not exist reads as empty and is not created.
    pub fn open_existing(folder: &Path) -> Result<Self> {
        Self::on(open::existing(folder), folder)
    }

    fn on(connection: Result<rusqlite::Connection, open::Error>, folder: &Path) -> Result<Self> {
        let writer = connection.and_then(|db| Ok(writer::Writer::start(db, folder)?));
        let writer = Arc::new(writer.map_err(|cause| StoreError::new(folder, cause))?);
        Ok(Self { writer, owners: Arc::new(owners::Owners::new(folder)) })
    }

    /// Fires when another process has written, or this one has recorded an answer, a Stop or a
    /// queued message.
    pub fn changes(&self) -> watch::Receiver<()> {
        self.writer.changes.subscribe()
    }

    /// The Stops and queued messages in the store. It fires only when they change.
    pub fn alerts(&self) -> watch::Receiver<Alerts> {
        self.writer.alerts.subscribe()
    }

    /// Whether a message is queued for `thread`, as of the last commit that this process has seen.
    pub fn has_mail(&self, thread: &crate::domain::ThreadId) -> bool {
        self.writer.alerts.borrow().mail.contains(thread)
    }

    /// Fails if the store cannot be read.
    pub async fn ping(&self) -> Result<()> {
        self.read(|db| columns::Sql::value::<bool>(db, "SELECT 1 FROM runs LIMIT 1", []).map(drop))
            .await
    }
}

fn now() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}
