//! [`Project`]: a folder with a `bothy.toml`, in which tests run the real executable.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{LazyLock, Mutex, mpsc};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use bothy::config::{Config, StoreConfig};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::cluster;
use super::database::Database;
use super::latch::PATIENCE;
use super::relay::Relay;

pub const BOTHY: &str = env!("CARGO_BIN_EXE_bothy");
pub const REPOSITORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");
/// Shared by all tests, so that each component is compiled once.
pub const CACHE: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/cache");

/// The path of a component of this workspace, freshly built.
pub fn guest(name: &str) -> String {
    static BUILT: LazyLock<PathBuf> = LazyLock::new(|| {
        let target = Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap();
        let mut cargo = Command::new(env!("CARGO"));
        cargo.current_dir(REPOSITORY).arg("build").arg("--target-dir").arg(target);
        cargo.args(
            "-q --target wasm32-wasip2 --profile plugin -p puppet -p rough-tools -p team -p text-tools"
                .split(' '),
        );
        assert!(cargo.status().unwrap().success(), "the guests do not build; see tests/run");
        target.join("wasm32-wasip2/plugin")
    });
    BUILT.join(name).with_extension("wasm").display().to_string()
}

/// The table `[tools.crm]` for `relay`. More keys may follow.
pub fn crm_table(relay: &Relay) -> String {
    format!("[tools.crm]\ncommand = {}\n", json!(relay.command()))
}

pub struct Project {
    folder: TempDir,
    variables: Vec<(String, String)>,
}

impl Project {
    /// Its store is on SQLite, or with `BOTHY_TEST_STORE=postgres` on PostgreSQL.
    pub fn new(config: impl AsRef<str>) -> Self {
        let project = Self { folder: TempDir::new().unwrap(), variables: Vec::new() };
        project.write("bothy.toml", config.as_ref());
        match std::env::var("BOTHY_TEST_STORE").as_deref() {
            Ok("postgres") => project.with_store(&cluster::SHARED.fresh_store()),
            Ok("sqlite") | Err(_) => project,
            Ok(other) => panic!("BOTHY_TEST_STORE is `sqlite` or `postgres`, and not `{other}`"),
        }
    }

    pub fn with_store(self, store: &str) -> Self {
        self.with_variable("BOTHY_STORE", store)
    }

    pub fn store(&self) -> StoreConfig {
        Config::store_of(&self.path("bothy.toml"), &|name| self.variable(name)).unwrap()
    }

    pub fn variable(&self, name: &str) -> Option<String> {
        self.variables().into_iter().rfind(|(key, _)| key == name).map(|(_, value)| value)
    }

    pub fn database(&self) -> Database {
        Database::open(&self.store())
    }

