//! `cargo bench`: what a sandbox costs, and how long commands take when the model is free.
//! `cargo bench -- jobs`, `-- waiting` and `-- postgres` measure those instead.

#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../e2e/support/mod.rs"]
mod support;

mod jobs;
mod stores;

use std::hint::black_box;
use std::time::{Duration, Instant};

use bothy::config::Limits;
use bothy::domain::{Answer, Message, Part, Usage};
use bothy::models::{Completion, Finish};
use bothy::sandbox::{Call, Role, Sandboxes, Start, Step};
use rustix::time::{ClockId, clock_gettime};
use serde_json::json;
use support::model::{Model, calls, subtask, text};
use support::project::{BOTHY, CACHE, Project};

/// As in the binary.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() {
    match std::env::args().skip(1).find(|argument| !argument.starts_with('-')).as_deref() {
        None => commands(),
        Some("jobs") => {
            jobs::trees();
            jobs::mail();
        }
        Some("waiting") => stores::waiting(),
        Some("postgres") => stores::postgres(),
        Some(other) => panic!("there is no benchmark `{other}`"),
    }
}

fn commands() {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let cost = runtime.block_on(sandbox()).as_secs_f64() * 1e6;
    println!("{cost:8.1} µs  CPU for a fresh sandbox: start, one host call, answer, drop");

    let model = Model::start(|asked| {
        let (prompt, done) = (asked.prompt(), asked.results().len());
        match prompt.parse::<usize>() {
            Ok(wanted) if done < wanted => calls([("computer_read", json!({"path": "page.txt"}))]),
            Err(_) if done == 0 => calls(["3"; 4].map(subtask)),
            _ => text("done"),
        }
    });
    let assistant = || {
        let bot = "model = 'main'\ntools = ['computer_*']\nworkspace = '.'";
        let project = Project::new(format!("{}[bots.helper]\n{bot}", model.table()));
        project.write("page.txt", "word ".repeat(400));
        project
    };
    let project = assistant();
    time("run: two model calls and a 2 KB read", &project, &["run", "helper", "1"], 101);
    time("run: 4 subtasks of 3 reads", &project, &["run", "helper", "fan out"], 21);
    time("run: 10 reads in a row", &project, &["run", "helper", "10"], 21);
    time("run: 100 reads in a row", &project, &["run", "helper", "100"], 5);
    time("runs", &project, &["runs"], 21);
    time("check", &project, &["check"], 21);
    for turns in [50, 500] {
        let project = assistant();
        project.with_input(&["chat"], &"1\n".repeat(turns)).answer();
        let thread = &project.column(&["runs"], "threadId")[0];
        let args = ["run", "helper", "1", "--thread", thread];
        time(&format!("run: on a thread of {turns} turns"), &project, &args, 11);
        time(&format!("show: {turns} turns"), &project, &["show", thread], 11);
    }
    for files in [1000, 10_000] {
        let config = include_str!("../../plugins/survey/bothy.toml").replace("../..", "files");
        let project = Project::new(config);
        (0..files)
            .for_each(|n| project.write(&format!("files/{}/{n}.rs", n % 50), "line\n".repeat(400)));
        time(&format!("run: the survey of {files} files"), &project, &["run", "survey", "go"], 3);
    }
}

/// The mean CPU time of one turn of the built-in assistant, whose model answers at once.
async fn sandbox() -> Duration {
    const TURNS: u32 = 50_000;
    let sandboxes = Sandboxes::new(8, CACHE.into()).unwrap();
    let bytes = include_bytes!("../../host/builtin/assistant.wasm");
    let bot = sandboxes.load_bot(bytes[..].into()).await.unwrap();
    let cpu = || Duration::try_from(clock_gettime(ClockId::ProcessCPUTime)).unwrap();
    let before = cpu();
    for _ in 0..TURNS {
        let start = Start {
            role: Role::Top,
            limits: Limits::default(),
            seed: [1; 4],
            input: vec![Part::text("hello")],
            mail: Vec::new(),
            job: None,
            wanted: None,
            instructions: String::new(),
            settings: "{}".into(),
        };
        let mut guest = sandboxes.start(sandboxes.slot().await, &bot, start);
        let Step::Call(Call::Complete(_, reply)) = guest.next().await else { panic!("no call") };
        let message = Message::assistant("hi", Vec::new());
        reply.send(Ok(Completion { message, usage: Usage::default(), finish: Finish::Stop }));
        assert!(matches!(black_box(guest.next().await), Step::Returned(Ok(Answer::Text(_)))));
    }
    (cpu() - before) / TURNS
}

/// Prints the median wall time of a whole process, after one run that warms the cache.
fn time(title: &str, project: &Project, args: &[&str], samples: usize) {
    let once = |_| {
        let start = Instant::now();
        let output = project.command(BOTHY).args(args).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        start.elapsed()
    };
    let mut times: Vec<_> = (0..=samples).map(once).collect();
    times[1..].sort_unstable();
    println!("{:8.1} ms  {title}", times[1 + samples / 2].as_secs_f64() * 1e3);
}
