//! Routines, check-ins, and the tasks that check-ins suggest.

use std::sync::Arc;

use bothy::config::Config;
use bothy::runs::{Host, Schedule};
use bothy::store::Store;
use jiff::{SignedDuration, Timestamp};
use reqwest::Method;
use serde_json::{Value, json};

use super::{column, yes};
use crate::cli::{Crm, batch, keyed, puppet, rule};
use crate::support::latch::Latch;
use crate::support::model::{Model, calls, subtask, text};
use crate::support::project::{Project, assert_has};
use crate::support::served::{Served, Transcript, send, user};

const ORCHESTRATION: &str = "Hand work of more than two or three tool calls";
const NEW_YEAR: &str = "0 0 1 1 *";

fn routine(cron: &str, prompt: impl ToString, more: &str) -> String {
    format!(
        "[routines.daily]\nbot = 'helper'\ncron = '{cron}'\nprompt = {}\n{more}\n",
        json!(prompt.to_string())
    )
}

/// Starts something over the API, and follows it until it rests.
#[track_caller]
fn start(server: &Served, route: &str) -> (String, Transcript) {
    let (status, started) = server.post(route, json!({}));
    assert_eq!(status, 202, "{started}");
    let thread = started["threadId"].as_str().unwrap();
    (thread.into(), server.attach(thread).finish())
}

fn suggest(title: &str) -> (&'static str, Value) {
    ("suggest_task", json!({"title": title, "prompt": "settle it"}))
}

#[test]
fn a_routine_gets_the_tool_and_the_instruction_and_its_children_its_initiator() {
    let model = Model::calling(|prompt| match prompt {
        "go" => calls([subtask("child"), keyed("crm_note", "a"), keyed("crm_pay", "b")]),
        _ => text("from the child"),
    });
    let crm = Crm::start();
    let project = crm.assistant(
        &model,
        &(rule("crm_note", "initiator == 'routine'", "allow") + &routine(NEW_YEAR, "go", "")),
    );
    let server = Served::start(&project);
    let (thread, events) = start(&server, "/api/routines/daily/start");

    assert!(model.requests()[0].tools().contains(&"run_subagent"));
    assert_has(model.requests()[0].system(), ORCHESTRATION);
    assert_eq!(project.column(&["runs"], "initiator"), ["routine"; 2]);
    assert_eq!((events.interrupts().len(), crm.calls()), (1, vec!["note a".into()]));
    assert_eq!(server.get("/api/approvals")["approvals"][0]["threadId"], thread);
    assert_eq!(server.get("/api/routines")["routines"][0]["lastThreadId"], thread);
}

#[test]
fn a_check_in_is_offered_no_write_and_no_child_and_may_leave_five_suggestions() {
    let model = Model::calling(|_| {
        let [a, b, c, d, e, f] = ["1", "2", "3", "4", "5", "6"].map(suggest);
        calls([keyed("crm_peek", "a"), keyed("crm_pay", "a"), subtask("child"), a, b, c, d, e, f])
    });
    let crm = Crm::start();
    let project = crm.assistant(
        &model,
        &(rule("crm_*", "", "allow") + &routine(NEW_YEAR, "look", "check_in = true")),
    );
    project.edit("['crm_*']", "['crm_*', 'computer_*']");
    let server = Served::start(&project);
    let (thread, _) = start(&server, "/api/routines/daily/start");

    let reads = [
        "crm_lookup",
        "crm_peek",
        "computer_list",
        "computer_read",
        "computer_search",
        "suggest_task",
    ];
    assert_eq!(model.requests()[0].tools(), reads);
    assert!(!model.requests()[0].system().contains(ORCHESTRATION));
    assert_eq!(
        project.results(&thread),
        ["ok", "error", "error", "ok", "ok", "ok", "ok", "ok", "error"]
    );
    assert_eq!((crm.calls(), project.statuses()), (vec!["peek a".into()], vec!["done".into()]));
    assert_eq!(
        column(&server.get("/api/suggestions")["suggestions"], "title"),
        json!(["5", "4", "3", "2", "1"])
    );

    server.say("outside a check-in").finish();
    assert!(!model.requests().last().unwrap().tools().contains(&"suggest_task"));
    assert_eq!(server.get("/api/suggestions")["suggestions"].as_array().unwrap().len(), 5);
}

