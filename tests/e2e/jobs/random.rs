//! Random trees of spawns, messages, answers and cancellations.

use proptest::prelude::*;
use proptest::test_runner::TestRunner;

use super::*;
use crate::support::database::Database;
use crate::support::seeded;
use crate::support::served::Served;

/// Triggers see every change as it is made, which no look from outside could.
pub fn watch(store: &Database) {
    store.execute("CREATE TABLE faults (what TEXT)");
    let over_budget = |how: &str| {
        format!(
        "INSERT INTO faults SELECT new.id || ' {how} over budget' FROM threads WHERE id = new.root AND budget < (
            SELECT count(*) FROM runs WHERE root = new.root AND ended_at IS NULL AND depth > 0 AND ticket IS NULL);"
    )
    };
    store.trigger(
        "born",
        "INSERT ON runs",
        "new.lease IS NOT NULL AND new.depth > 0",
        &over_budget("was born"),
    );
    store.trigger(
        "granted",
        "UPDATE OF ticket ON runs",
        "old.ticket IS NOT NULL AND new.ended_at IS NULL",
        &over_budget("got a slot"),
    );
    let ended = r#"
        INSERT INTO faults SELECT new.id || ' ended with calls and results that do not match'
            WHERE (SELECT sum(calls) != count(*) FILTER (WHERE body LIKE '{"role":"tool"%')
                FROM messages WHERE thread = new.thread);
        INSERT INTO faults SELECT new.id || ' finished before its job ' || id FROM runs
            WHERE new.job IS NOT NULL AND new.ending LIKE '{"done"%'
                AND root = new.root AND parent = new.id AND ended_at IS NULL AND NOT stop;"#;
    store.trigger("ended", "UPDATE OF ended_at ON runs", "true", ended);
}

