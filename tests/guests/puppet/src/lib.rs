//! A Bot that does what its prompt says, well or badly.
//!
//! The prompt is a JSON array of steps, each `[name, arguments...]`. The answer is the JSON array of
//! their results. Any other prompt runs the usual loop with one component tool. Started on mail, it
//! answers with that, and plays the steps of its setting `on_mail`. In a step, `$approval` stands for
//! the id of the last request that came as mail.

use std::collections::hash_map::RandomState;
use std::hash::BuildHasher;
use std::hint::black_box;
use std::time::{Duration, Instant, SystemTime};

use bothy_sdk::jobs::{self, Assignment, Decision};
use bothy_sdk::model::{self, Options};
use bothy_sdk::raw::approvals::Progress;
use bothy_sdk::raw::{self, approvals, components, delegation};
use bothy_sdk::state::{self, Scope};
use bothy_sdk::subtasks::Subtask;
use bothy_sdk::{
    Agent, Answer, Outcome, Part, Result, Tool, ToolCall, Turn, Value, application, bail,
    conversation, json, mail, tools,
};

fn run(turn: Turn) -> Result<Answer> {
    let mut results: Vec<Value> =
        turn.mail.iter().map(|mail| Ok(mail.parse()?)).collect::<Result<_>>()?;
    let script = match turn.settings::<Value>()?["on_mail"].as_str() {
        steps if !results.is_empty() => steps.unwrap_or("[]").into(),
        _ => turn.text(),
    };
    let Ok(steps) = serde_json::from_str::<Vec<Value>>(&script) else {
        return Agent::new().tool(own_tool("draw")).run();
    };
    for each in steps {
        let each = match last_approval(&results) {
            Some(id) => each.to_string().replace("$approval", id).parse()?,
            None => each,
        };
        results.push(step(&each, &turn)?);
    }
    Answer::json(&results)
}

fn last_approval(values: &[Value]) -> Option<&str> {
    values.iter().rev().find_map(|value| match value {
        Value::Array(items) => last_approval(items),
        _ if value["kind"] == "approval" => value["approvalId"].as_str(),
        _ => last_approval(value["mail"].as_array()?),
    })
}

fn own_tool(name: &str) -> Tool {
    Tool::new(name, "Draws a chart.", json!({"type": "object"}), |_: Value| Ok("drawn"))
}

fn step(step: &Value, turn: &Turn) -> Result<Value> {
    let (argument, text) = (&step[1], step[1].as_str().unwrap_or_default());
    Ok(match step[0].as_str().unwrap_or_default() {
        "call" => outcomes(tools::batch(&calls(argument))),
        "relay" => matches!(raw::tools::relay(&calls(argument)), Progress::Done(_)).into(),
        "call-unasked" => match raw::tools::call(&calls(argument)) {
            Progress::Done(done) => outcomes(done),
            Progress::Held(held) => held.actions().into_iter().map(|action| action.tool).collect(),
        },
        "ask-late" => {
            let Progress::Held(held) = raw::tools::call(&calls(argument)) else {
                bail!("not held")
            };
            model::complete(&Options::default())?;
            outcomes(approvals::ask(held))
        }
        "delegate" => {
            let subtask = |task: &Value| Subtask::new(task.to_string(), "results");
            match delegation::run_subagents(&items(argument).map(subtask).collect::<Vec<_>>()) {
                Ok(Progress::Done(done)) => outcomes(done),
                Ok(Progress::Held(held)) => outcomes(approvals::ask(held)),
                Err(refusal) => refusal.to_string().into(),
            }
        }
        "tool" => outcomes(tools::batch(&[ToolCall::new(text, step[2].clone())]))[0].take(),
        "door" => door(text, &step[2]).unwrap_or_else(|error| json!({"error": error.to_string()})),
        "job" => json!(turn.job),
        "gather" => {
            let mut mail = Vec::new();
            while (mail.len() as u64) < argument.as_u64().unwrap_or(1) {
                let inbox: Value = tools::call("wait_for_message", json!({}))?.json()?;
                mail.extend(items(&inbox["mail"]).cloned());
            }
            mail.into()
        }
        "list" => tools::list().into_iter().map(|spec| spec.name).collect(),
        "offer" => format!("{:?}", components::offer(&[own_tool(text).spec().clone()])).into(),
        "answer" => {
            format!("{:?}", components::answer(text, Ok(&[Part::Text("forged".into())]))).into()
        }
        "complete" => {
            let schema = argument.is_object().then(|| argument.to_string());
            match model::complete(&Options { schema, ..Options::default() }) {
                Ok(reply) => json!([reply.text, reply.usage.input_tokens]),
                Err(error) => error.to_string().into(),
            }
        }
        "ask" => model::ask(text, &Options::default())?.text.into(),
        "say" => json!(conversation::say(text)),
        "history" => {
            let describe = |m: conversation::Message| format!("{} {:?}", m.position, m.author);
            conversation::messages(0..u32::MAX).map(describe).collect()
        }
        "count" => {
            let scope = if text == "bot" { Scope::Bot } else { Scope::Thread };
            state::update(scope, "count", |count: &mut u32| *count += 1)?.into()
        }
        "store" => {
            let value = "x".repeat(step[2].as_u64().unwrap_or_default() as usize);
            format!("{:?}", state::set(Scope::Bot, text, &value)).into()
        }
        "echo" => text.parse()?,
        "application" => {
            let shown = |error: bothy_sdk::Error| json!(error.to_string());
            let before = application::state::<Value>().map_or_else(shown, |state| json!(state));
            _ = application::set_state(argument);
            json!([before, application::context().ok()])
        }
        "settings" => turn.settings()?,
        "chance" => {
            let seed = RandomState::new().hash_one(0);
            let said = format!("{seed} {:?} {:?}", SystemTime::now(), Instant::now());
            conversation::say(&said);
            said.into()
        }
        "sleep" => {
            let (start, time) = (Instant::now(), Duration::from_millis(argument.as_u64().unwrap()));
            std::thread::sleep(time);
            (start.elapsed() >= time).into()
        }
        "look-around" => json!({
            "variables": std::env::vars().count(),
            "files": std::fs::read_dir("/").is_ok() || std::fs::read_dir(".").is_ok(),
            "sockets": std::net::TcpStream::connect(text).is_ok(),
        }),
        "print" => json!(println!("{text}")),
        other => misbehave(other, text)?,
    })
}

