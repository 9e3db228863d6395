//! The `runs` table: what a run starts from ([`NewRun`]) and what is known of it ([`RunRecord`]).

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use rusqlite::params;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::columns::{Json, Time};
use super::db::{self, Db, Params, Row};
use super::{Page, Paging, Pen, Result, Store};
use crate::domain::{Digest, Ending, Initiator, RunId, RunStatus, Surface, ThreadId, Usage, Who};

pub(super) const VERSION: &str = env!("CARGO_PKG_VERSION");
/// Selects the newest run on a thread.
pub(super) const LAST: &str = "thread = ? ORDER BY start DESC LIMIT 1";

/// What is fixed when a run starts.
#[derive(Clone, Debug)]
pub struct NewRun {
    pub id: RunId,
    pub thread: ThreadId,
    /// The root turn that caused it, and on whose caps it draws.
    pub turn: RunId,
    pub parent: Option<RunId>,
    /// Its name, if it is a run of a job.
    pub job: Option<String>,
    pub depth: u32,
    pub bot: String,
    pub person: String,
    pub initiator: Initiator,
    pub component: Digest,
    pub inputs: Inputs,
    /// Unlike the rest, the client and the Bot can change this later.
    pub surface: Surface,
    /// The routine that started it.
    pub routine: Option<String>,
    pub metadata: Metadata,
    pub created_at: Timestamp,
}

/// What a replay must find as it was, whatever the configuration says by then.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Inputs {
    pub instructions: String,
    pub settings: Value,
    pub step_limit: u32,
    /// How many messages the input is. Those that were queued start one turn together.
    pub messages: u32,
    /// Seeds the guest's randomness.
    pub seed: [u64; 4],
    /// The Bots from the top run down to this one.
    pub ancestry: Vec<String>,
    /// The component of each, as an `always` answer names it.
    pub versions: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub task: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub wanted: Option<String>,
}

/// A run's ancestry and origin, for listings.
#[derive(Clone, Debug, Default, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    pub metadata_version: u32,
    pub bridge_version: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub root_session: Option<ThreadId>,
    /// The job that started it. A root's own children have none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent_job: Option<String>,
    /// Fields that another version wrote.
    #[serde(flatten)]
    #[schema(ignore)]
    pub other: Map<String, Value>,
}

impl Metadata {
    /// What this host writes for a run on `thread`.
    pub fn new(thread: &ThreadId, parent_job: Option<String>) -> Self {
        Self {
            metadata_version: 2,
            bridge_version: VERSION.into(),
            root_session: Some(thread.root()),
            parent_job,
            other: Map::new(),
        }
    }
}

/// A run as the store has it.
#[derive(Clone, Debug)]
pub struct RunRecord {
    pub new: NewRun,
    /// The position of its input in the thread.
    pub start: u32,
    pub status: RunStatus,
    /// The lease under which some process has it, or had it until it died.
    pub owner: Option<Arc<str>>,
    /// That process is this one.
    pub here: bool,
    pub stop_requested: bool,
    /// The time charged to its limit, as of its last step.
    pub elapsed: Duration,
    /// The time that its replays have taken, as of its last wait.
    pub replayed: Duration,
    /// Tool calls so far.
    pub steps: u32,
    pub usage: Usage,
    pub ended_at: Option<Timestamp>,
    pub ending: Option<Ending>,
    /// What the component printed.
    pub log: String,
}

impl NewRun {
    /// Whether it is a subtask.
    pub fn is_subtask(&self) -> bool {
        self.parent.is_some() && self.job.is_none()
    }

    /// The Bots from the top run down to the one whose tools it has: for a subtask, its parent's.
    pub fn lineage(&self) -> &[String] {
        let ancestry = &self.inputs.ancestry;
        &ancestry[..ancestry.len() - usize::from(self.is_subtask())]
    }

    /// What a view needs to know of it.
    pub fn who(&self) -> Who {
        let Inputs { ancestry, task, .. } = &self.inputs;
        Who {
            thread: self.thread.clone(),
            ancestry: ancestry.clone(),
            job: self.job.clone(),
            task: task.clone().unwrap_or_default(),
        }
    }

