//! The bindings that wasmtime generates from `wit/`.

pub(super) mod bot {
    wasmtime::component::bindgen!({
        path: "../wit",
        world: "bot",
        imports: { default: async | trappable },
        exports: { default: async },
        with: { "bothy:agent/approvals.held": crate::sandbox::call::Held },
    });
}

pub(super) mod tool {
    wasmtime::component::bindgen!({
        path: "../wit",
        world: "tool",
        exports: { default: async },
        with: { "bothy:agent/types": super::bot::bothy::agent::types },
    });
}

pub(super) use bot::bothy::agent::{
    approvals, components, conversation, delegation, model, state, tools, types,
};

pub use approvals::Action;
pub use bot::Manifest;
pub use conversation::Window;
pub use model::ModelError;
pub use state::{Entry as StateEntry, StateError};
pub use types::Refusal;
