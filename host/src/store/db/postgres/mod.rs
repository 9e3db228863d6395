//! [`Postgres`]: a store in one schema of a database, which any number of machines share.
//!
//! Changes are sent without waiting for their answers, so a transaction takes a round trip only where
//! it reads. A [`Lock`] is an advisory lock, a ring is a notification, and a process is present while
//! its session holds an advisory lock of its own.

mod dialect;
mod session;
mod values;

use std::cell::{Cell as Slot, RefCell};
use std::rc::Rc;
use std::time::{Duration, Instant};

use rusqlite::ToSql;

use super::engine::News;
use super::{Access, Engine, Lock, Result, Row};
use crate::config::PostgresConfig;
use session::Session;
pub(super) use values::Cell;

/// Other processes hear at most this often that this one has written.
const ANNOUNCE: Duration = Duration::from_millis(20);
const NOTIFY: &str = "SELECT pg_notify(?, ?)";

pub struct Postgres {
    config: PostgresConfig,
    term: Duration,
    /// Every writer shares the lock of this key. Others derive from it, so stores do not meet.
    key: i64,
    session: RefCell<Rc<Session>>,
    is_writing: Slot<bool>,
    /// Whether there has been a commit since the last announcement, and when that was.
    unannounced: Slot<(bool, Instant)>,
}

impl Postgres {
    /// `term` is that of the process's lease.
    pub fn connect(config: &PostgresConfig, term: Duration) -> Result<Self> {
        Ok(Self {
            session: Rc::new(Session::open(config, term)?).into(),
            key: Lock::named(&config.schema).0,
            config: config.clone(),
            term,
            is_writing: false.into(),
            unannounced: (false, Instant::now()).into(),
        })
    }

    fn session(&self) -> Rc<Session> {
        self.session.borrow().clone()
    }

    fn holds(&self, sql: &str, params: &[&dyn ToSql]) -> Result<bool> {
        self.session().value(sql, params)
    }

    /// Outside the transaction that wrote, since those that notify reach the disk one at a time.
    fn announce(&self) -> Result<()> {
        if self.unannounced.replace((false, Instant::now())).0 {
            self.run(NOTIFY, &[&self.config.schema, &""])?;
        }
        Ok(())
    }
}

impl Engine for Postgres {
    fn run(&self, sql: &str, params: &[&dyn ToSql]) -> Result<()> {
        self.session().send(sql, params)
    }

    fn each(
        &self,
        sql: &str,
        params: &[&dyn ToSql],
        visit: &mut dyn FnMut(&Row) -> Result<bool>,
    ) -> Result<()> {
        self.session().each(sql, params, visit)
    }

    fn define(&self, script: &str) -> Result<()> {
        self.session().script(&dialect::definitions(script))
    }

    fn begin(&self, access: Access) -> Result<()> {
        const SNAPSHOT: &str = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY";
        // Each statement then sees all that the last holder of its locks committed.
        const CURRENT: &str = "BEGIN ISOLATION LEVEL READ COMMITTED";
        const UNHURRIED: &str = "SELECT set_config(name, '0', true)
            FROM unnest(ARRAY['idle_in_transaction_session_timeout', 'tcp_user_timeout', 'lock_timeout']) AS name";
        self.session().is_unhurried.set(matches!(access, Access::Copy | Access::Whole));
        self.session().check_clock()?;
        self.is_writing.set(access.writes());
        self.run(if access.writes() { CURRENT } else { SNAPSHOT }, &[])?;
        match access {
            Access::Read => Ok(()),
            Access::Copy => self.run(UNHURRIED, &[]),
            Access::Write(locks) => {
                self.run("SELECT pg_advisory_xact_lock_shared(?)", &[&self.key])?;
                locks.iter().try_for_each(|Lock(part)| {
                    self.run("SELECT pg_advisory_xact_lock(?)", &[&(self.key ^ part)])
                })
            }
            Access::Whole => {
                self.run(UNHURRIED, &[])?;
                self.run("SELECT pg_advisory_xact_lock(?)", &[&self.key])
            }
        }
    }

    fn commit(&self) -> Result<()> {
        self.run("COMMIT", &[])?;
        if self.is_writing.get() {
            self.unannounced.set((true, self.unannounced.get().1));
            self.session().settle()?;
        }
        Ok(())
    }

    fn rollback(&self) {
        self.session().abort();
    }

    fn max_group(&self) -> usize {
        128
    }

    fn format(&self) -> Result<u32> {
        // A query of the catalog, since a lookup by name may answer from before the lock was taken.
        const EXISTS: &str = "SELECT EXISTS (SELECT 1 FROM pg_tables
            WHERE schemaname = CAST(? AS TEXT) AND tablename = 'bothy_format')";
        match self.holds(EXISTS, &[&self.config.schema])? {
            true => self.session().value("SELECT version FROM bothy_format", &[]),
            false => Ok(0),
        }
    }

    fn set_format(&self, format: u32) -> Result<()> {
        const HAS_SCHEMA: &str =
            "SELECT EXISTS (SELECT 1 FROM pg_namespace WHERE nspname = CAST(? AS TEXT))";
        // A role that was given a schema may lack the right even to ask for one.
        if !self.holds(HAS_SCHEMA, &[&self.config.schema])? {
            self.define(&format!("CREATE SCHEMA \"{}\"", self.config.schema))?;
        }
        self.define(&format!(
            "CREATE TABLE IF NOT EXISTS bothy_format (version INTEGER NOT NULL);
            DELETE FROM bothy_format; INSERT INTO bothy_format VALUES ({format})"
        ))
    }

    fn ring(&self, thread: &str, topic: &str) -> Result<()> {
        self.run(NOTIFY, &[&self.config.schema, &format!("{topic} {thread}")])
    }

    fn news(&self) -> Result<News> {
        if self.unannounced.get().1.elapsed() >= ANNOUNCE {
            self.announce()?;
        }
        let mut news = News::default();
        for (is_foreign, payload) in self.session().notifications() {
            news.changed |= is_foreign;
            let ring = payload.split_once(' ');
            news.rings.extend(ring.map(|(topic, thread)| (thread.into(), topic.into())));
        }
        Ok(news)
    }

    fn presence(&self) -> Result<i64> {
        const APPEAR: &str = "SELECT pg_advisory_lock(?), pg_advisory_lock_shared(?)";
        let session = self.session();
        if session.presence.get().is_none() {
            let presence: i64 = rand::random();
            self.each(APPEAR, &[&presence, &!self.key], &mut |_| Ok(false))?;
            session.presence.set(Some(presence));
        }
        Ok(session.presence.get().unwrap_or_default())
    }

    fn is_present(&self, presence: i64) -> Result<bool> {
        self.holds("SELECT NOT pg_try_advisory_xact_lock_shared(?)", &[&presence])
    }

    fn has_company(&self) -> Result<bool> {
        self.holds("SELECT NOT pg_try_advisory_xact_lock(?)", &[&!self.key])
    }

    fn is_cut(&self) -> bool {
        self.session().is_cut()
    }

    fn hang_up(&self) {
        self.session().hang_up();
    }

    fn reconnect(&self) -> Result<()> {
        Session::open(&self.config, self.term).map(|new| *self.session.borrow_mut() = Rc::new(new))
    }

    fn skew(&self) -> i64 {
        self.session().skew()
    }

    fn started_at(&self) -> i64 {
        self.session().started_at
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        _ = self.announce();
    }
}
