//! [`Relay`]: a real MCP server, `servers/relay.mjs`, whose tools are a closure of the test.
//! [`Listening`] is a Node server on HTTP.

use std::io::{self, BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};

use super::http::Server;

pub struct Relay {
    server: Server,
    tools: Arc<Mutex<Value>>,
    cancelled: Mutex<mpsc::Receiver<String>>,
}

impl Relay {
    /// `handler` turns a tool's name and arguments into an MCP `CallToolResult`. It may block.
    pub fn start(
        tools: &[&str],
        handler: impl Fn(&str, &Value) -> Value + Send + Sync + 'static,
    ) -> Self {
        let tools = Arc::new(Mutex::new(json!(tools)));
        let (listed, (cancel, cancelled)) = (tools.clone(), mpsc::channel());
        let server = Server::start(move |request, reply| {
            let body = request.json();
            let tool = body["tool"].as_str().unwrap_or_default();
            let answer = match request.path.as_str() {
                "/list" => listed.lock().unwrap().clone(),
                "/call" => handler(tool, &body["args"]),
                _ => json!(cancel.send(tool.to_owned()).is_ok()),
            };
            reply.json(200, &answer);
        });
        Self { server, tools, cancelled: Mutex::new(cancelled) }
    }

    /// Starts the server on stdio. It speaks both revisions.
    pub fn command(&self) -> Vec<String> {
        self.command_with(&[])
    }

    /// The same with more of the options that `relay.mjs` lists.
    pub fn command_with(&self, options: &[&str]) -> Vec<String> {
        let start = ["node".into(), tests_path("servers/relay.mjs"), self.server.url("/")];
        start.into_iter().chain(options.iter().map(|&option| option.into())).collect()
    }

    /// Starts the server on HTTP. `revision` is `old`, `new` or `both`.
    pub fn listen(&self, revision: &str) -> Listening {
        Listening::start(&self.command_with(&["--http", "--revision", revision]))
    }

    /// Every call so far, in order of arrival.
    pub fn calls(&self) -> Vec<(String, Value)> {
        let call = |body: Value| (body["tool"].as_str().unwrap().into(), body["args"].clone());
        let requests = self.server.requests().into_iter();
        requests.filter(|request| request.path == "/call").map(|r| call(r.json())).collect()
    }

    /// The idempotency key of each call, or null.
    pub fn keys(&self) -> Vec<Value> {
        let calls = self.server.requests().into_iter().filter(|request| request.path == "/call");
        calls.map(|request| request.json()["key"].take()).collect()
    }

    /// How many pages of the tool list were asked for.
    pub fn pages_listed(&self) -> usize {
        self.server.requests().iter().filter(|request| request.path == "/list").count()
    }

    /// The process that was heard from last.
    pub fn pid(&self) -> i32 {
        self.server.requests().last().unwrap().json()["pid"].as_i64().unwrap() as i32
    }

    /// Replaces the tool list. A client hears of it through [`list_changed`].
    pub fn set_tools(&self, tools: &[&str]) {
        *self.tools.lock().unwrap() = json!(tools);
    }

    /// Blocks until the server sees a call cancelled, and gives that call's tool.
    pub fn next_cancelled(&self) -> String {
        self.cancelled.lock().unwrap().recv_timeout(Duration::from_secs(60)).unwrap()
    }
}

/// A result of one text.
pub fn text(text: &str) -> Value {
    json!({ "content": [{ "type": "text", "text": text }] })
}

/// Makes the server's process exit without answering.
pub fn die() -> Value {
    json!({ "die": true })
}

/// Makes the server announce a changed tool list, then answer.
pub fn list_changed() -> Value {
    json!({ "listChanged": true, "content": [] })
}

/// The absolute path of a file under `tests/`.
pub fn tests_path(path: &str) -> String {
    format!("{}/../tests/{path}", env!("CARGO_MANIFEST_DIR"))
}

/// A process that imports `servers/loopback.mjs`. It ends when this is dropped.
pub struct Listening {
    pub url: String,
    child: Child,
}

impl Listening {
    pub fn start(command: &[String]) -> Self {
        let mut child = Command::new(&command[0])
            .args(&command[1..])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .expect("Node is installed");
        let mut stdout = BufReader::new(child.stdout.take().unwrap());
        let url = (&mut stdout).lines().map_while(Result::ok).find(|l| l.starts_with("http://"));
        thread::spawn(move || io::copy(&mut stdout, &mut io::sink()));
        Self { url: url.expect("the server starts, after `npm ci` in tests/"), child }
    }
}

impl Drop for Listening {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}
