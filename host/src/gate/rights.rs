//! What a run holds. Its lineage is the Bots from the top run down to it, each a delegate of the
//! one before, and at every step rights narrow unless the operator lends.

use crate::config::{BotConfig, ComputerConfig, Config};

const FETCH: &str = "computer_fetch";

/// If the last of `lineage` holds the granted `tool`, the depth from which it has been held without
/// a break. Above that depth it is lent.
pub fn first_holder(config: &Config, lineage: &[String], tool: &str) -> Option<usize> {
    let (mut holder, mut parent) = (None, None::<&BotConfig>);
    for (depth, name) in lineage.iter().enumerate() {
        let bot = config.bots.get(name)?;
        let is_lent = match parent.replace(bot) {
            Some(parent) => parent.delegates.get(name)?.matches(tool),
            None => true,
        };
        let is_granted =
            bot.tools.matches(tool) && (tool != FETCH || !bot.computer.hosts.patterns().is_empty());
        holder = holder.or(is_lent.then_some(depth)).filter(|_| is_granted);
    }
    holder
}

/// The computer of the last of `lineage`: the top run's workspace, less what any of them hides, and
/// the hosts that every holder of `computer_fetch` may reach. With it comes the depth of the first.
pub fn shared_computer(config: &Config, lineage: &[String]) -> (ComputerConfig, usize) {
    let of = |bot: &String| &config.bots[bot].computer;
    let widest = first_holder(config, lineage, FETCH).unwrap_or(0);
    let (top, fetcher) = (of(&lineage[0]), of(&lineage[widest]));
    let mut shared = ComputerConfig {
        workspace: top.workspace.clone(),
        hide: top.hide.clone(),
        ..fetcher.clone()
    };
    for job in lineage.iter().map(of).filter(|job| job.hide != top.hide) {
        // A job's `!` would uncover what is hidden from its ancestors.
        shared.hide.extend(job.hide.iter().filter(|pattern| !pattern.starts_with('!')).cloned());
    }
    for job in lineage[widest + 1..].iter().map(of) {
        shared.hosts = shared.hosts.shared_with(&job.hosts);
        shared.read_hosts = shared.read_hosts.shared_with(&job.read_hosts);
    }
    (shared, widest)
}
