//! Other programs' lists of MCP servers.

use bothy::config::SourceKind;

use super::Project;

const TOML: &str = "mcp_servers = 'mcp.json'\n";

#[test]
fn a_desktop_apps_file_loads_as_it_is() {
    let project = Project::new();
    let config = project.load(TOML, &[("WIKI", "wiki-token")]);
    assert!(config.tools.keys().eq(["My_Files_v1_2", "wiki"]));
    let SourceKind::Stdio { command, env, cwd } = &config.tools[0].kind else { panic!() };
    assert_eq!(*command, ["npx", "-y", "files", &format!("{}/документы", cwd.display()), "safe"]);
    assert_eq!(*cwd, project.root);
    assert_eq!(env["PORT"].expose().unwrap(), "8080");
    assert_eq!(env["FILES_TOKEN"].expose().unwrap_err().0, "FILES_TOKEN");
    let SourceKind::Http { headers, .. } = &config.tools[1].kind else { panic!() };
    assert_eq!(headers["Authorization"].expose().unwrap(), "Bearer wiki-token");
    assert!(config.warnings.is_empty());
}

#[test]
fn an_editors_workspace_folder_is_the_one_above_its_settings() {
    let project = Project::new();
    let json = r#"{ "servers": { "a": { "type": "stdio", "command": "${workspaceFolder}/a" } } }"#;
    project.write(".vscode/mcp.json", json);
    let config = project.load("mcp_servers = '.vscode/mcp.json'", &[]);
    let SourceKind::Stdio { command, .. } = &config.tools["a"].kind else { panic!() };
    assert_eq!(*command, [project.root.join("a").to_str().unwrap()]);
}

#[test]
fn a_server_that_cannot_run_is_skipped_and_rules_may_still_name_it() {
    let project = Project::new();
    let json = r#"{ "servers": {
        "old": { "type": "sse", "url": "http://127.0.0.1:1/sse" },
        "asks": { "command": "a", "env": { "KEY": "${input:key}" } },
        "unset": { "url": "${ADDRESS}/mcp" }
    } }"#;
    project.write("mcp.json", json);
    let rest = "tools.old.read = ['*']\nrules = [{ tool = 'asks_*', then = 'deny' }]";
    let config = project.load(&format!("{TOML}{rest}"), &[]);
    assert!(config.tools.is_empty());
    assert_eq!(config.warnings.len(), 3);
    for (warning, cause) in config.warnings.iter().zip(["`sse`", "${input:", "ADDRESS is not"]) {
        assert!(warning.starts_with("mcp.json:") && warning.contains(cause), "{warning}");
    }
}

#[test]
fn a_table_marks_a_servers_tools_and_changes_nothing_else() {
    let project = Project::new();
    let marks = "tools.'My Files v1.2' = { read = ['list*'], trust_hints = true }";
    let files = &project.load(&format!("{TOML}{marks}"), &[]).tools["My_Files_v1_2"];
    assert!(files.read.matches("list_all") && files.trust_hints);
    let error = project.error(&format!("{TOML}tools.wiki.headers.A = 'b'"), &[]);
    assert!(error.contains("takes its `headers` from the `mcp_servers` file"), "{error}");
}

#[test]
fn names_are_made_to_fit_but_never_merged() {
    let project = Project::new();
    let load = |a: &str, b: &str| {
        let server = serde_json::json!({ "command": "x" });
        let json = serde_json::json!({ "mcpServers": { a: server, b: server } });
        project.write("mcp.json", json.to_string());
        project.try_load(TOML, &[])
    };
    assert_eq!(load("файлы", "почта").unwrap().tools.len(), 2);
    assert!(load("a.b", "a b").unwrap_err().to_string().contains("both be called `a_b`"));
}
