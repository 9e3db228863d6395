//! `--model`, `--workspace` and `--mcp`, with no file.

use bothy::config::{Api, Config, ConfigError, Flags};

use super::{Project, env};

fn with_model(model: &str, variables: &[(&str, &str)]) -> Result<Config, ConfigError> {
    let flags = Flags { model: Some(model.into()), ..Flags::default() };
    Config::from_flags(&flags, &Project::new().root, &env(variables))
}

#[test]
fn the_assistant_gets_the_computer_and_every_server() {
    let project = Project::new();
    let flags = Flags {
        model: Some("openrouter/meta/llama".into()),
        workspace: Some("accounts/..".into()),
        mcp: Some("mcp.json".into()),
    };
    let variables = [("OPENROUTER_API_KEY", "router-key")];
    let config = Config::from_flags(&flags, &project.root, &env(&variables)).unwrap();
    let bot = &config.bots["assistant"];
    assert_eq!(bot.tools.patterns(), ["computer_*", "My_Files_v1_2_*", "wiki_*"]);
    assert_eq!(bot.computer.workspace.as_ref(), Some(&project.root));
    let model = &config.models[bot.model.as_ref().unwrap()];
    assert_eq!((model.api, &*model.name), (Api::OpenaiChat, "meta/llama"));
    assert_eq!(config.secrets.mask("router-key".into()), "[secret]");
    for own in [".bothy", "mcp.json", "bothy.toml"] {
        assert!(config.own_paths.contains(&project.root.join(own)), "{own}");
    }
}

#[test]
fn without_a_model_there_is_only_the_store() {
    let project = Project::new();
    let config = Config::from_flags(&Flags::default(), &project.root, &env(&[])).unwrap();
    assert_eq!(config.store.folder, project.root.join(".bothy"));
    assert!(config.bots.is_empty() && config.models.is_empty());
}

#[test]
fn address_variables_mean_what_they_do_to_the_providers_own_clients() {
    for (model, variable, value, url) in [
        ("openai/m", "OPENAI_BASE_URL", "", "https://api.openai.com/v1"),
        ("openai/m", "OPENAI_BASE_URL", "http://a.test/api", "http://a.test/api"),
        ("anthropic/m", "ANTHROPIC_BASE_URL", "http://a.test", "http://a.test/v1"),
        ("anthropic/m", "ANTHROPIC_BASE_URL", "http://a.test/v1", "http://a.test/v1"),
        ("ollama/m", "OLLAMA_HOST", "0.0.0.0", "http://127.0.0.1:11434/v1"),
        ("ollama/m", "OLLAMA_HOST", ":9", "http://127.0.0.1:9/v1"),
        ("ollama/m", "OLLAMA_HOST", "[::1]", "http://[::1]:11434/v1"),
        ("ollama/m", "OLLAMA_HOST", "https://a.test/", "https://a.test/v1"),
    ] {
        let model = &with_model(model, &[(variable, value)]).unwrap().models[0];
        assert_eq!(model.url.as_str(), url);
        assert_eq!(model.key.is_none(), variable == "OLLAMA_HOST");
    }
}

#[test]
fn an_unknown_provider_lists_the_known_ones() {
    for model in ["antropic/m", "gpt-5", "openai/"] {
        let error = with_model(model, &[]).unwrap_err().to_string();
        assert!(error.contains("`openai`, `anthropic`, `ollama`"), "{error}");
    }
}
