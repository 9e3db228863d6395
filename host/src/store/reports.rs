//! What a parent is told of a child's end, as the result of its call or by mail.

use rusqlite::params;
use serde_json::{Map, Value};

use super::columns::Json;
use super::db::{self, Db};
use super::mail::{self, Letter};
use super::{Result, RunRecord, Store, waits, writes};
use crate::domain::{Ending, Final, Mail, News, Outcome, RunId, Status, ThreadId};

impl Store {
    /// What a job's `run` had answered and written when it was cancelled, or ended by itself.
    pub async fn job_report(&self, run: &RunId) -> Result<Map<String, Value>> {
        let Some(RunRecord { new, ending, steps, .. }) = self.run(run).await? else {
            return Ok(Map::new());
        };
        self.read(move |db| {
            of_job(db, &new.id, &new.thread, ending.unwrap_or(Ending::Stopped), steps)
        })
        .await
    }
}

/// Keeps one of the final answers of a job's `run`.
pub(super) fn keep(db: &Db, run: &RunId, Final { position, answer }: &Final) -> db::Result<()> {
    db.run(
        "INSERT INTO answers VALUES (?, ?, ?) ON CONFLICT DO NOTHING",
        params![run, position, Json(answer)],
    )
}

/// The result of the call that waits for `child`, if there is such a child. One that has yet to end
/// is being stopped.
pub(super) fn for_call(db: &Db, child: &RunId) -> db::Result<Option<Outcome>> {
    const CHILD: &str = "SELECT thread, job, ending, steps FROM runs WHERE id = ?";
    type Child = (ThreadId, Option<String>, Option<Json<Ending>>, u32);
    let Some((thread, job, ending, steps)) =
        db.first(CHILD, [child], |row| Child::try_from(row))?
    else {
        return Ok(None);
    };
    let ending = ending.map_or(Ending::Stopped, |json| json.0);
    let Some(job) = job else {
        return Ok(Some(ending.report(&thread, steps, &writes::summary(db, child)?)));
    };
    let status = if matches!(ending, Ending::Done(_)) { Status::Ok } else { Status::Error };
    let report =
        [("job".into(), job.into())].into_iter().chain(of_job(db, child, &thread, ending, steps)?);
    Ok(Some(Outcome::new(status, Value::Object(report.collect()).to_string())))
}

/// Tells the parent of a job, in the way that it expects, that `run` has ended.
pub(super) fn send(db: &Db, run: &RunId, thread: &ThreadId, ending: &Ending) -> db::Result<()> {
    const JOB: &str = "SELECT job, reports = 'mail', turn, steps, stop FROM runs
        WHERE id = ? AND job IS NOT NULL AND reports IS NOT NULL";
    let job: Option<(String, bool, RunId, u32, bool)> =
        db.first(JOB, [run], |row| row.try_into())?;
    let Some(((from, by_mail, turn, steps, stop), parent)) = job.zip(thread.parent()) else {
        return Ok(());
    };
    if !by_mail {
        return waits::review(db, &parent);
    }
    let news = News::Result(of_job(db, run, thread, ending.clone(), steps)?);
    mail::post(
        db,
        &parent,
        Letter { sender: thread, turn: &turn, wakes: !stop, mail: Mail { from, news } },
    )
}

fn of_job(
    db: &Db,
    run: &RunId,
    thread: &ThreadId,
    ending: Ending,
    steps: u32,
) -> db::Result<Map<String, Value>> {
    let answers = db.all(
        "SELECT position, answer FROM answers WHERE run = ? ORDER BY position",
        [run],
        |row| row.try_into().map(|(position, Json(answer))| Final { position, answer }),
    )?;
    Ok(ending.job_report(thread, steps, answers, &writes::summary(db, run)?))
}
