//! What a top run shares with the person's application, when that talks to it over AG-UI.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::Result;
use crate::raw::components;

/// What the application wants the Bot to know, as descriptions and values.
pub fn context() -> Result<Vec<(String, String)>> {
    Ok(components::get_application()?.context)
}

/// The value that both keep in step, if there is one.
pub fn state<T: DeserializeOwned>() -> Result<Option<T>> {
    Ok(serde_json::from_str(&components::get_application()?.state)?)
}

/// Replaces that value. The application gets it at once.
pub fn set_state(state: &impl Serialize) -> Result<()> {
    Ok(components::set_state(&serde_json::to_string(state)?)?)
}
