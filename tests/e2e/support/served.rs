//! [`Served`]: `bothy serve` in a project, and plain HTTP to it. [`Events`] is one of its streams.

use reqwest::{Client, Method, RequestBuilder, Response};
use serde_json::{Value, json};

use super::RUNTIME;
use super::latch::PATIENCE;
use super::project::{BOTHY, Project, Running};

pub const TOKEN: &str = "the-owners-token";

pub struct Served {
    pub process: Running,
    pub url: String,
    client: Client,
}

/// A user message whose id is its text.
pub fn user(text: impl ToString) -> Value {
    let text = text.to_string();
    json!({"id": format!("{text:.200}"), "role": "user", "content": text})
}

impl Served {
    pub fn start(project: &Project) -> Self {
        Self::with(project, &[])
    }

    pub fn with(project: &Project, args: &[&str]) -> Self {
        let mut command = project.command(BOTHY);
        command.env("BOTHY_TOKEN", TOKEN).args(["serve", "--listen", "127.0.0.1:0"]).args(args);
        let process = Running::start(&mut command, "");
        let Some(url) = process.first_line().trim().strip_prefix("Listening on ").map(String::from)
        else {
            panic!("{:#?}", process.wait())
        };
        let client =
            bothy::net::client_for(&url.parse().unwrap()).read_timeout(PATIENCE).build().unwrap();
        Self { process, url, client }
    }

    /// A request with no token.
    pub fn bare(&self, method: Method, path: &str) -> RequestBuilder {
        self.client.request(method, format!("{}{path}", self.url))
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.bare(method, path).bearer_auth(TOKEN)
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        let (status, body) = send(self.request(Method::GET, path));
        assert_eq!(status, 200, "{body}");
        body
    }

    pub fn post(&self, path: &str, body: Value) -> (u16, Value) {
        send(self.request(Method::POST, path).body(body.to_string()))
    }

    /// The request for `helper` on the thread `t`, with `fields` laid over that.
    pub fn input(&self, fields: Value) -> RequestBuilder {
        let mut input = json!({"threadId": "t", "runId": "run", "messages": []});
        input.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        self.request(Method::POST, "/api/bots/helper/agui").body(input.to_string())
    }

    #[track_caller]
    pub fn agui(&self, fields: Value) -> Events {
        Events::open(self.input(fields))
    }

    #[track_caller]
    pub fn say(&self, text: impl ToString) -> Events {
        self.say_on("t", text)
    }

    #[track_caller]
    pub fn say_on(&self, thread: &str, text: impl ToString) -> Events {
        self.agui(json!({"threadId": thread, "messages": [user(text)]}))
    }

    #[track_caller]
    pub fn attach(&self, thread: &str) -> Events {
        Events::open(self.request(Method::GET, &format!("/api/threads/{thread}/events")))
    }

    pub fn metric(&self, name: &str) -> u64 {
        let text = self.get("/metrics");
        text.as_str()
            .unwrap()
            .lines()
            .find_map(|line| line.strip_prefix(name)?.trim().parse().ok())
            .unwrap()
    }
}

/// The status and the body, which is a string unless it is JSON.
pub fn send(request: RequestBuilder) -> (u16, Value) {
    RUNTIME.block_on(async {
        let response = request.send().await.unwrap();
        let (status, text) = (response.status().as_u16(), response.text().await.unwrap());
        (status, text.parse().unwrap_or(Value::String(text)))
    })
}

/// The status and the whole body, unless the server goes away first.
pub fn try_send(request: RequestBuilder) -> Option<(u16, String)> {
    RUNTIME.block_on(async {
        let response =
            request.send().await.inspect_err(|error| assert!(!error.is_timeout())).ok()?;
        let status = response.status().as_u16();
        Some((
            status,
            response
                .text()
                .await
                .inspect_err(|error| assert!(!error.is_timeout()))
                .unwrap_or_default(),
        ))
    })
}

/// Dropping it closes the connection.
pub struct Events {
    response: Response,
    unread: Vec<u8>,
    pub seen: Transcript,
}

