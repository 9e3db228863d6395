//! [`Cluster`]: a throwaway PostgreSQL server on loopback. It ends with the tests, however they do.

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::chown;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::project::REPOSITORY;

pub const PASSWORD: &str = "p@ss/w0rd?";
const IN_URL: &str = "p%40ss%2Fw0rd%3F";
/// PostgreSQL refuses to run as root.
const NOBODY: u32 = 65534;

/// For the tests that leave the server as it is. Each has a schema of its own.
pub static SHARED: LazyLock<Cluster> = LazyLock::new(|| Cluster::start("fsync = off"));

pub struct Cluster {
    folder: PathBuf,
    pub port: u16,
    /// It stops the server and removes the folder at the end of its input.
    keeper: Child,
}

impl Cluster {
    /// `settings` go in `postgresql.conf`.
    pub fn start(settings: &str) -> Self {
        let cluster = Self::make(settings);
        cluster.control(&["start"]);
        cluster
    }

    /// One that is yet to be started.
    pub fn make(settings: &str) -> Self {
        let folder = tempfile::Builder::new().prefix("bothy-postgres").tempdir().unwrap().keep();
        if rustix::process::geteuid().is_root() {
            chown(&folder, Some(NOBODY), Some(NOBODY)).unwrap();
        }
        let keep = r#"read -r _; pg_ctl --pgdata data --mode immediate stop; rm -rf "$PWD""#;
        let mut keeper = command(&folder, "sh");
        keeper
            .args(["-c", keep])
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        let port = Self::unused_port();
        let cluster = Self { keeper: keeper.spawn().unwrap(), folder, port };
        fs::write(cluster.path("password"), PASSWORD).unwrap();
        // The locale is one in which text does not sort by its bytes.
        let options = "--pgdata data --username bothy --pwfile password --auth scram-sha-256 --encoding UTF8 \
            --locale C --locale-provider icu --icu-locale en --no-sync";
        cluster.run("initdb", &options.split_whitespace().collect::<Vec<_>>());
        let own = format!(
            "port = {port}\nlisten_addresses = '127.0.0.1'\nunix_socket_directories = ''\nmax_connections = 200\n"
        );
        fs::write(cluster.path("data/postgresql.conf"), own + settings).unwrap();
        cluster
    }

    pub fn unused_port() -> u16 {
        TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
    }

    pub fn path(&self, file: &str) -> PathBuf {
        self.folder.join(file)
    }

    /// Runs a program in its folder, as its user.
    #[track_caller]
    pub fn run(&self, program: &str, args: &[&str]) {
        let output = command(&self.folder, program)
            .args(args)
            .output()
            .expect("tests/run installs PostgreSQL");
        let log = fs::read_to_string(self.path("log")).unwrap_or_default();
        assert!(output.status.success(), "{output:?}\n{log}");
    }

    /// Runs `pg_ctl`, which returns when the server has done it.
    #[track_caller]
    pub fn control(&self, args: &[&str]) {
        self.run("pg_ctl", &[&["--pgdata", "data", "--log", "log"], args].concat());
    }

    /// The URL of a store that does not exist yet.
    pub fn fresh_store(&self) -> String {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        format!(
            "postgres://bothy:{IN_URL}@127.0.0.1:{}/postgres?schema=s{}",
            self.port,
            COUNT.fetch_add(1, Relaxed)
        )
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        _ = self.keeper.wait();
    }
}

fn command(folder: &Path, program: &str) -> Command {
    let debian = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let debian = debian
        .map(|version| version.path().join("bin"))
        .filter(|bin| bin.join("initdb").exists())
        .max();
    let installed = [Path::new(REPOSITORY).join("target/postgres/bin")].into_iter().chain(debian);
    let path = std::env::var_os("PATH").unwrap();
    let mut command = Command::new(program);
    command
        .current_dir(folder)
        .env_clear()
        .env("PATH", std::env::join_paths(installed.chain(std::env::split_paths(&path))).unwrap());
    if rustix::process::geteuid().is_root() {
        command.uid(NOBODY).gid(NOBODY);
    }
    command
}
