//! [`Computer`]: a Bot's workspace and its way to the web, as a [`Source`].
//!
//! Each file tool opens the [`Folder`] as a [`Workspace`], which turns every path into a checked
//! place. Nothing else here opens a file by path. [`Fetch`] is the one tool without files.

mod change;
mod fetch;
mod hidden;
mod list;
mod media;
mod place;
mod read;
mod search;
mod specs;
mod walk;
mod workspace;

use std::path::PathBuf;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use tokio_util::sync::CancellationToken;

use self::fetch::Fetch;
use self::hidden::Patterns;
use self::workspace::{Folder, Workspace};
use super::{Call, Listed, Lost, Source};
use crate::config::ComputerConfig;
use crate::domain::{Secrets, ToolOutput};

/// The most text in one result. With its closing note it stays under 90 KB, and so under the
/// host's cut, which would take the note.
const PAGE: usize = 89_000;

/// The tools `list`, `read`, `search`, `write`, `edit` and, if any host is listed, `fetch`.
pub struct Computer {
    folder: Arc<Folder>,
    fetch: Fetch,
    listed: Arc<[Listed]>,
}

impl Computer {
    /// Touches no file. A `private` workspace is created on first use, and is reachable although
    /// it lies inside one of `own_paths`. The error is a bad pattern in `hide`.
    pub fn new(
        workspace: PathBuf,
        private: bool,
        config: &ComputerConfig,
        own_paths: &[PathBuf],
        secrets: Secrets,
    ) -> Result<Self, String> {
        let folder = Folder {
            path: workspace,
            private,
            hide: Patterns::new(&config.hide)?,
            own_paths: own_paths.to_vec(),
            secrets: secrets.clone(),
        };
        Ok(Self {
            folder: Arc::new(folder),
            fetch: Fetch::new(config, secrets),
            listed: specs::listed(config),
        })
    }

    /// Runs `tool` on a blocking thread, which is told to stop if this future is dropped.
    async fn on_files<A: DeserializeOwned + Send + 'static>(
        &self,
        args: &Map<String, Value>,
        tool: fn(&Workspace, A) -> Result<ToolOutput, Refusal>,
    ) -> Result<ToolOutput, Lost> {
        let (args, folder, stop) = (parse(args), self.folder.clone(), CancellationToken::new());
        let _stop_on_drop = stop.clone().drop_guard();
        let work = tokio::task::spawn_blocking(move || tool(&folder.open(stop)?, args?));
        let done = work.await.map_err(|error| Lost(format!("The computer failed: {error}")))?;
        Ok(done.unwrap_or_else(ToolOutput::from))
    }
}

impl Source for Computer {
    fn list(&self) -> BoxFuture<'_, Result<Arc<[Listed]>, String>> {
        Box::pin(async { Ok(self.listed.clone()) })
    }

    fn call<'a>(
        &'a self,
        Call { tool, args, .. }: Call<'a>,
    ) -> BoxFuture<'a, Result<ToolOutput, Lost>> {
        Box::pin(async move {
            match tool {
                "list" => self.on_files(args, list::list).await,
                "read" => self.on_files(args, read::read).await,
                "search" => self.on_files(args, search::search).await,
                "write" => self.on_files(args, change::write).await,
                "edit" => self.on_files(args, change::edit).await,
                "fetch" => self.fetch.call(args).await,
                _ => Ok(ToolOutput::error(format!("The computer has no tool `{tool}`."))),
            }
        })
    }

    fn is_read(&self, tool: &str, args: &Map<String, Value>) -> bool {
        tool == "fetch" && self.fetch.is_read(args)
    }
}

/// Why a tool did nothing, worded for the model.
struct Refusal(String);

impl Refusal {
    /// `problem` continues a sentence that starts with `path`.
    fn about(path: &str, problem: impl std::fmt::Display) -> Self {
        Self(format!("{path:?} {problem}."))
    }
}

impl From<Refusal> for ToolOutput {
    fn from(refusal: Refusal) -> Self {
        Self::error(refusal.0)
    }
}

fn parse<A: DeserializeOwned>(args: &Map<String, Value>) -> Result<A, Refusal> {
    A::deserialize(args).map_err(|error| Refusal(format!("The arguments are wrong: {error}.")))
}
