//! `[routines.NAME]`, read into a [`Routine`], which knows when it is due.

use croner::Cron;
use croner::parser::{CronParser, FixedTimeRule};
use indexmap::IndexMap;
use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::BotConfig;
use super::bots::reference;
use super::error::Result;
use super::field::Field;

/// A turn that starts by the clock.
#[derive(Debug)]
pub struct Routine {
    /// A key of `Config::bots`.
    pub bot: String,
    pub prompt: String,
    /// It may only read.
    pub check_in: bool,
    pub cron: Cron,
    pub time_zone: TimeZone,
}

impl Routine {
    /// The first time after `time` at which it is due.
    pub fn due_after(&self, time: Timestamp) -> Option<Timestamp> {
        let time = Timestamp::from_second(time.as_second())
            .ok()?
            .to_zoned_datetime(self.time_zone.clone());
        self.cron.find_next_occurrence(&time, false).ok().map(|due| due.timestamp())
    }
}

pub(super) fn of(table: Field, bots: &IndexMap<String, BotConfig>) -> Result<Routine> {
    table.only(&["bot", "cron", "time_zone", "prompt", "check_in"])?;
    let name = table.key();
    if name.is_empty()
        || name.len() > 64
        || !name.chars().all(|c| c.is_alphanumeric() || c == '_' || c == '-')
    {
        let message = format!("`{name}` cannot be a routine's name");
        return Err(table
            .key_error(message)
            .help("use letters, digits, `_` and `-`, up to 64 bytes"));
    }
    let names: Vec<_> = bots.keys().map(String::as_str).collect();
    let line = table.need("cron", "\"0 8 * * 1-5\"")?;
    let routine = Routine {
        bot: reference(table.need("bot", "\"NAME\"")?, "bot", &names)?,
        prompt: table.need("prompt", "\"What is new?\"")?.filled()?.to_owned(),
        check_in: table.read("check_in", Field::flag)?.unwrap_or(false),
        cron: cron(line)?,
        time_zone: table.read("time_zone", time_zone)?.unwrap_or(TimeZone::UTC),
    };
    if routine.due_after(Timestamp::now()).is_none() {
        return Err(line.error("this time never comes").help("check the day and the month"));
    }
    if let Some(flag) =
        table.get("check_in").filter(|_| routine.check_in && bots[&routine.bot].remote.is_some())
    {
        let why = "a remote agent may act by itself, so Bothy cannot keep it to reading";
        return Err(flag.key_error("a check-in cannot use a remote agent").help(why));
    }
    Ok(routine)
}

fn cron(field: Field) -> Result<Cron> {
    // So that `0 2,14 * * *` is a time of day too, and runs once when the clocks go back.
    let parser = CronParser::builder().fixed_time_rule(FixedTimeRule::NoWildcard).build();
    parser.parse(field.filled()?).map_err(|error| {
        let help = "write minute, hour, day, month and weekday, such as \"0 8 * * 1-5\"";
        field.error(format!("invalid cron line: {error}")).help(help)
    })
}

fn time_zone(field: Field) -> Result<TimeZone> {
    let name = field.filled()?;
    TimeZone::get(name).map_err(|_| {
        let zones: Vec<_> = jiff::tz::db().available().map(|zone| zone.to_string()).collect();
        let near = super::closest(name, zones.iter().map(String::as_str)).unwrap_or("Europe/Oslo");
        field
            .error(format!("there is no time zone `{name}`"))
            .help(format!("use a name such as \"{near}\""))
    })
}
