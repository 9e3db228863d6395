//! [`Session`]: one connection, driven by the calling thread whenever that waits for an answer.

use std::cell::{Cell, RefCell};
use std::collections::{HashMap, VecDeque};
use std::pin::pin;
use std::rc::Rc;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use futures_util::future::LocalBoxFuture;
use futures_util::{FutureExt, StreamExt};
use rusqlite::ToSql;
use rusqlite::types::FromSql;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use rustls_platform_verifier::BuilderVerifierExt;
use tokio::runtime::{Builder, Runtime};
use tokio::task::JoinHandle;
use tokio_postgres::config::SslMode;
use tokio_postgres::{AsyncMessage, Client, Notification, Statement};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::{dialect, values};
use crate::config::PostgresConfig;
use crate::store::db::{Error, Result, Row, local_now};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// A server that takes longer over an answer is given up. It waits less than this for a lock.
const SILENCE: Duration = Duration::from_secs(20);
/// How long the end of a process waits for its last words to be answered.
const GOODBYE: Duration = Duration::from_millis(500);
/// Bounds what a large transaction holds in memory.
const MAX_UNANSWERED: usize = 512;
const CHECK_CLOCK: Duration = Duration::from_secs(1);
/// An answer that took longer, in milliseconds, says too little about the server's clock.
const MAX_ROUND_TRIP: i64 = 200;

type Answer = LocalBoxFuture<'static, Result<(), tokio_postgres::Error>>;

pub(super) struct Session {
    client: Rc<Client>,
    statements: RefCell<HashMap<String, Statement>>,
    /// Oldest first.
    unanswered: RefCell<VecDeque<Answer>>,
    notifications: mpsc::Receiver<Notification>,
    /// The server process that serves it.
    backend: i32,
    pub started_at: i64,
    pub presence: Cell<Option<i64>>,
    /// The skew, and when it was measured.
    clock: Cell<Option<(i64, Instant)>>,
    is_hung_up: Cell<bool>,
    /// A backup or a migration is under way, whose statements take as long as they take.
    pub is_unhurried: Cell<bool>,
    driver: JoinHandle<()>,
    runtime: Runtime,
}

impl Session {
    pub fn open(config: &PostgresConfig, term: Duration) -> Result<Self> {
        let runtime = Builder::new_current_thread().enable_all().build()?;
        let connect = config.connection.connect(MakeRustlsConnect::new(tls(config)?));
        let connected =
            runtime.block_on(async { tokio::time::timeout(CONNECT_TIMEOUT, connect).await });
        let (client, mut connection) = connected.map_err(|_| Error::Silent)??;
        let (notify, notifications) = mpsc::channel();
        let driver = runtime.spawn(async move {
            while let Some(Ok(message)) =
                std::future::poll_fn(|cx| connection.poll_message(cx)).await
            {
                if let AsyncMessage::Notification(notification) = message {
                    _ = notify.send(notification);
                }
            }
        });
        let (statements, unanswered, presence, clock, is_hung_up, is_unhurried) =
            Default::default();
        let mut session = Self {
            client: client.into(),
            statements,
            unanswered,
            notifications,
            backend: 0,
            started_at: 0,
            presence,
            clock,
            is_hung_up,
            is_unhurried,
            driver,
            runtime,
        };
        session.script(&settings(&config.schema, term))?;
        session.backend = session.value("SELECT pg_backend_pid()", &[])?;
        session.started_at = session.time_of("pg_postmaster_start_time()")?;
        Ok(session)
    }

    /// Sends a statement, whose answer is looked at by the next call that waits.
    pub fn send(&self, sql: &str, params: &[&dyn ToSql]) -> Result<()> {
        let (client, statement, params) =
            (self.client.clone(), self.prepare(sql)?, values::of(params)?);
        let mut answer =
            async move { client.execute_raw(&statement, params).await.map(drop) }.boxed_local();
        // The first poll puts it in line.
        if let Some(refused) = (&mut answer).now_or_never() {
            return Ok(refused?);
        }
        self.unanswered.borrow_mut().push_back(answer);
        if self.unanswered.borrow().len() > MAX_UNANSWERED { self.settle() } else { Ok(()) }
    }

    /// Waits for every answer, and gives the first error.
    pub fn settle(&self) -> Result<()> {
        self.wait(self.answers())
    }

    pub fn each(
        &self,
        sql: &str,
        params: &[&dyn ToSql],
        visit: &mut dyn FnMut(&Row) -> Result<bool>,
    ) -> Result<()> {
        let (statement, params) = (self.prepare(sql)?, values::of(params)?);
        self.wait::<_, Error>(async {
            let query = self.client.query_raw(&statement, params);
            let ((), rows) = tokio::try_join!(biased; self.answers(), query)?;
            let (mut rows, mut is_wanted) = (pin!(rows), true);
            // To the end, since an error may follow the rows.
            while let Some(row) = rows.next().await.transpose()? {
                is_wanted = is_wanted && visit(&Row::Postgres(&row))?;
            }
            Ok(())
        })
    }

    /// The one value that a query gives.
    pub fn value<T: FromSql>(&self, sql: &str, params: &[&dyn ToSql]) -> Result<T> {
        let mut value = None;
        self.each(sql, params, &mut |row| {
            row.get(0).map(|found| value = Some(found)).and(Ok(false))
        })?;
        value.ok_or(Error::MISSING)
    }

