//! The grant and the schema: a [`ToolCall`] as it was written becomes an [`Admitted`] one.

use serde_json::{Map, Value};

use crate::config::closest;
use crate::domain::{Digest, MAX_DEPTH, REMOTE_INTERRUPT, Schema, ToolCall};
use crate::tools::{Catalog, Menu, Runner, Tool};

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
    /// Equal for identical calls, whatever the order of their keys and the spelling of numbers.
    pub fn identity(&self) -> Digest {
        let mut args = Value::Object(self.args.clone());
        args.sort_all_objects();
        unify_numbers(&mut args);
        Digest::of_fields([&self.tool.spec.name, &args.to_string()])
    }
}

/// Checks `call` against `catalog`. The error is for the model to act on.
pub fn admit<'a>(
    catalog: &'a Catalog,
    menu: Menu,
    call: &ToolCall,
) -> Result<Admitted<'a>, String> {
    let name = call.name.as_str();
    let tool = catalog.get(name);
    if let Some(tool) = tool.filter(|tool| !menu.has(tool)) {
        match (menu, &tool.runner) {
            (Menu::Leaf, Runner::Subtask) => {
                return Err("A subtask cannot start subtasks. Do the work yourself.".into());
            }
            (Menu::Leaf, Runner::Job(_)) => {
                return Err(format!("A subtask has no jobs and no mail, so no `{name}`."));
            }
            (Menu::AtDepthLimit, Runner::Subtask | Runner::Job(_)) => {
                return Err("A job at the depth limit (`max_delegate_depth`) has no children. Do the work yourself.".into());
            }
            (Menu::CheckIn, _) => {
                return Err(format!(
                    "A check-in only reads, and has no `{name}`. Leave a suggestion."
                ));
            }
            _ => {}
        }
    }
    let Some(tool) = tool.filter(|tool| menu.has(tool) || name == REMOTE_INTERRUPT) else {
        let names = catalog.offered(menu).map(|tool| tool.spec.name.as_str());
        let hint = match closest(&name[..name.floor_char_boundary(128)], names) {
            Some(near) => format!("Did you mean `{near}`?"),
            None if catalog.is_of_job() => "A job holds what both its Bot and its parent are \
                granted, and what the operator lends it with `lend = [...]`."
                .into(),
            None => "The operator grants tools with `tools = [...]` on the Bot.".into(),
        };
        return Err(format!("This Bot has no tool `{name:.128}`. {hint}"));
    };
    Ok(Admitted { tool, args: arguments(call, tool.schema())? })
}

/// The arguments of `call`, if they fit `schema`.
pub fn arguments(
    call: &ToolCall,
    schema: Result<&Schema, &str>,
) -> Result<Map<String, Value>, String> {
    let name = &call.name;
    if call.args.len() > MAX_ARGS {
        return Err(format!("The arguments of `{name}` are over the limit of 4 MiB."));
    }
    let text = if call.args.trim().is_empty() { "{}" } else { &call.args };
    let args = serde_json::from_str(text)
        .map_err(|error| format!("The arguments of `{name}` are not valid JSON: {error}."))?;
    if let Some(why) = unfit(&args, text, 0) {
        return Err(format!("The arguments of `{name}` {why}."));
    }
    let schema = schema.map_err(|why| format!("`{name}` has a broken schema: {why}."))?;
    match (schema.check(&args), args) {
        (Ok(()), Value::Object(args)) => Ok(args),
        (Ok(()), _) => Err(format!("The arguments of `{name}` must be a JSON object.")),
        (Err(why), _) => Err(format!("The arguments of `{name}` do not fit its schema: {why}.")),
    }
}

/// Why `value`, which was parsed from `text`, could not be shown and sent as it was meant.
fn unfit(value: &Value, text: &str, depth: usize) -> Option<&'static str> {
    let has_long_digits =
        || text.as_bytes().split(|byte| !byte.is_ascii_digit()).any(|run| run.len() > 18);
    match value {
        _ if depth > MAX_DEPTH => Some("are nested more than 64 levels deep"),
        Value::Array(items) => items.iter().find_map(|item| unfit(item, text, depth + 1)),
        Value::Object(fields) => fields.values().find_map(|field| unfit(field, text, depth + 1)),
        Value::Number(number)
            if number.is_f64() && number.as_f64()?.abs() > 9e18 && has_long_digits() =>
        {
            Some("have a whole number beyond 64 bits, which would be rounded; write it as a string")
        }
        _ => None,
    }
}

fn unify_numbers(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(unify_numbers),
        Value::Object(fields) => fields.values_mut().for_each(unify_numbers),
        Value::Number(number) if number.is_f64() => {
            if let Some(whole) =
                number.as_f64().filter(|float| float.fract() == 0.0 && float.abs() < 9e18)
            {
                *value = (whole as i64).into();
            }
        }
        _ => {}
    }
}
