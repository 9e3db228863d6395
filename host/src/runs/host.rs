//! [`Host`]: the way in. It starts turns, and says what a turn needs [`Next`].

use std::sync::Arc;

use jiff::Timestamp;

use super::bots::{Bots, Equipment};
use super::tree::Parts;
use super::{Claim, Code, Error};
use crate::config::Config;
use crate::domain::{Ending, Initiator, Part, RunId, RunStatus, ThreadId};
use crate::sandbox::{BotComponent, Sandboxes};
use crate::store::{Approval, ApprovalStatus, Begun, Inputs, Metadata, NewRun, RunRecord, Store};
use crate::tools::{self, Catalog};

/// The person at the terminal.
pub const PERSON: &str = "owner";

/// Enough for a turn and the largest budget of children.
const SANDBOXES: u32 = 40;
const METADATA_VERSION: u32 = 2;

/// What a turn needs in order to go on.
pub enum Next {
    /// This process has it now.
    Drive(Box<Claim>),
    /// Answers to these requests.
    Answer(Vec<Approval>),
    /// Nothing from this process: another one has it.
    Watch,
    /// Nothing: it is over.
    Ended(Ending),
}

/// Runs the Bots of one configuration.
pub struct Host {
    config: Arc<Config>,
    store: Store,
    sandboxes: Arc<Sandboxes>,
    bots: Bots,
}

impl Host {
    /// Sets up the sandbox. Bots, models and servers are loaded when they are first needed.
    pub fn new(config: Config, store: Store) -> Result<Self, Error> {
        let sandboxes = Sandboxes::new(SANDBOXES, config.cache.clone());
        let sandboxes = Arc::new(sandboxes.map_err(|error| Error::Setup(error.to_string()))?);
        let config = Arc::new(config);
        Ok(Self { bots: Bots::new(config.clone(), sandboxes.clone()), config, store, sandboxes })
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

    /// Starts a turn on `message` and on any that are queued. Returns `None` if there is nothing to
    /// start, or if the thread has a run already, for which `message` is then queued.
    pub async fn send(
        &self,
        bot: &str,
        thread: &ThreadId,
        message: Option<Vec<Part>>,
    ) -> Result<Option<Box<Claim>>, Error> {
        if !thread.can_be_chosen() {
            let rule = "a thread id is up to 128 letters, digits, `-` and `_`";
            return Err(Error::Usage(format!(
                "cannot send to `{thread}`: {rule}, and a subtask takes no messages"
            )));
        }
        let (code, equipment) = self.bots.load(bot).await?;
        let mask = |part| tools::mask(part, &self.config.secrets);
        let message = message.map(|parts| parts.into_iter().map(mask).collect());
        let (changes, run) = (self.store.changes(), self.new_run(bot, thread, &code));
        match self.store.begin_turn(run, message, code.component.bytes.clone()).await? {
            Begun::Started(run) => {
                let parts = self.parts(code.component.clone(), equipment);
                Ok(Some(Claim::new(parts, changes, *run, Vec::new(), Vec::new())))
            }
            Begun::Queued => Ok(None),
            Begun::Foreign { bot } => {
                Err(Error::Usage(format!("thread {thread} belongs to the Bot `{bot}`")))
            }
        }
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
                return Ok(Next::Watch);
            }
            let mut pending = self.store.approvals_of(id).await?;
            pending.retain(|request| request.status == ApprovalStatus::Pending);
            if !pending.is_empty() {
                return Ok(Next::Answer(pending));
            }
            if let Some(claim) = self.take_over(&run).await? {
                return Ok(Next::Drive(claim));
            }
        }
    }

    /// Ends the tool servers that this host started.
    pub async fn close(&self) {
        self.bots.supplies.close().await;
    }

    /// Everything is loaded before the claim, so that a broken configuration leaves the run as it is.
    async fn take_over(&self, run: &RunRecord) -> Result<Option<Box<Claim>>, Error> {
        let NewRun { id, bot, component, .. } = &run.new;
        let equipment = self.bots.equipment(bot).await?;
        let component =
            self.sandboxes.load_bot(self.store.component(*component).await?.into()).await;
        let component = component
            .map_err(|why| Error::Setup(format!("run {id} cannot use its component: {why}")))?;
        let changes = self.store.changes();
        let Some(mut tree) = self.store.claim(id).await? else { return Ok(None) };
        let (top, unknown) = (tree.remove(0), self.store.unknown_writes(id).await?);
        Ok(Some(Claim::new(
            self.parts(Arc::new(component), equipment),
            changes,
            top,
            tree,
            unknown,
        )))
    }

    fn parts(&self, component: Arc<BotComponent>, equipment: Arc<Equipment>) -> Parts {
        let (config, store, sandboxes) =
            (self.config.clone(), self.store.clone(), self.sandboxes.clone());
        Parts { config, store, sandboxes, component, equipment }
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
