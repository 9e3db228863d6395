//! A tool plugin that misbehaves on request, and makes HTTP requests.

use std::hint::black_box;
use std::io::Read;
use std::sync::atomic::{AtomicU32, Ordering};

use bothy_sdk::{Result, Tool, Value, json};
use wasip2::http::outgoing_handler;
use wasip2::http::types::{Fields, Method, OutgoingRequest, Scheme};

static CALLS: AtomicU32 = AtomicU32::new(0);

fn get(args: Value) -> Result<String> {
    let request = OutgoingRequest::new(Fields::new());
    if args["post"] == true {
        request.set_method(&Method::Post).unwrap();
    }
    request.set_scheme(Some(&Scheme::Http)).unwrap();
    request.set_authority(args["host"].as_str()).unwrap();
    request.set_path_with_query(Some("/thing")).unwrap();
    let pending = outgoing_handler::handle(request, None)?;
    pending.subscribe().block();
    let response = pending.get().unwrap().unwrap()?;
    assert!(args["then"] != "panic", "after the request");
    let (body, mut text) = (response.consume().unwrap(), String::new());
    body.stream().unwrap().read_to_string(&mut text)?;
    Ok(format!("{} {} {text}", response.status(), text.to_uppercase()))
}

fn misbehave(args: Value) -> Result<String> {
    match args["how"].as_str() {
        Some("panic") => panic!("the tool's own words"),
        Some("spin") => loop {
            black_box(());
        },
        _ => Ok(CALLS.fetch_add(1, Ordering::Relaxed).to_string()),
    }
}

bothy_sdk::tools![
    Tool::new("get", "Fetches /thing.", json!({"type": "object"}), get),
    Tool::new("misbehave", "Fails, or counts its calls.", json!({"type": "object"}), misbehave),
];
