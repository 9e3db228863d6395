//! [`Reloader`]: keeps a [`Host`] in step with the files that configure it.

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use parking_lot::RwLock;

use super::{Error, Host};
use crate::config::{Config, ConfigError};
use crate::store::Store;

/// How often a configuration that is being tried is checked for being out of date.
const LOOK_AGAIN: Duration = Duration::from_millis(100);

/// Reads the configuration anew.
pub type Load = Box<dyn Fn() -> Result<Config, ConfigError> + Send + Sync>;

/// The inode, size and change time of each file, if it exists.
type Stamp = Vec<Option<(u64, u64, i64, i64)>>;

/// Holds the host of the last configuration that worked.
pub struct Reloader {
    load: Load,
    store: Store,
    host: RwLock<Arc<Host>>,
    problem: RwLock<Option<String>>,
    watched: tokio::sync::Mutex<Watched>,
}

struct Watched {
    files: Vec<PathBuf>,
    /// `None` after a file that did not load, which may name others that are yet to be made.
    stamp: Option<Stamp>,
}

impl Watched {
    fn of(config: &Config) -> Self {
        let outputs = [&config.store.folder, &config.store.workspaces, &config.cache];
        let is_input = |path: &&PathBuf| !outputs.contains(path);
        let files: Vec<_> = config.own_paths.iter().filter(is_input).cloned().collect();
        Self { stamp: Some(stamp(&files)), files }
    }

    async fn changed(&self) {
        while self.stamp == Some(stamp(&self.files)) {
            tokio::time::sleep(LOOK_AGAIN).await;
        }
    }
}

fn stamp(files: &[PathBuf]) -> Stamp {
    let of = |file: &PathBuf| {
        file.metadata().ok().map(|m| (m.ino(), m.size(), m.ctime(), m.ctime_nsec()))
    };
    files.iter().map(of).collect()
}

impl Reloader {
    /// Starts from `host`, whose configuration came from `load`.
    pub fn new(host: Host, load: Load) -> Self {
        let watched = Watched::of(host.config()).into();
        Self {
            load,
            store: host.store().clone(),
            host: RwLock::new(Arc::new(host)),
            problem: RwLock::default(),
            watched,
        }
    }

    /// The host as it is now.
    pub fn host(&self) -> Arc<Host> {
        self.host.read().clone()
    }

    /// The store, which every host shares.
    pub fn store(&self) -> &Store {
        &self.store
    }

    /// Why the files, as they are now, are not in force.
    pub fn problem(&self) -> Option<String> {
        self.problem.read().clone()
    }

    /// Loads the files again if any has changed. Returns whether a new configuration is in force. If
    /// it does not work, or one of `must_load` does not load under it, the old one stays.
    pub async fn refresh(&self, must_load: impl Fn(&str) -> bool) -> bool {
        let mut watched = self.watched.lock().await;
        let tried = loop {
            let before = stamp(&watched.files);
            if watched.stamp.as_ref() == Some(&before) {
                return false;
            }
            watched.stamp = None;
            let config = match (self.load)() {
                Ok(config) => config,
                Err(error) => break Err(error.to_string()),
            };
            // A file that changed again during the load must count as changed.
            let steady = stamp(&watched.files) == before;
            *watched = Watched::of(&config);
            watched.stamp.take_if(|_| !steady);
            // A tool server that never answers must not hold up the edit that removes it.
            tokio::select! {
                tried = self.try_out(config, &must_load) => break tried.map_err(|error| error.to_string()),
                () = watched.changed() => watched.stamp = None,
            }
        };
        *self.problem.write() = tried.as_ref().err().cloned();
        tried
            .map(|host| {
                host.take_charge();
                *self.host.write() = Arc::new(host);
            })
            .is_ok()
    }

    async fn try_out(
        &self,
        config: Config,
        must_load: impl Fn(&str) -> bool,
    ) -> Result<Host, Error> {
        let old = self.host();
        if config.store != old.config().store {
            return Err(Error::Setup(
                "`store`, `workspaces` and `lease` cannot change without a restart".into(),
            ));
        }
        let new = old.successor(config);
        let bots = new.config().bots.keys().filter(|bot| must_load(bot));
        join_all(bots.map(|bot| new.load(bot))).await.into_iter().collect::<Result<(), _>>()?;
        Ok(new)
    }
}
