//! [`Host`]: the way in. It begins turns and takes over runs, and gives a [`Claim`] on each.

use std::collections::BTreeSet;
use std::sync::Arc;

use parking_lot::RwLock;

use super::bots::{Bots, Equipment};
use super::claim::{Bells, Past};
use super::ledger::Ledgers;
use super::tree::Parts;
use super::{Claim, Code, Error, own_tools};
use crate::config::Config;
use crate::domain::{Initiator, RunId, Sent, Surface, ThreadId};
use crate::sandbox::{BotComponent, Sandboxes};
use crate::store::{Begun, ClientResult, Inputs, Metadata, NewRun, Opening, Store};
use crate::tools::{self, Catalog};

/// The person at the terminal, and the holder of the server's token.
pub const PERSON: &str = "owner";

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
    ledgers: Arc<Ledgers>,
    pub(super) sandboxes: Arc<Sandboxes>,
    pub(super) bots: Bots,
}

impl Host {
    /// Sets up `sandboxes` sandboxes. Bots, models and servers are loaded when they are first needed.
    pub fn new(config: Config, store: Store, sandboxes: u32) -> Result<Self, Error> {
        let sandboxes = Sandboxes::new(sandboxes, config.cache.clone());
        let sandboxes = Arc::new(sandboxes.map_err(|error| Error::Setup(error.to_string()))?);
        let config = Arc::new(config);
        let (bots, latest) = (
            Bots::new(config.clone(), store.clone(), sandboxes.clone(), None),
            Arc::new(RwLock::new(config.clone())),
        );
        Ok(Self { config, latest, store, ledgers: Arc::default(), sandboxes, bots })
    }

    /// A host for a new configuration, on the same store and sandboxes, and with the MCP servers
    /// that have not changed.
    pub(super) fn successor(&self, config: Config) -> Self {
        let (config, sandboxes) = (Arc::new(config), self.sandboxes.clone());
        let bots =
            Bots::new(config.clone(), self.store.clone(), sandboxes.clone(), Some(&self.bots));
        let (latest, store, ledgers) =
            (self.latest.clone(), self.store.clone(), self.ledgers.clone());
        Self { config, latest, store, ledgers, sandboxes, bots }
    }

    /// Makes this host's grants and rules hold for the runs that earlier ones began.
    pub(super) fn take_charge(&self) {
        *self.latest.write() = self.config.clone();
    }

    /// The configuration.
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// The configuration whose grants and rules hold now.
    pub(super) fn latest(&self) -> Arc<Config> {
        self.latest.read().clone()
    }

    /// The store.
    pub fn store(&self) -> &Store {
        &self.store
    }

    /// Loads a Bot and starts its tool sources, so that its next turn need not.
    pub async fn load(&self, bot: &str) -> Result<(), Error> {
        self.bots.load(&[bot.into()]).await.map(drop)
    }

    /// A Bot's component.
    pub async fn code(&self, bot: &str) -> Result<Arc<Code>, Error> {
        self.bots.code(bot).await
    }

    /// A Bot's tools.
    pub async fn catalog(&self, bot: &str) -> Result<Catalog, Error> {
        self.bots.catalog(bot).await
    }

    /// Starts a turn on the opening's messages, and on any that are queued and any mail.
    pub async fn send(
        self: &Arc<Self>,
        bot: &str,
        thread: &ThreadId,
        mut opening: Opening,
    ) -> Result<Delivery, Error> {
        let lineage = [bot.into()];
        let (code, equipment) = self.bots.load(&lineage).await?;
        self.bots.vet_workspace(&lineage, true).await?;
        opening.surface =
            opening.surface.map(|surface| self.vetted(surface, &equipment.catalog)).transpose()?;
        let bells = Bells::new(&self.store, thread);
        let (record, history) = match self.open_turn(bot, thread, &code, opening).await? {
            Begun::Started(record, history) => (*record, history),
            Begun::Queued => return Ok(Delivery::Queued),
            _ => return Ok(Delivery::NothingNew),
        };
        let parts = self.parts(&record.new, code.component.clone(), equipment);

        Ok(Delivery::Started(Box::new(Claim { parts, record, past: Past::Fresh(history), bells })))
    }

