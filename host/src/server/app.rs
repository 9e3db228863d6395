//! [`App`]: what every route and background task shares.

use std::collections::HashSet;
use std::sync::Arc;

use futures_util::future::join_all;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::hub::Hub;
use crate::domain::Digest;
use crate::runs::{Host, Reloader};
use crate::store::Store;

pub(super) struct App {
    pub hosts: Arc<Reloader>,
    pub hub: Arc<Hub>,
    pub token: Digest,
    pub log: fn(&str),
    /// The turns that a drain waits for.
    pub tasks: TaskTracker,
    /// Cancelled when no more work is taken.
    pub draining: CancellationToken,
    /// Cancelled when running turns are given up.
    pub ending: CancellationToken,
    /// The Bots that did not load at the start. That they still do not is no fault of an edit.
    broken: Mutex<HashSet<String>>,
    /// What was last logged about the files.
    reported: Mutex<Option<String>>,
}

impl App {
    pub fn new(hosts: Arc<Reloader>, token: &str, log: fn(&str)) -> Self {
        let (hub, tasks, draining, ending, broken, reported) = Default::default();
        Self {
            hosts,
            hub,
            token: Digest::of(token),
            log,
            tasks,
            draining,
            ending,
            broken,
            reported,
        }
    }

    pub fn store(&self) -> &Store {
        self.hosts.store()
    }

    /// Loads every Bot, so that no first turn has to. One that fails is tried again when it is used.
    pub async fn load_bots(&self) {
        let host = self.hosts.host();
        let loaded =
            join_all(host.config().bots.keys().map(async |bot| (bot, host.load(bot).await))).await;
        let failed = loaded.into_iter().filter_map(|(bot, loaded)| {
            (self.log)(&format!("The Bot `{bot}` does not load: {}", loaded.err()?));
            Some(bot.clone())
        });
        *self.broken.lock() = failed.collect();
    }

    /// The host, once any edit of the files has been tried.
    pub async fn refreshed(self: &Arc<Self>) -> Arc<Host> {
        if self.hosts.refresh(|bot| !self.broken.lock().contains(bot)).await {
            (self.log)("Reloaded the configuration.");
            self.hosts.host().config().warnings.iter().for_each(|warning| (self.log)(warning));
            if !self.broken.lock().is_empty() {
                let app = self.clone();
                tokio::spawn(async move { app.load_bots().await });
            }
        }
        let problem = self.hosts.problem();
        if std::mem::replace(&mut *self.reported.lock(), problem.clone()) != problem
            && let Some(why) = problem
        {
            (self.log)(&format!("Keeping the old configuration: {why}"));
        }
        self.hosts.host()
    }
}
