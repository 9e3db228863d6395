//! Transactions on a [`Db`] that outlast a broken connection. The work is done again on a new one,
//! unless the lease's count of commits shows that it had gone through.

use std::sync::atomic::Ordering::Relaxed;
use std::thread::sleep;
use std::time::{Duration, Instant};

use super::{Access, Db, Error, Lock, Result};

/// How long a database that cannot be reached is waited for. After that, work fails at once.
const PATIENCE: Duration = Duration::from_secs(30);
const RETRY: Duration = Duration::from_millis(100);

const WAITING: &str = "Waiting for the store";

impl Db {
    /// Runs `query` on the store as of one moment.
    pub fn read<T>(&self, mut query: impl FnMut() -> Result<T>) -> Result<T> {
        self.persevere(|| self.once(Access::Read, &mut query))
    }

    /// Commits what `change` does exactly once, or fails. It may be called more than once.
    pub fn write(&self, locks: &[Lock], mut change: impl FnMut() -> Result<()>) -> Result<()> {
        // The name and the number of a commit that got no answer.
        let mut doubt = None;
        let written = self.persevere(|| {
            self.begin(Access::Write(locks))?;
            let this = (self.renew()?, self.me());
            match &doubt {
                Some((_, name)) if *name != this.1 => return Err(Error::Doubt),
                Some((number, _)) if *number < this.0 => return self.engine.commit(),
                _ => doubt = None,
            }
            change()?;
            self.engine.commit().inspect_err(|error| doubt = error.is_cut().then_some(this))
        });
        match written {
            Ok(()) => self.vouch(),
            Err(error) if doubt.is_none() => return Err(error),
            // It may have given this process a run that nobody here knows of.
            Err(_) => {
                self.forfeit();
                return Err(Error::Doubt);
            }
        }
        Ok(())
    }

    /// One try at a transaction with no lease, for work on a store that may have no such table.
    pub fn once<T>(&self, access: Access, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let done = self.begin(access).and_then(|()| work());
        let done = done.and_then(|value| self.engine.commit().map(|()| value));
        done.inspect_err(|_| self.engine.rollback())
    }

    fn begin(&self, access: Access) -> Result<()> {
        let is_cut = self.engine.is_cut();
        if is_cut {
            self.engine.reconnect()?;
        }
        let begun = self.engine.begin(access);
        self.enter(access.writes(), is_cut);
        begun
    }

    fn persevere<T>(&self, mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
        loop {
            let tried = attempt().inspect_err(|_| self.engine.rollback());
            let Some(error) = tried.as_ref().err().filter(|error| error.is_passing()) else {
                if self.cut_since.take().is_some()
                    && self.vitals.notice.borrow().starts_with(WAITING)
                {
                    self.vitals.notify("The store is back.".into());
                }
                return tried;
            };
            if error.is_cut() {
                self.engine.hang_up();
                self.vitals.doubt();
            }
            // Most often a second try works at once, and nobody need hear of it.
            let Some(since) = self.cut_since.get() else {
                self.cut_since.set(Some(Instant::now()));
                continue;
            };
            if !self.vitals.notice.borrow().starts_with(WAITING) {
                self.vitals.notify(format!("{WAITING}: {error}"));
            }
            if since.elapsed() > PATIENCE || self.vitals.closing.load(Relaxed) {
                return tried;
            }
            sleep(RETRY);
        }
    }
}
