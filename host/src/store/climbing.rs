//! How a job's request climbs: to its parent, past each supervisor that cannot or will not answer,
//! and at last to the person. Its id and its deadline never change.

use std::time::Duration;

use rusqlite::params;
use serde::Deserialize;
use serde_json::json;

use super::bells::{self, Topic};
use super::caller::{Caller, Said};
use super::db::{self, Db};
use super::mail::{self, Letter};
use super::waits::Waits;
use super::{Approval, ApprovalStatus, Pen, Placed, Remarks, Result, Store, approvals, live};
use crate::domain::{Answer, ApprovalId, MAX_RESULT, Mail, News, RunId, ThreadId, within_limit};

/// A supervisor's answer.
#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Ruled {
    Allow,
    Deny,
    Escalate,
}

impl Approval {
    /// Whether it has come as far as the supervisor on `thread`.
    pub fn has_reached(&self, thread: &ThreadId) -> bool {
        self.request.thread_id.ancestors().any(|ancestor| ancestor == *thread)
            && self.holder.as_ref().is_none_or(|holder| thread.is_within(holder))
    }
}

impl Pen {
    /// Serves `decide`. `obstacle` is why the caller may not allow this, if there is such a reason.
    pub async fn decide(
        &self,
        caller: Caller,
        id: ApprovalId,
        ruled: Ruled,
        reason: Option<String>,
        obstacle: Option<String>,
    ) -> Result<Placed> {
        self.serve(caller, move |db, caller| {
            let found = approvals::select(db, "id = ?", [&id])?.pop();
            let visible = |found: &Approval| {
                found.status != ApprovalStatus::Withdrawn && found.has_reached(&caller.thread)
            };
            let Some(approval) = found.filter(visible) else {
                return Ok(Err(format!(
                    "No request `{id:.80}` has reached you. Use the `approvalId` from your mail."
                )));
            };
            let status = match (approval.status, ruled, obstacle) {
                (ApprovalStatus::Pending, Ruled::Escalate, _) => {
                    return escalate(db, &approval, &caller.thread);
                }
                (ApprovalStatus::Pending, Ruled::Allow, Some(why)) => {
                    return Ok(Err(format!(
                        "You cannot allow this: {why}. It is still pending; escalate or deny it."
                    )));
                }
                (ApprovalStatus::Pending, Ruled::Allow, None) => ApprovalStatus::Allowed,
                (ApprovalStatus::Pending, Ruled::Deny, _) => ApprovalStatus::Denied,
                (settled, ..) => {
                    return Ok(Err(format!("The request is settled already: it was {settled}.")));
                }
            };
            let depth = caller.thread.ancestors().count() as u32;
            approval.settle(db, status, &Remarks { reason, payload: None }, Some(depth))?;
            Ok(Ok(json!({"approvalId": id, "status": status})))
        })
        .await
    }
}

impl Store {
    /// Moves up the requests of a root session whose supervisors have been silent for too long.
    pub async fn climb_overdue(&self, root: &ThreadId) -> Result<()> {
        let root = root.clone();
        self.write_quietly((&root).into(), move |db| {
            let overdue = approvals::select(
                db,
                "root = ? AND status = 'pending' AND coalesce(climb_at <= ?, FALSE)",
                params![root, db.now()],
            )?;
            overdue.iter().try_for_each(|approval| climb(db, approval))
        })
        .await
    }
}

/// Stores a new request, and sends it on its way.
pub(super) fn open(db: &Db, approval: &Approval, patience: Duration) -> db::Result<()> {
    approval.insert(db)?;
    db.run(
        "UPDATE approvals SET patience = ? WHERE id = ?",
        params![patience.as_millis() as i64, approval.id],
    )?;
    offer(db, approval, &approval.request.thread_id)
}

/// Moves up the requests that the supervisor on `thread` has, since it will not get to them.
pub(super) fn pass_on(db: &Db, thread: &ThreadId) -> db::Result<()> {
    let held = approvals::select(
        db,
        "root = ? AND holder = ? AND status = 'pending'",
        [&thread.root(), thread],
    )?;
    held.iter().try_for_each(|approval| climb(db, approval))
}

fn escalate(db: &Db, approval: &Approval, by: &ThreadId) -> db::Result<Said> {
    if approval.holder.as_ref() == Some(by) {
        climb(db, approval)?;
    }
    Ok(Ok(json!({"approvalId": approval.id, "status": "escalated"})))
}

fn climb(db: &Db, approval: &Approval) -> db::Result<()> {
    db.run("DELETE FROM mail WHERE approval = ?", [&approval.id])?;
    approval.holder.as_ref().map_or(Ok(()), |holder| offer(db, approval, holder))
}

/// Hands the request to the first supervisor above `thread` that can read it, or else to the person.
fn offer(db: &Db, approval: &Approval, thread: &ThreadId) -> db::Result<()> {
    const HAND: &str = "UPDATE approvals SET holder = ?, climb_at = ? + patience WHERE id = ?";
    let (root, mut holder) = (thread.root(), None);
    for supervisor in thread.ancestors().filter(|_| approval.status == ApprovalStatus::Pending) {
        if let Some(run) = live::on(db, &supervisor)?
            && !live::is_asking(db, &run, &supervisor)?
        {
            holder = Some(supervisor);
            break;
        }
    }
    db.run(HAND, params![holder, holder.is_some().then(|| db.now()), approval.id])?;
    bells::ring(db, &root, Topic::Session)?;
    match holder {
        Some(supervisor) => write_to(db, &supervisor, approval),
        // A person takes long, so whoever still waits in memory had better park.
        None => live::of(db, &root)?
            .iter()
            .filter(|run| {
                run.owner.is_some() && matches!(run.waits, Some(Waits::Jobs | Waits::Mail))
            })
            .try_for_each(|run| bells::ring(db, &run.thread, Topic::Mail)),
    }
}

fn write_to(db: &Db, supervisor: &ThreadId, approval: &Approval) -> db::Result<()> {
    let (request, run) = (&approval.request, &approval.run_id);
    let turn: RunId =
        db.value("SELECT turn FROM runs WHERE id = ?", [run])?.unwrap_or_else(|| run.clone());
    let news = News::Approval {
        approval_id: approval.id.clone(),
        tool: request.key.tool.clone(),
        args: within_limit(Answer::Json(request.args.clone()), MAX_RESULT),
        rule: request.rule.clone(),
        ancestry: request.ancestry.clone(),
    };
    let mail = Mail { from: request.job.clone().unwrap_or_default(), news };
    mail::post(
        db,
        supervisor,
        Letter { sender: &request.thread_id, turn: &turn, wakes: false, mail },
    )
}
