//! The WIT interfaces as they are, for what the rest of the SDK folds away, such as looking at a
//! held batch before asking.
#![allow(missing_docs, clippy::too_many_arguments, reason = "generated")]

#[doc(hidden)]
pub mod bot {
    wit_bindgen::generate!({
        path: "../wit",
        world: "bot",
        generate_unused_types: true,
        pub_export_macro: true,
        export_macro_name: "export_bot",
        default_bindings_module: "::bothy_sdk::raw::bot",
    });
}

#[doc(hidden)]
pub mod tool {
    wit_bindgen::generate!({
        path: "../wit",
        world: "tool",
        with: { "bothy:agent/types@0.1.0": super::types },
        pub_export_macro: true,
        export_macro_name: "export_tool",
        default_bindings_module: "::bothy_sdk::raw::tool",
    });
}

pub use bot::bothy::agent::{
    approvals, components, conversation, delegation, model, state, tools, types,
};