    /// The record of this run at the moment that it starts.
    pub(super) fn starting_at(self, db: &Db, start: u32) -> RunRecord {
        RunRecord {
            new: self,
            start,
            status: RunStatus::Running,
            owner: Some(db.me()),
            here: true,
            stop_requested: false,
            elapsed: Duration::ZERO,
            replayed: Duration::ZERO,
            steps: 0,
            usage: Usage::default(),
            ended_at: None,
            ending: None,
            log: String::new(),
        }
    }

    pub(super) fn insert(
        &self,
        db: &Db,
        start: u32,
        owner: Option<Arc<str>>,
        reports: Option<&str>,
    ) -> db::Result<()> {
        const INSERT: &str = "INSERT INTO runs (id, thread, turn, parent, depth, bot, person, initiator,
                component, start, inputs, metadata, lease, created_at, surface, routine, root, job, reports)
            VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)";
        let Self { id, thread, turn, parent, depth, bot, person, initiator, component, .. } = self;
        let (inputs, metadata) = (Json(&self.inputs), Json(&self.metadata));
        let at = self.created_at.as_millisecond();
        let row = params![
            id,
            thread,
            turn,
            parent,
            depth,
            bot,
            person,
            initiator,
            component,
            start,
            inputs,
            metadata,
            owner,
            at,
            Json(&self.surface),
            self.routine,
            thread.root(),
            self.job,
            reports
        ];
        db.run(INSERT, row)
    }
}

impl Store {
    /// The run with this id.
    pub async fn run(&self, id: &RunId) -> Result<Option<RunRecord>> {
        Ok(self.runs_where("id = ?", [id.clone()]).await?.pop())
    }

    /// The newest run on `thread`.
    pub async fn last_run(&self, thread: &ThreadId) -> Result<Option<RunRecord>> {
        Ok(self.runs_where(LAST, [thread.clone()]).await?.pop())
    }

    /// The newest top run of `bot` for `person`.
    pub async fn last_turn(&self, bot: &str, person: &str) -> Result<Option<RunRecord>> {
        const NEWEST: &str = "parent IS NULL AND bot = ? AND person = ? AND created_at > 0 ORDER BY created_at DESC LIMIT 1";
        Ok(self.runs_where(NEWEST, [bot.to_owned(), person.to_owned()]).await?.pop())
    }

    /// The runs on `thread`, oldest first.
    pub async fn runs_on(&self, thread: &ThreadId) -> Result<Vec<RunRecord>> {
        self.runs_where("thread = ? ORDER BY start", [thread.clone()]).await
    }

    /// A root turn and all that it caused, parents first.
    pub async fn runs_of(&self, turn: &RunId) -> Result<Vec<RunRecord>> {
        self.runs_where("turn = ? ORDER BY rowid", [turn.clone()]).await
    }

    /// Whether a routine's turn on `root`, or anything that it caused, has yet to end.
    pub async fn is_routine_underway(&self, root: &ThreadId) -> Result<bool> {
        const UNDERWAY: &str =
            "root = ? AND ended_at IS NULL AND initiator IN ('routine', 'check-in') LIMIT 1";
        Ok(!self.runs_where(UNDERWAY, [root.clone()]).await?.is_empty())
    }

    /// The trees of the newest `turns` top runs, and of as many that have yet to end, oldest first.
    pub async fn recent_trees(&self, turns: u32) -> Result<Vec<RunRecord>> {
        const RECENT: &str = "turn IN (
                SELECT turn FROM (SELECT turn FROM runs
                    WHERE parent IS NULL AND created_at > 0 ORDER BY created_at DESC LIMIT ?1) AS newest
                UNION SELECT turn FROM (SELECT turn FROM runs INDEXED BY unfinished_turns
                    WHERE ended_at IS NULL AND parent IS NULL AND created_at > 0
                    ORDER BY created_at DESC LIMIT ?1) AS tops
                UNION SELECT turn FROM (SELECT turn FROM runs INDEXED BY unfinished_jobs
                    WHERE ended_at IS NULL AND job IS NOT NULL AND created_at > 0
                    ORDER BY created_at DESC LIMIT ?1) AS jobs)
            ORDER BY turn, rowid";
        self.runs_where(RECENT, [turns]).await
    }

    /// Runs of every depth, newest first: those on the root session `thread`, or else all.
    pub async fn runs_page(
        &self,
        thread: Option<ThreadId>,
        paging: Paging,
    ) -> Result<Page<RunRecord>> {
        self.read(move |db| {
            const ALL: &str = "rowid < ? ORDER BY rowid DESC LIMIT ?";
            const OF_THREAD: &str =
                "coalesce(rowid, 0) < ? AND turn IN (SELECT id FROM runs WHERE thread = ?)
                ORDER BY rowid DESC LIMIT ?";
            let (before, limit) = (paging.before(), paging.probe());
            Ok(paging.cut(match thread {
                Some(thread) => numbered(db, OF_THREAD, params![before, thread, limit]),
                None => numbered(db, ALL, params![before, limit]),
            }?))
        })
        .await
    }

    pub(super) async fn runs_where(
        &self,
        condition: &'static str,
        params: impl Params + Clone + Send + 'static,
    ) -> Result<Vec<RunRecord>> {
        self.read(move |db| select(db, condition, params)).await
    }
}