#[test]
fn a_guest_in_a_check_in_cannot_write_delegate_or_change_state_through_the_imports() {
    let crm = Crm::start();
    let target = crate::support::http::Server::start(|_, reply| reply.json(200, &json!("page")));
    let fetch = |method| json!(["computer_fetch", {"url": target.url("/"), "method": method}]);
    let steps = json!([
        batch(&["note a"]),
        ["delegate", [[]]],
        ["store", "key", 1],
        ["call", [fetch("GET"), fetch("POST")]]
    ]);
    let more = format!(
        "read_hosts = ['{}']\n{}{}",
        target.host(),
        rule("*", "", "allow"),
        routine(NEW_YEAR, steps, "check_in = true")
    );
    let project = crm.puppet(&more);
    project.edit("['crm_*']", "['crm_*', 'computer_*']");
    let (_, events) = start(&Served::start(&project), "/api/routines/daily/start");

    assert_has(&events.result()[0], "only reads");
    assert_has(&events.result()[1], "Denied");
    assert_has(&events.result()[2], "may not change state");
    assert_eq!([&events.result()[3][0][0], &events.result()[3][1][0]], ["ok", "denied"]);
    assert_eq!((crm.calls().len(), project.statuses().len(), target.requests().len()), (0, 1, 1));
}

#[test]
fn in_a_task_from_a_check_in_the_tool_refuses_and_every_write_asks() {
    let model = Model::calling(|prompt| match prompt {
        "look" => calls([suggest("Settle Acme")]),
        "settle it" => calls([
            subtask("child"),
            keyed("crm_peek", "a"),
            keyed("crm_note", "a"),
            keyed("crm_pay", "a"),
        ]),
        _ => calls([keyed("crm_pay", prompt)]),
    });
    let crm = Crm::start();
    let project = crm.assistant(
        &model,
        &(rule("crm_note", "", "allow") + &routine(NEW_YEAR, "look", "check_in = true")),
    );
    let server = Served::start(&project);
    let asked = server.say("first").finish();
    server
        .agui(json!({"resume": asked.resolved(json!({"approved": true, "always": true}))}))
        .finish();
    server.say("unasked").finish().result();

    start(&server, "/api/routines/daily/start");
    let route = format!(
        "/api/suggestions/{}/start",
        server.get("/api/suggestions")["suggestions"][0]["id"].as_str().unwrap()
    );
    let (thread, asked) = start(&server, &route);
    assert_eq!(server.post(&route, json!({})).0, 409);
    assert_eq!(server.get("/api/suggestions")["suggestions"][0]["taskThreadId"], thread);

    let first = &model.requests_for("settle it")[0];
    assert!(first.tools().contains(&"run_subagent") && !first.system().contains(ORCHESTRATION));
    assert_eq!(project.column(&["approvals"], "tool"), ["crm_note", "crm_pay"]);
    assert_eq!(project.column(&["approvals"], "alwaysOffered"), ["false"; 2]);
    let done = server.agui(json!({"threadId": thread, "resume": asked.resolved(yes())})).finish();
    assert_has(done.result(), "starts no subtasks");
    assert_eq!(crm.calls(), ["pay first", "pay unasked", "peek a", "note a", "pay a"]);

    server.agui(json!({"threadId": thread, "messages": [user("more")]})).finish().interrupts();
    assert_eq!(
        project.column(&["runs"], "initiator")[2..],
        ["check-in", "check-in-task", "check-in-task"]
    );
    assert_eq!(send(server.request(Method::DELETE, &format!("/api/threads/{thread}"))).0, 204);
    assert_eq!(server.post(&route, json!({})).0, 404);
}

#[test]
fn with_two_servers_on_one_store_a_routine_fires_once_per_due_time() {
    let fired = Latch::default();
    let heard = fired.clone();
    let model = Model::start(move |_| {
        heard.raise();
        text("done")
    });
    let project = super::assistant(&model);
    project.add(&routine("*/2 * * * * *", "go", ""));
    let servers = [(); 2].map(|()| Served::start(&project));
    fired.wait_for(3);
    drop(servers);
    let slot = |time: &String| time.parse::<Timestamp>().unwrap().as_second() / 2;
    let slots: Vec<_> = project.column(&["runs"], "createdAt").iter().map(slot).collect();
    assert!(slots.len() >= 3 && slots.is_sorted_by(|a, b| a < b), "{slots:?}");
}

/// Two processes' schedules on one store, with the clock in the test's hands.
struct Clockwork {
    hosts: [(Arc<Host>, Schedule); 2],
    _project: Project,
}

impl Clockwork {
    fn new(cron: &str) -> Self {
        let project = puppet(&routine(cron, "[]", "time_zone = 'Europe/Oslo'"));
        let host = |()| {
            let config =
                Config::load(&project.path("bothy.toml"), &|name| project.variable(name)).unwrap();
            let store = Store::open(&config.store).unwrap();
            (Arc::new(Host::new(config, store, 1).unwrap()), Schedule::default())
        };
        Self { hosts: [(); 2].map(host), _project: project }
    }

