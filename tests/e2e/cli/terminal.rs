//! What a person at a terminal sees and can do.

use super::{Crm, keyed, rule};
use crate::support::model::{Model, calls, subtask, text};
use crate::support::project::assert_has;
use crate::support::terminal::Terminal;

const CTRL_C: &str = "\x03";
const CTRL_D: &str = "\x04";
const RUN: &[&str] = &["run", "helper", "go", "--thread", "t"];

fn paying() -> Model {
    Model::calling(|_| calls([keyed("crm_pay", "acme")]))
}

#[test]
fn subtasks_and_their_steps_show_live_and_the_tree_is_gone_afterwards() {
    let model = Model::start(|asked| match (asked.prompt().as_str(), asked.results().len()) {
        ("go", 0) => calls([subtask("Look at Acme"), subtask("Look at Zenith")]),
        ("go", _) => text("Both are fine."),
        (task, 0) => calls([keyed("crm_peek", &task[8..]), keyed("crm_lookup", "slow")]),
        (task, _) => text(format!("{} is fine", &task[8..])),
    });
    let crm = Crm::start();
    let project = crm.assistant(&model, "");
    let mut terminal = Terminal::start(&project, RUN);
    terminal.wait_for(&[
        "├─",
        "└─",
        "Look at Acme · 2 steps",
        r#"✓ crm_peek {"key":"Zenith"}"#,
        r#"crm_lookup {"key":"slow"}"#,
    ]);
    crm.hold.release();

    let (code, screen) = terminal.finish();
    assert_eq!(code, 0);
    assert_has(&screen, "✓ Subtask: Look at Acme · 2 steps\n  └ answered: Acme is fine");
    assert!(
        screen.ends_with("is fine\nhelper says:\nBoth are fine.") && !screen.contains("├─"),
        "{screen}"
    );
}

#[test]
fn the_prompt_shows_the_request_and_takes_each_kind_of_answer() {
    let model = Model::calling(|_| {
        calls([keyed("crm_note", "a"), keyed("crm_note", "b"), keyed("crm_pay", "c")])
    });
    let crm = Crm::start();
    let project = crm.assistant(&model, "");
    let mut terminal = Terminal::start(&project, RUN);
    terminal.wait_for(&[
        r#"│ key: "a""#,
        "Tool    crm_note",
        "Bot     helper",
        "Rule    default",
        "(2 more after this) [y]es",
    ]);
    terminal.press("maybe\r");
    terminal.wait_for(&["Type a letter"]);
    terminal.press("y\r");
    terminal.wait_for(&["(1 more after this) [y]es"]);
    terminal.press("n not that one\r");
    terminal.wait_for(&["Allow crm_pay? [y]es"]);
    terminal.press("a\r");

    let (code, screen) = terminal.finish();
    assert_eq!(code, 0);
    assert!(screen.ends_with("note a | The person denied this: not that one | pay c"), "{screen}");
    assert_eq!(project.column(&["allowed"], "tool"), ["crm_pay"]);
}

#[test]
fn what_was_typed_before_the_request_is_no_answer() {
    let model = Model::start(|asked| match asked.results().len() {
        0 => calls([keyed("crm_lookup", "slow")]),
        _ => calls([keyed("crm_pay", "acme")]),
    });
    let crm = Crm::start();
    let project = crm.assistant(&model, "");
    let mut terminal = Terminal::start(&project, RUN);
    crm.hold.arrived.wait_for(1);
    terminal.press("yes\r");
    terminal.wait_for(&["crm_lookup"]);
    crm.hold.release();
    terminal.wait_for(&["Allow crm_pay?"]);
    terminal.press("l\r");
    assert_eq!(terminal.finish().0, 3);
    assert_eq!((project.pending().len(), crm.calls().len()), (1, 1));
}

#[test]
fn an_answer_from_another_process_ends_the_prompt_and_the_run_goes_on() {
    let (crm, model) = (Crm::start(), paying());
    let project = crm.assistant(&model, "");
    let mut terminal = Terminal::start(&project, RUN);
    terminal.wait_for(&["Allow crm_pay?"]);
    assert_eq!(project.statuses(), ["waiting"]);
    project.allow();
    let (code, screen) = terminal.finish();
    assert_eq!((code, crm.calls()), (0, vec!["pay acme".into()]));
    assert_has(screen, "The request is allowed now.");
}

#[test]
fn the_turns_time_limit_pauses_while_the_person_thinks() {
    let (crm, model) = (Crm::start(), paying());
    let project = crm.assistant(&model, "limits = { turn = '3s' }");
    project.edit("[models.main]", "approval_timeout = '4s'\n[models.main]");
    let (code, screen) = Terminal::start(&project, RUN).finish();
    assert_eq!(code, 0, "{screen}");
    assert_has(screen, "The request is expired now.");
}

#[test]
fn ctrl_c_at_the_prompt_stops_the_run_and_removes_the_request() {
    let (crm, model) = (Crm::start(), paying());
    let project = crm.assistant(&model, "");
    let mut terminal = Terminal::start(&project, RUN);
    terminal.wait_for(&["Allow crm_pay?"]);
    terminal.press(CTRL_C);
    assert_eq!(terminal.finish().0, 1);
    assert_eq!((project.statuses(), project.pending().len()), (vec!["stopped".into()], 0));
}

#[test]
fn in_chat_ctrl_c_stops_the_turn_and_spares_the_conversation_and_its_servers() {
    let model = Model::calling(|prompt| calls([keyed("crm_lookup", prompt)]));
    let crm = Crm::start();
    let project = crm.assistant(&model, "");
    let mut terminal = Terminal::start(&project, &["chat"]);
    let at_prompt = |screen: &str| screen.ends_with("\n>");
    terminal.wait_until(at_prompt);
    terminal.press("slow\r");
    crm.hold.arrived.wait_for(1);
    let server = crm.relay.pid();
    terminal.press(CTRL_C);
    terminal.wait_until(|screen| screen.contains("Stopped.") && at_prompt(screen));
    terminal.press("quick\r");
    terminal.wait_until(|screen| screen.contains("\nlookup quick\n") && at_prompt(screen));
    terminal.press(CTRL_D);

    assert_eq!(terminal.finish().0, 0);
    assert_eq!(
        (project.statuses(), crm.relay.pid()),
        (vec!["stopped".into(), "done".into()], server)
    );
}

#[test]
fn a_models_escapes_do_not_reach_the_screen() {
    let model = Model::start(|_| text("\x1b[2J\x1b[Hgone\rover"));
    let crm = Crm::start();
    let (_, screen) = Terminal::start(&crm.assistant(&model, ""), RUN).finish();
    assert_eq!(screen, "Thread t\nhelper says:\n\\u001b[2J\\u001b[Hgone\\u000dover");
}

#[test]
fn a_rule_written_while_the_prompt_waits_holds_for_that_action() {
    let (crm, model) = (Crm::start(), paying());
    let project = crm.assistant(&model, "");
    let mut terminal = Terminal::start(&project, RUN);
    terminal.wait_for(&["Nothing above this line is part of the request", "Allow crm_pay?"]);
    project.add(&rule("crm_pay", "", "deny"));
    terminal.press("y\r");
    assert_has(terminal.finish().1, "Denied by the rule");
    assert_eq!(crm.calls(), [""; 0]);
}
