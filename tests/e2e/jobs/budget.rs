//! The root session's slots, and a root turn's caps.

use super::*;
use crate::support::model::{calls, text};

const FULL: &str = "slots for subagents are taken";

#[test]
fn all_generations_and_subtasks_share_the_budget_and_separate_roots_do_not() {
    let desk = Desk::start();
    let project = desk.team("max_subagents = 4\nmax_delegate_depth = 3");
    let deep = json!([ask("b", json!([subtask(json!([at("hold leaf")]))]))]);
    let root = project.start(json!([
        spawn("a", deep),
        at("meet leaf"),
        spawn("b", json!([at("meet full"), spawn("a", json!([])), subtask(json!([]))])),
        spawn("a", json!([])),
        ask("a", json!([])),
        subtask(json!([])),
        at("hold full"),
        gather(2),
    ]));
    desk.meet("full");
    let other = project.bothy(&[
        "run",
        "helper",
        &json!([ask("a", json!([subtask(json!([]))]))]).to_string(),
    ]);
    assert_eq!(steps(&other.json()[0])[0][0], "ok");
    project.wait_until("b-2 has ended", || tree(&project).contains(&"b-2 done".into()));
    desk.open("full");
    desk.open("leaf");
    let results = root.wait().json();
    (3..6).for_each(|step| assert_refused(&results[step], FULL));
    (1..3).for_each(|step| assert_refused(&steps(&results[7][0])[step], FULL));
}

#[test]
fn continuations_wait_for_a_slot_and_start_in_order() {
    let desk = Desk::start();
    let project = desk.team("max_subagents = 1");
    let root = project.start(json!([
        ask("a", json!([])),
        ask("a", json!([])),
        spawn("b", json!([at("hold busy")])),
        message("a-2", json!([at("second")])),
        message("a-1", json!([at("first")])),
        at("hold queued"),
        gather(3),
        message("a-1", json!([["history"]])),
        gather(1),
    ]));
    desk.meet("queued");
    assert_eq!(tree(&project)[3..], ["b-1 running", "a-2 queued", "a-1 queued"]);
    desk.open("queued");
    desk.open("busy");
    let results = root.wait().json();
    assert_eq!([&results[3][1]["status"], &results[7][1]["status"]], ["queued", "continued"]);
    assert_eq!(desk.keys("lookup")[2..], ["second", "first"]);
    // It goes on where it was.
    assert_eq!(
        steps(&results[8][0])[0]
            .as_array()
            .unwrap()
            .iter()
            .filter(|line| line.as_str().unwrap().ends_with("Parent"))
            .count(),
        3
    );
}

#[test]
fn with_a_budget_of_one_a_job_starts_a_child_only_after_the_root_raises_it() {
    let desk = Desk::start();
    let project = desk.team("max_subagents = 1\nmax_subagents_ceiling = 3");
    let tries = json!([budget(3), ["door", "budget", ["3"]], ask("b", json!([]))]);
    let results = project
        .run(json!([
            ask("a", tries.clone()),
            budget(4),
            budget(0),
            budget(2),
            ask("a", tries.clone())
        ]))
        .json();
    assert_refused(&steps(&results[0])[0], "no tool `max_subagents`");
    assert_has(&steps(&results[0])[1]["error"], "no tool `max_subagents`");
    assert_refused(&steps(&results[0])[2], FULL);
    assert_refused(&results[1], "ceiling is 3");
    assert_refused(&results[2], "do not fit");
    assert_eq!(steps(&results[4])[2][0], "ok");

    // The choice lasts as long as the session, and no longer than the ceiling allows it.
    assert_eq!(steps(&project.run(json!([ask("a", tries.clone())])).json()[0])[2][0], "ok");
    project.edit("ceiling = 3", "ceiling = 1");
    assert_refused(&steps(&project.run(json!([ask("a", tries)])).json()[0])[2], FULL);
}

