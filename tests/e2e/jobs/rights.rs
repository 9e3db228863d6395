//! What a job holds, and that delegating gains nothing.

use super::*;
use crate::cli::rule;
use crate::support::http::Server;
use crate::support::served::{Served, user};

/// Puppets with these tables, and the desk's tools to grant.
fn bots(desk: &Desk, tables: &[(&str, &str)]) -> Project {
    Project::new(
        desk.table() + &tables.iter().map(|(name, more)| puppet(name, more)).collect::<String>(),
    )
}

fn granted(list: &Value) -> Vec<&str> {
    list.as_array().unwrap().iter().filter_map(|name| name.as_str()?.strip_prefix("crm_")).collect()
}

#[test]
fn a_job_holds_what_its_bot_and_its_parent_both_do_or_what_is_lent() {
    let desk = Desk::start();
    let project = bots(
        &desk,
        &[
            (
                "helper",
                "tools = ['crm_lookup']\ndelegates = ['a', 'bare', { bot = 'b', lend = ['crm_pay', 'crm_note'] }]",
            ),
            ("a", "tools = ['crm_*']"),
            ("bare", "delegates = ['a']"),
            ("b", "tools = ['crm_lookup', 'crm_pay']\ndelegates = ['a']"),
        ],
    );
    project.add(&rule("crm_*", "", "allow"));
    let tries = json!([["list"], pay("x"), ask("a", json!([["list"]]))]);
    let results = project
        .run(json!([
            ask("a", tries.clone()),
            ask("bare", tries.clone()),
            ask("b", tries),
            ask("helper", json!([]))
        ]))
        .json();
    let held = |job: usize| granted(&steps(&results[job])[0]);
    let handed_down = |job: usize| granted(&steps(&steps(&results[job])[2])[0]);
    assert_eq!([held(0), held(1), held(2)], [vec!["lookup"], vec![], vec!["lookup", "pay"]]);
    assert_eq!([handed_down(1), handed_down(2)], [vec![], vec!["lookup", "pay"]]);
    assert_refused(&steps(&results[0])[1], "no tool `crm_pay`");
    assert_refused(&results[3], "no tool `ask_helper`");
    assert_eq!(desk.keys("pay"), ["x"]);
}

#[test]
fn every_ancestors_rules_and_defaults_bind_a_job() {
    let desk = Desk::start();
    let project = desk.team("");
    project.add(
        &(rule_of("helper", "crm_lookup", "deny")
            + &rule_of("a", "crm_*", "allow")
            + &rule_of("b", "crm_*", "allow")),
    );
    project.run(json!([ask("a", json!([ask("b", json!([at("secret"), pay("x")]))]))])).waits();
    let [request] = &project.list(&["approvals"])[..] else { panic!() };
    assert_eq!(
        [&request["rule"], &request["alwaysOffered"]],
        [&json!("default: a write asks"), &json!(false)]
    );
    assert!(desk.keys("lookup").is_empty() && desk.keys("pay").is_empty());
}

#[test]
fn a_bot_cannot_get_an_action_through_by_delegating_it_and_allowing_it() {
    let desk = Desk::start();
    let project = desk.team("");
    project.add(&(rule_of("a", "crm_pay", "allow") + &rule_of("b", "crm_pay", "ask")));
    // The middle job's own rule would let it pay, and the root's default would not.
    let middle = json!([
        spawn("b", json!([pay("x")])),
        gather(1),
        decide("allow"),
        decide("escalate"),
        gather(1)
    ]);
    let root = json!([spawn("a", middle), gather(1), decide("allow"), decide("deny"), gather(1)]);
    let results = project.run(root).json();
    for refusal in [&results[2], &steps(&results[4][0])[2]] {
        assert_refused(refusal, "could not run it without asking (default: a write asks)");
        assert_refused(refusal, "escalate");
    }
    assert!(desk.keys("pay").is_empty());
}

