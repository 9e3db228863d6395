//! The `approvals` table. An [`Approval`] is a [`Request`] and what became of it; of all the ways
//! out of `pending`, the first wins.

use std::fmt;

use jiff::Timestamp;
use rusqlite::params;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use super::bells::{self, Topic};
use super::columns::{Json, Time};
use super::db::{self, Db, Params};
use super::{AllowanceKey, Page, Paging, Pen, Result, Store, waits};
use crate::domain::{ApprovalId, RunId, ThreadId};

/// Here and in other queries, a needless `coalesce` or `+ 0` keeps the planner off that column's index.
const WITH_PERSON: &str =
    "root = ? AND holder IS NULL AND status = 'pending' AND coalesce(expires_at, 0) > ?";

/// What the person is shown. It never changes, and `args` are what runs after a yes.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Request {
    #[serde(flatten)]
    pub key: AllowanceKey,
    pub args: Value,
    /// The rule that asks.
    pub rule: String,
    pub always_offered: bool,
    pub thread_id: ThreadId,
    /// The Bots from the top run down to the one that asks.
    pub ancestry: Vec<String>,
    /// The Bot of the top run.
    #[serde(default)]
    pub owner: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub root_session: Option<ThreadId>,
    /// The job that asks.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub job: Option<String>,
    /// The job that started that one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent_job: Option<String>,
    /// Whether the call is a write.
    #[serde(default)]
    pub write: bool,
    pub created_at: Timestamp,
}

/// Where a request stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum ApprovalStatus {
    Pending,
    Allowed,
    Denied,
    Expired,
    /// Its run ended.
    Cancelled,
    /// A subtask's, which nobody was ever shown.
    Withdrawn,
}

impl fmt::Display for ApprovalStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// A request and what became of it.
#[derive(Clone, Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Approval {
    pub id: ApprovalId,
    pub run_id: RunId,
    /// The position of the call's result.
    #[serde(skip)]
    pub position: u32,
    #[serde(flatten)]
    pub request: Request,
    pub status: ApprovalStatus,
    /// The thread of the supervisor that has it. With none it has reached the person.
    #[serde(rename = "supervisorThread", skip_serializing_if = "Option::is_none")]
    pub holder: Option<ThreadId>,
    /// The depth of the supervisor that answered. With none it was the person.
    #[serde(rename = "decidedAtDepth", skip_serializing_if = "Option::is_none")]
    pub decided_by: Option<u32>,
    /// What was given with the answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The answer to a remote agent's interrupt, if it was more than a yes.
    #[serde(skip)]
    pub payload: Option<Value>,
    pub expires_at: Timestamp,
}

/// A person's answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Decision {
    Allow,
    /// Allow, and stop asking by default about this tool.
    Always,
    Deny,
}

/// What comes with an answer.
#[derive(Clone, Default)]
pub struct Remarks {
    /// For the Bot to read.
    pub reason: Option<String>,
    /// For a remote agent's interrupt.
    pub payload: Option<Value>,
}

/// What an answer did.
#[derive(Debug)]
pub enum Decided {
    /// It was the first, and counts.
    Recorded(Box<Approval>),
    TooLate(ApprovalStatus),
    /// It was `Always`, which this request does not offer. The request is still pending.
    AlwaysNotOffered,
    NoSuchRequest,
}

impl Approval {
    pub(super) fn insert(&self, db: &Db) -> db::Result<()> {
        const INSERT: &str =
            "INSERT INTO approvals (id, run, position, request, status, expires_at, root)
            VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING";
        let Self { id, run_id, position, request, status, expires_at, .. } = self;
        let (expires_at, root) = (expires_at.as_millisecond(), request.thread_id.root());
        let row = params![id, run_id, position, Json(request), status, expires_at, root];
        db.run(INSERT, row)
    }

    /// Records the answer to a pending request. `by` is the depth of the supervisor that gives it.
    pub(super) fn settle(
        &self,
        db: &Db,
        status: ApprovalStatus,
        remarks: &Remarks,
        by: Option<u32>,
    ) -> db::Result<()> {
        const SETTLE: &str = "UPDATE approvals SET status = ?, reason = ?, payload = ?, settled_at = ?, decided_by = ? WHERE id = ?";
        let (thread, payload) = (&self.request.thread_id, remarks.payload.as_ref().map(Json));
        db.run(SETTLE, params![status, remarks.reason, payload, db.now(), by, self.id])?;
        recall_mail(db, &self.run_id)?;
        bells::ring(db, &thread.root(), Topic::Session)?;
        waits::review(db, thread)
    }

    /// The Bot of the supervisor that has it.
    pub fn supervisor(&self) -> Option<&str> {
        self.request.ancestry.get(self.holder.as_ref()?.ancestors().count()).map(String::as_str)
    }
}

impl Store {
    /// Pending requests, those that time out first at the top.
    pub async fn pending_page(&self, paging: Paging) -> Result<Page<Approval>> {
        const PENDING: &str = "status = 'pending' AND expires_at > ?1
            AND (expires_at, run, position) > (?2, ?3, ?4) ORDER BY expires_at, run, position LIMIT ?5";
        self.read(move |db| {
            let mut key = paging.cursor.as_deref().unwrap_or_default().split('~').skip(1);
            let (run, position) =
                (key.next().unwrap_or_default(), key.next().and_then(|at| at.parse::<u32>().ok()));
            let found = select(
                db,
                PENDING,
                params![
                    db.now(),
                    paging.number().unwrap_or(0),
                    run,
                    position.unwrap_or(0),
                    paging.probe()
                ],
            )?;
            let keyed = |each: Approval| {
                (
                    format!(
                        "{}~{}~{}",
                        each.expires_at.as_millisecond(),
                        each.run_id,
                        each.position
                    ),
                    each,
                )
            };
            Ok(paging.cut(found.into_iter().map(keyed).collect()))
        })
        .await
    }

