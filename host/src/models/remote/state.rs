//! [`SharedState`]: the state as a remote agent changes it. A small patch can copy the state into
//! itself, so what patches add is bounded.

use json_patch::{CopyOperation, MoveOperation, Patch, PatchOperation};
use serde_json::Value;

use crate::domain::{MAX_DEPTH, depth};

/// In bytes of JSON, over one reply.
const MAX_COPIED: usize = 4 << 20;

pub(super) struct SharedState {
    value: Value,
    changed: bool,
    copied: usize,
}

impl SharedState {
    pub fn new(value: Value) -> Self {
        Self { value, changed: false, copied: 0 }
    }

    pub fn replace(&mut self, value: Value) {
        (self.value, self.changed) = (value, true);
    }

    /// The protocol says to skip a patch that does not apply.
    pub fn patch(&mut self, patch: &Patch) -> Result<(), &'static str> {
        let mut trial = patch.iter().any(|step| source(step).is_some()).then(|| self.value.clone());
        for step in patch.iter() {
            let placed = match step {
                PatchOperation::Add(add) => Some(&add.value),
                PatchOperation::Replace(replace) => Some(&replace.value),
                _ => trial.as_ref().zip(source(step)).and_then(|(state, from)| state.pointer(from)),
            };
            if placed.is_some_and(|value| step.path().count() + depth(value) > MAX_DEPTH) {
                return Err("it nested the state more than 64 levels deep");
            }
            if let (PatchOperation::Copy(_), Some(value)) = (step, placed) {
                self.copied += value.to_string().len();
            }
            if self.copied > MAX_COPIED {
                return Err("its patches copied more than 4 MiB of the state");
            }
            let step = std::slice::from_ref(step);
            if trial.as_mut().is_some_and(|state| json_patch::patch(state, step).is_err()) {
                return Ok(());
            }
        }
        self.changed |= json_patch::patch(&mut self.value, patch).is_ok();
        Ok(())
    }

    pub fn if_changed(self) -> Option<Value> {
        self.changed.then_some(self.value)
    }
}

fn source(step: &PatchOperation) -> Option<&str> {
    match step {
        PatchOperation::Copy(CopyOperation { from, .. })
        | PatchOperation::Move(MoveOperation { from, .. }) => Some(from.as_str()),
        _ => None,
    }
}
