//! Loads Bots. A Bot is its [`Code`], which a run keeps to the end, and its `Equipment`, which is
//! always what the configuration says now. That depends on its lineage: the Bots from the top
//! run down to it.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use tokio::sync::OnceCell;

use super::Error;
use super::supplies::Supplies;
use crate::config::{BotConfig, Builtin, ComponentSource, Config, closest};
use crate::domain::{Digest, Schema};
use crate::gate;
use crate::models::{Model, Remote, Toolset};
use crate::sandbox::{BotComponent, LoadError, Manifest, Sandboxes, read_component};
use crate::store::Store;
use crate::tools::{Catalog, Listing, Post};

/// A Bot's component, and what it says about itself.
pub struct Code {
    pub component: Arc<BotComponent>,
    pub manifest: Manifest,
    /// `builtin:NAME`, or a digest of the component or remote address. An `always` answer holds for as long as this does.
    pub version: String,
}

/// A Bot's model and granted tools.
pub(super) struct Equipment {
    pub catalog: Catalog,
    pub model: Option<Arc<Model>>,
    pub remote: Option<Arc<Remote>>,
    /// The tools of each `Menu`, encoded for the model.
    pub toolsets: [OnceLock<Toolset>; 4],
}

#[derive(Default)]
struct Loaded {
    code: OnceCell<Arc<Code>>,
    /// By lineage. All have the same model.
    equipment: Mutex<HashMap<Vec<String>, Arc<Equipment>>>,
}

pub(super) struct Bots {
    config: Arc<Config>,
    sandboxes: Arc<Sandboxes>,
    pub supplies: Supplies,
    loaded: HashMap<String, Loaded>,
    store: Store,
    /// The folder of private workspaces is known to be the store's.
    is_vetted: AtomicBool,
}

impl Bots {
    pub fn new(
        config: Arc<Config>,
        store: Store,
        sandboxes: Arc<Sandboxes>,
        before: Option<&Self>,
    ) -> Self {
        let loaded = config.bots.keys().map(|name| (name.clone(), Loaded::default())).collect();
        Self {
            supplies: Supplies::new(
                config.clone(),
                sandboxes.clone(),
                before.map(|bots| &bots.supplies),
            ),
            is_vetted: config.store.postgres.is_none().into(),
            config,
            sandboxes,
            loaded,
            store,
        }
    }

    /// Fails if the last of `lineage` has a private workspace that this machine does not share. With
    /// `claim` its run is about to begin.
    pub async fn vet_workspace(&self, lineage: &[String], claim: bool) -> Result<(), Error> {
        let bot = |name: &String| &self.config.bots[name];
        if !self.is_vetted.load(Relaxed)
            && bot(&lineage[0]).computer.workspace.is_none()
            && lineage.iter().any(|name| bot(name).tools.may_match_prefix("computer_"))
        {
            let is_claimed =
                self.store.vet_workspaces(&self.config.store.workspaces, claim).await?;
            self.is_vetted.fetch_or(is_claimed, Relaxed);
        }
        Ok(())
    }

    /// Loads the last of `lineage`, and checks that it has what its manifest asks for.
    pub async fn load(&self, lineage: &[String]) -> Result<(Arc<Code>, Arc<Equipment>), Error> {
        let name = &lineage[lineage.len() - 1];
        let (equipment, code) = tokio::try_join!(self.equipment(lineage), self.code(name))?;
        let lacks = |what: String| Err(Error::Setup(format!("the Bot `{name}` needs {what}")));
        if let Some(tool) =
            code.manifest.needs_tools.iter().find(|tool| equipment.catalog.get(tool).is_none())
        {
            return lacks(match lineage {
                [.., parent, _] if self.config.bots[name].tools.matches(tool) => {
                    format!(
                        "the tool `{tool}`, which `{parent}` neither holds nor lends (`lend` in `delegates`)"
                    )
                }
                _ => format!("the tool `{tool}`; if you agree, add it to `tools` in [bots.{name}]"),
            });
        }
        if code.manifest.needs_model && equipment.model.is_none() && equipment.remote.is_none() {
            return lacks(format!("a model; set `model` in [bots.{name}]"));
        }
        Ok((code, equipment))
    }

    pub async fn equipment(&self, lineage: &[String]) -> Result<Arc<Equipment>, Error> {
        lineage.iter().try_for_each(|name| self.find(name).map(drop))?;
        self.vet_workspace(lineage, false).await?;
        let name = &lineage[lineage.len() - 1];
        let (bot, loaded) = self.find(name)?;
        let known = loaded.equipment.lock().values().next().cloned();
        let model = match (&known, &bot.model) {
            (Some(known), _) => known.model.clone(),
            (None, None) => None,
            (None, Some(model)) => {
                let made =
                    Model::new(model, &self.config.models[model], self.config.secrets.clone());
                Some(Arc::new(made.map_err(|error| Error::Setup(error.to_string()))?))
            }
        };
        let connect = |remote| Remote::new(remote, self.config.secrets.clone()).map(Arc::new);
        let remote = match &known {
            Some(known) => known.remote.clone(),
            None => bot
                .remote
                .as_ref()
                .map(connect)
                .transpose()
                .map_err(|why| Error::Setup(format!("[bots.{name}]: {why}")))?,
        };
        let listings = self.supplies.list(lineage, bot).await.map_err(Error::Setup)?;
        if let Some(known) =
            loaded.equipment.lock().get(lineage).filter(|known| known.catalog.is_of(&listings))
        {
            return Ok(known.clone());
        }
        let catalog = self.catalog_of(lineage, bot, listings)?;
        let equipment =
            Arc::new(Equipment { catalog, model, remote, toolsets: Default::default() });
        loaded.equipment.lock().insert(lineage.into(), equipment.clone());
        Ok(equipment)
    }