#[test]
fn a_slot_comes_back_on_every_way_out() {
    let desk = Desk::start();
    let project = desk.team("max_subagents = 1");
    project.edit("[bots.b]", "[bots.b]\nlimits = { turn = '300ms' }");
    let root = project.start(json!([
        ask("a", json!([])),
        ask("a", json!([["fail", "no"]])),
        ask("a", json!([["panic", "no"]])),
        ask("b", json!([at("hold for ever")])),
        subtask(json!([pay("handed back")])),
        spawn("a", json!([at("hold cancelled")])),
        at("meet cancelled"),
        cancel("a-4"),
        spawn("a", json!([pay("parked")])),
        gather(1),
        cancel("a-5"),
        ask("a", json!([at("hold stopped")])),
        ask("a", json!([])),
    ]));
    desk.meet("stopped");
    project.bothy(&["stop", &run_of(&project, "a-6")]).answer();
    assert!(!root.wait().answer().contains(FULL));
    let ends = [
        "done",
        "done",
        "failed",
        "failed",
        "failed",
        "handed-back",
        "stopped",
        "stopped",
        "stopped",
        "done",
    ];
    assert_eq!(project.statuses(), ends);
}

#[test]
fn a_continuation_fails_when_every_holder_waits_for_a_queued_one() {
    let desk = Desk::start();
    // It waits by `wait_for_message`, and then by trying to end.
    for last_step in [gather(1), json!(["job"])] {
        let project = desk.team("max_subagents = 2");
        let gate = last_step[0].as_str().unwrap();
        let parent = json!([
            ask("b", json!([])),
            at(&format!("hold {gate}")),
            message("b-1", json!([])),
            last_step
        ]);
        let script = json!([
            spawn("a", parent),
            at(&format!("meet {gate}")),
            budget(1),
            at(&format!("open {gate}")),
            gather(1)
        ]);
        assert_has(&project.run(script).json()[4], "could not get a slot");
        assert_eq!(tree(&project), ["helper done", "a-1 done", "b-1 done", "b-1 failed"]);
    }
}

#[test]
fn of_two_supervisors_that_block_each_other_only_one_has_to_give_up() {
    let desk = Desk::start();
    let project = desk.team("max_subagents = 4");
    let parent = |bot, child, gate: &str| {
        let (stay, go) = (format!("hold {gate}"), format!("hold {gate} again"));
        json!([ask(bot, json!([])), at(&stay), message(child, json!([])), at(&go), gather(1)])
    };
    let script = json!([
        spawn("a", parent("b", "b-1", "x")),
        at("meet x"),
        spawn("a", parent("b", "b-2", "y")),
        at("meet y"),
        budget(2),
        at("open x"),
        at("open y"),
        at("meet x again"),
        at("meet y again"),
        at("open x again"),
        at("open y again"),
        gather(2),
    ]);
    project.run(script).answer();
    let mut statuses = project.statuses();
    statuses.retain(|status| status != "done");
    assert_eq!(statuses, ["failed"]);
}

#[test]
fn a_bot_that_spawns_for_ever_is_ended_by_the_cap_across_wake_ups() {
    let desk = Desk::start();
    for again in [spawn("a", json!([])), message("a-1", json!([]))] {
        let project = desk.team("max_turn_children = 6");
        project.edit(
            "[bots.helper]",
            &format!(
                "[bots.helper]\nsettings = {{ on_mail = {} }}",
                json!(json!([again]).to_string())
            ),
        );
        let turns = answers(&project.run(json!([spawn("a", json!([]))])));
        assert_eq!(turns.len(), 7);
        assert_refused(&turns[6][1], "max_turn_children");
        // The person's next turn has caps of its own.
        assert_eq!(project.run(json!([ask("b", json!([]))])).json()[0][0], "ok");
    }
}

#[test]
fn tokens_are_capped_over_all_descendants_and_wake_ups() {
    let model = Model::start(|asked| {
        match (asked.system().contains("You are the job"), asked.results().len()) {
            (false, 0) => calls([("spawn_a", json!({"task": "work"}))]),
            _ => text("fine"),
        }
    });
    let desk = Desk::start();
    // Each reply is 14 tokens, and the root and one job can be under way together.
    let project = desk.assistants(&model, "max_turn_tokens = 140");
    project.run("go").exits(1, &["limit of 140 tokens (`max_turn_tokens`)"]);
    assert!((10..=11).contains(&model.requests().len()), "{}", model.requests().len());
}

#[test]
fn messages_are_capped_too() {
    let desk = Desk::start();
    let project = desk.team("max_turn_messages = 3");
    let writes =
        json!([send("parent", "1"), send("parent", "2"), send("parent", "3"), send("parent", "4")]);
    let results = project.run(json!([ask("a", writes), gather(3)])).json();
    assert_refused(&steps(&results[0])[3], "max_turn_messages");
    assert_eq!(results[1].as_array().unwrap().len(), 3);
}
