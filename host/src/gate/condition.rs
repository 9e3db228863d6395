//! Evaluates a rule's `when`.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use cel::{Context, Env};
use serde_json::{Map, Value};

use super::{Ancestor, Question};
use crate::config::Condition;

static STANDARD: LazyLock<Arc<Env>> = LazyLock::new(|| Arc::new(Env::stdlib()));

/// The variables of one call, as one run in its ancestry would have made it.
pub(super) struct Variables(Context<'static, 'static>);

impl Variables {
    pub fn new(question: &Question, asker: &Ancestor) -> Self {
        let mut context = Context::with_env(STANDARD.clone());
        context.add_variable_from_value("args", object(question.args));
        context.add_variable_from_value("tool", question.tool);
        context.add_variable_from_value("bot", asker.bot);
        context.add_variable_from_value("person", question.person);
        context.add_variable_from_value("initiator", question.initiator.to_string());
        context.add_variable_from_value("depth", i64::from(asker.depth));
        Self(context)
    }

    /// `None` if the condition fails or is not true or false.
    pub fn evaluate(&self, condition: &Condition) -> Option<bool> {
        match condition.program.execute(&self.0) {
            Ok(cel::Value::Bool(holds)) => Some(holds),
            _ => None,
        }
    }
}

fn object(fields: &Map<String, Value>) -> cel::Value {
    let fields = fields.iter().map(|(key, field)| (key.as_str(), value(field)));
    fields.collect::<HashMap<_, _>>().into()
}

/// Whole numbers become `int`. The library's own conversion makes them `uint`, on which
/// `args.amount + 1` fails.
fn value(json: &Value) -> cel::Value {
    match json {
        Value::Null => cel::Value::Null,
        Value::Bool(flag) => cel::Value::Bool(*flag),
        Value::Number(number) => match (number.as_i64(), number.as_f64()) {
            (Some(whole), _) => cel::Value::Int(whole),
            (None, other) => other.map_or(cel::Value::Null, cel::Value::Float),
        },
        Value::String(text) => text.as_str().into(),
        Value::Array(items) => items.iter().map(value).collect::<Vec<_>>().into(),
        Value::Object(fields) => object(fields),
    }
}
