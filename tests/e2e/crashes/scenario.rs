//! [`Scenario`]: one turn with subtasks, a nested job, mail and approvals, played by a client that
//! tries again wherever it can, and what must hold of it afterwards whatever happened on the way.

use std::collections::HashMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread;

use reqwest::{Client, Method};
use serde_json::{Value, json};

use crate::cli::{keyed, rule};
use crate::jobs::{ask, at, gather, pay, puppet, random, send, spawn, tool};
use crate::support::database::Database;
use crate::support::latch::{Latch, PATIENCE};
use crate::support::model::{Model, calls, text};
use crate::support::project::Project;
use crate::support::relay::{self, Listening, Relay};
use crate::support::served::{Served, TOKEN, try_send};

/// What each play writes, after its thread's name. The last two need a yes.
const WRITES: [&str; 6] = ["root", "left", "right", "job", "deep", "last"];
/// The model calls of a play in which none is repeated.
pub const MODEL_CALLS: usize = 4;

pub struct Scenario {
    pub project: Project,
    pub model: Model,
    /// Raised by each call of a tool.
    pub progress: Latch,
    relay: Relay,
    _listening: Listening,
    client: Client,
    /// The requests whose answer a server has acknowledged.
    answered: Mutex<Vec<String>>,
}

/// One turn, and whether a server has acknowledged its message.
pub struct Play {
    pub thread: String,
    is_sent: bool,
}

impl Play {
    pub fn on(thread: String) -> Self {
        Self { thread, is_sent: false }
    }

    fn script(&self) -> Value {
        let key = |name| format!("{} {name}", self.thread);
        let note = |name| tool("crm_note", json!({"key": key(name)}));
        json!([
            ["ask", key("think")],
            note("root"),
            ["delegate", [[note("left"), at("x")], [at("y"), note("right")]]],
            spawn("a", json!([send("parent", "hello"), note("job")])),
            gather(2),
            ask("a", json!([tool("ask_b", json!({"task": key("deep")})), gather(1)])),
            pay(&key("last")),
        ])
    }
}

impl Scenario {
    /// On `store`, or else on that of the other tests.
    pub fn new(store: Option<&str>) -> Self {
        let model = Model::start(|asked| match (asked.prompt(), asked.results().len()) {
            (key, _) if key.ends_with("think") => text("thought"),
            (key, 0) => calls([keyed("crm_pay", &key)]),
            (_, 1) => calls([("send", json!({"to": "parent", "message": "paid"}))]),
            _ => text("done"),
        });
        let progress = Latch::default();
        let raised = progress.clone();
        let relay = Relay::start(&["lookup", "pay", "note"], move |_, _| {
            raised.raise();
            relay::text("done")
        });
        let listening = relay.listen("both");
        let granted = "model = 'main'\ntools = ['crm_*']\ndelegates = ['a', 'b']";
        // Two slots are just enough, so one that leaked would have a child refused.
        let config = format!(
            "max_subagents = 2\n{}[tools.crm]\nurl = '{}'\nread = ['lookup']\n[bots.b]\n{granted}\n{}{}{}",
            model.table(),
            listening.url,
            puppet("helper", granted),
            puppet("a", granted),
            rule("crm_note", "", "allow"),
        );
        let project = store.into_iter().fold(Project::new(config), Project::with_store);
        drop(bothy::store::Store::open(&project.store()).unwrap());
        random::watch(&project.database());
        let client = bothy::net::client_for(&listening.url.parse().unwrap())
            .read_timeout(PATIENCE)
            .build()
            .unwrap();
        Self {
            project,
            model,
            progress,
            relay,
            _listening: listening,
            client,
            answered: Mutex::default(),
        }
    }