#[derive(Clone, Debug)]
enum Move {
    /// By `spawn_*`, `ask_*` or `run_subagent`.
    Start(usize, &'static str, Vec<Move>),
    Message(String, Vec<Move>),
    Send(String),
    Cancel(String),
    Wait,
    Decide(&'static str),
    Raise,
    Use(&'static str),
    Fail,
}

fn moves() -> impl Strategy<Value = Vec<Move>> {
    let bot = || prop::sample::select(vec!["a", "b"]);
    let job = move || (bot(), 1..3).prop_map(|(bot, number)| format!("{bot}-{number}"));
    let simple = prop_oneof![
        3 => prop_oneof![Just("parent".to_owned()), job()].prop_map(Move::Send),
        2 => job().prop_map(Move::Cancel),
        4 => Just(Move::Wait),
        4 => prop::sample::select(vec!["allow", "allow", "deny", "escalate"]).prop_map(Move::Decide),
        1 => Just(Move::Raise),
        8 => prop::sample::select(vec!["lookup", "pay", "note"]).prop_map(Move::Use),
        1 => Just(Move::Fail),
    ];
    let mut script = prop::collection::vec(simple.clone(), 0..4).boxed();
    for _ in 0..3 {
        let start = (prop::sample::select(vec![0, 0, 0, 1, 2]), bot(), script.clone());
        let one = prop_oneof![
            4 => simple.clone(),
            3 => start.prop_map(|(how, bot, script)| Move::Start(how, bot, script)),
            2 => (job(), script).prop_map(|(job, script)| Move::Message(job, script)),
        ];
        script = prop::collection::vec(one, 2..8).boxed();
    }
    script
}

/// Each use of a tool has a key of its own, which starts with the Bots from the top down.
fn script(moves: &[Move], lineage: &str, keys: &mut u32) -> Value {
    let step = |each: &Move| match each {
        Move::Start(2, _, moves) => subtask(script(moves, lineage, keys)),
        Move::Start(how, bot, moves) => {
            [spawn, ask][*how](bot, script(moves, &format!("{lineage}{bot}"), keys))
        }
        Move::Message(job, moves) => {
            message(job, script(moves, &format!("{lineage}{job:.1}"), keys))
        }
        Move::Send(to) => send(to, "[]"),
        Move::Cancel(job) => cancel(job),
        Move::Wait => tool("wait_for_message", json!({"timeout_sec": 0.05})),
        Move::Decide(decision) => decide(decision),
        Move::Raise => budget(4),
        Move::Use(name) => {
            *keys += 1;
            tool(&format!("crm_{name}"), json!({"key": format!("{lineage}/{keys}")}))
        }
        Move::Fail => json!(["fail", "on purpose"]),
    };
    moves.iter().map(step).collect()
}

#[test]
fn the_budget_the_narrowing_of_rights_and_one_result_per_call_hold_throughout() {
    let desk = Desk::start();
    // `b` lacks `lookup`, and so do all below it. Only the root's own `b` is lent `note`. `a` has to
    // ask to pay, which the root may allow unless a `b` stands between them.
    let bots = [
        puppet(
            "helper",
            "tools = ['crm_lookup', 'crm_pay']\ndelegates = ['a', { bot = 'b', lend = ['crm_note'] }]",
        ),
        puppet("a", "tools = ['crm_*']\ndelegates = ['a', 'b']"),
        puppet("b", "tools = ['crm_pay', 'crm_note']\ndelegates = ['a', 'b']"),
    ];
    let rules = [
        rule_of("helper", "crm_pay", "allow"),
        rule_of("b", "crm_pay", "deny"),
        rule_of("b", "crm_note", "allow"),
    ];
    let top = "max_subagents = 3\nmax_delegate_depth = 3\nescalate_after = '100ms'\nstop_hook_wait = '50ms'";
    let project =
        Project::new(format!("{top}\n{}{}{}", desk.table(), bots.concat(), rules.concat()));
    let on_mail = json!(json!([decide("allow")]).to_string());
    project.edit("delegates =", &format!("settings = {{ on_mail = {on_mail} }}\ndelegates ="));
    let (server, store) = (Served::start(&project), project.database());
    watch(&store);
    let request = store.either("request", "request::json");
    let found = |sql: &str| store.column(&sql.replace("$request", request));

    let (keys, answered) = (std::cell::Cell::new(0), std::cell::Cell::new(0));
    let play = |moves: Vec<Move>| {
        let mut count = keys.get() + 1;
        let (thread, text) = (format!("t{count}"), script(&moves, "", &mut count).to_string());
        keys.set(count);
        let input =
            json!({"threadId": thread, "messages": [{"id": "m", "role": "user", "content": text}]});
        server.agui(input).finish();
        while !found("SELECT id FROM runs WHERE ended_at IS NULL UNION ALL SELECT thread FROM mail")
            .is_empty()
        {
            let events = server.attach(&thread).finish();
            prop_assert_ne!(&events.end()["code"], "unavailable", "{}", events.end());
            for interrupt in events.end()["outcome"]["interrupts"].as_array().into_iter().flatten()
            {
                let decision = ["allow", "deny"][answered.replace(answered.get() + 1) % 2];
                server.post(
                    &format!("/api/approvals/{}", interrupt["id"].as_str().unwrap()),
                    json!({"decision": decision}),
                );
            }
        }
        prop_assert_eq!(
            found(
                "SELECT what FROM faults UNION ALL SELECT id FROM approvals WHERE status = 'pending'"
            ),
            [""; 0]
        );

        let allowed =
            found("SELECT $request -> 'args' ->> 'key' FROM approvals WHERE status = 'allowed'");
        for (name, args) in desk.relay.calls() {
            let key = args["key"].as_str().unwrap();
            let (has_a, has_b) = (key.contains('a'), key.contains('b'));
            prop_assert!(
                match name.as_str() {
                    "note" =>
                        key.starts_with('b') && (!has_a || allowed.iter().any(|each| each == key)),
                    "pay" => !has_b && (!has_a || allowed.iter().any(|each| each == key)),
                    _ => !has_b,
                },
                "{name} ran for {key}"
            );
            prop_assert_eq!(desk.keys(&name).iter().filter(|each| *each == key).count(), 1);
        }
        // Only where no `a` is above it can a supervisor run a write without asking.
        let overreach =
            "SELECT id FROM approvals WHERE status = 'allowed' AND decided_by IS NOT NULL
            AND (substr($request -> 'args' ->> 'key', 1, CAST(decided_by AS INTEGER)) LIKE '%a%'
                OR $request ->> 'tool' = 'crm_note' AND decided_by = 0)";
        prop_assert_eq!(found(overreach), [""; 0]);
        Ok(())
    };
    TestRunner::new(ProptestConfig { max_shrink_iters: 0, ..seeded(40) })
        .run(&moves(), play)
        .unwrap();

    // The cases must have got somewhere.
    for reached in [
        "runs WHERE depth = 3",
        "runs WHERE job IS NOT NULL AND start > 0",
        "runs WHERE depth = 0 AND id != turn",
        "runs WHERE stop",
        "approvals WHERE status = 'allowed' AND decided_by IS NOT NULL",
        "approvals WHERE status = 'allowed' AND decided_by IS NULL",
        "messages WHERE body LIKE '%slots for subagents are taken%'",
    ] {
        assert!(!found(&format!("SELECT 'one' FROM {reached}")).is_empty(), "no {reached}");
    }
}
