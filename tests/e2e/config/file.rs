//! What a valid `bothy.toml` comes to.

use std::os::unix::fs::symlink;
use std::path::Path;
use std::time::Duration;

use bothy::config::{Builtin, ComponentSource, Limits, SourceKind, Then};
use serde_json::json;

use super::{Project, SAMPLE, SAMPLE_SERVERS, rule};

#[test]
fn the_sample_loads_without_its_keys() {
    let project = Project::new();
    let config = project.load(SAMPLE, &[]);
    let helper = &config.bots["helper"];
    assert_eq!(helper.component, ComponentSource::Builtin(Builtin::Assistant));
    assert_eq!(helper.computer.workspace, Some(project.root.join("accounts")));
    assert_eq!(helper.limits, Limits { steps: 50, ..Limits::default() });
    assert_eq!(helper.settings, json!({ "tone": "brief" }));
    assert_eq!((&*helper.rules[0].place, helper.rules[0].then), ("bothy.toml:29", Then::Allow));
    assert!(helper.tools.matches("crm_pay") && !helper.tools.matches("wiki_search"));
    assert!(config.tools["crm"].read.matches("lookup"));
    assert!(config.routines["morning"].check_in);
    let missing = config.models["main"].key.as_ref().unwrap().expose().unwrap_err();
    assert_eq!(missing.0, "MODEL_API_KEY");
    assert!(helper.delegates.contains_key("auditor") && config.warnings.is_empty());
}

#[test]
fn an_empty_file_gives_the_defaults_and_creates_nothing() {
    let project = Project::new();
    let config = project.load("", &[]);
    assert_eq!((config.max_delegate_depth, config.budget.initial), (2, 8));
    assert_eq!(config.approval_timeout, Duration::from_secs(86_400));
    assert_eq!(config.tool_timeout, Duration::from_secs(60));
    assert_eq!(config.store.folder, project.root.join(".bothy"));
    assert!(!config.store.folder.exists());
}

#[test]
fn the_environment_overrides_the_depth_with_one_to_three_only() {
    let project = Project::new();
    let variable = |value| [("AGENT_BRIDGE_MAX_DELEGATE_DEPTH", value)];
    assert_eq!(project.load("max_delegate_depth = 1", &variable("3")).max_delegate_depth, 3);
    for value in ["0", "4", "2x", "-1", "2.0"] {
        assert!(project.error("", &variable(value)).contains("set it to 1, 2 or 3"));
    }
}

#[test]
fn the_usual_key_is_implied_only_for_the_providers_own_address() {
    let toml = "models.own = { api = 'anthropic', name = 'm', options = { temperature = 0.5 } }
                models.other = { api = 'anthropic', name = 'm', url = 'http://127.0.0.1:1/v1' }";
    let config = Project::new().load(toml, &[("ANTHROPIC_API_KEY", "the-key")]);
    let own = &config.models["own"];
    assert_eq!(own.url.as_str(), "https://api.anthropic.com/v1");
    assert_eq!(own.key.as_ref().unwrap().expose().unwrap(), "the-key");
    assert_eq!((own.retries, &own.options["temperature"]), (4, &json!(0.5)));
    assert!(config.models["other"].key.is_none());
}

#[test]
fn the_cache_is_the_users_and_never_the_projects() {
    let project = Project::new();
    let all = [("BOTHY_CACHE", "/no/b"), ("XDG_CACHE_HOME", "/no/x"), ("HOME", "/no/h")];
    let cache = |from: usize| project.load("", &all[from..]).cache;
    assert_eq!(cache(0), Path::new("/no/b"));
    assert_eq!(cache(1), Path::new("/no/x/bothy"));
    assert_eq!(cache(2), Path::new("/no/h/.cache/bothy"));
    assert!(cache(3).is_absolute() && !cache(3).starts_with(&project.root));
}

#[test]
fn own_paths_are_resolved_as_far_as_they_exist() {
    let project = Project::new();
    project.write("real/deep/bot.wasm", "");
    project.write("tool.wasm", "");
    symlink("real/deep", project.root.join("link")).unwrap();
    let toml = "store = 'link/../new/../store'
                mcp_servers = 'mcp.json'
                tools.t.component = 'tool.wasm'
                bots.b.component = 'link/bot.wasm'";
    let own = "bothy.toml real/store real/deep/cache mcp.json tool.wasm real/deep/bot.wasm";
    let own: Vec<_> = own.split(' ').map(|path| project.root.join(path)).collect();
    assert_eq!(
        project
            .load(toml, &[("BOTHY_CACHE", project.root.join("link/cache").to_str().unwrap())])
            .own_paths,
        own
    );
}

#[test]
fn a_program_with_a_slash_is_found_from_its_folder_and_stays_a_link() {
    let project = Project::new();
    symlink(project.write("python3", ""), project.root.join("accounts/python")).unwrap();
    let config = project.load("tools.t = { command = ['./python', './x'], cwd = 'accounts' }", &[]);
    let SourceKind::Stdio { command, cwd, .. } = &config.tools["t"].kind else { panic!() };
    assert_eq!(*cwd, project.root.join("accounts"));
    assert_eq!(*command, [cwd.join("python").to_str().unwrap(), "./x"]);
}

#[test]
fn read_hosts_are_hosts_too() {
    let toml = "bots.b = { component = 'builtin:survey', hosts = ['a.test'], \
                read_hosts = ['a.test', 'b.test'] }";
    let config = Project::new().load(toml, &[]);
    assert_eq!(config.bots["b"].computer.hosts.patterns(), ["a.test", "b.test"]);
}

#[test]
fn a_rule_may_name_any_tool_that_can_exist() {
    let project = Project::new();
    let patterns = "* *_pay c* crm_pay crm_{pay,refund} computer_[we]* computer_fetch run_subagent \
                    spawn_* ask_* ask_auditor inbox send decide wait_for_message off_anything";
    for pattern in patterns.split(' ') {
        project.load(&format!("{SAMPLE}[[rules]]\ntool = '{pattern}'\nthen = 'deny'"), &[]);
    }
}

#[test]
fn conditions_may_use_the_standard_library_and_their_own_variables() {
    let project = Project::new();
    for when in [
        "args.to.all(a, a.endsWith('@example.com') && args.cc.exists(b, a == b))",
        "has(args.path) && args.path.matches('^docs/') || size(args.items.map(i, i.n)) > 2",
        "type(args.n) == int ? -args.n < 0 : !(tool in [bot, person, initiator]) && depth == 0",
        "args.?force.orValue(false) || optional.of(1).hasValue() || {'a': depth}['a'] == 1",
        "args.name.contains('счёт') && int(args.n) > 1 && double(args.n) < 2.0 && dyn(1) == 1",
    ] {
        project.load(&rule(when), &[]);
    }
}

#[test]
fn files_saved_on_windows_read_the_same() {
    let project = Project::new();
    let plain = project.load(SAMPLE, &[]);
    let windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    project.write("mcp.json", windows(SAMPLE_SERVERS));
    let saved = project.load(&windows(SAMPLE), &[]);
    assert_eq!(saved.bots["auditor"].instructions, "Проверяй счета.\n請求書を確認する。");
    assert_eq!(format!("{saved:?}"), format!("{plain:?}"));
}