    pub fn script(&self, script: &str) -> Result<()> {
        self.settle()?;
        self.wait(self.client.batch_execute(script))
    }

    /// Undoes the transaction, if there is one.
    pub fn abort(&self) {
        self.unanswered.borrow_mut().clear();
        if !self.is_cut() {
            _ = self.script("ROLLBACK");
        }
    }

    /// The payloads that have arrived, each with whether another process sent it.
    pub fn notifications(&self) -> Vec<(bool, String)> {
        // The first turn finds the socket readable, and the second reads it.
        self.runtime.block_on(tokio::task::yield_now().then(|()| tokio::task::yield_now()));
        // Between transactions no answer matters: a broken connection shows in `is_cut`.
        self.unanswered.borrow_mut().retain_mut(|answer| answer.now_or_never().is_none());
        let read =
            |heard: Notification| (heard.process_id() != self.backend, heard.payload().into());
        self.notifications.try_iter().map(read).collect()
    }

    pub fn is_cut(&self) -> bool {
        self.is_hung_up.get() || self.client.is_closed()
    }

    pub fn hang_up(&self) {
        self.is_hung_up.set(true);
        self.driver.abort();
    }

    pub fn skew(&self) -> i64 {
        self.clock.get().map_or(0, |(skew, _)| skew)
    }

    /// Compares the server's clock with this machine's, unless that was done a moment ago.
    pub fn check_clock(&self) -> Result<()> {
        let last = self.clock.get();
        if last.is_none_or(|(_, at)| at.elapsed() > CHECK_CLOCK) {
            let (before, theirs, after) =
                (local_now(), self.time_of("clock_timestamp()")?, local_now());
            let kept = last.filter(|_| after - before > MAX_ROUND_TRIP).map(|(skew, _)| skew);
            // Clocks that may well agree are taken to, or time would jitter.
            let measured = theirs - theirs.clamp(before.min(after), after);
            self.clock.set(Some((kept.unwrap_or(measured), Instant::now())));
        }
        Ok(())
    }

    fn wait<T, E: Into<Error>>(&self, answer: impl Future<Output = Result<T, E>>) -> Result<T> {
        let patience = if self.is_unhurried.get() { Duration::MAX } else { SILENCE };
        match self.runtime.block_on(async { tokio::time::timeout(patience, answer).await }) {
            Ok(answer) => answer.map_err(Into::into),
            Err(_) => {
                self.hang_up();
                Err(Error::Silent)
            }
        }
    }

    fn time_of(&self, function: &str) -> Result<i64> {
        self.value(
            &format!("SELECT CAST(floor(extract(epoch FROM {function}) * 1000) AS BIGINT)"),
            &[],
        )
    }

    async fn answers(&self) -> Result<(), tokio_postgres::Error> {
        for answer in self.unanswered.take() {
            answer.await?;
        }
        Ok(())
    }

    fn prepare(&self, sql: &str) -> Result<Statement> {
        if let Some(statement) = self.statements.borrow().get(sql) {
            return Ok(statement.clone());
        }
        self.settle()?;
        let statement = self.wait(self.client.prepare(&dialect::query(sql)))?;
        self.statements.borrow_mut().insert(sql.into(), statement.clone());
        Ok(statement)
    }
}

impl Drop for Session {
    /// Or the last statements might never be sent.
    fn drop(&mut self) {
        self.runtime.block_on(async {
            _ = tokio::time::timeout(GOODBYE, self.answers()).await;
        });
    }
}

/// Every query is written for an index, and the plan that is cached while a table is still empty
/// must use that too. The timeouts end the transaction of a process that is paused, be it between
/// statements or in the middle of an answer.
fn settings(schema: &str, term: Duration) -> String {
    let half = term.as_millis() / 2;
    format!(
        "SET search_path = \"{schema}\"; LISTEN \"{schema}\";
        SET enable_seqscan = off; SET enable_bitmapscan = off; SET enable_hashjoin = off;
        SET enable_mergejoin = off; SET jit = off;
        SET plan_cache_mode = force_generic_plan; SET client_min_messages = error;
        SET idle_in_transaction_session_timeout = {half}; SET tcp_user_timeout = {half};
        SET lock_timeout = '15s';
        SELECT set_config('synchronous_commit', 'on', false)
            WHERE current_setting('synchronous_commit') = 'off'"
    )
}

fn tls(config: &PostgresConfig) -> Result<ClientConfig> {
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let builder =
        ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
    let (builder, mut roots) = (builder.map_err(Error::other)?, RootCertStore::empty());
    match &config.root_certificates {
        _ if config.connection.get_ssl_mode() == SslMode::Disable => {}
        None => {
            return Ok(builder
                .with_platform_verifier()
                .map_err(Error::other)?
                .with_no_client_auth());
        }
        Some(file) => {
            let unreadable = |why: &dyn ToString| {
                Error::other(format!("`sslrootcert` {}: {}", file.display(), why.to_string()))
            };
            for certificate in
                CertificateDer::pem_file_iter(file).map_err(|why| unreadable(&why))?
            {
                roots
                    .add(certificate.map_err(|why| unreadable(&why))?)
                    .map_err(|why| unreadable(&why))?;
            }
            if roots.is_empty() {
                return Err(unreadable(&"it holds no PEM certificate"));
            }
        }
    }
    Ok(builder.with_root_certificates(roots).with_no_client_auth())
}
