//! The record, on SQLite or PostgreSQL: runs, threads, the journal, approvals and mail.
//!
//! A [`Store`] is a handle to the process's one writer, which commits everything in groups and in
//! the order it was handed over. Several processes may share a store, so every transition is a
//! conditional write under the lock of its root session, each in the file of its table. A running
//! tree writes through a [`Pen`], which need not wait for the disk. `db` hides which database it is.

mod allowed;
mod approvals;
mod awaited;
mod backup;
mod bells;
mod caller;
mod children;
mod climbing;
mod columns;
mod components;
mod db;
mod ending;
mod error;
mod formats;
mod inbox;
mod job;
mod journal;
mod live;
mod mail;
mod messages;
mod open;
mod page;
mod pen;
mod pruning;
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
mod worker;
mod workspaces;
mod writer;
mod writes;

use std::sync::Arc;

use jiff::Timestamp;
use tokio::sync::watch;

use crate::config::StoreConfig;

pub use allowed::{Allowance, AllowanceKey};
pub use approvals::{Approval, ApprovalStatus, Decided, Decision, Remarks, Request};
pub use awaited::{Awaited, ClientResult};
pub use backup::{Contents, backup, restore};
pub use bells::{Bell, Topic};
pub use caller::Caller;
pub use children::{Birth, Child, Kind};
pub use climbing::Ruled;
pub use ending::Closing;
pub use error::StoreError;
pub use journal::{Changes, Record};
pub use messages::Placed;
pub use page::{Page, Paging};
pub use pen::Pen;
pub use pruning::Pruned;
pub use routines::RoutineState;
pub use runs::{Inputs, Metadata, NewRun, RunRecord};
pub use sending::Addressee;
pub use state::{StateRefusal, StateWrite};
pub use stopping::Stake;
pub use suggestions::Suggestion;
pub use summary::{JobSummary, RunSummary};
pub use survey::Survey;
pub use threads::ThreadInfo;
pub use turns::{Begun, Opening, Tenure};
pub use waiting::{Hooked, Wait, Waited, Waiter};
pub use writes::{Intent, Write};

use error::Place;

type Result<T, E = StoreError> = std::result::Result<T, E>;

/// A handle to the store. A clone is cheap.
#[derive(Clone)]
pub struct Store {
    writer: Arc<writer::Writer>,
}

impl Store {
    /// Opens the store, and creates or migrates it if need be.
    pub fn open(config: &StoreConfig) -> Result<Self> {
        Self::on(config, open::create)
    }

    /// Like [`Store::open`], but a store that does not exist reads as empty and is not created.
    pub fn open_existing(config: &StoreConfig) -> Result<Self> {
        Self::on(config, open::existing)
    }

    fn on(config: &StoreConfig, open: fn(&StoreConfig) -> db::Result<db::Db>) -> Result<Self> {
        let (place, config) = (Place::of(config), config.clone());
        Ok(Self { writer: Arc::new(writer::Writer::start(place, move || open(&config))?) })
    }

    /// The time by the database's clock, on which all processes agree.
    pub fn now(&self) -> Timestamp {
        Timestamp::from_millisecond(self.writer.vitals.now()).unwrap_or(Timestamp::MAX)
    }

    /// Lines for the operator: the database is being waited for, is back, or has refused something.
    pub fn notices(&self) -> watch::Receiver<String> {
        self.writer.vitals.notice.subscribe()
    }

    /// Fires when another process has written, or this one has recorded an answer, a Stop or a
    /// queued message.
    pub fn changes(&self) -> watch::Receiver<()> {
        self.writer.changes.subscribe()
    }

    /// Fails if the store cannot be read.
    pub async fn ping(&self) -> Result<()> {
        self.read(|db| db.exists("SELECT 1 FROM runs WHERE id = ''", ()).map(drop)).await
    }
}
