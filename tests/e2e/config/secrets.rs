//! Which values are secret, and that errors and fingerprints leave them out.

use super::Project;

/// Each holds a credential at `@@`.
const TABLES: [&str; 10] = [
    "command = ['x']\nenv = { GITHUB_TOKEN = '@@' }",
    "command = ['x']\nenv.PGPASSWORD = '''\n@@'''",
    "command = ['x']\nenv = { DB = 'postgres://ada:@@@db/app' }",
    "command = ['x', '--api-key', '@@']",
    "command = [\n'x',\n'--token',\n'@@',\n]",
    "command = ['x', '--token=@@']",
    "command = ['x', '--header', 'Authorization: Bearer @@']",
    "url = 'http://127.0.0.1:1/mcp?team=a&apiKey=@@'",
    "url = 'http://127.0.0.1:1'\nheaders = { X-Forward = 'Basic @@' }",
    "url = 'http://127.0.0.1:1'\n[tools.t.headers]\n'Cookie' = \"@@\"",
];

fn source(table: &str, secret: &str) -> String {
    format!("[tools.t]\n{}", table.replace("@@", secret))
}

#[test]
fn a_literal_credential_is_masked_and_may_be_rotated() {
    let project = Project::new();
    for table in TABLES {
        let [old, new] = ["hunter2", "swordfish"].map(|key| project.load(&source(table, key), &[]));
        assert_eq!(old.secrets.mask("<hunter2>".into()), "<[secret]>", "{table}");
        assert_eq!(old.tools["t"].fingerprint, new.tools["t"].fingerprint, "{table}");
    }
}

#[test]
fn a_slip_beside_a_credential_does_not_print_it() {
    let project = Project::new();
    for table in TABLES {
        let toml = source(table, "hunter2");
        let slips = toml.match_indices(['\'', '"', ',', '{', '}', '[', ']', '\n']).map(|at| at.0);
        for at in slips.chain(toml.match_indices(" = ").map(|at| at.0 + 1)) {
            let broken = format!("{}{}", &toml[..at], &toml[at + 1..]);
            if let Err(error) = project.try_load(&broken, &[]) {
                assert!(!error.to_string().contains("hunter2"), "{error}");
            }
        }
    }
}

#[test]
fn values_from_the_environment_are_masked_and_ordinary_ones_are_not() {
    let project = Project::new();
    let json = r#"{ "mcpServers": { "a": { "command": "a", "args": ["${FOLDER}"], "env": {
        "A": "id=${ACCOUNT}", "apiKey": "literal-key", "DB": "pg://u:p%40ssword@db/x",
        "GIT_AUTHOR_NAME": "Ada Lovelace", "AUTH_URL": "http://login", "DIR": "${HOME}/x"
    } } } }"#;
    project.write("mcp.json", json);
    let toml = "mcp_servers = 'mcp.json'
                models.m = { api = 'anthropic', name = 'm', key_env = 'K', headers.X.env = 'X' }";
    let variables = [
        ("K", "model-key"),
        ("X", "header-value"),
        ("ACCOUNT", "account-7"),
        ("FOLDER", "/no/data"),
        ("HOME", "/no/home"),
    ];
    let secrets = project.load(toml, &variables).secrets;
    for secret in ["model-key", "header-value", "account-7", "literal-key", "p@ssword"] {
        assert_eq!(secrets.mask(secret.into()), "[secret]");
    }
    let ordinary = "Ada Lovelace http://login /no/data /no/home";
    assert_eq!(secrets.mask(ordinary.into()), ordinary);
}

#[test]
fn a_fingerprint_changes_with_whatever_is_not_secret() {
    let project = Project::new();
    project.write("a.wasm", "");
    project.write("b.wasm", "");
    let tables = [
        "command = ['a']",
        "command = ['a', 'REGION', 'eu']",
        "command = ['a']\ncwd = 'accounts'",
        "command = ['a']\nenv.REGION = 'eu'",
        "command = ['a']\nenv.REGION = 'us'",
        "command = ['a']\nenv.KEY.env = 'LIVE'",
        "command = ['a']\nenv.KEY.env = 'TEST'",
        "url = 'http://127.0.0.1:1'",
        "url = 'http://127.0.0.1:2'",
        "url = 'http://127.0.0.1:2'\nheaders.Authorization = 'x'",
        "component = 'a.wasm'",
        "component = 'b.wasm'",
        "component = 'b.wasm'\nhosts = ['example.com']",
    ];
    let digests = tables.map(|table| project.load(&source(table, ""), &[]).tools["t"].fingerprint);
    assert_eq!(std::collections::HashSet::from(digests).len(), tables.len());
    // Stored approvals outlive a build.
    assert_eq!(
        digests[7].to_string(),
        "c50a6d0bf3110a69c961a794aec8f8494b7cb7929a4f3612026628195de18d9c"
    );
}
