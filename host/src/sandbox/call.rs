//! [`Call`]: everything that a Bot can ask of the host, each with the way to [`Reply`].

use serde::Serialize;
use serde_json::Value;
use tokio::sync::oneshot;

use super::wit::{Action, ModelError, Refusal, StateEntry, StateError, Window};
use crate::domain::{Blob, Message, Outcome, Part, Surface, ToolSpec};
use crate::models::Completion;
use crate::store::Placed;

/// Where the answer to a [`Call`] goes. If the sandbox is gone, it goes nowhere.
pub struct Reply<T>(pub(super) oneshot::Sender<T>);

impl<T> Reply<T> {
    /// Answers the call.
    pub fn send(self, answer: T) {
        _ = self.0.send(answer);
    }
}

/// One call of an import. Its serde form is the request that the journal takes a digest of, so
/// changing that form makes unfinished runs fail on replay.
#[derive(Serialize)]
pub enum Call {
    View(#[serde(skip)] Reply<Window>),
    Read(u32, u32, #[serde(skip)] Reply<Vec<Placed>>),
    Append(Message, #[serde(skip)] Reply<()>),
    Compact(u32, String, #[serde(skip)] Reply<Result<(), Refusal>>),
    Complete(Options, #[serde(skip)] Reply<Result<Completion, ModelError>>),
    CompleteQuietly(Vec<Message>, Options, #[serde(skip)] Reply<Result<Completion, ModelError>>),
    ListTools(#[serde(skip)] Reply<Vec<ToolSpec>>),
    /// The calls, and whether the guest wants the parts of their outcomes.
    Batch(Vec<Requested>, bool, #[serde(skip)] Reply<Progress>),
    Ask(u32, #[serde(skip)] Reply<Vec<Outcome>>),
    Offer(Vec<ToolSpec>, #[serde(skip)] Reply<Result<(), Refusal>>),
    /// The result of a component tool, and whether it is an error.
    Answer(String, Vec<Part>, bool, #[serde(skip)] Reply<Result<(), Refusal>>),
    GetApplication(#[serde(skip)] Reply<Surface>),
    ShareState(Value, #[serde(skip)] Reply<()>),
    GetState(Scope, String, #[serde(skip)] Reply<Option<StateEntry>>),
    SetState(
        Scope,
        String,
        Option<Blob>,
        Option<u64>,
        #[serde(skip)] Reply<Result<(), StateError>>,
    ),
}

/// How to ask the model. `wit/imports.wit` explains the fields.
#[derive(Serialize)]
pub struct Options {
    pub instructions: Option<String>,
    pub orchestrate: bool,
    pub tools: Option<Vec<String>>,
    pub schema: Option<String>,
    pub max_output_tokens: Option<u32>,
}

/// A call in a batch.
#[derive(Serialize)]
pub struct Requested {
    /// Set if the model made the call.
    pub id: Option<String>,
    pub name: String,
    pub args: String,
}

/// How far a batch got.
pub enum Progress {
    Done(Vec<Outcome>),
    Held(Held),
}

/// A batch that waits for approvals. A guest has only a handle to this, which it cannot forge.
pub struct Held {
    /// What [`Call::Ask`] will name.
    pub batch: u32,
    pub actions: Vec<Action>,
}

/// Who shares a value of the state.
#[derive(Clone, Copy, Serialize)]
pub enum Scope {
    Thread,
    Bot,
}
