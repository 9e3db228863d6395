//! [`Provider`]: the model servers that `--model PROVIDER/NAME` knows.

use url::Url;

use super::Api::{self, Anthropic, OpenaiChat, OpenaiResponses};
use super::ModelConfig;
use super::error::{ConfigError, Result, closest, either};
use super::loader::Loader;
use super::models::DEFAULT_RETRIES;
use super::settings::{Text, http_url};

/// A model server's usual address and key variable.
pub(super) struct Provider {
    name: &'static str,
    api: Api,
    url: &'static str,
    pub key: Option<&'static str>,
    /// The variable that its own clients take another address from.
    address: Option<&'static str>,
}

const OPENAI: Provider = Provider {
    api: OpenaiResponses,
    address: Some("OPENAI_BASE_URL"),
    ..chat("openai", "https://api.openai.com/v1", "OPENAI_API_KEY")
};
const ANTHROPIC: Provider = Provider {
    api: Anthropic,
    address: Some("ANTHROPIC_BASE_URL"),
    ..chat("anthropic", "https://api.anthropic.com/v1", "ANTHROPIC_API_KEY")
};
const OLLAMA: Provider = Provider {
    name: "ollama",
    api: OpenaiChat,
    url: "http://127.0.0.1:11434/v1",
    key: None,
    address: Some("OLLAMA_HOST"),
};

const PROVIDERS: &[Provider] = &[
    OPENAI,
    ANTHROPIC,
    OLLAMA,
    chat("gemini", "https://generativelanguage.googleapis.com/v1beta/openai", "GEMINI_API_KEY"),
    chat("openrouter", "https://openrouter.ai/api/v1", "OPENROUTER_API_KEY"),
    chat("mistral", "https://api.mistral.ai/v1", "MISTRAL_API_KEY"),
    chat("groq", "https://api.groq.com/openai/v1", "GROQ_API_KEY"),
    chat("deepseek", "https://api.deepseek.com/v1", "DEEPSEEK_API_KEY"),
    chat("xai", "https://api.x.ai/v1", "XAI_API_KEY"),
    chat("together", "https://api.together.xyz/v1", "TOGETHER_API_KEY"),
    chat("fireworks", "https://api.fireworks.ai/inference/v1", "FIREWORKS_API_KEY"),
    chat("cerebras", "https://api.cerebras.ai/v1", "CEREBRAS_API_KEY"),
];

const fn chat(name: &'static str, url: &'static str, key: &'static str) -> Provider {
    Provider { name, api: OpenaiChat, url, key: Some(key), address: None }
}

impl Provider {
    /// The provider that `api` comes from.
    pub fn of(api: Api) -> &'static Self {
        if api == Anthropic { &ANTHROPIC } else { &OPENAI }
    }

    pub fn default_url(&self) -> Url {
        Url::parse(self.url).expect("the providers' addresses are valid")
    }

    /// The base address for the value of its `address` variable, read as its own clients read it.
    fn url_from(&self, value: &str) -> std::result::Result<Url, String> {
        let mut url = if self.name == OLLAMA.name { ollama_url(value)? } else { http_url(value)? };
        let path = url.path().trim_end_matches('/');
        // Only OpenAI's variable includes the version.
        if self.name != OPENAI.name && !path.ends_with("/v1") {
            url.set_path(&format!("{path}/v1"));
        }
        Ok(url)
    }
}

/// `OLLAMA_HOST` is also the server's listening address, so it may lack a scheme, host or port.
fn ollama_url(value: &str) -> std::result::Result<Url, String> {
    if value.contains("://") {
        return http_url(&value.replace("://0.0.0.0", "://127.0.0.1"));
    }
    let (address, path) = value.split_once('/').unwrap_or((value, ""));
    let (host, port) = match address.rsplit_once(':') {
        Some((host, port)) if !port.ends_with(']') => (host, port),
        _ => (address, "11434"),
    };
    let host = if matches!(host, "" | "0.0.0.0" | "[::]") { "127.0.0.1" } else { host };
    http_url(&format!("http://{host}:{port}/{path}"))
}

impl Loader<'_> {
    /// The model that `--model` names.
    pub(super) fn provider_model(&mut self, flag: &str) -> Result<ModelConfig> {
        let names: Vec<_> = PROVIDERS.iter().map(|provider| provider.name).collect();
        let known = format!("PROVIDER is {}", either(&names));
        let Some((provider, name)) = flag.split_once('/').filter(|(_, name)| !name.is_empty())
        else {
            let message = format!("`--model` takes PROVIDER/NAME, not `{flag}`");
            return Err(ConfigError::new(message).help(known));
        };
        let found = PROVIDERS.iter().find(|known| known.name.eq_ignore_ascii_case(provider));
        let provider = found.ok_or_else(|| {
            let meant = closest(provider, names).map(|meant| format!("did you mean `{meant}`? "));
            ConfigError::new(format!("unknown provider `{provider}`"))
                .help(meant.unwrap_or_default() + &known)
        })?;
        let url = match provider.address.and_then(|name| Some((name, self.variable(name)?))) {
            Some((variable, value)) => provider
                .url_from(&self.guard("", Text::literal(value.trim())).value)
                .map_err(|why| ConfigError::new(format!("{variable} is not a valid URL: {why}")))?,
            None => provider.default_url(),
        };
        let key = provider.key.map(|variable| self.guard("", self.secret_variable(variable)));
        Ok(ModelConfig {
            api: provider.api,
            url,
            name: name.to_owned(),
            key: key.map(Text::into_setting),
            headers: <_>::default(),
            context_window: None,
            max_output_tokens: None,
            options: <_>::default(),
            retries: DEFAULT_RETRIES,
        })
    }
}
