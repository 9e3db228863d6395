//! [`Client`]: the official AG-UI client, `clients/agui.mjs`, with one conversation on the thread `t`.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;
use std::thread;

use serde_json::{Value, json};

use super::latch::PATIENCE;
use super::relay::tests_path;
use super::served::{Served, TOKEN, Transcript, user};

pub struct Client {
    child: Child,
    lines: mpsc::Receiver<Value>,
    /// As the client has them after its last run.
    pub messages: Vec<Value>,
    pub state: Value,
}

impl Client {
    pub fn start() -> Self {
        let mut node = Command::new("node");
        node.args([&tests_path("clients/agui.mjs"), "t"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        let mut child = node.spawn().unwrap();
        let (out, (send, lines)) = (BufReader::new(child.stdout.take().unwrap()), mpsc::channel());
        thread::spawn(move || {
            out.lines().try_for_each(|line| send.send(line.unwrap().parse().unwrap()))
        });
        Self { child, lines, messages: Vec::new(), state: Value::Null }
    }

    fn command(&mut self, command: &Value) {
        writeln!(self.child.stdin.as_mut().unwrap(), "{command}").unwrap();
    }

    /// Starts a run of `helper`. `command` has `add` and any parameters.
    pub fn begin(&mut self, server: &Served, mut command: Value) {
        command["url"] = format!("{}/api/bots/helper/agui", server.url).into();
        command["token"] = TOKEN.into();
        self.command(&command);
    }

    pub fn abort(&mut self) {
        self.command(&json!({"abort": true}));
    }

    /// The events of the run, and what the client found wrong.
    pub fn end(&mut self) -> (Transcript, Value) {
        let mut events = Transcript::default();
        loop {
            let mut line = self.lines.recv_timeout(PATIENCE).unwrap();
            if line["event"].is_null() {
                self.messages = line["messages"].as_array().unwrap().clone();
                self.state = line["state"].take();
                return (events, line["problems"].take());
            }
            events.0.push(line["event"].take());
        }
    }

    /// The client must accept the whole stream without a warning, and it must have a terminal event.
    #[track_caller]
    pub fn finish(&mut self) -> Transcript {
        let (events, problems) = self.end();
        assert_eq!(problems, json!([]), "{events:#?}");
        events.assert_whole();
        events
    }

    #[track_caller]
    pub fn run(&mut self, server: &Served, command: Value) -> Transcript {
        self.begin(server, command);
        self.finish()
    }

    #[track_caller]
    pub fn say(&mut self, server: &Served, text: impl ToString) -> Transcript {
        self.run(server, json!({"add": [user(text)]}))
    }

    /// Each of its messages as `role: content`.
    pub fn lines(&self) -> Vec<String> {
        lines(&self.messages)
    }
}

/// Each message as `role: content`.
pub fn lines(messages: &[Value]) -> Vec<String> {
    let line = |message: &Value| {
        format!(
            "{}: {}",
            message["role"].as_str().unwrap(),
            message["content"].as_str().unwrap_or_default()
        )
    };
    messages.iter().map(line).collect()
}

impl Drop for Client {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}