#[test]
fn for_a_lent_tool_the_ancestors_rules_apply_their_defaults_do_not_and_they_cannot_allow_it() {
    let desk = Desk::start();
    let project = bots(
        &desk,
        &[("helper", "delegates = [{ bot = 'a', lend = ['crm_*'] }]"), ("a", "tools = ['crm_*']")],
    );
    project.add(&(rule_of("a", "crm_pay", "allow") + &rule_of("helper", "crm_note", "allow")));
    project.add(
        "[[bots.helper.rules]]\ntool = 'crm_pay'\nwhen = 'args.key == \"big\"'\nthen = 'deny'",
    );
    let job = json!([pay("small"), pay("big"), tool("crm_note", json!({"key": "n"}))]);
    let results = project
        .run(json!([spawn("a", job), gather(1), decide("allow"), decide("deny"), gather(1)]))
        .json();
    assert_refused(&results[2], "you do not hold that tool");
    assert_refused(&steps(&results[4][0])[1], "Denied by the rule");
    assert_eq!((desk.keys("pay"), desk.keys("note")), (vec!["small".into()], vec![]));
}

#[test]
fn an_always_answer_for_a_bot_does_not_open_the_tool_to_whoever_can_start_it() {
    let desk = Desk::start();
    let project = desk.team("");
    project.bothy(&["run", "a", &json!([pay("own")]).to_string(), "--thread", "own"]).waits();
    project.bothy(&["decide", &project.pending()[0], "allow", "--always"]).answer();
    project.run(json!([ask("a", json!([pay("x"), pay("y")]))])).waits();
    project
        .bothy(&["decide", &project.pending()[0], "allow", "--always"])
        .exits(2, &["does not offer `always`"]);

    project.add(&rule_of("helper", "crm_pay", "allow"));
    project.allow();
    project.resume().answer();
    assert_eq!(desk.keys("pay"), ["x", "y"]);
}

#[test]
fn a_supervisors_yes_is_void_once_it_could_no_longer_run_the_action_itself() {
    let desk = Desk::start();
    let project = desk.team("");
    project.add(&(rule_of("helper", "crm_pay", "allow") + &rule_of("helper", "crm_note", "ask")));
    let both = json!(["call", [["crm_pay", {"key": "x"}], ["crm_note", {"key": "y"}]]]);
    project.run(json!([spawn("a", json!([both]))])).exits(3, &["Waiting for 2 approvals"]);
    let yes = tool("decide", json!({"approval_id": project.pending()[0], "decision": "allow"}));
    project.run(json!([yes])).exits(3, &["Waiting for 1 approval"]);
    assert_eq!(project.column(&["approvals", "--all"], "decidedAtDepth"), ["0", "null"]);

    project.edit("then = 'allow'", "then = 'ask'");
    project.allow();
    assert_has(project.resume().answer(), "the yes no longer counts");
    assert_eq!((desk.keys("pay"), desk.keys("note")), (vec![], vec!["y".into()]));
}

#[test]
fn a_job_has_no_component_tools() {
    let desk = Desk::start();
    let project = desk.team("");
    let server = Served::start(&project);
    let job =
        json!([["list"], ["offer", "draw"], tool("chart", json!({})), ["application", {"x": 1}]]);
    let tools =
        json!([{"name": "chart", "description": "Draws.", "parameters": {"type": "object"}}]);
    let events = server.agui(json!({"messages": [user(json!([["list"], ask("a", job)]))], "tools": tools, "state": {"secret": 1}})).finish();
    let (root, job) = (events.result(), steps(&events.result()[1]));
    assert!(root[0].to_string().contains("chart") && !job[0].to_string().contains("chart"));
    assert_has(&job[1], "Denied");
    assert_refused(&job[2], "no tool `chart`");
    assert!(!job[3].to_string().contains("secret") && events.of("STATE_SNAPSHOT").is_empty());
}