impl Pen {
    /// Stores a run's surface after the Bot has changed it.
    pub fn set_surface(&self, run: &RunId, surface: Surface) -> Result<()> {
        let run = run.clone();
        self.soon(move |db| {
            db.run("UPDATE runs SET surface = ? WHERE id = ?", params![Json(surface), run])
        })
    }
}

pub(super) fn select(db: &Db, condition: &str, params: impl Params) -> db::Result<Vec<RunRecord>> {
    Ok(numbered(db, condition, params)?.into_iter().map(|(_, run)| run).collect())
}

fn numbered(db: &Db, condition: &str, params: impl Params) -> db::Result<Vec<(i64, RunRecord)>> {
    let select = format!("SELECT rowid AS number, * FROM runs WHERE {condition}");
    let mut runs = db.all(&select, params, |row| Ok((row.get(0)?, read(row)?)))?;
    for (_, run) in &mut runs {
        let Some(owner) = &run.owner else { continue };
        run.here = db.is_me(owner);
        if !db.is_alive(owner)? {
            run.status = RunStatus::Interrupted;
        }
    }
    Ok(runs)
}

pub(super) fn is_stopped(db: &Db, run: &RunId) -> db::Result<bool> {
    Ok(db.value("SELECT stop FROM runs WHERE id = ?", [run])?.unwrap_or(true))
}

fn read(row: &Row) -> db::Result<RunRecord> {
    let count = |column| row.get::<i64>(column).map(i64::unsigned_abs);
    let ending: Option<Ending> = row.get::<Option<Json<_>>>("ending")?.map(|json| json.0);
    let owner: Option<Arc<str>> = row.get("lease")?;
    let status = match (&ending, &owner) {
        (Some(ending), _) => ending.status(),
        (None, None) if row.get::<Option<u32>>("ticket")?.is_some() => RunStatus::Queued,
        (None, None) => RunStatus::Waiting,
        (None, Some(_)) => RunStatus::Running,
    };
    Ok(RunRecord {
        new: NewRun {
            id: row.get("id")?,
            thread: row.get("thread")?,
            turn: row.get("turn")?,
            parent: row.get("parent")?,
            job: row.get("job")?,
            depth: row.get("depth")?,
            bot: row.get("bot")?,
            person: row.get("person")?,
            initiator: row.get("initiator")?,
            component: row.get("component")?,
            inputs: row.get::<Json<_>>("inputs")?.0,
            surface: row.get::<Json<_>>("surface")?.0,
            routine: row.get("routine")?,
            metadata: row.get::<Json<_>>("metadata")?.0,
            created_at: row.get::<Time>("created_at")?.0,
        },
        start: row.get("start")?,
        status,
        owner,
        here: false,
        stop_requested: row.get("stop")?,
        elapsed: Duration::from_millis(count("elapsed")?),
        replayed: Duration::from_millis(count("replayed")?),
        steps: row.get("steps")?,
        usage: Usage {
            input_tokens: count("input_tokens")?,
            cached_tokens: count("cached_tokens")?,
            output_tokens: count("output_tokens")?,
        },
        ended_at: row.get::<Option<Time>>("ended_at")?.map(|time| time.0),
        ending,
        log: row.get::<Option<String>>("log")?.unwrap_or_default(),
    })
}
