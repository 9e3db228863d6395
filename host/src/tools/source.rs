//! [`Source`]: what the gate needs of anything that has tools. It offers [`Listed`] tools, and a
//! call of one ends in an output or is [`Lost`].

use std::sync::Arc;

use futures_util::future::BoxFuture;
use serde_json::{Map, Value};

use crate::domain::{ToolOutput, ToolSpec};

/// A set of tools, under their own names.
pub trait Source: Send + Sync {
    /// Starts the source if need be. Returns the same `Arc` until the list changes. The error is
    /// a sentence that names the source and the cause.
    fn list(&self) -> BoxFuture<'_, Result<Arc<[Listed]>, String>>;

    /// Runs a tool at most once. Dropping the future cancels the call. A call that certainly did
    /// not run, or that the tool refused, is an output with `is_error`.
    fn call<'a>(&'a self, call: Call<'a>) -> BoxFuture<'a, Result<ToolOutput, Lost>>;

    /// Whether this very call is a read although the tool is not.
    fn is_read(&self, _tool: &str, _args: &Map<String, Value>) -> bool {
        false
    }

    /// Ends the source's processes and connections, for good.
    fn close(&self) -> BoxFuture<'_, ()> {
        Box::pin(async {})
    }
}

/// One call of a tool.
#[derive(Clone, Copy)]
pub struct Call<'a> {
    pub tool: &'a str,
    pub args: &'a Map<String, Value>,
    /// The idempotency key of a write that may be tried again after a crash.
    pub key: Option<&'a str>,
}

/// A tool, and what its source says about it.
#[derive(Clone, Debug, PartialEq)]
pub struct Listed {
    pub spec: ToolSpec,
    /// It claims to change nothing.
    pub read_hint: bool,
    /// It claims that a second identical call changes nothing more.
    pub idempotent_hint: bool,
}

/// The call may have been received, and its outcome is unknown. The text says why.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{0}")]
pub struct Lost(pub String);
