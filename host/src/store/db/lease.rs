//! The `leases` table. A process has runs under the name of its lease, its [`Owner`], and every
//! transaction that writes begins by renewing that.
//!
//! A lease does not end by itself. Once its process is gone or has let it lapse, whoever wants its
//! runs deletes it. The row is locked while its holder writes, so from that commit on nothing more is
//! written under the name, and a process that comes back has to take a new one.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::Mutex;
use rusqlite::params;
use tokio::sync::watch;

use super::{Db, Error, FORMAT, Result, local_now};

/// In milliseconds. A process that was held up renews its lease as soon as it can.
const MAX_LENIENCE: i64 = 10_000;

/// The name of a lease.
pub type Owner = Arc<str>;

/// What other threads may know of the connection.
#[derive(Default)]
pub struct Vitals {
    /// The lease as of the last commit, and the local time until which it needs no second look.
    held: Mutex<Option<(Owner, i64)>>,
    pub(super) skew: AtomicI64,
    /// The last thing that the operator should know.
    pub notice: watch::Sender<String>,
    /// The process is ending, and waits for no database.
    pub closing: AtomicBool,
}

impl Vitals {
    /// Whether the lease `owner` has been renewed just now.
    pub fn vouches_for(&self, owner: &Owner) -> bool {
        self.held.lock().as_ref().is_some_and(|(held, until)| held == owner && local_now() < *until)
    }

    /// With the connection its presence has gone, and others may revoke it at once.
    pub(super) fn doubt(&self) {
        self.held.lock().iter_mut().for_each(|(_, until)| *until = 0);
    }

    /// Says `line`, unless that was the last thing said.
    pub fn notify(&self, line: String) {
        self.notice.send_if_modified(|last| std::mem::replace(last, line) != *last);
    }

    /// The database's time, in milliseconds.
    pub fn now(&self) -> i64 {
        local_now() + self.skew.load(Relaxed)
    }
}

/// Times are local, in milliseconds.
pub(super) struct Lease {
    term: i64,
    name: Option<Owner>,
    renewed_at: i64,
    /// When the lease was last seen to, whatever came of that.
    tended_at: i64,
    /// When this process last ran and reached the database.
    awake_at: i64,
    /// What held this process up may have held up the others, so until then none counts as dead.
    lenient_until: i64,
    /// Rings may have been missed, or the lease lost.
    is_shaken: bool,
    is_writing: bool,
    /// Who has been found alive or dead in this transaction.
    verdicts: HashMap<String, bool>,
}

impl Lease {
    pub fn new(term: Duration) -> Self {
        let now = local_now();
        Self {
            term: term.as_millis() as i64,
            name: None,
            renewed_at: 0,
            tended_at: now,
            awake_at: now,
            lenient_until: 0,
            is_shaken: false,
            is_writing: false,
            verdicts: HashMap::new(),
        }
    }

    fn is_lenient(&mut self) -> bool {
        let now = local_now();
        if now - std::mem::replace(&mut self.awake_at, now) > self.term / 2 {
            self.lenient_until = now + self.term.min(MAX_LENIENCE);
        }
        now < self.lenient_until
    }
}

impl Db {
    /// This process's name, in a transaction that writes.
    pub fn me(&self) -> Owner {
        self.lease.borrow().name.clone().expect("a transaction that writes has a lease")
    }

    pub fn is_me(&self, owner: &str) -> bool {
        self.lease.borrow().name.as_deref() == Some(owner)
    }

    /// In a transaction that writes, a no is final: the lease is revoked.
    pub fn is_alive(&self, owner: &str) -> Result<bool> {
        if self.is_me(owner) {
            return Ok(true);
        }
        if let Some(verdict) = self.lease.borrow().verdicts.get(owner) {
            return Ok(*verdict);
        }
        let verdict = self.judge(owner)?;
        self.lease.borrow_mut().verdicts.insert(owner.into(), verdict);
        Ok(verdict)
    }

    /// Whether every bell should sound, since something may have happened unheard.
    pub fn was_shaken(&self) -> bool {
        std::mem::take(&mut self.lease.borrow_mut().is_shaken)
    }