    /// The times at which it fires, when both look every five minutes.
    async fn firings(&mut self, from: &str, hours: i32) -> Vec<String> {
        let mut fired = Vec::new();
        for step in 0..hours * 12 {
            let now = from.parse::<Timestamp>().unwrap() + SignedDuration::from_mins(5) * step;
            for (host, schedule) in &mut self.hosts {
                for (name, due) in schedule.due(host, now).await.unwrap() {
                    fired.extend(
                        host.store()
                            .take_due_time(&name, due)
                            .await
                            .unwrap()
                            .then(|| now.to_string()),
                    );
                }
            }
        }
        fired
    }
}

#[tokio::test]
async fn a_routine_keeps_its_time_of_day_across_both_daylight_saving_changes() {
    let (spring, autumn) = ("2027-03-27T00:00:00Z", "2027-10-30T00:00:00Z");
    let mut morning = Clockwork::new("0 8 * * *");
    assert_eq!(morning.firings(spring, 48).await, ["2027-03-27T07:00:00Z", "2027-03-28T06:00:00Z"]);
    assert_eq!(morning.firings(autumn, 48).await, ["2027-10-30T06:00:00Z", "2027-10-31T07:00:00Z"]);

    // 02:30 does not exist on the first of these Sundays, and comes twice on the second.
    let mut night = Clockwork::new("30 2 * * *");
    assert_eq!(night.firings(spring, 48).await, ["2027-03-27T01:30:00Z", "2027-03-28T01:00:00Z"]);
    assert_eq!(night.firings(autumn, 48).await, ["2027-10-30T00:30:00Z", "2027-10-31T00:30:00Z"]);
}

#[tokio::test]
async fn a_due_time_missed_during_a_restart_is_made_up_for_and_an_old_one_is_not() {
    let mut clockwork = Clockwork::new("0 8 * * *");
    assert_eq!(clockwork.firings("2027-01-04T06:30:00Z", 1).await.len(), 1);
    for (restart, fired) in [("2027-01-05T07:05:00Z", 1), ("2027-01-06T07:15:00Z", 0)] {
        clockwork.hosts.iter_mut().for_each(|(_, schedule)| *schedule = Schedule::default());
        assert_eq!(clockwork.firings(restart, 1).await.len(), fired);
    }
}

#[test]
fn ten_failures_in_a_row_switch_a_routine_off_until_it_is_started_by_hand() {
    let project = puppet(&routine(NEW_YEAR, json!([["fail", "no luck"]]), ""));
    let mut server = Served::start(&project);
    let state = |server: &Served| {
        let routine = &server.get("/api/routines")["routines"][0];
        (
            routine["failures"].as_u64().unwrap(),
            routine["enabled"] == true,
            routine["nextDue"].is_string(),
        )
    };
    (0..9).for_each(|_| drop(start(&server, "/api/routines/daily/start")));
    assert_eq!(state(&server), (9, true, true));
    project.edit(NEW_YEAR, "* * * * * *");
    server.process.wait_for("switched off after 10 failures");
    assert_eq!(state(&server), (10, false, false));
    assert_eq!(server.get("/api/routines")["routines"][0]["lastError"], "no luck");

    project.edit("fail", "say");
    server.get("/api/bots");
    assert_eq!(project.statuses().len(), 10);
    start(&server, "/api/routines/daily/start").1.result();
    assert_eq!(state(&server), (0, true, true));
}

#[tokio::test]
async fn the_very_first_due_time_is_made_up_for_too() {
    let mut clockwork = Clockwork::new("0 8 * * *");
    assert_eq!(clockwork.firings("2027-01-04T05:00:00Z", 1).await.len(), 0);
    clockwork.hosts.iter_mut().for_each(|(_, schedule)| *schedule = Schedule::default());
    assert_eq!(clockwork.firings("2027-01-04T07:05:00Z", 1).await.len(), 1);
}

#[tokio::test]
async fn a_due_time_is_skipped_until_the_last_run_has_ended() {
    let mut clockwork = Clockwork::new("0 8 * * *");
    let store = clockwork.hosts[0].0.store().clone();
    let (_, claim) = clockwork.hosts[0].0.start_routine("daily", None).await.unwrap().unwrap();
    store.release(claim.tenure()).await.unwrap();
    assert_eq!(clockwork.firings("2027-01-04T06:30:00Z", 1).await.len(), 0);
    store.request_stop(claim.run(), false).await.unwrap();
    assert_eq!(clockwork.firings("2027-01-05T06:30:00Z", 1).await.len(), 1);
}