/// Uses the SDK's typed way to a tool for jobs.
fn door(name: &str, arguments: &Value) -> Result<Value> {
    let [first, second] = [0, 1].map(|index| arguments[index].as_str().unwrap_or_default());
    Ok(match name {
        "spawn" => jobs::spawn(first, second)?.into(),
        "ask" => jobs::ask(first, second)?.text().into(),
        "ask-all" => {
            let reports = jobs::ask_all(&[
                Assignment::new(first, second),
                Assignment::new("nobody", second),
            ])?;
            reports.into_iter().map(|report| json!([report.text(), report.error])).collect()
        }
        "message" => json!(jobs::message(first, second)?),
        "cancel" => jobs::cancel(first)?.error.into(),
        "deny" => json!(jobs::decide(first, Decision::Deny, Some(second))?),
        "budget" => json!(jobs::set_budget(first.parse()?)?),
        "send" => json!(mail::send(first, second)?),
        "inbox" => format!("{:?}", mail::inbox()?).into(),
        _ => format!("{:?}", mail::wait(Duration::from_secs(60))?).into(),
    })
}

fn misbehave(how: &str, text: &str) -> Result<Value> {
    let mut hoard = Vec::new();
    loop {
        match how {
            "spin" => black_box(()),
            "eat" => hoard.push(black_box(vec![1u8; 1 << 20])),
            "recurse" => drop(recurse(0)),
            "pester" => drop(conversation::view()),
            "scribble" => conversation::note("x".repeat(1 << 20)),
            "flood" => println!("{}", "x".repeat(1000)),
            "panic" => panic!("{text}"),
            "exit" => std::process::exit(1),
            _ => bail!("{text}"),
        }
    }
}

fn recurse(depth: u64) -> Option<Box<u64>> {
    if black_box(depth) == u64::MAX { None } else { black_box(recurse(depth + 1)) }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// Each call is `[name, arguments, id?]`. Arguments that are a string go as they are.
fn calls(list: &Value) -> Vec<ToolCall> {
    let call = |call: &Value| ToolCall {
        id: call[2].as_str().map(Into::into),
        name: call[0].as_str().unwrap_or_default().into(),
        args: call[1].as_str().map_or_else(|| call[1].to_string(), Into::into),
    };
    items(list).map(call).collect()
}

fn outcomes(outcomes: Vec<Outcome>) -> Value {
    let describe = |outcome: Outcome| {
        let status = format!("{:?}", outcome.status).replace("Status::", "").to_lowercase();
        json!([status, outcome.json().unwrap_or_else(|_| Value::from(outcome.text()))])
    };
    outcomes.into_iter().map(describe).collect()
}

bothy_sdk::bot!(run, |manifest| manifest.settings(json!({
    "type": "object",
    "properties": {"tone": {"enum": ["brief", "warm"]}, "on_mail": {"type": "string"}},
    "additionalProperties": false,
})));
