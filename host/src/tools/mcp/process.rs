//! [`Process`]: a server's child process. It leads a [`Group`] that ends with it, and its stderr
//! goes to a [`Tail`].

use std::path::Path;
use std::process::{ExitStatus, Stdio};
use std::sync::Arc;
use std::time::Duration;

use indexmap::IndexMap;
use parking_lot::Mutex;
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process_group, waitid};
use tokio::io::AsyncReadExt;
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::sync::watch;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use crate::config::Setting;
use crate::domain::Secrets;

/// All that a child gets of the host's environment, which holds the host's keys.
const INHERITED: [&str; 11] = [
    "PATH", "HOME", "USER", "LOGNAME", "SHELL", "TERM", "TMPDIR", "TZ", "LANG", "LC_ALL",
    "LC_CTYPE",
];

/// How long a child has to end by itself once its stdin closes, and then after SIGTERM.
const EXIT_GRACE: Duration = Duration::from_millis(250);
const TERM_GRACE: Duration = Duration::from_secs(1);

/// Bytes of stderr that are kept, and that an error shows.
const TAIL_KEPT: usize = 32 << 10;
const TAIL_SHOWN: usize = 2000;

/// A running child. Dropping it ends the child and its own children.
pub struct Process {
    pid: Pid,
    stop: CancellationToken,
    /// Set once the child has ended and its stderr is read.
    status: watch::Receiver<Option<ExitStatus>>,
    tail: Arc<Tail>,
}

impl Process {
    pub fn spawn(
        command: &[String],
        env: &IndexMap<String, Setting>,
        cwd: &Path,
        secrets: &Secrets,
    ) -> Result<(Self, ChildStdout, ChildStdin), String> {
        let (program, args) = command.split_first().ok_or("its `command` is empty")?;
        let mut builder = if program.contains('/') {
            Command::new(cwd.join(program))
        } else {
            Command::new(program)
        };
        let inherited = INHERITED.iter().filter_map(|name| Some((name, std::env::var_os(name)?)));
        builder.args(args).current_dir(cwd).env_clear().envs(inherited);
        for (name, setting) in env {
            builder.env(name, setting.expose().map_err(|missing| missing.to_string())?);
        }
        builder.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        // A group of its own keeps the terminal's Ctrl-C from it, and lets us end its children.
        let spawned = builder.process_group(0).spawn();
        let mut child =
            spawned.map_err(|e| format!("running `{program}` in {}: {e}", cwd.display()))?;
        let pid = child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?));
        let (Some(pid), Some(stdin), Some(stdout), Some(stderr)) =
            (pid, child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            unreachable!("a new child has an id and the pipes that were asked for");
        };

        let tail = Arc::new(Tail { bytes: Mutex::default(), secrets: secrets.clone() });
        let reading = tokio::spawn(tail.clone().fill(stderr));
        let (stop, (report, status)) = (CancellationToken::new(), watch::channel(None));
        let ending = supervise(child, Group(pid), stop.clone());
        tokio::spawn(async move {
            let status = ending.await;
            // A descendant that left the group may hold the pipe open for ever.
            _ = timeout(EXIT_GRACE, reading).await;
            report.send_replace(status);
        });
        Ok((Self { pid, stop, status, tail }, stdout, stdin))
    }

    /// Asks the system, since the task that waits for the child may not have run yet.
    pub fn is_running(&self) -> bool {
        let peek = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        self.status.borrow().is_none() && matches!(waitid(WaitId::Pid(self.pid), peek), Ok(None))
    }

    /// Ends the child if it still runs, and waits for that.
    pub async fn stop(&self) -> Option<ExitStatus> {
        self.stop.cancel();
        *self.status.clone().wait_for(Option::is_some).await.ok()?
    }

    /// Stops the child. Gives its exit status and last words, as the end of a sentence.
    pub async fn epitaph(&self) -> String {
        let status = self.stop().await.map(|status| format!(" ({status})")).unwrap_or_default();
        match self.tail.text().trim() {
            "" => status,
            tail => format!("{status}. Its stderr ends:\n{tail}"),
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.stop.cancel();
    }
}

/// Kills a process group when dropped, which also happens when the runtime shuts down.
struct Group(Pid);

impl Drop for Group {
    fn drop(&mut self) {
        _ = kill_process_group(self.0, Signal::KILL);
    }
}

async fn supervise(mut child: Child, group: Group, stop: CancellationToken) -> Option<ExitStatus> {
    stop.run_until_cancelled(child.wait()).await;
    if timeout(EXIT_GRACE, child.wait()).await.is_err() {
        _ = kill_process_group(group.0, Signal::TERM);
        _ = timeout(TERM_GRACE, child.wait()).await;
    }
    drop(group);
    // In case it has moved to another group.
    _ = child.start_kill();
    child.wait().await.ok()
}

/// The end of a child's stderr. It is masked before each cut, which could halve a secret.
struct Tail {
    bytes: Mutex<Vec<u8>>,
    secrets: Secrets,
}

impl Tail {
    async fn fill(self: Arc<Self>, mut stderr: ChildStderr) {
        let mut chunk = [0; 4096];
        while let Ok(read @ 1..) = stderr.read(&mut chunk).await {
            let mut bytes = self.bytes.lock();
            bytes.extend(&chunk[..read]);
            if bytes.len() > 2 * TAIL_KEPT {
                *bytes = self.masked_end(&bytes, TAIL_KEPT);
            }
        }
    }

    fn masked_end(&self, bytes: &[u8], length: usize) -> Vec<u8> {
        let masked = self.secrets.mask_bytes(bytes);
        let bytes = masked.as_deref().unwrap_or(bytes);
        bytes[bytes.len().saturating_sub(length)..].to_vec()
    }

    /// Without escapes, since it may be shown on a terminal.
    fn text(&self) -> String {
        let bytes = self.masked_end(&self.bytes.lock(), TAIL_SHOWN);
        console::strip_ansi_codes(&String::from_utf8_lossy(&bytes))
            .replace(|c: char| c.is_control() && c != '\n' && c != '\t', "")
    }
}