    /// Between transactions: keeps the connection up, and the lease while it has runs.
    pub fn tend(&self) -> Result<()> {
        const HAS_RUNS: &str = "SELECT EXISTS (SELECT 1 FROM runs
            WHERE lease = ?1 AND (parent IS NULL OR job IS NOT NULL)) FROM leases WHERE id = ?1";
        let name = {
            let (mut lease, now) = (self.lease.borrow_mut(), local_now());
            let is_newly_cut = self.engine.is_cut() && self.cut_since.get().is_none();
            if !is_newly_cut && (0..lease.term / 5).contains(&(now - lease.tended_at)) {
                return Ok(());
            }
            lease.tended_at = now;
            lease.name.clone()
        };
        match self.read(|| self.value(HAS_RUNS, [&name]))? {
            Some(true) => self.write(&[], || Ok(())),
            Some(false) => Ok(()),
            None => {
                self.forfeit();
                Ok(())
            }
        }
    }

    /// Starts a transaction. `is_new` says that the connection is.
    pub(super) fn enter(&self, is_writing: bool, is_new: bool) {
        let mut lease = self.lease.borrow_mut();
        if is_new {
            self.vitals.doubt();
            (lease.awake_at, lease.tended_at, lease.is_shaken) = (0, 0, true);
        }
        lease.is_lenient();
        lease.is_writing = is_writing;
        lease.verdicts.clear();
        self.vitals.skew.store(self.engine.skew(), Relaxed);
    }

    /// Renews the lease, or takes a new one. Gives the number of this transaction under its name.
    pub(super) fn renew(&self) -> Result<i64> {
        const RENEW: &str = "UPDATE leases SET presence = ?, renewed_at = ?, commits = commits + 1
            WHERE id = ? RETURNING commits";
        let (presence, name) = (self.engine.presence()?, self.lease.borrow().name.clone());
        self.lease.borrow_mut().renewed_at = local_now();
        match name.map(|name| self.value(RENEW, params![presence, self.now(), name])) {
            Some(Ok(None)) | None => self.take_lease(presence).map(|()| 1),
            Some(renewed) => renewed.map(Option::unwrap_or_default),
        }
    }

    /// After the commit of a renewal.
    pub(super) fn vouch(&self) {
        let mut lease = self.lease.borrow_mut();
        lease.tended_at = lease.renewed_at;
        // That is how long the database lets a transaction of a paused process stand.
        let until = lease.renewed_at + lease.term / 2;
        *self.vitals.held.lock() = lease.name.clone().map(|name| (name, until));
    }

    /// Gives up the name, and with it every run.
    pub(super) fn forfeit(&self) {
        let mut lease = self.lease.borrow_mut();
        lease.name = None;
        lease.is_shaken |= self.vitals.held.lock().take().is_some();
    }

    fn take_lease(&self, presence: i64) -> Result<()> {
        self.forfeit();
        // A migration revokes every lease, so this is where a process that it has outdated stops.
        let format = self.engine.format()?;
        if format != FORMAT {
            return Err(Error::format(format));
        }
        for other in self.all("SELECT id FROM leases", (), |row| row.get::<String>(0))? {
            self.is_alive(&other)?;
        }
        let name = format!("{}-{:016x}", std::process::id(), rand::random::<u64>());
        let term = self.lease.borrow().term;
        let row = params![name, presence, self.now(), term];
        self.run("INSERT INTO leases VALUES (?, ?, ?, ?, 1)", row)?;
        self.lease.borrow_mut().name = Some(name.into());
        Ok(())
    }

    fn judge(&self, owner: &str) -> Result<bool> {
        const LEASE: &str = "SELECT presence, renewed_at, term FROM leases WHERE id = ?";
        const REVOKE: &str = "DELETE FROM leases WHERE id IN (SELECT id FROM leases
            WHERE id = ? AND renewed_at = ? /*pg FOR UPDATE SKIP LOCKED */) RETURNING 1";
        let found: Option<(i64, i64, i64)> = self.first(LEASE, [owner], |row| row.try_into())?;
        let Some((presence, renewed_at, term)) = found else { return Ok(false) };
        // A restart of the database ends every presence, so all get one term to come back.
        let started_at = self.engine.started_at();
        let holds = self.now() < renewed_at.max(started_at) + term
            && (renewed_at < started_at || self.engine.is_present(presence)?);
        let is_lenient = self.lease.borrow_mut().is_lenient();
        let is_writing = self.lease.borrow().is_writing;
        Ok(holds || is_lenient || is_writing && !self.exists(REVOKE, params![owner, renewed_at])?)
    }
}

impl Error {
    /// The refusal of a store in a `format` that this version cannot work with.
    pub fn format(format: u32) -> Self {
        Self::other(match format {
            0 => "it has been removed".into(),
            1..FORMAT => format!("it has format {format}, which no release reads; move it away"),
            _ => format!("it has format {format} and this Bothy reads {FORMAT}; upgrade Bothy"),
        })
    }
}
