//! Edits take effect without a restart, and a bad one changes nothing.

use rustix::process::Signal;
use serde_json::json;

use super::{column, yes};
use crate::cli::{Crm, batch, puppet, rule};
use crate::support::http::Server;
use crate::support::latch::Hold;
use crate::support::project::{assert_has, guest};
use crate::support::served::{Served, user};

#[test]
fn an_edit_is_picked_up_by_itself_and_an_unchanged_server_keeps_running() {
    let crm = Crm::start();
    let project = crm.puppet("settings = { tone = 'brief' }");
    let mut server = Served::start(&project);
    let tone = |server: &Served, key: &str| {
        server.say(json!([["settings"], batch(&[key])])).finish().result()[0]["tone"].clone()
    };
    assert_eq!(tone(&server, "peek a"), "brief");
    let pid = crm.relay.pid();
    project.edit("'brief'", "'warm'");
    server.process.wait_for("Reloaded");
    assert_eq!((tone(&server, "peek b"), crm.relay.pid()), (json!("warm"), pid));

    project.add("env = { REGION = 'us' }");
    server.get("/api/bots");
    tone(&server, "peek c");
    assert_ne!(crm.relay.pid(), pid);
}

#[test]
fn a_bad_edit_keeps_the_old_configuration_and_says_why() {
    let project = puppet("");
    project.write("bot.wasm", std::fs::read(guest("puppet")).unwrap());
    project.edit(&guest("puppet"), "bot.wasm");
    let (good, mut server) = (project.read("bothy.toml"), Served::start(&project));
    let edits = [
        ("tols = []", "did you mean `tools`"),
        ("settings = { tone = 'rude' }", "`settings` in [bots.helper]"),
        ("tools = ['x_*']\n[tools.x]\ncommand = ['no-such-program']", "no-such-program"),
    ];
    for (turn, (edit, why)) in edits.into_iter().enumerate() {
        project.write("bothy.toml", format!("{good}{edit}"));
        server.process.wait_for(why);
        assert_has(&server.get("/api/bots")["configError"], why);
        assert_eq!(server.say(json!([["settings", turn]])).finish().result(), &json!([{}]));
    }
    project.write("bothy.toml", format!("{good}[bots.second]\ncomponent = 'bot.wasm'"));
    let bots = server.get("/api/bots");
    assert_eq!(
        (column(&bots["bots"], "name"), &bots["configError"]),
        (json!(["helper", "second"]), &json!(null))
    );

    project.write("bot.wasm", "half a build");
    assert_has(&server.get("/api/bots")["configError"], "not a WebAssembly component");
    server.say("[]").finish().result();
}

#[test]
fn a_rebuilt_plugin_serves_new_turns_while_a_waiting_one_finishes_on_the_old() {
    let crm = Crm::start();
    let project = crm.puppet("");
    project.write("bot.wasm", std::fs::read(guest("puppet")).unwrap());
    project.edit(&guest("puppet"), "bot.wasm");
    project.edit("['crm_*']", "['crm_*', 'computer_*']");
    let mut server = Served::start(&project);
    let asked = server.say(json!([batch(&["pay a"])])).finish();

    project.write("bot.wasm", include_bytes!("../../../host/builtin/survey.wasm"));
    server.process.wait_for("Reloaded");
    let new = server.agui(json!({"threadId": "new", "messages": [user("go")]})).finish();
    assert_has(new.result(), "# Survey of");
    let old = server.agui(json!({"resume": asked.resolved(yes())})).finish();
    assert_eq!(old.result(), &json!([[["ok", "pay a"]]]));
}

#[test]
fn a_new_rule_or_a_withdrawn_grant_holds_for_a_run_that_is_under_way() {
    let crm = Crm::start();
    let project = crm.puppet(&rule("crm_*", "", "allow"));
    let mut server = Served::start(&project);
    let events = server.say(json!([batch(&["lookup slow", "note a", "pay b", "peek c"])]));
    crm.hold.arrived.wait_for(1);
    project.edit("concurrent = ['lookup', 'pay', 'slow']", "");
    project
        .edit("['crm_*']", &format!("['crm_note', 'crm_pay']\n{}", rule("crm_note", "", "deny")));
    server.get("/api/bots");
    server.process.wait_for("Reloaded");
    crm.hold.release();
    let results = events.finish().result()[0].clone();
    assert_has(&results[1][1], "Denied by the rule");
    assert_has(&results[3][1], "no longer granted");
}

#[test]
fn a_rule_written_just_before_the_yes_holds_for_that_action() {
    let crm = Crm::start();
    let project = crm.puppet("");
    let server = Served::start(&project);
    let asked = server.say(json!([batch(&["pay a"])])).finish();
    project.add(&rule("crm_pay", "", "deny"));
    assert_has(
        server.agui(json!({"resume": asked.resolved(yes())})).finish().result(),
        "Denied by the rule",
    );
    assert_eq!(crm.calls(), [""; 0]);
}

#[test]
fn a_tool_server_that_never_answers_holds_up_no_interrupt_and_no_later_edit() {
    let hold = Hold::default();
    let held = hold.clone();
    let mute = Server::start(move |_, _| held.enter());
    let crm = Crm::start();
    let project = crm.puppet("");
    let (good, mut server) = (project.read("bothy.toml"), Served::start(&project));
    let more = format!(
        "[tools.mute]\nurl = '{}'\n[bots.second]\ncomponent = '{}'\ntools = ['mute_*']",
        mute.url("/"),
        guest("puppet")
    );
    project.write("bothy.toml", format!("{good}\n{more}"));
    hold.arrived.wait_for(1);
    let asked = server.say(json!([batch(&["pay a"])])).finish();

    project.write("bothy.toml", format!("{good}\n{}", rule("crm_pay", "", "deny")));
    server.process.wait_for("Reloaded");
    assert_has(
        server.agui(json!({"resume": asked.resolved(yes())})).finish().result(),
        "Denied by the rule",
    );
    server.process.signal(Signal::TERM);
    assert!(!server.process.wait().stderr.contains("Keeping the old"));
    hold.release();
}