    /// All that the store holds: the bytes of its files, or the text of its rows.
    pub fn stored(&self) -> String {
        let store = self.store();
        if store.postgres.is_some() {
            let database = self.database();
            let tables = database
                .column("SELECT tablename FROM pg_tables WHERE schemaname = current_schema");
            return tables
                .iter()
                .flat_map(|table| {
                    database.column(&format!("SELECT each::text FROM {table} AS each"))
                })
                .collect();
        }
        let files = fs::read_dir(store.folder)
            .unwrap()
            .filter_map(|file| fs::read(file.unwrap().path()).ok());
        files.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()).collect()
    }

    pub fn with_variable(mut self, name: &str, value: &str) -> Self {
        self.variables.push((name.into(), value.into()));
        self
    }

    pub fn path(&self, file: &str) -> PathBuf {
        self.folder.path().join(file)
    }

    pub fn write(&self, file: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(file).parent().unwrap()).unwrap();
        fs::write(self.path(file), content).unwrap();
    }

    pub fn read(&self, file: &str) -> String {
        fs::read_to_string(self.path(file)).unwrap()
    }

    /// Changes `bothy.toml`.
    pub fn edit(&self, from: &str, to: &str) {
        let config = self.read("bothy.toml");
        assert!(config.contains(from), "{config}");
        self.write("bothy.toml", config.replace(from, to));
    }

    pub fn add(&self, config: &str) {
        self.write("bothy.toml", self.read("bothy.toml") + "\n" + config);
    }

    /// All the variables that a command gets.
    pub fn variables(&self) -> Vec<(String, String)> {
        let base =
            [("PATH".into(), std::env::var("PATH").unwrap()), ("BOTHY_CACHE".into(), CACHE.into())];
        base.into_iter().chain(self.variables.clone()).collect()
    }

    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.folder.path()).env_clear().envs(self.variables());
        command
    }

    pub fn spawn(&self, args: &[&str]) -> Running {
        Running::start(self.command(BOTHY).args(args), "")
    }

    pub fn bothy(&self, args: &[&str]) -> Output {
        self.spawn(args).wait()
    }

    /// A limit on the size of files, in KiB, is the full disk that needs no privilege.
    pub fn on_small_disk(&self, size: u32, args: &[&str]) -> Output {
        let limit = format!(r#"trap '' XFSZ; ulimit -f {size}; exec "$@""#);
        Running::start(self.command("bash").args(["-c", &limit, "bash", BOTHY]).args(args), "")
            .wait()
    }

    pub fn with_input(&self, args: &[&str], input: &str) -> Output {
        Running::start(self.command(BOTHY).args(args), input).wait()
    }

    /// Starts a turn of the Bot `helper` on the thread `t`.
    pub fn start(&self, prompt: impl ToString) -> Running {
        self.spawn(&["run", "helper", &prompt.to_string(), "--thread", "t"])
    }

    pub fn run(&self, prompt: impl ToString) -> Output {
        self.start(prompt).wait()
    }

    pub fn resume(&self) -> Output {
        self.bothy(&["resume", "t"])
    }

    /// What a listing command prints with `--json`.
    pub fn list(&self, args: &[&str]) -> Vec<Value> {
        serde_json::from_str(&self.bothy(&[args, &["--json"]].concat()).answer()).unwrap()
    }

    /// One field of each item of a listing.
    pub fn column(&self, args: &[&str], field: &str) -> Vec<String> {
        let text =
            |item: &Value| item[field].as_str().map_or_else(|| item[field].to_string(), Into::into);
        self.list(args).iter().map(text).collect()
    }

    pub fn pending(&self) -> Vec<String> {
        self.column(&["approvals"], "id")
    }

    pub fn statuses(&self) -> Vec<String> {
        self.column(&["runs"], "status")
    }

    /// For a state that no event announces. It is looked at again each time that the store changes.
    #[track_caller]
    pub fn wait_until(&self, what: &str, holds: impl Fn() -> bool) {
        let store = bothy::store::Store::open(&self.store()).unwrap();
        let (mut changes, runtime) = (store.changes(), tokio::runtime::Runtime::new().unwrap());
        while !holds() {
            let changed =
                runtime.block_on(async { tokio::time::timeout(PATIENCE, changes.changed()).await });
            assert!(changed.is_ok(), "it never came to be that {what}");
        }
    }

    /// Allows the one pending request.
    #[track_caller]
    pub fn allow(&self) {
        let [id] = &self.pending()[..] else { panic!("not one request: {:?}", self.pending()) };
        self.bothy(&["decide", id, "allow"]).answer();
    }

    /// The status of each tool result on `thread`.
    pub fn results(&self, thread: &str) -> Vec<String> {
        self.column(&["show", thread], "status")
            .into_iter()
            .filter(|status| status != "null")
            .collect()
    }
}

/// A process of the test's. It is killed when dropped.
pub struct Running {
    child: Child,
    stdout: Option<JoinHandle<String>>,
    first_line: Mutex<mpsc::Receiver<String>>,
    lines: Mutex<mpsc::Receiver<String>>,
    stderr: String,
}

