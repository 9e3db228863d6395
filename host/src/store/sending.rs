//! Messages that a Bot sends to its parent, a sibling or a child, within its turn's caps.

use rusqlite::params;
use serde_json::json;

use super::caller::Caller;
use super::children::{self, Child};
use super::db::{self, Db};
use super::mail::{self, Letter};
use super::{Pen, Placed, Result};
use crate::config::Caps;
use crate::domain::{Mail, RunId, ThreadId};

/// Who a message is for.
#[derive(Clone)]
pub enum Addressee {
    Parent(ThreadId),
    Sibling(ThreadId),
    /// With the run that continues it, should it have finished.
    Child(Box<Child>),
}

impl Pen {
    /// Stores `mail` for the job or supervisor that the caller knows as `name`.
    pub async fn send(
        &self,
        caller: Caller,
        name: String,
        to: Addressee,
        mail: Mail,
        caps: Caps,
    ) -> Result<Placed> {
        self.serve(caller, move |db, caller| {
            let thread = match &to {
                Addressee::Parent(thread) | Addressee::Sibling(thread) => thread,
                Addressee::Child(child) => &child.run.thread,
            };
            let stopping = "SELECT stop FROM runs WHERE thread = ? AND ended_at IS NULL";
            match (&to, db.value(stopping, [thread])?) {
                (Addressee::Parent(_), _) => {
                    db.run("UPDATE runs SET owes = FALSE WHERE id = ?", [&caller.run])?
                }
                (_, Some(true)) => return Ok(Err(format!("`{name}` is being stopped."))),
                (Addressee::Sibling(_), None) => {
                    let why = "has finished, and only its parent continues it";
                    return Ok(Err(format!("`{name}` {why}.")));
                }
                (Addressee::Child(child), None) => {
                    if let Some(why) = children::over_cap(db, caller, caps)? {
                        return Ok(Err(why));
                    }
                    let status = if child.continue_job(db)? { "queued" } else { "continued" };
                    return Ok(Ok(json!({"to": name, "status": status})));
                }
                (Addressee::Sibling(_), Some(false)) => {
                    let pair =
                        format!("{} {}", thread.min(&caller.thread), thread.max(&caller.thread));
                    if count(db, &caller.turn, &pair)? > caps.sibling_messages {
                        let limit = caps.sibling_messages;
                        return Ok(Err(format!(
                            "You and `{name}` have had your {limit} messages \
                            (`max_sibling_messages`). Report to your parent."
                        )));
                    }
                }
                (Addressee::Child(_), Some(false)) => {}
            }
            if count(db, &caller.turn, "")? > caps.messages {
                return Ok(Err(format!(
                    "This turn has sent its {} messages (`max_turn_messages`).",
                    caps.messages
                )));
            }
            mail::post(
                db,
                thread,
                Letter { sender: &caller.thread, turn: &caller.turn, wakes: true, mail },
            )?;
            Ok(Ok(json!({"to": name, "status": "sent"})))
        })
        .await
    }
}

/// Counts one more message, and gives the new total.
fn count(db: &Db, turn: &RunId, pair: &str) -> db::Result<u32> {
    const ADD: &str = "INSERT INTO tallies VALUES (?, ?, 1)
        ON CONFLICT (turn, pair) DO UPDATE SET count = tallies.count + 1 RETURNING count";
    Ok(db.value(ADD, params![turn, pair])?.unwrap_or(u32::MAX))
}
