//! `bothy check`: loads every Bot, and shows what it can reach and what will ask.

use anyhow::Result;
use console::style;

use super::{Exit, output, text};
use crate::config::{BotConfig, Config, Globs, SourceKind, Then};
use crate::gate;
use crate::runs::{Code, Host};
use crate::tools::{Catalog, Menu, Runner, Supply, Tool};

pub(super) async fn check(host: &Host) -> Result<Exit> {
    let (config, mut exit) = (host.config(), Exit::Done);
    for (name, bot) in &config.bots {
        let (code, catalog) = tokio::join!(host.code(name), host.catalog(name));
        let ready = if code.is_ok() && catalog.is_ok() { host.load(name).await } else { Ok(()) };

        let mut lines = vec![style(name).bold().to_string()];
        lines.extend(output::columns(
            &facts(config, bot, code.as_deref().ok(), catalog.as_ref().ok()),
            "  ",
        ));
        if let Ok(catalog) = &catalog {
            let tools: Vec<_> =
                catalog.offered(Menu::Full).flat_map(|tool| outlook(config, bot, tool)).collect();
            lines.push(String::new());
            lines.extend(output::columns(&tools, "  "));
        }
        output::print(&(lines.join("\n") + "\n\n"))?;

        catalog
            .iter()
            .flat_map(|catalog| idle_patterns(name, bot, catalog))
            .for_each(|why| output::warning(&why));
        for error in [code.err(), catalog.err(), ready.err()].into_iter().flatten() {
            output::error(&error.to_string());
            exit = Exit::Usage;
        }
    }
    for (name, routine) in &config.routines {
        let kind = if routine.check_in { "Check-in" } else { "Routine" };
        let due = routine
            .due_after(jiff::Timestamp::now())
            .map(|due| due.to_zoned_datetime(routine.time_zone.clone()));
        let due = due.map(|due| due.strftime("%F %T %Q").to_string()).unwrap_or_default();
        output::print(&format!(
            "{kind} {name}: runs {} under `serve` or `worker`, next at {due}",
            routine.bot
        ))?;
    }
    output::print(&format!("The store is {}.", text::exact(&config.store.to_string())))?;
    if config.store.postgres.is_some() {
        let folder = config.store.workspaces.to_string_lossy();
        output::print(&format!(
            "Private workspaces are in {}, which all machines must share (`workspaces`).",
            text::exact(&folder)
        ))?;
    }
    if exit == Exit::Done {
        output::print("The configuration is valid.")?;
    }
    Ok(exit)
}

fn facts(
    config: &Config,
    bot: &BotConfig,
    code: Option<&Code>,
    catalog: Option<&Catalog>,
) -> Vec<[String; 2]> {
    let mut facts = Vec::new();
    let mut fact =
        |label: &str, value: String| facts.push([label.into(), text::exact(&value).into_owned()]);
    let calls_itself = |code: &Code| {
        format!(" (calls itself {:.40} {:.20})", code.manifest.name, code.manifest.version)
    };
    fact("component", bot.component.to_string() + &code.map(calls_itself).unwrap_or_default());
    let model = bot.model.as_ref().map(|name| &config.models[name]);
    fact(
        "model",
        model.map_or("none".into(), |model| {
            format!("{} at {}", model.name, model.url.origin().ascii_serialization())
        }),
    );
    if let Some(remote) = &bot.remote {
        let origin = remote.url.origin().ascii_serialization();
        fact(
            "remote",
            format!("{origin}: it reads the whole thread, and may act by itself outside the gate"),
        );
    }
    for supply in catalog.into_iter().flat_map(granted_supplies) {
        let hosts = |patterns: &[String]| {
            if patterns.is_empty() { "no host".into() } else { patterns.join(", ") }
        };
        let reach = match (
            config.tools.get(&supply.name).map(|source| &source.kind),
            &bot.computer.workspace,
        ) {
            (Some(SourceKind::Stdio { command, .. }), _) => {
                format!(
                    "MCP server `{}`: not sandboxed, it runs with your rights",
                    config.secrets.mask(command.join(" "))
                )
            }
            (Some(SourceKind::Http { url, .. }), _) => {
                format!("MCP server at {}", url.origin().ascii_serialization())
            }
            (Some(SourceKind::Plugin { component, hosts: allowed, .. }), _) => {
                format!(
                    "sandboxed plugin {}; reaches {}",
                    component.display(),
                    hosts(allowed.patterns())
                )
            }
            (None, Some(folder)) => format!(
                "{}, shared with everyone who uses that folder; reaches {}",
                folder.display(),
                hosts(bot.computer.hosts.patterns())
            ),
            (None, None) => {
                format!("a private workspace; reaches {}", hosts(bot.computer.hosts.patterns()))
            }
        };
        fact(&supply.name, reach);
    }
    for (name, lent) in &bot.delegates {
        let lends = match lent.patterns() {
            [] => String::new(),
            lent => format!(", and lends it {}", lent.join(", ")),
        };
        fact(
            "delegate",
            format!(
                "{name}: it gets those of its tools that this Bot has too{lends}; it works in this Bot's workspace"
            ),
        );
    }
    let (limits, time) = (bot.limits, humantime::format_duration);
    let (memory, cpu, turn, subtask) =
        (limits.memory >> 20, time(limits.cpu), time(limits.turn), time(limits.subtask));
    fact(
        "limits",
        format!(
            "{} steps, {memory} MiB, {cpu} of CPU, {turn} a turn, {subtask} a subtask",
            limits.steps
        ),
    );
    facts
}