    /// Takes `play` as far as the server at `url` can. Gives the turn's result, if it got that far.
    pub fn advance(&self, play: &mut Play, url: &str) -> Option<Value> {
        let request = |method, path: String| {
            self.client.request(method, format!("{url}/api/{path}")).bearer_auth(TOKEN)
        };
        loop {
            let message = json!({"id": "m", "role": "user", "content": play.script().to_string()});
            let input = json!({"threadId": play.thread, "runId": "r", "messages": [message], "forwardedProps": {"detach": true}});
            let (status, events) = try_send(match play.is_sent {
                true => request(Method::GET, format!("threads/{}/events", play.thread)),
                false => request(Method::POST, "bots/helper/agui".into()).body(input.to_string()),
            })?;
            assert!(status == 200 || status >= 500, "{status} on {}: {events}", play.thread);
            play.is_sent |= status == 200;
            let mut end: Value = events.trim_end().rsplit_once("data: ")?.1.parse().ok()?;
            for id in match end["outcome"]["type"].as_str()? {
                "success" => return Some(end["result"].take()),
                _ => end["outcome"]["interrupts"]
                    .as_array()
                    .unwrap()
                    .iter()
                    .map(|each| each["id"].as_str().unwrap()),
            } {
                assert!(
                    !self.answered.lock().unwrap().iter().any(|other| other == id),
                    "the answer to {id} was lost"
                );
                let (status, body) = try_send(
                    request(Method::POST, format!("approvals/{id}"))
                        .body(r#"{"decision": "allow"}"#),
                )?;
                assert!(matches!(status, 200 | 409 | 500..), "{status} {body}");
                (status < 500).then(|| self.answered.lock().unwrap().push(id.into()))?;
            }
        }
    }

    /// Has four clients play one turn after another on `nodes`, for as long as `trouble` lasts. Checks
    /// each, and gives how many there were and how many tries were broken off.
    pub fn under_load(&self, nodes: &Mutex<Vec<Served>>, trouble: impl FnOnce()) -> (usize, usize) {
        struct Ends<'a>(&'a AtomicBool);
        impl Drop for Ends<'_> {
            fn drop(&mut self) {
                self.0.store(true, SeqCst);
            }
        }
        let (is_over, plays, broken) =
            (AtomicBool::new(false), AtomicUsize::new(0), AtomicUsize::new(0));
        let played = Mutex::new(Vec::new());
        let client = || {
            let _ends = Ends(&is_over);
            while !is_over.load(SeqCst) {
                let number = plays.fetch_add(1, SeqCst);
                let mut play = Play::on(format!("t{number}"));
                let result = (number..number + 1000).find_map(|turn| {
                    let url =
                        nodes.lock().unwrap().iter().cycle().nth(turn % 6).unwrap().url.clone();
                    self.advance(&mut play, &url).or_else(|| (broken.fetch_add(1, SeqCst), None).1)
                });
                played.lock().unwrap().push((play, result.expect("some node finishes it")));
            }
        };
        thread::scope(|scope| {
            let (_clients, _ends) = ([(); 4].map(|()| scope.spawn(client)), Ends(&is_over));
            trouble();
        });
        let store = self.project.database();
        played.lock().unwrap().iter().for_each(|(play, result)| self.check(&store, play, result));
        (plays.into_inner(), broken.into_inner())
    }

    #[track_caller]
    pub fn check(&self, store: &Database, Play { thread, .. }: &Play, result: &Value) {
        let mut times = HashMap::<String, usize>::new();
        for (_, args) in self.relay.calls() {
            *times.entry(args["key"].as_str().unwrap().into()).or_default() += 1;
        }
        let runs = format!("(SELECT id FROM runs WHERE root = '{thread}')");
        let statuses = store.column(&format!("SELECT status FROM writes WHERE run IN {runs}"));
        let made = WRITES.map(|name| times.get(&format!("{thread} {name}")).copied().unwrap_or(0));
        let [ok, unknown] =
            ["ok", "unknown"].map(|status| statuses.iter().filter(|each| *each == status).count());
        assert!(
            made.iter().all(|&times| times <= 1),
            "on {thread} a write was made twice: {made:?}"
        );
        assert!(
            ok + unknown == WRITES.len() && made.iter().sum::<usize>() >= ok,
            "{thread}: {statuses:?} {made:?}"
        );

        let kinds = |mail: &Value| {
            Value::from_iter(mail.as_array().into_iter().flatten().map(|each| each["kind"].clone()))
        };
        assert_eq!(kinds(&result[4]), json!(["message", "result"]), "{result:#}");
        assert_eq!(
            result[5][1]["answers"][0]["answer"][1],
            json!([{"from": "b-1", "kind": "message", "message": "paid"}]),
            "{result:#}"
        );
        assert_eq!(
            store.column(&format!("SELECT status FROM approvals WHERE run IN {runs}")),
            ["allowed"; 2]
        );
        let endings = store.column(&format!(
            "SELECT substr(ending, 3, 4) FROM runs WHERE id IN {runs} AND lease IS NULL"
        ));
        assert_eq!(endings, ["done"; 6], "{result:#}");
        assert_eq!(store.column("SELECT what FROM faults"), [""; 0]);
    }
}
