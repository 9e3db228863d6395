//! [`StoreConfig`]: where the record and the private workspaces are.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use tokio_postgres::config::{Host, SslMode, TargetSessionAttrs};

use super::error::{ConfigError, Result};
use super::field::Field;
use super::loader::Loader;

const VARIABLE: &str = "BOTHY_STORE";
const DEFAULT_FOLDER: &str = ".bothy";
const FORMS: &str =
    "give a folder for SQLite, such as \".bothy\", or postgres://USER:PASSWORD@HOST/DATABASE";
const LEASES: std::ops::RangeInclusive<Duration> =
    Duration::from_secs(1)..=Duration::from_secs(3600);

/// The keys `store`, `workspaces` and `lease`.
#[derive(Clone, Debug, PartialEq)]
pub struct StoreConfig {
    /// It holds the record, unless PostgreSQL does, and the backups from before migrations. It may
    /// not exist yet.
    pub folder: PathBuf,
    pub postgres: Option<PostgresConfig>,
    /// The folder of private workspaces.
    pub workspaces: PathBuf,
    /// How long a process that has gone silent keeps its runs.
    pub lease: Duration,
}

/// A `postgres://` store.
#[derive(Clone, Debug, PartialEq)]
pub struct PostgresConfig {
    pub connection: tokio_postgres::Config,
    /// Lower-case letters, digits and `_`.
    pub schema: String,
    /// A PEM file to trust in place of the system's certificates.
    pub root_certificates: Option<PathBuf>,
    /// The URL with no user, password or parameter.
    pub shown: String,
}

/// Where it is, with no password: the words that follow "the store".
impl fmt::Display for StoreConfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.postgres {
            Some(PostgresConfig { schema, shown, .. }) => {
                write!(f, "in the schema {schema} of {shown}")
            }
            None => write!(f, "in {}", self.folder.display()),
        }
    }
}