fn granted_supplies(catalog: &Catalog) -> impl Iterator<Item = &Supply> {
    let supplies = catalog.listings().iter().map(|(supply, _)| &**supply);
    supplies.filter(|supply| {
        catalog.offered(Menu::Leaf).any(|tool| matches!(&tool.runner, Runner::Source { supply: of, .. } if of.name == supply.name))
    })
}

/// One row for the tool, and one more for each rule that depends on the call.
fn outlook(config: &Config, bot: &BotConfig, tool: &Tool) -> Vec<[String; 4]> {
    let (name, rules) = (&tool.spec.name, || config.rules.iter().chain(&bot.rules));
    let verdict = gate::unconditional(rules(), name, tool.read);
    let kind = match tool.runner {
        Runner::Subtask | Runner::Job(_) => "child",
        _ if tool.read => "read",
        _ => "write",
    };
    let basis = if kind == "child" && verdict.then == Then::Allow {
        String::new()
    } else {
        verdict.basis.to_string()
    };
    let mut rows = vec![[name.clone(), kind.into(), word(verdict.then), text::brief(&basis, 200)]];
    for rule in rules().filter(|rule| rule.when.is_some() && rule.tool.matches(name)) {
        let basis = text::brief(&gate::Basis::Rule(rule).to_string(), 200);
        rows.push([String::new(), String::new(), word(rule.then), basis]);
    }
    if name == "computer_fetch" && !bot.computer.read_hosts.patterns().is_empty() {
        let reads = format!("a GET to {}", bot.computer.read_hosts.patterns().join(", "));
        rows.push([
            String::new(),
            "read".into(),
            word(gate::unconditional(rules(), name, true).then),
            reads,
        ]);
    }
    rows
}

fn word(then: Then) -> String {
    match then {
        Then::Allow => style("runs").green(),
        Then::Ask => style("asks").yellow(),
        Then::Deny => style("denied").red(),
    }
    .to_string()
}

/// Patterns that match no tool, which only the running sources can tell.
fn idle_patterns(name: &str, bot: &BotConfig, catalog: &Catalog) -> Vec<String> {
    let granted: Vec<_> = catalog.offered(Menu::Full).map(|tool| tool.spec.name.as_str()).collect();
    let known: Vec<_> = catalog.known().collect();
    let mut idle = Vec::new();
    let mut look = |place: &str, globs: &Globs, names: &[&str]| {
        let unused =
            globs.unused(names).map(|pattern| format!("`{pattern}` in {place} matches no tool"));
        idle.extend(unused);
    };
    look(&format!("`tools` of [bots.{name}]"), &bot.tools, &granted);
    bot.rules
        .iter()
        .for_each(|rule| look(&format!("the rule at {}", rule.place), &rule.tool, &known));
    for (supply, listed) in catalog.listings() {
        let own: Vec<_> = listed.iter().map(|listed| listed.spec.name.as_str()).collect();
        for (key, globs) in [
            ("read", &supply.read),
            ("concurrent", &supply.concurrent),
            ("idempotent", &supply.idempotent),
        ] {
            look(&format!("`{key}` of [tools.{}]", supply.name), globs, &own);
        }
    }
    idle
}
