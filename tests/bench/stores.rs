//! What waiting runs cost a server, what PostgreSQL costs a turn, and how soon runs change nodes.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::Signal;
use serde_json::json;

use crate::support::cluster::Cluster;
use crate::support::http::Server;
use crate::support::model::{Model, calls, subtask, text};
use crate::support::project::{Project, cpu_of, guest};
use crate::support::proxy::Proxy;
use crate::support::served::{Served, Transcript};

const CLIENTS: usize = 32;

fn turn(server: &Served, thread: String, prompt: &str) -> Transcript {
    server.say_on(&thread, prompt).finish()
}

/// Does `each` for every one of `numbers`, many at once.
fn at_once(numbers: std::ops::Range<usize>, each: impl Fn(usize) + Sync) {
    let next = AtomicUsize::new(numbers.start);
    let client = || {
        std::iter::repeat_with(|| next.fetch_add(1, Relaxed))
            .take_while(|number| numbers.contains(number))
            .for_each(&each)
    };
    thread::scope(|scope| (0..CLIENTS).for_each(|_| _ = scope.spawn(client)));
}

/// The median and the worst, in milliseconds.
fn spread(samples: usize, mut measure: impl FnMut(usize) -> Duration) -> String {
    let mut times: Vec<_> =
        (0..samples).map(|number| measure(number).as_secs_f64() * 1e3).collect();
    times.sort_by(f64::total_cmp);
    format!("{:8.1} ms ({:.1} at worst)", times[samples / 2], times[samples - 1])
}

fn timed<T>(work: impl FnOnce() -> T) -> Duration {
    let start = Instant::now();
    work();
    start.elapsed()
}

/// A puppet whose one tool posts to a server that tells when it was reached, and a script that calls it.
fn poster(store: &str) -> (Project, String, Server, mpsc::Receiver<Instant>) {
    let (reached, arrivals) = mpsc::channel();
    let target = Server::start(move |request, reply| {
        _ = reached.send(Instant::now());
        if request.path == "/hang" {
            thread::park_timeout(Duration::from_secs(20));
        }
        reply.json(200, &json!({}));
    });
    let bot = format!(
        "[bots.helper]\ncomponent = '{}'\ntools = ['computer_fetch']\nhosts = ['{1}']\nread_hosts = ['{1}']",
        guest("puppet"),
        target.host()
    );
    let script = json!([["tool", "computer_fetch", {"url": target.url("/"), "method": "POST"}]]);
    (Project::new(bot).with_store(store), script.to_string(), target, arrivals)
}

pub fn waiting() {
    let cluster = Cluster::start("shared_buffers = 512MB");
    for (title, store) in [("SQLite", ".bothy".into()), ("PostgreSQL", cluster.fresh_store())] {
        let (project, script, _target, arrivals) = poster(&store);
        let mut server = Served::start(&project);
        let (empty, mut made) = (server.process.memory(), 0);
        for size in [1000, 100_000] {
            // Some more, which are answered below.
            at_once(made..size + 122, |number| {
                _ = turn(&server, format!("t{size}-{number}"), &script).interrupts()
            });
            made = size;
            println!("{size} runs wait on {title}");
            println!("{:8.1} MiB more memory than with none", server.process.memory() - empty);
            let mut ids =
                server.get("/api/approvals?limit=122")["approvals"].as_array().unwrap().clone();
            let mut next_id = || ids.pop().unwrap()["id"].as_str().unwrap().to_owned();
            let over_http = spread(101, |_| {
                thread::sleep(Duration::from_millis(30));
                let (route, start) = (format!("/api/approvals/{}", next_id()), Instant::now());
                server.post(&route, json!({"decision": "allow"}));
                arrivals.recv().unwrap() - start
            });
            println!("{over_http}  from sending an answer to the tool's request");
            let by_command = spread(21, |_| {
                thread::sleep(Duration::from_millis(300));
                project.bothy(&["decide", &next_id(), "allow"]).answer();
                let end = Instant::now();
                arrivals.recv().unwrap().saturating_duration_since(end)
            });
            println!("{by_command}  from the exit of `bothy decide` to the same");
            for route in ["/api/approvals", "/api/state", "/api/threads"] {
                println!("{}  GET {route}", spread(21, |_| timed(|| server.get(route))));
            }
            for command in ["approvals", "runs"] {
                println!(
                    "{}  bothy {command} --json",
                    spread(11, |_| timed(|| project.bothy(&[command, "--json"]).answer()))
                );
            }
            let restart = spread(5, |_| {
                server.process.signal(Signal::KILL);
                timed(|| (server = Served::start(&project), server.get("/api/approvals")))
            });
            println!("{restart}  from kill -9 to a new server's first listing");
            let before = server.process.cpu();
            thread::sleep(Duration::from_secs(10));
            println!(
                "{:8.1} ms of CPU in 10 idle seconds",
                (server.process.cpu() - before).as_secs_f64() * 1e3
            );
            println!(
                "{:8.1} MiB more memory than with none, after the restart",
                server.process.memory() - empty
            );
        }
        let backup = timed(|| project.bothy(&["backup", "copy"]).answer());
        let size = project.path("copy/backup.db").metadata().unwrap().len() >> 20;
        println!("{:8.1} s   bothy backup, of {size} MiB", backup.as_secs_f64());
    }
}

