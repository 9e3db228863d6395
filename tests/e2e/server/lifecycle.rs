//! Draining, and picking up what nobody is seeing to.

use rustix::process::Signal;
use serde_json::json;

use super::paying;
use crate::cli::{Crm, batch, puppet, rule};
use crate::support::latch::Latch;
use crate::support::model::{Model, calls, text};
use crate::support::project::assert_has;
use crate::support::served::Served;

#[test]
fn sigterm_lets_a_running_turn_finish_and_takes_no_new_one() {
    let crm = Crm::start();
    let project = crm.puppet("");
    let mut server = Served::start(&project);
    let events = server.say(json!([batch(&["lookup slow"])]));
    crm.hold.arrived.wait_for(1);
    server.process.signal(Signal::TERM);
    server.process.wait_for("Draining");
    crm.hold.release();
    assert_eq!(events.finish().result(), &json!([[["ok", "lookup slow"]]]));
    server.process.wait().answer();
}

#[test]
fn a_turn_that_outlasts_the_drain_is_resumed_by_the_next_server_and_no_write_repeats() {
    let crm = Crm::start();
    let project = crm.puppet(&rule("crm_*", "", "allow"));
    let first = Served::with(&project, &["--drain", "1ms"]);
    let events =
        first.say(json!([["delegate", [[batch(&["note a", "slow b"])]]], batch(&["lookup slow"])]));
    crm.hold.arrived.wait_for(1);
    first.process.signal(Signal::TERM);
    let events = events.finish();
    assert_eq!(events.each("SUBAGENT_FINISHED", "outcome"), json!([{"type": "suspended"}]));
    assert_eq!(events.end()["code"], "unavailable");
    first.process.wait().answer();
    assert_eq!(project.statuses(), ["interrupted"; 2]);

    let second = Served::start(&project);
    crm.hold.arrived.wait_for(2);
    crm.hold.release();
    assert_has(second.attach("t").finish().result(), "outcome unknown");
    assert_eq!(crm.calls(), ["note a", "slow b", "lookup slow"]);
}

#[test]
fn an_answer_from_the_command_line_continues_the_run_in_the_server() {
    let (crm, model) = (Crm::start(), paying());
    let project = crm.assistant(&model, "");
    let server = Served::start(&project);
    server.say("slow").finish().interrupts();
    project.allow();
    crm.hold.arrived.wait_for(1);
}

#[test]
fn a_request_that_times_out_lets_its_run_go_on_with_nobody_watching() {
    let denied = Latch::default();
    let heard = denied.clone();
    let model = Model::start(move |asked| match asked.results().pop() {
        None => calls([("crm_pay", json!({}))]),
        Some(result) => {
            heard.raise();
            text(result)
        }
    });
    let crm = Crm::start();
    let project = crm.assistant(&model, "");
    project.edit("[models.main]", "approval_timeout = '500ms'\n[models.main]");
    let server = Served::start(&project);
    server.say("go").finish();
    denied.wait_for(1);
    assert_has(server.attach("t").finish().result(), "nobody answered");
}

#[test]
fn a_port_in_use_is_named_and_a_bot_that_does_not_load_leaves_the_others_working() {
    let project = puppet("[bots.broken]\ncomponent = 'builtin:survey'");
    let mut server = Served::start(&project);
    server.process.wait_for("The Bot `broken` does not load");
    server.say("[]").finish().result();
    let (status, body) = server
        .post("/api/bots/broken/agui", json!({"threadId": "b", "runId": "r", "messages": []}));
    assert_eq!(status, 503);
    assert_has(body, "computer_list");

    let taken = server.url.strip_prefix("http://").unwrap();
    project.bothy(&["serve", "--listen", taken]).exits(2, &[taken, "in use"]);
    assert_eq!(server.metric("bothy_runs_ended_total{status=\"done\"}"), 1);
}
