//! Tests of `bothy serve`, with the official AG-UI client and a third party's remote agent.

mod background;
mod client;
mod forgery;
mod leaving;
mod lifecycle;
mod reload;
mod remote;
mod routes;
mod streams;

use serde_json::{Value, json};

use crate::cli::keyed;
use crate::support::model::{Model, calls, text};
use crate::support::project::Project;

/// The built-in assistant as `helper`, with no tools.
fn assistant(model: &Model) -> Project {
    Project::new(format!("{}[bots.helper]\nmodel = 'main'\n", model.table()))
}

/// Answers with all that the person has said.
fn parrot() -> Model {
    Model::start(|asked| text(asked.all("user").join(" + ")))
}

/// Pays the account that the prompt names.
fn paying() -> Model {
    Model::calling(|prompt| calls([keyed("crm_pay", prompt)]))
}

fn yes() -> Value {
    json!({"approved": true})
}

/// One field of each item.
fn column(items: &Value, field: &str) -> Value {
    items.as_array().unwrap().iter().map(|item| item[field].clone()).collect()
}
