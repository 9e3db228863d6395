//! The record, on SQLite: runs, threads, the journal, approvals and mail.
//!
//! A [`Store`] is a handle to the process's one writer, which commits everything in groups and in
//! the order it was handed over. What is on disk is therefore always a prefix of what happened.
//! Several processes may share a store, so every transition is a conditional write, each in the
//! file of its table. A running tree writes through a [`Pen`], which need not wait for the disk.

mod allowed;
mod approvals;
mod awaited;
mod bells;
mod caller;
mod children;
mod climbing;
mod columns;
mod components;
mod ending;
mod inbox;
mod journal;
mod live;
mod mail;
mod messages;
mod open;
mod owners;
mod page;
mod reports;
mod routines;
mod runs;
mod sending;
mod slots;
mod state;
mod stopping;
mod suggestions;
mod summary;
mod survey;
mod threads;
mod turns;
mod waiting;
mod waits;
mod writer;
mod writes;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use tokio::sync::watch;

pub use allowed::{Allowance, AllowanceKey};
pub use approvals::{Approval, ApprovalStatus, Decided, Decision, Remarks, Request};
pub use awaited::{Awaited, ClientResult};
pub use bells::{Bell, Topic};
pub use caller::Caller;
pub use children::{Birth, Child, Kind};
pub use climbing::Ruled;
pub use ending::Closing;
pub use journal::{Changes, Record};
pub use messages::Placed;
pub use page::{Page, Paging};
pub use routines::RoutineState;
pub use runs::{Inputs, Metadata, NewRun, RunRecord};
pub use sending::Addressee;
pub use state::{StateRefusal, StateWrite};
pub use stopping::Stake;
pub use suggestions::Suggestion;
pub use summary::{JobSummary, RunSummary};
pub use survey::Survey;
pub use threads::ThreadInfo;
pub use turns::{Begun, Opening};
pub use waiting::{Hooked, Wait, Waited, Waiter};
pub use writer::Pen;
pub use writes::{Intent, Write};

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

    /// A bell for what happens from now on, in any process.
    pub fn listen(&self, thread: &crate::domain::ThreadId, topic: Topic) -> Bell {
        self.writer.belfry.listen(thread, topic)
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
