//! [`Reach`]: what a Bot can get at and what will ask, for a person to read.

use serde::Serialize;
use utoipa::ToSchema;

use super::{Code, Host};
use crate::config::{BotConfig, Config, SourceKind, Then};
use crate::gate;
use crate::tools::{Catalog, Menu, Runner, Supply, Tool};

/// As much as could be loaded of one Bot.
#[derive(Serialize, ToSchema)]
pub struct Reach {
    pub facts: Vec<Fact>,
    /// A row for each tool, followed by one for each case in which its verdict depends on the call.
    pub tools: Vec<Outlook>,
    /// Why the Bot does not load.
    pub problems: Vec<String>,
    #[serde(skip)]
    pub catalog: Option<Catalog>,
}

/// Its component, its model, a source of its tools, a delegate, or its limits.
#[derive(Serialize, ToSchema)]
pub struct Fact {
    pub label: String,
    pub text: String,
}

/// What the gate does with calls of a tool.
#[derive(Serialize, ToSchema)]
pub struct Outlook {
    /// It is empty in a further row for the same tool.
    pub name: String,
    /// `read`, `write` or `child`.
    pub kind: &'static str,
    #[schema(value_type = String)]
    pub then: Then,
    /// The rule, or the default.
    pub basis: String,
}

impl Host {
    /// Loads the Bot `name`, which the configuration must have, and starts its tool sources.
    pub async fn reach(&self, name: &str) -> Reach {
        let (config, bot) = (self.config(), &self.config().bots[name]);
        let (code, catalog) = tokio::join!(self.code(name), self.catalog(name));
        let ready = if code.is_ok() && catalog.is_ok() { self.load(name).await } else { Ok(()) };
        let errors = [code.as_ref().err(), catalog.as_ref().err(), ready.as_ref().err()];
        let offered = catalog.iter().flat_map(|catalog| catalog.offered(Menu::Full));
        Reach {
            facts: facts(config, bot, code.as_deref().ok(), catalog.as_ref().ok()),
            tools: offered.flat_map(|tool| outlook(config, bot, tool)).collect(),
            problems: errors.into_iter().flatten().map(ToString::to_string).collect(),
            catalog: catalog.ok(),
        }
    }
}

fn facts(
    config: &Config,
    bot: &BotConfig,
    code: Option<&Code>,
    catalog: Option<&Catalog>,
) -> Vec<Fact> {
    let mut facts = Vec::new();
    let mut fact =
        |label: &str, value: String| facts.push(Fact { label: label.into(), text: value });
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

fn outlook(config: &Config, bot: &BotConfig, tool: &Tool) -> Vec<Outlook> {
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
    let mut rows = vec![Outlook { name: name.clone(), kind, then: verdict.then, basis }];
    let mut case =
        |kind, then, basis| rows.push(Outlook { name: String::new(), kind, then, basis });
    for rule in rules().filter(|rule| rule.when.is_some() && rule.tool.matches(name)) {
        case("", rule.then, gate::Basis::Rule(rule).to_string());
    }
    if name == "computer_fetch" && !bot.computer.read_hosts.patterns().is_empty() {
        let reads = format!("a GET to {}", bot.computer.read_hosts.patterns().join(", "));
        case("read", gate::unconditional(rules(), name, true).then, reads);
    }
    rows
}
