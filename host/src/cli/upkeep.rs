//! `bothy backup`, `restore` and `prune`.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use tokio::task::spawn_blocking;

use super::text::count;
use super::{Exit, output, text};
use crate::config::StoreConfig;
use crate::store::{self, Contents, Pruned, Store};

pub(super) async fn backup(config: StoreConfig, folder: PathBuf) -> Result<Exit> {
    let shown = text::exact(&folder.to_string_lossy()).to_string();
    let Contents { conversations, .. } =
        spawn_blocking(move || store::backup(&config, &folder)).await??;
    output::print(&format!("Copied {} to {shown}.", count(conversations, "conversation")))
        .map(|()| Exit::Done)
}

pub(super) async fn restore(config: StoreConfig, folder: PathBuf, resume: bool) -> Result<Exit> {
    let Contents { conversations, unfinished } =
        spawn_blocking(move || store::restore(&config, &folder, resume)).await??;
    let runs = count(unfinished, "unfinished run");
    let fate = match (unfinished, resume) {
        (0, _) => String::new(),
        (_, true) => format!(" {runs} can go on."),
        (_, false) => {
            format!(" Stopped {runs}, so that no write made after the backup is made again.")
        }
    };
    output::print(&format!("Restored {}.{fate}", count(conversations, "conversation")))
        .map(|()| Exit::Done)
}

pub(super) async fn prune(store: &Store, older_than: Duration, dry_run: bool) -> Result<Exit> {
    let Pruned { conversations, components } = store.prune(older_than, dry_run).await?;
    let conversations = count(conversations, "conversation");
    output::print(&match (dry_run, components) {
        (true, _) => format!("Would erase {conversations}."),
        (false, 0) => format!("Erased {conversations}."),
        (false, _) => {
            format!("Erased {conversations} and {}.", count(components, "unused component"))
        }
    })
    .map(|()| Exit::Done)
}
