//! The granted tools. A call that needs a yes asks and waits; in a subtask it ends the
//! run, and the parent gets the action handed back.

use serde::de::DeserializeOwned;

use crate::raw::approvals;
use crate::raw::approvals::Progress;
use crate::raw::tools;
pub use crate::raw::tools::list;
use crate::{Error, Outcome, Result, Status, ToolCall, Value, text_of};

/// Runs one tool. Anything but success is an error.
pub fn call(name: &str, args: Value) -> Result<Outcome> {
    let outcome = batch(&[ToolCall::new(name, args)]).pop();
    outcome.expect("the host gives each call an outcome").ok()
}

/// Runs several calls, the concurrent ones together. The outcomes are in call order.
pub fn batch(calls: &[ToolCall]) -> Vec<Outcome> {
    finish(tools::call(calls))
}

pub(crate) fn finish(progress: Progress) -> Vec<Outcome> {
    match progress {
        Progress::Done(outcomes) => outcomes,
        Progress::Held(held) => approvals::ask(held),
    }
}

/// The result of a batch of one call of the host's own tools, which give JSON.
pub(crate) fn only<T: DeserializeOwned>(progress: Progress) -> Result<T> {
    let outcome = finish(progress).pop().expect("the host gives each call an outcome");
    match outcome.json::<Value>().ok().as_ref().and_then(|json| json["error"].as_str()) {
        Some(why) if outcome.status != Status::Ok => Err(Error::new(why)),
        _ => outcome.ok()?.json(),
    }
}

impl ToolCall {
    /// A call of the Bot's own.
    pub fn new(name: &str, args: Value) -> Self {
        Self { id: None, name: name.into(), args: args.to_string() }
    }
}

impl Outcome {
    /// Itself if the tool succeeded, else its text as an error.
    pub fn ok(self) -> Result<Self> {
        if self.status == Status::Ok { Ok(self) } else { Err(Error::new(self.text())) }
    }

    /// Its text parts.
    pub fn text(&self) -> String {
        text_of(&self.parts)
    }

    /// Its text, read as JSON.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        Ok(serde_json::from_str(&self.text())?)
    }
}
