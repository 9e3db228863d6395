//! [`Host`]: the way in. It starts turns, and says what a turn needs [`Next`].

use std::sync::Arc;

use jiff::Timestamp;
use parking_lot::RwLock;

use super::bots::{Bots, Equipment};
use super::claim::Past;
use super::tree::Parts;
use super::{Claim, Code, Error, own_tools};
use crate::config::Config;
use crate::domain::{Ending, Initiator, RunId, RunStatus, Surface, ThreadId};
use crate::sandbox::{BotComponent, Sandboxes};
use crate::store::{
    Approval, ApprovalStatus, Awaited, Begun, ClientResult, Inputs, Metadata, NewRun, Opening,
    RunRecord, Store,
};
use crate::tools::{self, Catalog};

/// The person at the terminal, and the holder of the server's token.
pub const PERSON: &str = "owner";

const METADATA_VERSION: u32 = 2;

/// What a turn needs in order to go on.
pub enum Next {
    /// This process has it now.
    Drive(Box<Claim>),
    /// Answers to these requests.
    Answer(Vec<Approval>),
    /// The results of these calls, from the client that declared their tools.
    Client(Vec<Awaited>),
    /// Nothing: it is being driven, in this process if `here`.
    Watch { here: bool },
    /// Nothing: it is over.
    Ended(Ending),
}

/// What became of a message.
pub enum Delivery {
    Started(Box<Claim>),
    /// The thread has a run already, for which it waits.
    Queued,
    /// There was none that the thread had not seen.
    NothingNew,
}

impl Delivery {
    /// The turn that it started, if any.
    pub fn claim(self) -> Option<Box<Claim>> {
        if let Self::Started(claim) = self { Some(claim) } else { None }
    }
}

/// Runs the Bots of one configuration.
pub struct Host {
    config: Arc<Config>,
    /// Shared with the hosts of earlier and later configurations.
    latest: Arc<RwLock<Arc<Config>>>,
    store: Store,
    sandboxes: Arc<Sandboxes>,
    bots: Bots,
}

impl Host {
    /// Sets up `sandboxes` sandboxes. Bots, models and servers are loaded when they are first needed.
    pub fn new(config: Config, store: Store, sandboxes: u32) -> Result<Self, Error> {
        let sandboxes = Sandboxes::new(sandboxes, config.cache.clone());
        let sandboxes = Arc::new(sandboxes.map_err(|error| Error::Setup(error.to_string()))?);
        let config = Arc::new(config);
        let (bots, latest) = (
            Bots::new(config.clone(), sandboxes.clone(), None),
            Arc::new(RwLock::new(config.clone())),
        );
        Ok(Self { config, latest, store, sandboxes, bots })
    }

    /// A host for a new configuration, on the same store and sandboxes, and with the MCP servers
    /// that have not changed.
    pub(super) fn successor(&self, config: Config) -> Self {
        let (config, sandboxes) = (Arc::new(config), self.sandboxes.clone());
        let bots = Bots::new(config.clone(), sandboxes.clone(), Some(&self.bots));
        Self { config, latest: self.latest.clone(), store: self.store.clone(), sandboxes, bots }
    }

    /// Makes this host's grants and rules hold for the runs that earlier ones began.
    pub(super) fn take_charge(&self) {
        *self.latest.write() = self.config.clone();
    }

    /// The configuration.
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// The store.
    pub fn store(&self) -> &Store {
        &self.store
    }

    /// Loads a Bot and starts its tool sources, so that its next turn need not.
    pub async fn load(&self, bot: &str) -> Result<(), Error> {
        self.bots.load(bot).await.map(drop)
    }

    /// A Bot's component.
    pub async fn code(&self, bot: &str) -> Result<Arc<Code>, Error> {
        self.bots.code(bot).await
    }

    /// A Bot's tools.
    pub async fn catalog(&self, bot: &str) -> Result<Catalog, Error> {
        self.bots.catalog(bot).await
    }

    /// Starts a turn on the opening's messages and on any that are queued.
    pub async fn send(
        &self,
        bot: &str,
        thread: &ThreadId,
        mut opening: Opening,
    ) -> Result<Delivery, Error> {
        if !thread.can_be_chosen() {
            let rule = "a thread id is up to 128 letters, digits and `-_:.@`, and a subtask takes no messages";
            return Err(Error::Usage(format!("cannot send to `{thread:.140}`: {rule}")));
        }
        let (code, equipment) = self.bots.load(bot).await?;
        opening.surface =
            opening.surface.map(|surface| self.vetted(surface, &equipment.catalog)).transpose()?;
        for message in &mut opening.messages {
            message.parts = message
                .parts
                .drain(..)
                .map(|part| tools::mask(part, &self.config.secrets))
                .collect();
        }
        let run = self.new_run(bot, thread, &code);
        match self.store.begin_turn(run, opening, code.component.bytes.clone()).await? {
            Begun::Started(top, history) => {
                let parts = self.parts(code.component.clone(), equipment);
                Ok(Delivery::Started(Box::new(Claim {
                    parts,
                    top: *top,
                    past: Past::Fresh(history),
                })))
            }
            Begun::Queued => Ok(Delivery::Queued),
            Begun::NothingNew => Ok(Delivery::NothingNew),
            Begun::Foreign { bot } => {
                Err(Error::Usage(format!("thread {thread} belongs to the Bot `{bot}`")))
            }
        }
    }

