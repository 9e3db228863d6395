//! JSON Schemas, bent to the subsets that providers take. The host still validates against the
//! original, so a looser schema here gains a model nothing.

use serde_json::{Map, Value, json};

/// The keywords that both OpenAI's strict mode and Anthropic's structured output enforce.
const ENFORCED: [&str; 13] = [
    "type",
    "properties",
    "required",
    "additionalProperties",
    "items",
    "enum",
    "const",
    "anyOf",
    "$ref",
    "$defs",
    "definitions",
    "title",
    "description",
];

/// A tool's arguments as a plain object with `properties`, the only root that all providers take.
pub fn for_tool(schema: &Value) -> Value {
    let mut root = schema.as_object().cloned().unwrap_or_default();
    root.shift_remove("$schema");
    let mut properties = schema["properties"].as_object().cloned().unwrap_or_default();
    for keyword in ["allOf", "anyOf", "oneOf"] {
        let Some(Value::Array(branches)) = root.shift_remove(keyword) else { continue };
        for (name, property) in
            branches.iter().filter_map(|b| b["properties"].as_object()).flatten()
        {
            let known = properties.entry(name).or_insert_with(|| property.clone());
            if known != property {
                *known = json!({ "anyOf": [known.take(), property] });
            }
        }
    }
    root.insert("type".into(), "object".into());
    root.insert("properties".into(), properties.into());
    root.into()
}

/// A reply's format on the OpenAI APIs. It is strict if it can be: strict mode refuses a schema
/// outside its subset.
pub fn openai_format(schema: &Value) -> Value {
    let (mut strict, mut schema) = (schema["type"] == "object", schema.clone());
    visit(&mut schema, &mut |node| {
        node.shift_remove("$schema");
        strict &= node.keys().all(|key| ENFORCED.contains(&key.as_str()));
        strict &= node.contains_key("type") || node.contains_key("anyOf") || is_bare_ref(node);
        strict &= !has_type(node, "array") || node.contains_key("items");
        strict &= !has_type(node, "object") || is_closed(node);
    });
    json!({ "name": "reply", "schema": schema, "strict": strict })
}

/// A reply's schema for Anthropic, which wants every object closed and refuses most constraints.
/// Those move to the description, where the model still reads them.
pub fn for_anthropic(schema: &Value) -> Value {
    let mut schema = schema.clone();
    visit(&mut schema, &mut |node| {
        node.shift_remove("$schema");
        if let Some(branches) = node.shift_remove("oneOf") {
            node.insert("anyOf".into(), branches);
        }
        let kept = |key: &str| ENFORCED.contains(&key) || key == "allOf";
        let (known, others): (_, Map<_, _>) =
            std::mem::take(node).into_iter().partition(|(key, _)| kept(key));
        *node = known;
        if !others.is_empty() {
            let said = node.get("description").and_then(Value::as_str).unwrap_or_default();
            let description = format!("{said} {}", Value::from(others));
            node.insert("description".into(), description.trim_start().into());
        }
        if has_type(node, "object") {
            node.insert("additionalProperties".into(), false.into());
        }
    });
    schema
}

/// Calls `each` on `schema` and then on the schemas inside it.
fn visit(schema: &mut Value, each: &mut impl FnMut(&mut Map<String, Value>)) {
    let Value::Object(node) = schema else { return };
    each(node);
    for (keyword, value) in node {
        match (keyword.as_str(), value) {
            ("properties" | "$defs" | "definitions", Value::Object(named)) => {
                named.values_mut().for_each(|inner| visit(inner, each));
            }
            ("anyOf" | "allOf", Value::Array(branches)) => {
                branches.iter_mut().for_each(|inner| visit(inner, each));
            }
            ("items", inner) => visit(inner, each),
            _ => {}
        }
    }
}

fn has_type(node: &Map<String, Value>, name: &str) -> bool {
    match node.get("type") {
        Some(Value::Array(names)) => names.iter().any(|one| one == name),
        one => one.is_some_and(|one| one == name),
    }
}

fn is_bare_ref(node: &Map<String, Value>) -> bool {
    node.len() == 1 && node.contains_key("$ref")
}

/// Whether an object requires all its properties and allows no others.
fn is_closed(node: &Map<String, Value>) -> bool {
    let required = node.get("required").and_then(Value::as_array);
    let is_required = |name: &String| required.is_some_and(|all| all.iter().any(|one| one == name));
    let properties = node.get("properties").and_then(Value::as_object);
    node.get("additionalProperties") == Some(&Value::Bool(false))
        && properties.is_some_and(|properties| properties.keys().all(is_required))
}
