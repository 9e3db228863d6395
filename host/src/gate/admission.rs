//! The grant and the schema: a [`ToolCall`] as it was written becomes an [`Admitted`] one.

use serde_json::{Map, Value};

use crate::config::closest;
use crate::domain::{Digest, RUN_SUBAGENT, ToolCall};
use crate::tools::{Catalog, Tool};

/// A person has to be able to read the arguments that they allow.
const MAX_ARGS: usize = 4 << 20;

/// A call of a granted tool whose arguments fit.
pub struct Admitted<'a> {
    pub tool: &'a Tool,
    /// What rules see, the person is shown and the tool gets. The text is never read again, so a
    /// repeated key cannot mean one thing here and another there.
    pub args: Map<String, Value>,
}

impl Admitted<'_> {
    /// Equal for identical calls, whatever the order of their keys.
    pub fn identity(&self) -> Digest {
        let mut args = Value::Object(self.args.clone());
        args.sort_all_objects();
        Digest::of_fields([&self.tool.spec.name, &args.to_string()])
    }
}

/// Checks `call` against `catalog`. The error is for the model to act on.
pub fn admit<'a>(
    catalog: &'a Catalog,
    may_delegate: bool,
    call: &ToolCall,
) -> Result<Admitted<'a>, String> {
    let name = call.name.as_str();
    if name == RUN_SUBAGENT && !may_delegate {
        return Err("A subtask cannot start subtasks. Do the work yourself.".into());
    }
    let Some(tool) = catalog.get(name) else {
        let names = catalog.offered(may_delegate).map(|tool| tool.spec.name.as_str());
        let hint = match closest(&name[..name.floor_char_boundary(128)], names) {
            Some(near) => format!("Did you mean `{near}`?"),
            None => "The operator grants tools with `tools = [...]` on the Bot.".into(),
        };
        return Err(format!("This Bot has no tool `{name:.128}`. {hint}"));
    };
    if call.args.len() > MAX_ARGS {
        return Err(format!("The arguments of `{name}` are over the limit of 4 MiB."));
    }
    let text = if call.args.trim().is_empty() { "{}" } else { &call.args };
    let args = serde_json::from_str(text)
        .map_err(|error| format!("The arguments of `{name}` are not valid JSON: {error}."))?;
    let schema = tool.schema().map_err(|why| format!("`{name}` has a broken schema: {why}."))?;
    match (schema.check(&args), args) {
        (Ok(()), Value::Object(args)) => Ok(Admitted { tool, args }),
        (Ok(()), _) => Err(format!("The arguments of `{name}` must be a JSON object.")),
        (Err(why), _) => Err(format!("The arguments of `{name}` do not fit its schema: {why}.")),
    }
}
