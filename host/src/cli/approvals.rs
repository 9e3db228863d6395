//! `bothy approvals`, `decide` and `allowed`.

use anyhow::Result;
use console::Term;

use super::args::{Decide, Verdict};
use super::{Exit, output, request, text, usage};
use crate::store::{ApprovalStatus, Decided, Decision, Paging, Remarks, Store};

pub(super) async fn list(store: &Store, all: bool, limit: u32, json: bool) -> Result<Exit> {
    let approvals = match all {
        true => store.recent_approvals(limit).await?,
        false => store.pending_page(Paging { cursor: None, limit }).await?.items,
    };
    if json {
        output::print_json(&approvals)?;
    } else if approvals.is_empty() {
        output::note("No request is waiting.");
    } else {
        let described: Vec<_> =
            approvals.iter().map(|each| request::describe(each, &Term::stdout())).collect();
        output::print(&described.join("\n\n"))?;
    }
    if approvals.len() == limit as usize {
        output::note(format_args!("The list ends at {limit}. --limit N lists more."));
    }
    Ok(Exit::Done)
}

pub(super) async fn decide(store: &Store, program: &str, answer: Decide) -> Result<Exit> {
    let Decide { id, verdict, always, reason } = answer;
    let decision = match (verdict, always) {
        (Verdict::Allow, false) => Decision::Allow,
        (Verdict::Allow, true) => Decision::Always,
        (Verdict::Deny, false) => Decision::Deny,
        (Verdict::Deny, true) => {
            return Err(usage("--always goes with allow; to refuse for good, write a `deny` rule"));
        }
    };
    let approval = match store.decide(&id, decision, Remarks { reason, payload: None }).await? {
        Decided::Recorded(approval) => approval,
        Decided::TooLate(status) => {
            anyhow::bail!("request {id} is settled already: it was {status}")
        }
        Decided::NoSuchRequest => {
            anyhow::bail!("there is no request {id}; `bothy approvals` lists them")
        }
        Decided::AlwaysNotOffered => {
            let why = "a rule names its tool, a Bot above its job would still ask, \
                or it repeats a call whose outcome is unknown";
            return Err(usage(format!(
                "request {id} does not offer `always`, because {why}; it is still pending"
            )));
        }
    };
    store.call_workers().await;
    let others = store.approvals_of(&approval.run_id).await?;
    let next = match others.iter().filter(|other| other.status == ApprovalStatus::Pending).count() {
        0 => format!(
            "Unless a terminal or a server takes it up: {} resume {}",
            text::exact(program),
            approval.request.thread_id.root()
        ),
        left => format!("The run waits for {}.", text::count(left as u32, "more answer")),
    };
    output::print(&format!("{} is {}. {next}", approval.request.key.tool, approval.status))
        .map(|()| Exit::Done)
}

pub(super) async fn allowed(store: &Store, json: bool) -> Result<Exit> {
    let allowances = store.allowances().await?;
    if json {
        output::print_json(&allowances)?;
    } else if allowances.is_empty() {
        output::note("There is no `always` answer.");
    } else {
        let rows = allowances.into_iter().map(|each| {
            let component = text::brief(&each.key.component, 24);
            [
                each.id,
                each.key.bot,
                each.key.tool,
                component,
                super::runs::local_time(each.created_at),
            ]
        });
        output::print_table(["ID", "BOT", "TOOL", "COMPONENT", "SINCE"], rows.collect())?;
    }
    Ok(Exit::Done)
}

pub(super) async fn revoke(store: &Store, id: &str) -> Result<Exit> {
    anyhow::ensure!(
        store.revoke(id).await?,
        "there is no `always` answer {id}; `bothy allowed` lists them"
    );
    output::print("Revoked. The tool asks again from its next call.").map(|()| Exit::Done)
}
