//! `[models.NAME]`, read into a [`ModelConfig`].

use super::credentials::is_credential;
use super::error::Result;
use super::field::Field;
use super::loader::Loader;
use super::providers::Provider;
use super::settings::{Text, Usage, settings};
use super::{Api, ModelConfig};

const KEYS: [&str; 9] = [
    "api",
    "url",
    "name",
    "key_env",
    "headers",
    "context_window",
    "max_output_tokens",
    "options",
    "retries",
];

const APIS: [(&str, Api); 3] = [
    ("openai-chat", Api::OpenaiChat),
    ("openai-responses", Api::OpenaiResponses),
    ("anthropic", Api::Anthropic),
];

pub(super) const DEFAULT_RETRIES: u32 = 4;

impl Loader<'_> {
    pub(super) fn model(&mut self, table: Field) -> Result<ModelConfig> {
        table.only(&KEYS)?;
        let api = table.need("api", "\"openai-chat\"")?.choice(&APIS)?;
        let name = table.need("name", "\"the provider's name for the model\"")?.filled()?;
        let headers = self.pairs(table, Usage::Header)?;
        let mut key = table.read("key_env", |field| self.named_variable(field))?;
        let url = match table.get("url") {
            Some(field) => field.url(&self.guard("", Text::literal(field.text()?)))?,
            None => {
                // Only here is the usual key implied, so that it never goes to another server.
                let provider = Provider::of(api);
                if key.is_none() && !headers.iter().any(|header| is_credential(&header.name)) {
                    key = provider.key.map(|variable| self.secret_variable(variable));
                }
                provider.default_url()
            }
        };
        let tokens = |field: Field| field.count(1..=100_000_000);
        Ok(ModelConfig {
            api,
            url,
            name: name.to_owned(),
            key: key.map(|key| self.guard("", key).into_setting()),
            headers: settings(headers),
            context_window: table.read("context_window", tokens)?,
            max_output_tokens: table.read("max_output_tokens", tokens)?,
            options: table.read("options", Field::object)?.unwrap_or_default(),
            retries: table.read("retries", |n| n.count(0..=100))?.unwrap_or(DEFAULT_RETRIES),
        })
    }
}