    /// The pending requests of the root session `root`, oldest first.
    pub async fn pending_in(&self, root: &ThreadId) -> Result<Vec<Approval>> {
        const PENDING: &str =
            "root = ? AND status = 'pending' AND coalesce(expires_at, 0) > ? ORDER BY rowid";
        let root = root.clone();
        self.read(move |db| select(db, PENDING, params![root, db.now()])).await
    }

    /// Every request that `run` has made, in order.
    pub async fn approvals_of(&self, run: &RunId) -> Result<Vec<Approval>> {
        let run = run.clone();
        self.read(move |db| select(db, "run = ? ORDER BY position", [run])).await
    }

    /// The request with this id.
    pub async fn approval(&self, id: &ApprovalId) -> Result<Option<Approval>> {
        let id = id.clone();
        Ok(self.read(move |db| select(db, "id = ?", [id])).await?.pop())
    }

    /// The newest `limit` requests, settled ones included, oldest first.
    pub async fn recent_approvals(&self, limit: u32) -> Result<Vec<Approval>> {
        let newest =
            self.read(move |db| select(db, "rowid > 0 ORDER BY rowid DESC LIMIT ?", [limit]));
        Ok(newest.await?.into_iter().rev().collect())
    }

    /// Answers a request, if it is still pending.
    pub async fn decide(
        &self,
        id: &ApprovalId,
        decision: Decision,
        remarks: Remarks,
    ) -> Result<Decided> {
        let Some(Approval { id, request, .. }) = self.approval(id).await? else {
            return Ok(Decided::NoSuchRequest);
        };
        self.write((&request.thread_id).into(), move |db| {
            let Some(approval) = select(db, "id = ?", [&id])?.pop() else {
                return Ok(Decided::NoSuchRequest);
            };
            let status = match (approval.status, decision) {
                (ApprovalStatus::Pending, Decision::Allow) => ApprovalStatus::Allowed,
                (ApprovalStatus::Pending, Decision::Deny) => ApprovalStatus::Denied,
                (ApprovalStatus::Pending, Decision::Always) if approval.request.always_offered => {
                    approval.request.key.insert(db)?;
                    ApprovalStatus::Allowed
                }
                (ApprovalStatus::Pending, Decision::Always) => {
                    return Ok(Decided::AlwaysNotOffered);
                }
                (settled, _) => return Ok(Decided::TooLate(settled)),
            };
            approval.settle(db, status, &remarks, None)?;
            Ok(Decided::Recorded(Box::new(Approval { status, reason: remarks.reason, ..approval })))
        })
        .await
    }
}

impl Pen {
    /// Records a subtask's requests as withdrawn from the start, so that no race can leave one open.
    pub fn withdraw(&self, requests: Vec<Approval>) -> Result<()> {
        let status = ApprovalStatus::Withdrawn;
        self.soon(move |db| {
            requests.into_iter().try_for_each(|request| Approval { status, ..request }.insert(db))
        })
    }
}

/// Makes the timeouts that are due final, so that setting the clock back cannot undo one.
pub(super) fn expire(db: &Db, run: &RunId) -> db::Result<()> {
    const EXPIRE: &str = "UPDATE approvals SET status = 'expired', settled_at = expires_at
        WHERE run = ? AND status = 'pending' AND coalesce(expires_at, 0) <= ?";
    db.run(EXPIRE, params![run, db.now()])?;
    recall_mail(db, run)
}

pub(super) fn cancel(db: &Db, run: &RunId) -> db::Result<()> {
    const CANCEL: &str = "UPDATE approvals SET status = 'cancelled', settled_at = ?
        WHERE run = ? AND status = 'pending'";
    db.run(CANCEL, params![db.now(), run])?;
    recall_mail(db, run)
}

/// No supervisor is to be woken for a request of `run` that is settled.
fn recall_mail(db: &Db, run: &RunId) -> db::Result<()> {
    const RECALL: &str = "DELETE FROM mail WHERE approval IN (SELECT id FROM approvals
        WHERE run = ? AND status != 'pending')";
    db.run(RECALL, [run])
}

/// The pending requests of a root session that have reached the person, oldest first.
pub(super) fn with_person(db: &Db, root: &ThreadId) -> db::Result<Vec<Approval>> {
    select(db, &format!("{WITH_PERSON} ORDER BY rowid"), params![root, db.now()])
}

pub(super) fn any_with_person(db: &Db, root: &ThreadId) -> db::Result<bool> {
    db.exists(&format!("SELECT 1 FROM approvals WHERE {WITH_PERSON}"), params![root, db.now()])
}

/// A request past its deadline reads as expired, whether or not anyone has written that down.
pub(super) fn select(db: &Db, condition: &str, params: impl Params) -> db::Result<Vec<Approval>> {
    let columns =
        "id, run, position, request, status, reason, payload, expires_at, holder, decided_by";
    db.all(&format!("SELECT {columns} FROM approvals WHERE {condition}"), params, |row| {
        let (
            id,
            run_id,
            position,
            Json(request),
            status,
            reason,
            payload,
            Time(expires_at),
            holder,
            decided_by,
        ) = row.try_into()?;
        let overdue = status == ApprovalStatus::Pending && expires_at.as_millisecond() <= db.now();
        let status = if overdue { ApprovalStatus::Expired } else { status };
        let payload = Option::map(payload, |Json(payload)| payload);
        Ok(Approval {
            id,
            run_id,
            position,
            request,
            status,
            holder,
            decided_by,
            reason,
            payload,
            expires_at,
        })
    })
}
