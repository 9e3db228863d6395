//! [`Terminal`]: the real executable on a pseudo-terminal, and the screen as a person would see it.

use std::io::{Read, Write};
use std::sync::mpsc;
use std::thread;

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};

use super::latch::PATIENCE;
use super::project::{BOTHY, Project};

/// Tall enough that nothing scrolls away.
const ROWS: u16 = 300;
pub const COLUMNS: u16 = 100;

pub struct Terminal {
    child: Box<dyn Child + Send + Sync>,
    keyboard: Box<dyn Write + Send>,
    output: mpsc::Receiver<Vec<u8>>,
    screen: vt100::Parser,
    _master: Box<dyn MasterPty>,
}

impl Terminal {
    pub fn start(project: &Project, args: &[&str]) -> Self {
        let pty = native_pty_system()
            .openpty(PtySize { rows: ROWS, cols: COLUMNS, ..PtySize::default() })
            .unwrap();
        let mut command = CommandBuilder::new(BOTHY);
        command.args(args);
        command.cwd(project.path(""));
        command.env_clear();
        command.env("TERM", "xterm");
        project.variables().iter().for_each(|(name, value)| command.env(name, value));
        let child = pty.slave.spawn_command(command).unwrap();
        let (mut reader, (send, output)) =
            (pty.master.try_clone_reader().unwrap(), mpsc::channel());
        thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(read @ 1..) = reader.read(&mut buffer) {
                _ = send.send(buffer[..read].to_vec());
            }
        });
        let (keyboard, screen) =
            (pty.master.take_writer().unwrap(), vt100::Parser::new(ROWS, COLUMNS, 0));
        Self { child, keyboard, output, screen, _master: pty.master }
    }

    /// The screen, row by row.
    pub fn screen(&self) -> String {
        self.screen.screen().rows(0, COLUMNS).collect::<Vec<_>>().join("\n").trim_end().into()
    }

    /// Waits until the screen shows all of `texts` at once.
    #[track_caller]
    pub fn wait_for(&mut self, texts: &[&str]) {
        self.wait_until(|screen| texts.iter().all(|text| screen.contains(text)));
    }

    #[track_caller]
    pub fn wait_until(&mut self, wanted: impl Fn(&str) -> bool) {
        let deadline = std::time::Instant::now() + PATIENCE;
        while !wanted(&self.screen()) {
            match self
                .output
                .recv_timeout(deadline.saturating_duration_since(std::time::Instant::now()))
            {
                Ok(bytes) => self.screen.process(&bytes),
                Err(why) => panic!("{why}, and the screen shows:\n{}", self.screen()),
            }
        }
    }

    pub fn press(&mut self, keys: &str) {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
    }

    /// The exit code and the last screen.
    pub fn finish(mut self) -> (u32, String) {
        loop {
            match self.output.recv_timeout(PATIENCE) {
                Ok(bytes) => self.screen.process(&bytes),
                Err(mpsc::RecvTimeoutError::Disconnected) => break,
                Err(why) => panic!("{why}, and the screen shows:\n{}", self.screen()),
            }
        }
        (self.child.wait().unwrap().exit_code(), self.screen())
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if let Ok(None) = self.child.try_wait() {
            _ = self.child.kill();
        }
    }
}
