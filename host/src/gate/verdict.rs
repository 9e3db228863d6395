//! The rules: a [`Question`] about one call gets a [`Verdict`] that names its [`Basis`].

use std::cell::LazyCell;
use std::fmt;

use serde_json::{Map, Value};

use super::condition::Variables;
use crate::config::{Condition, Rule, Then};
use crate::domain::Initiator;

/// A call, and what is known about it.
#[derive(Clone, Copy)]
pub struct Question<'a> {
    pub tool: &'a str,
    pub args: &'a Map<String, Value>,
    /// A read or a delegation tool.
    pub allowed_by_default: bool,
    pub person: &'a str,
    pub initiator: Initiator,
    /// An identical write in this turn was cut off in flight.
    pub repeats_unknown: bool,
}

/// A run in a call's ancestry.
pub struct Ancestor<'a> {
    pub bot: &'a str,
    pub depth: u32,
    pub rules: &'a [Rule],
    /// It lacks the tool, which is lent further down. Its rules apply, and its default does not.
    pub lends: bool,
    /// The person has answered `always` for its Bot and this tool.
    pub always: bool,
}

/// What happens to a call, and why.
#[derive(Clone, Copy, Debug)]
pub struct Verdict<'a> {
    pub then: Then,
    pub basis: Basis<'a>,
}

/// The reason for a [`Verdict`].
#[derive(Clone, Copy, Debug)]
pub enum Basis<'a> {
    Rule(&'a Rule),
    /// A `deny` or `ask` rule whose condition failed to evaluate.
    FailedRule(&'a Rule),
    ReadByDefault,
    /// `always` is offered unless a rule names the tool.
    WriteByDefault {
        always_offered: bool,
    },
    Always,
    RepeatsUnknown,
    CheckIn,
    CheckInTask,
}

impl Verdict<'_> {
    /// Whether an `always` answer would replace this verdict.
    pub fn always_offered(&self) -> bool {
        matches!(self.basis, Basis::WriteByDefault { always_offered: true })
    }
}

/// The strictest of the verdicts that each run in the ancestry would get for this call.
/// `shared_rules` hold for every Bot, and `ancestry` ends in the run that calls.
pub fn judge<'a>(
    question: &Question,
    shared_rules: &'a [Rule],
    ancestry: &[Ancestor<'a>],
) -> Verdict<'a> {
    let unknown = Verdict { then: Then::Ask, basis: Basis::RepeatsUnknown };
    let verdicts = ancestry.iter().map(|asker| {
        let variables = LazyCell::new(|| Variables::new(question, asker));
        let rules = shared_rules.iter().chain(asker.rules);
        let by_default = question.allowed_by_default || asker.lends;
        let verdict =
            weigh(rules, question.tool, by_default, asker.always, |when| variables.evaluate(when));
        // An `always` for the caller's Bot would not keep another Bot above it from asking.
        match verdict.always_offered()
            && ancestry.last().is_some_and(|caller| caller.bot != asker.bot)
        {
            true => Verdict { basis: Basis::WriteByDefault { always_offered: false }, ..verdict },
            false => verdict,
        }
    });
    let background = match question.initiator {
        Initiator::CheckIn => Some(Verdict { then: Then::Deny, basis: Basis::CheckIn }),
        Initiator::CheckInTask => Some(Verdict { then: Then::Ask, basis: Basis::CheckInTask }),
        Initiator::Person | Initiator::Routine => None,
    };
    let verdicts = verdicts.chain(background.filter(|_| !question.allowed_by_default));
    // Among equals the last wins, and `always` is offered only if nothing else would ask.
    let strictest = verdicts.chain(question.repeats_unknown.then_some(unknown));
    strictest
        .max_by_key(|verdict| (verdict.then, !verdict.always_offered()))
        .expect("the caller is in its own ancestry")
}

/// The verdict of `rules` on a call of `tool` for which no rule's condition holds.
pub fn unconditional<'a>(
    rules: impl Iterator<Item = &'a Rule>,
    tool: &str,
    allowed_by_default: bool,
) -> Verdict<'a> {
    weigh(rules, tool, allowed_by_default, false, |_| Some(false))
}

fn weigh<'a>(
    rules: impl Iterator<Item = &'a Rule>,
    tool: &str,
    allowed_by_default: bool,
    always: bool,
    holds: impl Fn(&Condition) -> Option<bool>,
) -> Verdict<'a> {
    let (mut named, mut strictest) = (false, None::<Verdict>);
    for rule in rules.filter(|rule| rule.tool.matches(tool)) {
        named = true;
        if strictest.is_some_and(|verdict| verdict.then >= rule.then) {
            continue;
        }
        let basis = match rule.when.as_ref().map_or(Some(true), &holds) {
            Some(true) => Basis::Rule(rule),
            None if rule.then != Then::Allow => Basis::FailedRule(rule),
            _ => continue,
        };
        strictest = Some(Verdict { then: rule.then, basis });
    }
    strictest.unwrap_or(if allowed_by_default {
        Verdict { then: Then::Allow, basis: Basis::ReadByDefault }
    } else if always && !named {
        Verdict { then: Then::Allow, basis: Basis::Always }
    } else {
        Verdict { then: Then::Ask, basis: Basis::WriteByDefault { always_offered: !named } }
    })
}

impl fmt::Display for Basis<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Rule(Rule { place, when: None, .. }) => write!(f, "the rule at {place}"),
            Self::Rule(Rule { place, when: Some(when), .. }) => {
                write!(f, "the rule at {place} (when {})", when.source)
            }
            Self::FailedRule(rule) => write!(f, "{}, which failed to evaluate", Self::Rule(rule)),
            Self::ReadByDefault => f.write_str("default: a read is allowed"),
            Self::WriteByDefault { .. } => f.write_str("default: a write asks"),
            Self::CheckIn => f.write_str("the rule that a check-in only reads"),
            Self::CheckInTask => f.write_str("in a task from a check-in, every write asks"),
            Self::Always => f.write_str("an `always` answer"),
            Self::RepeatsUnknown => f.write_str("an identical call's outcome is unknown"),
        }
    }
}
