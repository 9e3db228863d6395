//! What a job costs the server as its tree grows, and how long mail takes.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde_json::json;

use crate::support::latch::Latch;
use crate::support::model::{Model, Says, calls, text};
use crate::support::project::Project;
use crate::support::served::Served;

/// For each size of tree.
const JOBS: usize = 1280;

fn team(model: &Model) -> Project {
    let bot = |name| {
        format!("[bots.{name}]\nmodel = 'main'\ndelegates = ['a']\nlimits = {{ steps = 1000 }}\n")
    };
    let limits = "max_subagents = 320\nmax_subagents_ceiling = 320\nmax_turn_children = 320";
    Project::new(format!("{limits}\n{}{}{}", model.table(), bot("helper"), bot("a")))
}

fn turn(server: &Served, thread: String, prompt: &str) {
    server.say_on(&thread, prompt).finish().result();
}

/// A prompt `ask_a 8 4` starts 8 jobs by that tool, each of which starts 3 more.
pub fn trees() {
    let model = Model::start(|asked| {
        let (task, results) = (asked.all("user").remove(0), asked.all("tool"));
        let [tool, width, each] = task.split(' ').collect::<Vec<_>>()[..] else {
            return text("done");
        };
        let [width, each] = [width, each].map(|number| number.parse::<usize>().unwrap());
        let reports = (results.concat() + &asked.all("user").concat()).matches("messageId").count();
        let below = if each > 1 { format!("{tool} {} 1", each - 1) } else { "leaf".into() };
        match results.len() {
            0 => Says::Calls(vec![(tool.into(), json!({"task": below})); width]),
            _ if reports < width => calls([("wait_for_message", json!({}))]),
            _ => text("done"),
        }
    });
    for tool in ["ask_a", "spawn_a"] {
        for (width, each) in [(4, 1), (32, 1), (320, 1), (1, 4), (8, 4)] {
            let (project, size, prompt) =
                (team(&model), width * each, format!("{tool} {width} {each}"));
            let server = Served::start(&project);
            turn(&server, "warm".into(), &prompt);
            let (start, before) = (Instant::now(), server.process.cpu());
            (0..JOBS / size).for_each(|number| turn(&server, number.to_string(), &prompt));
            let [cpu, wall] = [server.process.cpu() - before, start.elapsed()]
                .map(|all| all.as_secs_f64() * 1e3 / JOBS as f64);
            let levels = if each > 1 { "two levels" } else { "one level" };
            println!(
                "{cpu:8.2} ms  CPU for each job ({wall:.2} ms of wall time): {size} by {tool}, on {levels}"
            );
        }
    }
}

/// From the job's model writing its call of `send` to the parent's model being asked with that mail.
pub fn mail() {
    println!("{:8.1} ms  of each figure below is the way to the model and back", bare_step());
    for (title, pause, samples) in
        [("waits in memory", 20, 101), ("is parked", 2200, 21), ("has ended its turn", 20, 101)]
    {
        let (sent, times, heard) =
            (Mutex::new(Instant::now()), Arc::new(Mutex::new(Vec::new())), Latch::default());
        let (measured, all_heard) = (times.clone(), heard.clone());
        let model = Model::start(move |asked| {
            let (now, step) = (Instant::now(), asked.all("tool").len());
            if asked.system().contains("You are the job") {
                std::thread::sleep(Duration::from_millis(pause));
                if step == samples {
                    return text("done");
                }
                *sent.lock().unwrap() = Instant::now();
                return calls([("send", json!({"to": "parent", "message": "ping"}))]);
            }
            let last = asked.messages().last().unwrap().to_string();
            if last.contains("ping") {
                measured.lock().unwrap().push(now - *sent.lock().unwrap());
                heard.raise();
            }
            match step {
                0 => calls([("spawn_a", json!({"task": "write"}))]),
                _ if title.contains("ended") || last.contains("answers") => text("done"),
                _ => calls([("wait_for_message", json!({}))]),
            }
        });
        let project = team(&model);
        let server = Served::start(&project);
        turn(&server, "t".into(), "go");
        all_heard.wait_for(samples);
        let mut times = times.lock().unwrap();
        times.sort_unstable();
        let [median, worst] =
            [times[samples / 2], times[samples - 1]].map(|time| time.as_secs_f64() * 1e3);
        println!("{median:8.1} ms  mail to a parent that {title} (at most {worst:.1} ms)");
    }
}

/// The median time from a reply to the next request, after a pause, for a call that does nothing.
fn bare_step() -> f64 {
    let (sent, times) = (Mutex::new(None::<Instant>), Arc::new(Mutex::new(Vec::new())));
    let measured = times.clone();
    let model = Model::start(move |asked| {
        measured.lock().unwrap().extend(sent.lock().unwrap().map(|sent| sent.elapsed()));
        std::thread::sleep(Duration::from_millis(20));
        *sent.lock().unwrap() = Some(Instant::now());
        if asked.all("tool").len() < 21 {
            calls([("ask_a", json!({"task": ""}))])
        } else {
            text("done")
        }
    });
    turn(&Served::start(&team(&model)), "t".into(), "go");
    let mut times = times.lock().unwrap();
    times.sort_unstable();
    times[10].as_secs_f64() * 1e3
}