    /// The Bot's tools, without its model, which may lack a key.
    pub async fn catalog(&self, name: &str) -> Result<Catalog, Error> {
        let (bot, lineage) = (self.find(name)?.0, [name.into()]);
        let listings = self.supplies.list(&lineage, bot).await.map_err(Error::Setup)?;
        self.catalog_of(&lineage, bot, listings)
    }

    /// A misspelt `deny` rule would protect nothing, and only the running source can expose it.
    fn catalog_of(
        &self,
        lineage: &[String],
        bot: &BotConfig,
        listings: Vec<Listing>,
    ) -> Result<Catalog, Error> {
        let delegates = bot
            .delegates
            .keys()
            .map(|name| (name.as_str(), self.config.bots[name].description.as_str()));
        let post = Post {
            is_remote: bot.remote.is_some(),
            is_job: lineage.len() > 1,
            delegates: delegates.collect(),
        };
        let holds = |tool: &str| gate::first_holder(&self.config, lineage, tool).is_some();
        let catalog =
            Catalog::new(listings, holds, &post, &self.config.secrets).map_err(Error::Setup)?;
        let is_listed =
            |source: &String| catalog.listings().iter().any(|(supply, _)| supply.name == *source);
        for rule in self.config.rules.iter().chain(&bot.rules) {
            let Some(tool) = rule.tool.literal().filter(|tool| !catalog.knows(tool)) else {
                continue;
            };
            let is_prefix = |source: &&String| {
                tool.strip_prefix(*source).is_some_and(|rest| rest.starts_with('_'))
            };
            let sources: Vec<_> = self.config.tools.keys().filter(is_prefix).collect();
            if !sources.is_empty() && sources.into_iter().all(is_listed) {
                let hint =
                    closest(tool, catalog.known()).map(|near| format!("; did you mean `{near}`?"));
                let (place, hint) = (&rule.place, hint.unwrap_or_default());
                return Err(Error::Setup(format!(
                    "the rule at {place} names `{tool}`, which its source does not have{hint}"
                )));
            }
        }
        Ok(catalog)
    }

    /// The Bot's component, if it is loaded and has this digest.
    pub fn component(&self, name: &str, digest: Digest) -> Option<Arc<BotComponent>> {
        Some(self.loaded.get(name)?.code.get()?.component.clone())
            .filter(|loaded| loaded.digest == digest)
    }

    pub async fn code(&self, name: &str) -> Result<Arc<Code>, Error> {
        let (bot, loaded) = self.find(name)?;
        let load = async || {
            let code = self.compile(bot).await.map_err(|why| {
                Error::Setup(format!("[bots.{name}] cannot use {}: {why}", bot.component))
            })?;
            check_settings(bot, &code.manifest)
                .map_err(|why| Error::Setup(format!("`settings` in [bots.{name}]: {why}")))?;
            Ok(Arc::new(code))
        };
        loaded.code.get_or_try_init(load).await.cloned()
    }

    async fn compile(&self, bot: &BotConfig) -> Result<Code, LoadError> {
        let bytes: Arc<[u8]> = match &bot.component {
            ComponentSource::Builtin(builtin) => builtin_bytes(*builtin).into(),
            ComponentSource::File(file) => read_component(file)?,
        };
        let component = self.sandboxes.load_bot(bytes).await?;
        let manifest = self.sandboxes.describe(&component, bot.limits).await?;
        let version = match &bot.component {
            _ if let Some(remote) = &bot.remote => {
                format!("remote:{}", Digest::of(remote.url.as_str()))
            }
            ComponentSource::Builtin(_) => bot.component.to_string(),
            ComponentSource::File(_) => format!("sha256:{}", component.digest),
        };
        Ok(Code { component: Arc::new(component), manifest, version })
    }

    fn find(&self, name: &str) -> Result<(&BotConfig, &Loaded), Error> {
        self.config.bots.get(name).zip(self.loaded.get(name)).ok_or_else(|| {
            let names: Vec<_> = self.config.bots.keys().map(String::as_str).collect();
            let hint = match closest(name, names.iter().copied()) {
                Some(near) => format!("did you mean `{near}`?"),
                None if names.is_empty() => format!("add [bots.{name}] to bothy.toml"),
                None => format!("the Bots are: {}", names.join(", ")),
            };
            Error::Usage(format!("there is no Bot `{name}`; {hint}"))
        })
    }
}

fn builtin_bytes(builtin: Builtin) -> &'static [u8] {
    match builtin {
        Builtin::Assistant => include_bytes!("../../builtin/assistant.wasm"),
        Builtin::Survey => include_bytes!("../../builtin/survey.wasm"),
    }
}

fn check_settings(bot: &BotConfig, manifest: &Manifest) -> Result<(), String> {
    let Some(schema) = &manifest.settings_schema else {
        let none_given = bot.settings.as_object().is_none_or(serde_json::Map::is_empty);
        return if none_given { Ok(()) } else { Err("the component takes none".into()) };
    };
    let schema =
        Schema::parse(schema).map_err(|why| format!("the component's schema is broken: {why}"))?;
    schema.check(&bot.settings)
}