impl Loader<'_> {
    /// The store that the environment names, or else the file's `top` level.
    pub(super) fn store(&mut self, top: Option<Field>) -> Result<StoreConfig> {
        let key = |name| top.and_then(|top| top.get(name));
        let (folder, postgres) = match (self.variable(VARIABLE), key("store")) {
            (Some(text), _) => self
                .place(text.trim())
                .map_err(|why| ConfigError::new(format!("{VARIABLE}: {why}")).help(FORMS))?,
            (None, Some(field)) => {
                self.place(field.filled()?).map_err(|why| field.error(why).help(FORMS))?
            }
            (None, None) => (self.folder.join(DEFAULT_FOLDER), None),
        };
        let folder = self.own(&folder);
        let workspaces = match key("workspaces") {
            Some(field) => self.own(&self.join(&self.folder, field.filled()?)),
            None => folder.join("workspaces"),
        };
        Ok(StoreConfig { folder, postgres, workspaces, lease: Duration::from_secs(10) })
    }

    /// No error quotes a URL, which may hold a password.
    fn place(&mut self, text: &str) -> Result<(PathBuf, Option<PostgresConfig>), String> {
        match text.split_once("://") {
            Some(("postgres" | "postgresql", _)) => {
                Ok((self.folder.join(DEFAULT_FOLDER), Some(self.postgres(text)?)))
            }
            Some((scheme, _)) => Err(format!("Bothy has no `{scheme:.20}://` store")),
            None if text.starts_with("postgres:") || text.starts_with("postgresql:") => {
                Err("a PostgreSQL URL starts with postgres://".into())
            }
            None if text.starts_with('$') => {
                Err(format!("variables are not expanded here; set {VARIABLE}"))
            }
            None if text.contains("password=") || text.contains("host=") => {
                Err("PostgreSQL is named by a URL, not by key words".into())
            }
            None => match self.join(&self.folder, text) {
                path if path.is_file() => Err(format!("`{text}` is not a folder")),
                path => Ok((path, None)),
            },
        }
    }

    fn postgres(&mut self, url: &str) -> Result<PostgresConfig, String> {
        let (base, query) = url.split_once('?').unwrap_or((url, ""));
        if query.contains('@') {
            return Err(
                "write a `?` in the password as %3F, and an `@` in a parameter as %40".into()
            );
        }
        if base.matches('@').count() > 1 {
            return Err("write an `@` in the user or the password as %40".into());
        }
        let (mut schema, mut mode, mut root_certificates, mut others) =
            ("bothy".to_owned(), None, None, Vec::new());
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
            let value = percent_decode_str(value).decode_utf8_lossy();
            match name {
                "schema" => schema = value.into(),
                "sslmode" => mode = Some(ssl_mode(&value)?),
                "sslrootcert" if value == "system" => mode = mode.or(Some(SslMode::Require)),
                "sslrootcert" => {
                    root_certificates = Some(self.own(&self.join(&self.folder, &value)))
                }
                _ => {
                    others.push(format!("{name}={}", utf8_percent_encode(&value, NON_ALPHANUMERIC)))
                }
            }
        }
        if !(1..=63).contains(&schema.len())
            || !schema.bytes().all(|c| matches!(c, b'a'..=b'z' | b'0'..=b'9' | b'_'))
        {
            return Err("`schema` takes up to 63 lower-case letters, digits and `_`".into());
        }
        let mut connection: tokio_postgres::Config =
            format!("{base}?{}", others.join("&")).parse().map_err(|error| {
                let cause = std::error::Error::source(&error).map(ToString::to_string);
                format!("the PostgreSQL URL is wrong: {}", cause.unwrap_or_default())
            })?;
        let shown = shown(&connection).ok_or("the PostgreSQL URL names no host")?;
        if let (None, Some(password)) = (connection.get_password(), self.variable("PGPASSWORD")) {
            connection.password(password);
        }
        self.secrets.extend(
            connection
                .get_password()
                .map(|password| String::from_utf8_lossy(password).into_owned()),
        );
        let is_plain = root_certificates.is_none() && is_local(&connection);
        connection.ssl_mode(mode.unwrap_or(if is_plain {
            SslMode::Disable
        } else {
            SslMode::Require
        }));
        connection
            .application_name(connection.get_application_name().unwrap_or("bothy").to_owned());
        // Of several hosts, the primary. A peer that has vanished is noticed in a quarter of a minute.
        connection.target_session_attrs(TargetSessionAttrs::ReadWrite);
        connection
            .keepalives_idle(Duration::from_secs(5))
            .keepalives_interval(Duration::from_secs(2));
        connection
            .tcp_user_timeout(Duration::from_secs(15))
            .connect_timeout(Duration::from_secs(4));
        Ok(PostgresConfig { connection, schema, root_certificates, shown })
    }
}

pub(super) fn lease(field: Field) -> Result<Duration> {
    let lease = field.duration()?;
    LEASES
        .contains(&lease)
        .then_some(lease)
        .ok_or_else(|| field.error("`lease` must be from 1s to 1h"))
}

/// TLS that checks nothing, or gives way to none, would only seem to keep the password safe.
fn ssl_mode(text: &str) -> Result<SslMode, String> {
    match text {
        "disable" => Ok(SslMode::Disable),
        "require" | "verify-ca" | "verify-full" => Ok(SslMode::Require),
        _ => {
            Err("`sslmode` is `verify-full` or `disable`; `require` and `verify-ca` mean the first"
                .into())
        }
    }
}

fn is_local(connection: &tokio_postgres::Config) -> bool {
    let is_here = |host: &Host| match host {
        Host::Tcp(name) => {
            name == "localhost" || name.parse().is_ok_and(|ip: std::net::IpAddr| ip.is_loopback())
        }
        Host::Unix(_) => true,
    };
    connection.get_hosts().iter().all(is_here)
        && connection.get_hostaddrs().iter().all(|ip| ip.is_loopback())
}

fn shown(connection: &tokio_postgres::Config) -> Option<String> {
    let host = match connection.get_hosts().first()? {
        Host::Tcp(name) if name.is_empty() => return None,
        Host::Tcp(name) => name.clone(),
        Host::Unix(folder) => folder.display().to_string(),
    };
    let port = connection.get_ports().first().unwrap_or(&5432);
    Some(format!("postgres://{host}:{port}/{}", connection.get_dbname().unwrap_or_default()))
}