#[test]
fn a_job_shares_its_roots_computer_and_reaches_no_further() {
    let sites = [(); 3].map(|()| Server::start(|_, reply| reply.json(200, &json!("page"))));
    let hosts = |of: [usize; 2]| json!(of.map(|site| sites[site].url("").replace("http://", "")));
    let desk = Desk::start();
    let root = format!(
        "tools = ['computer_*']\nworkspace = 'root'\nhide = ['*.secret']\nread_hosts = {}\ndelegates = ['a']",
        hosts([0, 1])
    );
    let job = format!(
        "tools = ['computer_*']\nworkspace = 'own'\nhide = ['!*.secret', '*.log']\nread_hosts = {}",
        hosts([1, 2])
    );
    let project = bots(&desk, &[("helper", &root), ("a", &job)]);
    ["root/a.txt", "root/b.secret", "root/c.log", "own/d.txt"]
        .iter()
        .for_each(|file| project.write(file, "text"));
    project.add(&rule("computer_fetch", "", "allow"));
    let reads = ["a.txt", "b.secret", "c.log", "d.txt"]
        .map(|path| tool("computer_read", json!({"path": path})));
    let fetches =
        sites.each_ref().map(|site| tool("computer_fetch", json!({"url": site.url("/")})));
    let results = project.run(json!([ask("a", reads.into_iter().chain(fetches).collect())])).json();
    let succeeded: Vec<_> =
        steps(&results[0]).as_array().unwrap().iter().map(|outcome| outcome[0] == "ok").collect();
    assert_eq!(succeeded, [true, false, false, false, false, true, false]);
    assert_eq!(sites.map(|site| site.requests().len()), [0, 1, 0]);
}

#[test]
fn a_write_whose_outcome_is_unknown_asks_anywhere_else_in_that_turn() {
    let desk = Desk::start();
    let project = desk.team("");
    project.add(&rule("crm_pay", "", "allow"));
    let script = json!([
        spawn("a", json!([pay("hold x")])),
        at("meet x"),
        cancel("a-1"),
        spawn("b", json!([pay("hold x")])),
        gather(1),
        decide("allow"),
        decide("deny"),
        gather(1)
    ]);
    let results = project.run(script).json();
    assert_has(&results[2][1]["error"], "Writes with outcome unknown: crm_pay");
    assert_eq!(results[4][0]["rule"], "an identical call's outcome is unknown");
    assert_refused(&results[5], "outcome is unknown");
    assert_eq!(desk.keys("pay"), ["hold x"]);
}

#[test]
fn a_check_in_has_no_jobs_and_its_task_is_refused_them() {
    let desk = Desk::start();
    let project = desk.team("");
    let tries = json!([spawn("a", json!([])), ask("a", json!([]))]).to_string();
    let script = json!([
        ["list"],
        spawn("a", json!([])),
        tool("suggest_task", json!({"title": "x", "prompt": tries}))
    ]);
    project.add(&format!(
        "[routines.look]\nbot = 'helper'\ncron = '0 0 1 1 *'\ncheck_in = true\nprompt = {}",
        json!(script.to_string())
    ));
    let server = Served::start(&project);
    let follow = |route: &str| {
        server
            .attach(server.post(route, json!({})).1["threadId"].as_str().unwrap())
            .finish()
            .result()
            .clone()
    };
    let results = follow("/api/routines/look/start");
    assert_eq!(results[0], json!(["crm_lookup", "suggest_task"]));
    assert_refused(&results[1], "A check-in only reads");
    let suggestion = server.get("/api/suggestions")["suggestions"][0]["id"].take();
    let results = follow(&format!("/api/suggestions/{}/start", suggestion.as_str().unwrap()));
    (0..2).for_each(|step| assert_refused(&results[step], "starts no subtasks and no jobs"));
}

#[test]
fn a_rule_on_a_delegate_whose_tools_are_renamed_has_to_use_their_real_names() {
    let desk = Desk::start();
    let project = bots(&desk, &[("helper", "delegates = ['révi']"), ("'révi'", "")]);
    project.add(&rule("spawn_révi", "", "deny"));
    let real = bothy::domain::full_name("spawn", "révi");
    project.run("[]").exits(2, &[&format!("did you mean `{real}`?")]);
    project.edit("spawn_révi", &real);
    let results = project
        .run(json!([["door", "spawn", ["révi", "[]"]], ["door", "ask", ["révi", "[[\"job\"]]"]]]))
        .json();
    assert_has(&results[0]["error"], "Denied by the rule");
    assert_eq!(results[1], r#"["révi-1"]"#);
}