    /// Gives the parked run on `thread` the client's current surface, and the results of the calls
    /// that it waits for. Returns how many of `results` those were.
    pub async fn hear_from_client(
        &self,
        bot: &str,
        thread: &ThreadId,
        surface: Surface,
        mut results: Vec<ClientResult>,
    ) -> Result<usize, Error> {
        let surface = self.vetted(surface, &self.bots.equipment(bot).await?.catalog)?;
        for ClientResult { outcome, .. } in &mut results {
            outcome.parts = tools::tidy(std::mem::take(&mut outcome.parts), &self.config.secrets);
        }
        Ok(self.store.hear_from_client(thread, surface, results).await?)
    }

    /// Starts the turn that the messages queued on `thread` are waiting for, if it is free.
    pub async fn follow_up(
        &self,
        bot: &str,
        thread: &ThreadId,
    ) -> Result<Option<Box<Claim>>, Error> {
        if !self.store.has_mail(thread) {
            return Ok(None);
        }
        Ok(self.send(bot, thread, Opening::default()).await?.claim())
    }

    fn vetted(&self, mut surface: Surface, catalog: &Catalog) -> Result<Surface, Error> {
        for item in &mut surface.context {
            item.value = self.config.secrets.mask(std::mem::take(&mut item.value));
        }
        own_tools::fault_in(surface.tools.iter(), catalog)
            .map(Error::Usage)
            .map_or(Ok(surface), Err)
    }

    /// Looks at a top run, and takes it over if it can go on and nobody has it.
    pub async fn next(&self, id: &RunId) -> Result<Next, Error> {
        loop {
            let run = self.store.run(id).await?;
            let run = run.ok_or_else(|| Error::Usage(format!("there is no run {id}")))?;
            if let Some(ending) = run.ending {
                return Ok(Next::Ended(ending));
            }
            if run.status == RunStatus::Running {
                return Ok(Next::Watch { here: run.here });
            }
            if let Some(wait) = self.waits_for(&run.new).await? {
                return Ok(wait);
            }
            if let Some(claim) = self.take_over(&run).await? {
                return Ok(Next::Drive(claim));
            }
        }
    }

    /// The answers or results that a parked run is still without.
    pub async fn waits_for(&self, run: &NewRun) -> Result<Option<Next>, Error> {
        let mut pending = self.store.approvals_of(&run.id).await?;
        pending.retain(|request| request.status == ApprovalStatus::Pending);
        if !pending.is_empty() {
            return Ok(Some(Next::Answer(pending)));
        }
        let awaited = self.store.awaited(&run.thread).await?;
        Ok((!awaited.is_empty()).then_some(Next::Client(awaited)))
    }

    /// Ends the tool servers that this host started.
    pub async fn close(&self) {
        self.bots.supplies.close().await;
    }

    /// Everything is loaded before the claim, so that a broken configuration leaves the run as it is.
    async fn take_over(&self, run: &RunRecord) -> Result<Option<Box<Claim>>, Error> {
        let NewRun { id, bot, component, .. } = &run.new;
        let equipment = self.bots.equipment(bot).await?;
        let component = match self.bots.component(bot, *component) {
            Some(loaded) => loaded,
            None => {
                let loaded =
                    self.sandboxes.load_bot(self.store.component(*component).await?.into()).await;
                Arc::new(loaded.map_err(|why| {
                    Error::Setup(format!("run {id} cannot use its component: {why}"))
                })?)
            }
        };
        let Some(mut children) = self.store.claim(id).await? else { return Ok(None) };
        let (top, unknown) = (children.remove(0), self.store.unknown_writes(id).await?);
        let (parts, past) = (self.parts(component, equipment), Past::Resumed { children, unknown });
        Ok(Some(Box::new(Claim { parts, top, past })))
    }

    fn parts(&self, component: Arc<BotComponent>, equipment: Arc<Equipment>) -> Parts {
        let (config, store, sandboxes) =
            (self.config.clone(), self.store.clone(), self.sandboxes.clone());
        Parts { config, latest: self.latest.clone(), store, sandboxes, component, equipment }
    }

    fn new_run(&self, bot: &str, thread: &ThreadId, code: &Code) -> NewRun {
        let (id, config) = (RunId::fresh(), &self.config.bots[bot]);
        NewRun {
            turn: id.clone(),
            id,
            thread: thread.clone(),
            parent: None,
            depth: 0,
            bot: bot.into(),
            person: PERSON.into(),
            initiator: Initiator::Person,
            component: code.component.digest,
            inputs: Inputs {
                instructions: config.instructions.clone(),
                settings: config.settings.clone(),
                step_limit: config.limits.steps,
                messages: 1,
                seed: rand::random(),
                version: code.version.clone(),
                task: None,
                wanted: None,
            },
            surface: Surface::default(),
            routine: None,
            metadata: Metadata {
                metadata_version: METADATA_VERSION,
                bridge_version: env!("CARGO_PKG_VERSION").into(),
                root_session: Some(thread.clone()),
                other: Default::default(),
            },
            created_at: Timestamp::now(),
        }
    }
}