    /// Records a turn on `message` for any process to take up. That needs none of the Bot's tools or
    /// keys. Returns false if the thread has a run already, for which the message is queued.
    pub async fn detach(&self, bot: &str, thread: &ThreadId, message: Sent) -> Result<bool, Error> {
        let opening = Opening { messages: vec![message], detached: true, ..Opening::default() };
        let begun = self.open_turn(bot, thread, &*self.bots.code(bot).await?, opening).await?;
        self.store.call_workers().await;
        Ok(matches!(begun, Begun::Detached))
    }

    async fn open_turn(
        &self,
        bot: &str,
        thread: &ThreadId,
        code: &Code,
        mut opening: Opening,
    ) -> Result<Begun, Error> {
        if !thread.can_be_chosen() {
            let rule = "a thread id is up to 128 letters, digits and `-_:.@`, and a subtask or a job takes no messages";
            return Err(Error::Usage(format!("cannot send to `{thread:.140}`: {rule}")));
        }
        for message in &mut opening.messages {
            message.parts = message
                .parts
                .drain(..)
                .map(|part| tools::mask(part, &self.config.secrets))
                .collect();
        }
        let (run, bytes) = (self.new_run(bot, thread, code), code.component.bytes.clone());
        match self.store.begin_turn(run, opening, bytes, self.config.budget).await? {
            Begun::Foreign { bot } => {
                Err(Error::Usage(format!("thread {thread} belongs to the Bot `{bot}`")))
            }
            begun => Ok(begun),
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
        let surface = self.vetted(surface, &self.bots.equipment(&[bot.into()]).await?.catalog)?;
        for ClientResult { outcome, .. } in &mut results {
            outcome.parts = tools::tidy(std::mem::take(&mut outcome.parts), &self.config.secrets);
        }
        Ok(self.store.hear_from_client(thread, surface, results).await?)
    }

    fn vetted(&self, mut surface: Surface, catalog: &Catalog) -> Result<Surface, Error> {
        for item in &mut surface.context {
            item.value = self.config.secrets.mask(std::mem::take(&mut item.value));
        }
        own_tools::fault_in(surface.tools.iter(), catalog)
            .map(Error::Usage)
            .map_or(Ok(surface), Err)
    }

    /// Ends the tool servers that this host started.
    pub async fn close(&self) {
        self.bots.supplies.close().await;
    }

    /// Takes over a run if it can go on and nobody has it. Everything is loaded before the claim, so
    /// that a broken configuration leaves the run as it is.
    pub(super) async fn take_over(
        self: &Arc<Self>,
        id: &RunId,
    ) -> Result<Option<Box<Claim>>, Error> {
        let Some(run) = self.store.run(id).await?.map(|run| run.new) else { return Ok(None) };
        let NewRun { bot, component, .. } = &run;
        let equipment = self.bots.equipment(run.lineage()).await?;
        self.bots.vet_workspace(run.lineage(), true).await?;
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
        let (parts, bells) =
            (self.parts(&run, component, equipment), Bells::new(&self.store, &run.thread));
        let family = self.store.claim(&run, self.config.budget).await?;
        Ok(family.map(|mut children| {
            let record = children.remove(0);
            Box::new(Claim { parts, record, past: Past::Resumed(children), bells })
        }))
    }

    /// Learns what other processes have spent on `turns`.
    pub(super) async fn catch_up(&self, turns: &BTreeSet<RunId>) -> Result<(), Error> {
        for turn in turns {
            self.ledgers.of(turn).catch_up(&self.store).await?;
        }
        Ok(())
    }

    pub(super) fn parts(
        self: &Arc<Self>,
        run: &NewRun,
        component: Arc<BotComponent>,
        equipment: Arc<Equipment>,
    ) -> Parts {
        Parts { host: self.clone(), component, equipment, ledger: self.ledgers.of(&run.turn) }
    }

    /// A top run of `bot`.
    pub(super) fn new_run(&self, bot: &str, thread: &ThreadId, code: &Code) -> NewRun {
        let (id, config) = (RunId::fresh(), &self.config.bots[bot]);
        NewRun {
            turn: id.clone(),
            id,
            thread: thread.clone(),
            parent: None,
            job: None,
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
                ancestry: vec![bot.into()],
                versions: vec![code.version.clone()],
                task: None,
                wanted: None,
            },
            surface: Surface::default(),
            routine: None,
            metadata: Metadata::new(thread, None),
            created_at: self.store.now(),
        }
    }
}