impl Events {
    #[track_caller]
    fn open(request: RequestBuilder) -> Self {
        let response = RUNTIME.block_on(async { request.send().await }).unwrap();
        assert!(response.status() == 200, "{}", RUNTIME.block_on(response.text()).unwrap());
        assert_eq!(response.headers()["content-type"], "text/event-stream");
        Self { response, unread: Vec::new(), seen: Transcript::default() }
    }

    /// Returns false at the end of the stream.
    fn read(&mut self) -> bool {
        let Some(chunk) = RUNTIME.block_on(self.response.chunk()).unwrap() else { return false };
        assert!(!chunk.contains(&b'\r'));
        self.unread.extend(chunk);
        let whole = self.unread.iter().rposition(|&byte| byte == b'\n').map_or(0, |end| end + 1);
        let text = String::from_utf8(self.unread.drain(..whole).collect()).unwrap();
        let events = text.lines().filter_map(|line| line.strip_prefix("data: "));
        self.seen.0.extend(events.map(|event| event.parse::<Value>().unwrap()));
        true
    }

    /// Reads until there has been an event of this type.
    #[track_caller]
    pub fn wait_for(&mut self, kind: &str) -> Value {
        self.wait_until(|seen| !seen.of(kind).is_empty());
        self.seen.of(kind)[0].clone()
    }

    #[track_caller]
    pub fn wait_until(&mut self, wanted: impl Fn(&Transcript) -> bool) {
        while !wanted(&self.seen) {
            assert!(self.read(), "the stream ended after {:#?}", self.seen);
        }
    }

    #[track_caller]
    pub fn finish(mut self) -> Transcript {
        while self.read() {}
        self.seen.assert_whole();
        self.seen
    }
}

#[derive(Debug, Default)]
pub struct Transcript(pub Vec<Value>);

impl Transcript {
    /// It starts, has one terminal event, which is the last, and has no field that is null.
    #[track_caller]
    pub fn assert_whole(&self) {
        assert_eq!(self.0[0]["type"], "RUN_STARTED");
        assert_eq!(self.of("RUN_FINISHED").len() + self.of("RUN_ERROR").len(), 1, "{self:#?}");
        assert!(self.end()["type"].as_str().unwrap().starts_with("RUN_"), "{self:#?}");
        assert!(
            !self
                .0
                .iter()
                .flat_map(|event| event.as_object().unwrap().values())
                .any(Value::is_null)
        );
    }

    pub fn of(&self, kind: &str) -> Vec<&Value> {
        self.0.iter().filter(|event| event["type"] == kind).collect()
    }

    /// One field of each event of a type.
    pub fn each(&self, kind: &str, field: &str) -> Value {
        self.of(kind).into_iter().map(|event| event[field].clone()).collect()
    }

    pub fn end(&self) -> &Value {
        self.0.last().unwrap()
    }

    /// What the top run returned, which must have succeeded.
    #[track_caller]
    pub fn result(&self) -> &Value {
        assert_eq!(self.end()["outcome"], json!({"type": "success"}), "{:#}", self.end());
        &self.end()["result"]
    }

    #[track_caller]
    pub fn interrupts(&self) -> &[Value] {
        self.end()["outcome"]["interrupts"].as_array().unwrap_or_else(|| panic!("{:#}", self.end()))
    }

    /// The `resume` entries that give every interrupt this answer.
    #[track_caller]
    pub fn resolved(&self, payload: Value) -> Value {
        let entry = |interrupt: &Value| json!({"interruptId": interrupt["id"], "status": "resolved", "payload": payload});
        self.interrupts().iter().map(entry).collect()
    }

    /// The text that the top run streamed.
    pub fn text(&self) -> String {
        let own = self
            .of("TEXT_MESSAGE_CONTENT")
            .into_iter()
            .filter(|event| event["subagentRunId"].is_null());
        own.map(|event| event["delta"].as_str().unwrap()).collect()
    }
}
