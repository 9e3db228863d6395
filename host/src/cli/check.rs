//! `bothy check`: loads every Bot, and shows what it can reach and what will ask.

use anyhow::Result;
use console::style;

use super::{Exit, output, text};
use crate::config::{BotConfig, Globs, Then};
use crate::runs::{Fact, Host, Outlook, Reach};
use crate::tools::{Catalog, Menu};

pub(super) async fn check(host: &Host) -> Result<Exit> {
    let (config, mut exit) = (host.config(), Exit::Done);
    for (name, bot) in &config.bots {
        let Reach { facts, tools, problems, catalog } = host.reach(name).await;
        let fact = |Fact { label, text }| [label, text::exact(&text).into_owned()];
        let row = |Outlook { name, kind, then, basis }| {
            [name, kind.into(), word(then), text::brief(&basis, 200)]
        };
        let mut lines = vec![style(name).bold().to_string()];
        lines.extend(output::columns(&Vec::from_iter(facts.into_iter().map(fact)), "  "));
        if catalog.is_some() {
            lines.push(String::new());
            lines.extend(output::columns(&Vec::from_iter(tools.into_iter().map(row)), "  "));
        }
        output::print(&(lines.join("\n") + "\n\n"))?;

        catalog
            .iter()
            .flat_map(|catalog| idle_patterns(name, bot, catalog))
            .for_each(|why| output::warning(&why));
        for problem in problems {
            output::error(&problem);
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
