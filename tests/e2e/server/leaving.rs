//! Which run stops when a client closes its stream, and what becomes of queued messages.

use serde_json::json;

use super::yes;
use crate::cli::{Crm, batch, keyed};
use crate::support::client::Client;
use crate::support::latch::Hold;
use crate::support::model::{Model, Says, calls, text};
use crate::support::served::{Served, user};

/// Is held up in a tool by the prompt `wait`, and otherwise answers with all that was said.
fn waiting() -> Model {
    Model::start(|asked| match asked.prompt().as_str() {
        "wait" => calls([keyed("crm_lookup", "slow")]),
        _ => text(asked.all("user").join(" + ")),
    })
}

#[test]
fn a_message_is_answered_whether_it_arrives_just_before_or_just_after_an_abort() {
    let (crm, model) = (Crm::start(), waiting());
    let project = crm.assistant(&model, "");
    let server = Served::start(&project);
    for round in 0..12 {
        let say =
            |text| server.agui(json!({"threadId": format!("t{round}"), "messages": [user(text)]}));
        let first = say("wait");
        crm.hold.arrived.wait_for(round + 1);
        let early = (round == 0).then(|| say("this instead"));
        drop(first);
        let second = early.unwrap_or_else(|| say("this instead"));
        assert_eq!(second.finish().result(), "wait + this instead");
    }
}

#[test]
fn leaving_with_a_queued_message_stops_the_run_that_would_read_it() {
    let (crm, model) = (Crm::start(), waiting());
    let project = crm.assistant(&model, "");
    let server = Served::start(&project);
    let first = server.say("wait");
    crm.hold.arrived.wait_for(1);
    drop(server.say("and this"));
    assert_eq!(first.finish().end()["outcome"]["type"], "cancelled");
    assert_eq!(project.statuses(), ["stopped"]);
}

#[test]
fn a_turn_that_a_queued_message_started_is_stopped_only_by_its_sender() {
    let holds = [Hold::default(), Hold::default()];
    let held = holds.clone();
    let model = Model::start(move |asked| match asked.prompt().as_str() {
        "one" => Says::Slowly("O", held[0].clone(), "ne."),
        _ => Says::Slowly("T", held[1].clone(), "wo."),
    });
    let project = super::assistant(&model);
    let server = Served::start(&project);
    let first = server.say("one");
    holds[0].arrived.wait_for(1);
    let second = server.say("two");
    holds[0].release();
    holds[1].arrived.wait_for(1);
    drop(first);
    server.attach("t").wait_for("TEXT_MESSAGE_CONTENT");
    assert_eq!(project.statuses(), ["done", "running"]);
    let watching = server.attach("t");
    drop(second);
    assert_eq!(watching.finish().end()["outcome"]["type"], "cancelled");
    holds[1].release();
}

#[test]
fn leaving_after_a_resume_stops_the_run_even_if_the_request_was_answered_elsewhere() {
    let model = Model::calling(|_| calls([keyed("crm_pay", "slow")]));
    let crm = Crm::start();
    let project = crm.assistant(&model, "");
    let server = Served::start(&project);
    let asked = server.say("go").finish();
    project.allow();
    crm.hold.arrived.wait_for(1);
    let watching = server.attach("t");
    drop(server.agui(json!({"resume": asked.resolved(yes())})));
    assert_eq!(watching.finish().end()["outcome"]["type"], "cancelled");
}

#[test]
fn a_message_sent_while_a_request_is_open_keeps_its_place_in_the_client() {
    let model = Model::start(|asked| match asked.all("tool").len() {
        0 => calls([keyed("crm_pay", "a")]),
        _ => text(format!("heard {}", asked.prompt())),
    });
    let crm = Crm::start();
    let project = crm.assistant(&model, "");
    let (server, mut client) = (Served::start(&project), Client::start());
    server.say("go").finish().interrupts();
    let asked = client.say(&server, "yes");
    assert!(client.lines().contains(&"user: yes".into()));
    client.run(&server, json!({"resume": asked.resolved(yes())}));
    let lines = client.lines();
    assert_eq!(lines.iter().filter(|line| *line == "user: yes").count(), 1);
    assert_eq!(lines.last().unwrap(), "assistant: heard yes");
}

#[test]
fn a_stream_that_the_server_cuts_off_stops_nothing() {
    let crm = Crm::start();
    let project = crm.puppet("workspace = '.'\nlimits = { steps = 1000 }");
    project.edit("['crm_*']", "['crm_*', 'computer_read']");
    project.write("page.txt", "word\n".repeat(16_000));
    let server = Served::start(&project);
    let flood = json!(["relay", vec![json!(["computer_read", {"path": "page.txt"}]); 350]]);
    let slow = server.say(json!([flood, batch(&["lookup slow"])]));
    crm.hold.arrived.wait_for(1);
    assert_eq!(slow.finish().end()["code"], "too-slow");
    assert_eq!(project.statuses(), ["running"]);
    crm.hold.release();
    project.resume().answer();
}