pub fn postgres() {
    let model = Model::start(|asked| match (asked.prompt().as_str(), asked.results().len()) {
        ("four subtasks", 0) => calls(["a", "b", "c", "d"].map(subtask)),
        ("one call", 0) | ("a" | "b" | "c" | "d", ..3) => calls([("computer_list", json!({}))]),
        _ => text("done"),
    });
    let config =
        format!("{}[bots.helper]\nmodel = 'main'\ntools = ['computer_list']", model.table());
    let cluster = Cluster::start("");
    for (prompt, turns) in [("one call", 4000), ("four subtasks", 800)] {
        for store in [".bothy".into(), cluster.fresh_store()] {
            let project = Project::new(&config).with_store(&store);
            let server = Served::start(&project);
            let load = |numbers| {
                at_once(numbers, |number| _ = turn(&server, format!("t{number}"), prompt).result())
            };
            load(0..100);
            let database = project.database();
            let backends = database.either(None, Some("SELECT pid FROM pg_stat_activity"));
            let pids = backends.map(|query| database.column(query)).unwrap_or_default();
            let used = || [server.process.cpu(), pids.iter().filter_map(cpu_of).sum()];
            let (before, wall, after) = (used(), timed(|| load(100..100 + turns)), used());
            let [own, theirs] = [0, 1]
                .map(|at| after[at].saturating_sub(before[at]).as_secs_f64() * 1e3 / turns as f64);
            let size = database.either(
                "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size",
                "SELECT sum(pg_total_relation_size(relid)) FROM pg_stat_user_tables WHERE schemaname = current_schema",
            );
            let kib =
                database.column(size)[0].parse::<f64>().unwrap() / 1024.0 / (100 + turns) as f64;
            let alone =
                spread(51, |number| timed(|| turn(&server, format!("alone{number}"), prompt)));
            let (title, rate) =
                (database.either("SQLite", "PostgreSQL"), turns as f64 / wall.as_secs_f64());
            println!(
                "{prompt} on {title}: {own:.2} ms of CPU, {theirs:.2} ms of the database's, {kib:.0} KiB, {rate:.0} turns a second; alone{alone}"
            );
        }
    }
    let far = Proxy::start(&cluster, Duration::from_millis(1), |_| false);
    for count in [1, 2, 3] {
        let project =
            Project::new(&config).with_store(&far.instead(&cluster, &cluster.fresh_store()));
        let nodes: Vec<_> = (0..count).map(|_| Served::start(&project)).collect();
        let load = |numbers| {
            at_once(numbers, |number| {
                _ = turn(&nodes[number % count], format!("t{number}"), "one call").result()
            })
        };
        load(0..60);
        println!(
            "{:8.0} turns of one call a second on {count} nodes, 1 ms from the database",
            900.0 / timed(|| load(60..960)).as_secs_f64()
        );
    }
    for (title, signal) in [("is killed", Signal::KILL), ("goes silent", Signal::STOP)] {
        let (project, _, target, arrivals) = poster(&cluster.fresh_store());
        let script = json!([["tool", "computer_fetch", {"url": target.url("/hang")}]]);
        let takeover = spread(5, |number| {
            let nodes = [(); 3].map(|()| Served::start(&project));
            let _events = nodes[0].say_on(&format!("t{number}"), &script);
            arrivals.recv().unwrap();
            let taken = timed(|| (nodes[0].process.signal(signal), arrivals.recv()));
            project.bothy(&["stop", &format!("t{number}")]).answer();
            taken
        });
        println!("{takeover}  until a run goes on elsewhere, when one of three nodes {title}");
    }
}
