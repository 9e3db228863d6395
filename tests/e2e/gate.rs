//! Verdicts, as pure functions of rules read from a real file.

use bothy::config::{Config, Then};
use bothy::domain::Initiator;
use bothy::gate::{Ancestor, Question, judge};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::cli::rule;
use crate::support::project::Project;
use crate::support::seeded;

fn config(rules: &str) -> Config {
    let project = Project::new(format!("[tools.crm]\ncommand = ['crm']\n{rules}"));
    Config::load(&project.path("bothy.toml"), &|_| None).unwrap()
}

#[derive(Clone, Copy, Debug, Default)]
struct Call {
    read: bool,
    always: bool,
    repeats_unknown: bool,
    depth: u32,
}

fn verdict(config: &Config, call: Call, args: &Value) -> (Then, String) {
    let question = Question {
        tool: "crm_pay",
        args: args.as_object().unwrap(),
        allowed_by_default: call.read,
        person: "ada",
        initiator: Initiator::Person,
        repeats_unknown: call.repeats_unknown,
    };
    let ancestry: Vec<_> = (0..=call.depth)
        .map(|depth| Ancestor {
            bot: "helper",
            depth,
            rules: &[],
            lends: false,
            always: call.always,
        })
        .collect();
    let verdict = judge(&question, &config.rules, &ancestry);
    (verdict.then, verdict.basis.to_string())
}

fn of_write(rules: &str, args: Value) -> (Then, String) {
    verdict(&config(rules), Call::default(), &args)
}

#[test]
fn with_no_rule_a_read_is_allowed_and_a_write_asks() {
    assert_eq!(
        verdict(&config(""), Call { read: true, ..Call::default() }, &json!({})).0,
        Then::Allow
    );
    assert_eq!(of_write("", json!({})), (Then::Ask, "default: a write asks".into()));
}

#[test]
fn the_strictest_match_wins_and_names_its_rule() {
    let rules = rule("crm_*", "", "allow") + &rule("crm_pay", "args.amount > 50", "deny");
    assert_eq!(
        of_write(&rules, json!({"amount": 5})),
        (Then::Allow, "the rule at bothy.toml:3".into())
    );
    let denied = (Then::Deny, "the rule at bothy.toml:6 (when args.amount > 50)".into());
    assert_eq!(of_write(&rules, json!({"amount": 500})), denied);
}

#[test]
fn a_rule_that_fails_to_evaluate_matches_unless_it_allows() {
    for args in [json!({}), json!({"amount": "5"}), json!({"amount": null}), json!({"amount": [1]})]
    {
        assert_eq!(
            of_write(&rule("crm_pay", "args.amount < 50", "allow"), args.clone()).0,
            Then::Ask
        );
        for (word, then) in [("ask", Then::Ask), ("deny", Then::Deny)] {
            let rules = rule("crm_pay", "", "allow") + &rule("crm_pay", "args.amount > 50", word);
            let (verdict, basis) = of_write(&rules, args.clone());
            assert!(verdict == then && basis.ends_with("failed to evaluate"), "{args} {basis}");
        }
    }
}

#[test]
fn numbers_compare_whatever_their_spelling() {
    let rules = rule("crm_pay", "args.amount < 50", "allow");
    for (amount, then) in [
        ("49", Then::Allow),
        ("49.99", Then::Allow),
        ("5e1", Then::Ask),
        ("18446744073709551615", Then::Ask),
    ] {
        assert_eq!(
            of_write(&rules, format!(r#"{{"amount": {amount}}}"#).parse().unwrap()).0,
            then,
            "{amount}"
        );
    }
    assert_eq!(
        of_write(&rule("crm_pay", "args.amount + 1 == 3", "allow"), json!({"amount": 2})).0,
        Then::Allow
    );
}

#[test]
fn a_condition_sees_every_variable() {
    let when = "tool == 'crm_pay' && bot == 'helper' && person == 'ada' && initiator == 'person' \
        && depth == 0 && args.to.all(x, x.endsWith('.no'))";
    assert_eq!(of_write(&rule("crm_pay", when, "allow"), json!({"to": ["a.no"]})).0, Then::Allow);
}

fn any_rule() -> impl Strategy<Value = String> {
    let when = ["", "depth == 0", "depth > 0", "args.amount < 50", "args.missing"];
    let tool = prop::sample::select(vec!["crm_pay", "crm_*", "crm_note"]);
    (tool, prop::sample::select(when.to_vec()), prop::sample::select(vec!["allow", "ask", "deny"]))
        .prop_map(|(tool, when, then)| rule(tool, when, then))
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn rights_only_narrow(
        mut rules in prop::collection::vec(any_rule(), 0..5),
        (read, always, amount) in (any::<bool>(), any::<bool>(), 0..100),
    ) {
        let (loaded, args) = (config(&rules.concat()), json!({"amount": amount}));
        let call = Call { read, always, ..Call::default() };
        let then = |call| verdict(&loaded, call, &args).0;
        let (child, repeat) = (Call { depth: 1, ..call }, Call { repeats_unknown: true, ..call });
        prop_assert!(then(child) >= then(call));
        prop_assert_eq!(then(repeat), then(call).max(Then::Ask));
        if rules.iter().any(|rule| !rule.contains("crm_note")) {
            prop_assert_eq!(then(Call { always: true, ..call }), then(Call { always: false, ..call }));
        }
        rules.reverse();
        prop_assert_eq!(verdict(&config(&rules.concat()), call, &args).0, then(call));
    }
}
