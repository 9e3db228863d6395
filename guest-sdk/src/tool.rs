//! [`Tool`]: a function that a model can call, in a tool plugin or as a Bot's component tool.

use serde::de::DeserializeOwned;

use crate::raw::tool::Listed;
use crate::{Part, Parts, Result, ToolSpec, Value};

/// Exports these [`Tool`]s as a tool plugin.
///
/// ```no_run
/// use bothy_sdk::{Result, Tool, Value, json};
///
/// fn shout(args: Value) -> Result<String> {
///     Ok(args["text"].as_str().unwrap_or_default().to_uppercase())
/// }
/// bothy_sdk::tools![Tool::new("shout", "Upper-cases `text`.", json!({"type": "object"}), shout)];
/// ```
#[macro_export]
macro_rules! tools {
    ($($tool:expr),+ $(,)?) => {
        #[doc(hidden)]
        pub struct ExportedTools;

        impl $crate::raw::tool::Guest for ExportedTools {
            fn list() -> Vec<$crate::raw::tool::Listed> {
                vec![$($tool.listed()),+]
            }

            fn call(name: String, args: String) -> ::std::result::Result<Vec<$crate::Part>, String> {
                let tool = [$($tool),+].into_iter().find(|tool| tool.spec().name == name);
                tool.ok_or(format!("there is no tool `{name}`"))?.call(&args)
            }
        }

        #[cfg(target_arch = "wasm32")]
        $crate::raw::tool::export_tool!(ExportedTools);
    };
}

type Body = Box<dyn Fn(&str) -> Result<Parts>>;

/// A named function over JSON arguments.
pub struct Tool {
    listed: Listed,
    body: Body,
}

impl Tool {
    /// A tool whose arguments fit the JSON Schema `schema` and deserialise to `A`.
    pub fn new<A: DeserializeOwned, R: Into<Parts>>(
        name: &str,
        description: &str,
        schema: Value,
        body: impl Fn(A) -> Result<R> + 'static,
    ) -> Self {
        let (name, description) = (name.into(), description.into());
        let spec = ToolSpec { name, description, schema: schema.to_string() };
        Self {
            listed: Listed { spec, read_only: false },
            body: Box::new(move |args| Ok(body(serde_json::from_str(args)?)?.into())),
        }
    }

    /// Tells the operator that the tool changes nothing.
    pub fn read_only(mut self) -> Self {
        self.listed.read_only = true;
        self
    }

    /// How a model sees the tool.
    pub fn spec(&self) -> &ToolSpec {
        &self.listed.spec
    }

    /// Runs the tool on JSON text.
    pub fn call(&self, args: &str) -> Result<Vec<Part>, String> {
        (self.body)(args).map(|parts| parts.0).map_err(|error| error.to_string())
    }

    #[doc(hidden)]
    pub fn listed(self) -> Listed {
        self.listed
    }
}
