//! The tools of one Bot. A [`Catalog`] names the tools of its [`Supply`]s and keeps those that are
//! granted, each as a [`Tool`].

use std::sync::{Arc, OnceLock};

use indexmap::IndexMap;
use serde_json::{Map, Value};

use super::{JobTool, Listed, Post, Source, host_tools};
use crate::config::Globs;
use crate::domain::{Digest, Schema, Secrets, ToolSpec, full_name};

/// A source, and what the operator says about its tools.
pub struct Supply {
    pub name: String,
    pub source: Arc<dyn Source>,
    pub read: Globs,
    /// Writes of which some calls are reads.
    pub partly_read: Globs,
    pub concurrent: Globs,
    pub idempotent: Globs,
    pub trust_hints: bool,
    /// Changes when the source comes to mean something else.
    pub fingerprint: Digest,
}

/// A supply and the tools that it listed.
pub type Listing = (Arc<Supply>, Arc<[Listed]>);

/// What runs a tool.
pub enum Runner {
    Source {
        supply: Arc<Supply>,
        own_name: String,
    },
    /// The host starts a subtask.
    Subtask,
    /// The host acts on jobs or mail.
    Job(JobTool),
    /// The host stores a check-in's suggestion.
    Suggestion,
    /// The person answers a remote agent's interrupt.
    Interrupt,
}

/// Which of a Bot's tools a run is offered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Menu {
    /// The granted tools, and those for children and mail.
    Full,
    /// The granted tools, and those for mail.
    AtDepthLimit,
    /// The granted tools alone.
    Leaf,
    /// The granted reads and `suggest_task`.
    CheckIn,
}

impl Menu {
    /// Whether `tool` is on it.
    pub fn has(self, tool: &Tool) -> bool {
        match &tool.runner {
            Runner::Source { supply, own_name } => {
                self != Self::CheckIn || tool.read || supply.partly_read.matches(own_name)
            }
            Runner::Job(JobTool::Send | JobTool::Inbox | JobTool::Wait) => {
                matches!(self, Self::Full | Self::AtDepthLimit)
            }
            Runner::Subtask | Runner::Job(_) => self == Self::Full,
            Runner::Suggestion => self == Self::CheckIn,
            Runner::Interrupt => false,
        }
    }
}

/// A granted tool.
pub struct Tool {
    /// Under its full name.
    pub spec: ToolSpec,
    pub runner: Runner,
    /// Every call is a read.
    pub read: bool,
    pub concurrent: bool,
    /// A call that a crash cut off may be made again.
    pub idempotent: bool,
    /// Compiled on first use, since a turn calls few of the tools on offer.
    pub(super) schema: OnceLock<Result<Schema, String>>,
}

impl Tool {
    /// The schema of its arguments.
    pub fn schema(&self) -> Result<&Schema, &str> {
        self.schema
            .get_or_init(|| Schema::new(self.spec.schema.clone()))
            .as_ref()
            .map_err(String::as_str)
    }

    /// Whether this call may change something outside the host.
    pub fn is_write(&self, args: &Map<String, Value>) -> bool {
        match &self.runner {
            Runner::Source { supply, own_name } => {
                !self.read && !supply.source.is_read(own_name, args)
            }
            _ => false,
        }
    }

    /// Changes with the tool's source, description or schema, and so voids a yes.
    pub fn fingerprint(&self) -> String {
        let Runner::Source { supply, own_name } = &self.runner else { return "host".into() };
        let mut schema = self.spec.schema.clone();
        schema.sort_all_objects();
        let (source, schema) = (supply.fingerprint.to_string(), schema.to_string());
        Digest::of_fields([&source, own_name, &self.spec.description, &schema]).to_string()
    }
}

/// The granted tools of a Bot, and the host's own.
pub struct Catalog {
    tools: IndexMap<String, Tool>,
    /// Where each name comes from, granted or not.
    origins: IndexMap<String, String>,
    listings: Vec<Listing>,
    is_of_job: bool,
}

impl Catalog {
    /// Keeps the tools that it `holds`. Two tools of one name are an error.
    pub fn new(
        listings: Vec<Listing>,
        holds: impl Fn(&str) -> bool,
        post: &Post,
        secrets: &Secrets,
    ) -> Result<Self, String> {
        let mut tools = IndexMap::new();
        let own = host_tools::all(post);
        let origin = |tool: &Tool| (tool.spec.name.clone(), "Bothy's own tool".to_owned());
        let mut origins: IndexMap<_, _> = own.iter().map(origin).collect();
        for (supply, listed) in &listings {
            for listed in listed.iter() {
                let name = full_name(&supply.name, &listed.spec.name);
                let origin = format!("`{}` of [tools.{}]", listed.spec.name, supply.name);
                if let Some(other) = origins.insert(name.clone(), origin.clone()) {
                    return Err(format!("{origin} and {other} would both be named `{name}`"));
                }
                if holds(&name) {
                    tools.insert(name.clone(), granted(name, supply, listed, secrets));
                }
            }
        }
        tools.extend(own.into_iter().map(|tool| (tool.spec.name.clone(), tool)));
        Ok(Self { tools, origins, listings, is_of_job: post.is_job })
    }

    /// Whether it was made from these very listings.
    pub fn is_of(&self, listings: &[Listing]) -> bool {
        self.listings.iter().zip(listings).all(|(old, new)| Arc::ptr_eq(&old.1, &new.1))
    }

    /// Whether it is a job's.
    pub fn is_of_job(&self) -> bool {
        self.is_of_job
    }

    /// The tool with this full name.
    pub fn get(&self, name: &str) -> Option<&Tool> {
        self.tools.get(name)
    }

    /// The tools that a run is offered.
    pub fn offered(&self, menu: Menu) -> impl Iterator<Item = &Tool> {
        self.tools.values().filter(move |tool| menu.has(tool))
    }

    /// Whether a source has a tool of this full name, granted or not.
    pub fn knows(&self, name: &str) -> bool {
        self.origins.contains_key(name)
    }

    /// The full name of every tool that the sources have.
    pub fn known(&self) -> impl Iterator<Item = &str> {
        self.origins.keys().map(String::as_str)
    }

    /// What the sources listed, granted or not.
    pub fn listings(&self) -> &[Listing] {
        &self.listings
    }
}

fn granted(name: String, supply: &Arc<Supply>, listed: &Listed, secrets: &Secrets) -> Tool {
    let own_name = listed.spec.name.clone();
    // A server may put its own settings in a description or a default.
    let description = secrets.mask(listed.spec.description.clone());
    let schema = serde_json::from_str(&secrets.mask(listed.spec.schema.to_string()));
    Tool {
        spec: ToolSpec { name, description, schema: schema.unwrap_or_default() },
        read: supply.read.matches(&own_name) || supply.trust_hints && listed.read_hint,
        concurrent: supply.concurrent.matches(&own_name),
        idempotent: supply.idempotent.matches(&own_name)
            || supply.trust_hints && listed.idempotent_hint,
        runner: Runner::Source { supply: supply.clone(), own_name },
        schema: OnceLock::new(),
    }
}
