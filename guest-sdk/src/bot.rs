//! A Bot's two exports: its [`Manifest`], and a function from [`Turn`] to [`Answer`].

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Answer, Manifest, Result, Turn, Value, text_of};

/// Exports a function `fn(Turn) -> Result<Answer>` as the Bot. A second argument adds to its
/// [`Manifest`], which starts with the crate's name and version:
///
/// ```no_run
/// # fn run(turn: bothy_sdk::Turn) -> bothy_sdk::Result<bothy_sdk::Answer> { Ok("".into()) }
/// bothy_sdk::bot!(run, |manifest| manifest.needs_tool("computer_read"));
/// ```
#[macro_export]
macro_rules! bot {
    ($run:expr) => {
        $crate::bot!($run, |manifest| manifest);
    };
    ($run:expr, $describe:expr) => {
        #[doc(hidden)]
        pub struct ExportedBot;

        impl $crate::raw::bot::Guest for ExportedBot {
            fn describe() -> $crate::Manifest {
                let describe: fn($crate::Manifest) -> $crate::Manifest = $describe;
                describe($crate::Manifest::new(env!("CARGO_PKG_NAME"), env!("CARGO_PKG_VERSION")))
            }

            fn run(turn: $crate::Turn) -> ::std::result::Result<$crate::Answer, String> {
                let run: fn($crate::Turn) -> $crate::Result<$crate::Answer> = $run;
                run(turn).map_err(|error| error.to_string())
            }
        }

        #[cfg(target_arch = "wasm32")]
        $crate::raw::bot::export_bot!(ExportedBot);
    };
}

impl Manifest {
    /// A Bot that needs nothing and takes no settings.
    pub fn new(name: &str, version: &str) -> Self {
        Self {
            name: name.into(),
            version: version.into(),
            needs_tools: Vec::new(),
            needs_model: false,
            settings_schema: None,
        }
    }

    /// Makes it a configuration error not to grant `tool`.
    pub fn needs_tool(mut self, tool: &str) -> Self {
        self.needs_tools.push(tool.into());
        self
    }

    /// Makes it a configuration error to give the Bot no model.
    pub fn needs_model(self) -> Self {
        Self { needs_model: true, ..self }
    }

    /// Takes settings that fit this JSON Schema.
    pub fn settings(self, schema: Value) -> Self {
        Self { settings_schema: Some(schema.to_string()), ..self }
    }
}

impl Turn {
    /// The text of the person's message, or of a parent's task or message.
    pub fn text(&self) -> String {
        text_of(&self.input)
    }

    /// Whether this run is a subtask.
    pub fn is_subtask(&self) -> bool {
        self.wanted.is_some()
    }

    /// The operator's settings.
    pub fn settings<T: DeserializeOwned>(&self) -> Result<T> {
        Ok(serde_json::from_str(&self.settings)?)
    }
}

impl Answer {
    /// `value` as a JSON answer.
    pub fn json(value: &impl Serialize) -> Result<Self> {
        Ok(Self::Json(serde_json::to_string(value)?))
    }
}

impl From<String> for Answer {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

impl From<&str> for Answer {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}