impl Running {
    pub fn start(command: &mut Command, input: &str) -> Self {
        let command = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
        let (out, err) = (child.stdout.take().unwrap(), child.stderr.take().unwrap());
        let (send, lines) = mpsc::channel();
        thread::spawn(move || {
            BufReader::new(err).lines().try_for_each(|line| send.send(line.unwrap()))
        });
        let (first, first_line) = mpsc::channel();
        let stdout = thread::spawn(move || {
            let (mut out, mut text) = (BufReader::new(out), String::new());
            out.read_line(&mut text).map(|_| first.send(text.clone()).ok()).unwrap();
            out.read_to_string(&mut text).map(|_| text).unwrap()
        });
        Self {
            child,
            stdout: Some(stdout),
            first_line: first_line.into(),
            lines: lines.into(),
            stderr: String::new(),
        }
    }

    /// Returns false at the end of standard error.
    fn read_line(&mut self) -> bool {
        match self.lines.get_mut().unwrap().recv_timeout(PATIENCE) {
            Ok(line) => self.stderr += &(line + "\n"),
            Err(mpsc::RecvTimeoutError::Disconnected) => return false,
            Err(timeout) => panic!("{timeout}, after:\n{}", self.stderr),
        }
        true
    }

    /// Waits until it has written `text` to standard error.
    #[track_caller]
    pub fn wait_for(&mut self, text: &str) {
        assert!(self.says(text), "it ended without `{text}`:\n{}", self.stderr);
    }

    /// Whether it writes `text` to standard error before it ends.
    pub fn says(&mut self, text: &str) -> bool {
        while !self.stderr.contains(text) && self.read_line() {}
        self.stderr.contains(text)
    }

    /// Waits for the first line of standard output. It is empty if there is none.
    pub fn first_line(&self) -> String {
        self.first_line.lock().unwrap().recv_timeout(PATIENCE).unwrap()
    }

    #[allow(dead_code, reason = "for the benchmarks")]
    pub fn cpu(&self) -> Duration {
        cpu_of(self.child.id()).unwrap()
    }

    /// Its resident size in MiB.
    #[allow(dead_code, reason = "for the benchmarks")]
    pub fn memory(&self) -> f64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.child.id())).unwrap();
        status
            .split_once("VmRSS:")
            .unwrap()
            .1
            .split_whitespace()
            .next()
            .unwrap()
            .parse::<f64>()
            .unwrap()
            / 1024.0
    }

    pub fn pid(&self) -> Pid {
        Pid::from_child(&self.child)
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(self.pid(), signal).unwrap();
    }

    pub fn wait(mut self) -> Output {
        while self.read_line() {}
        let (code, stdout) =
            (self.child.wait().unwrap().code(), self.stdout.take().unwrap().join().unwrap());
        Output { code, stdout, stderr: std::mem::take(&mut self.stderr) }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

#[derive(Debug)]
pub struct Output {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    /// Standard output of a command that succeeded.
    #[track_caller]
    pub fn answer(&self) -> String {
        assert_eq!(self.code, Some(0), "{self:#?}");
        self.stdout.trim_end().into()
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.answer()).unwrap_or_else(|_| panic!("{self:#?}"))
    }

    /// Asserts the exit code, and that standard error has each of `texts`.
    #[track_caller]
    pub fn exits(&self, code: i32, texts: &[&str]) {
        assert_eq!(self.code, Some(code), "{self:#?}");
        texts.iter().for_each(|text| assert_has(&self.stderr, text));
    }

    #[track_caller]
    pub fn waits(&self) {
        self.exits(3, &["Waiting for"]);
        assert_eq!(self.stdout, "");
    }
}

#[track_caller]
pub fn assert_has(text: impl ToString, part: &str) {
    let text = text.to_string();
    assert!(text.contains(part), "no `{part}` in:\n{text:.4000}");
}

/// The processor time that a process has used, to a hundredth of a second.
pub fn cpu_of(pid: impl std::fmt::Display) -> Option<Duration> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    let ticks = stat.rsplit_once(')')?.1.split_whitespace().skip(11).take(2);
    Some(Duration::from_millis(10 * ticks.map(|ticks| ticks.parse::<u64>().unwrap()).sum::<u64>()))
}
