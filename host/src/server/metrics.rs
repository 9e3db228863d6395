//! [`Metrics`]: totals for `/metrics`. They name no Bot, tool or thread, as that route has no token.

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

use crate::domain::{Event, Message};

pub(super) struct Metrics {
    pub registry: Registry,
    pub turns: Gauge,
    pub streams: Gauge,
    /// Bytes that clients have yet to read.
    pub backlog: Gauge,
    runs: Family<[(&'static str, String); 1], Counter>,
    tool_calls: Counter,
    input_tokens: Counter,
    output_tokens: Counter,
}

impl Default for Metrics {
    fn default() -> Self {
        let (turns, streams, backlog, runs, tool_calls, input_tokens, output_tokens) =
            Default::default();
        let mut all = Self {
            registry: Registry::with_prefix("bothy"),
            turns,
            streams,
            backlog,
            runs,
            tool_calls,
            input_tokens,
            output_tokens,
        };
        all.registry.register("turns", "Turns that this process is driving", all.turns.clone());
        all.registry.register("streams", "Open event streams", all.streams.clone());
        all.registry.register(
            "backlog_bytes",
            "Events that clients have yet to read",
            all.backlog.clone(),
        );
        all.registry.register("runs_ended", "Runs that ended, children included", all.runs.clone());
        all.registry.register(
            "tool_calls",
            "Tool calls that got their result",
            all.tool_calls.clone(),
        );
        all.registry.register("input_tokens", "Tokens sent to models", all.input_tokens.clone());
        all.registry.register(
            "output_tokens",
            "Tokens that models wrote",
            all.output_tokens.clone(),
        );
        all
    }
}

impl Metrics {
    pub fn count(&self, event: Event) {
        match event {
            Event::Ended(ending) => {
                _ = self.runs.get_or_create(&[("status", ending.status().to_string())]).inc()
            }
            Event::Message { entry, .. } if matches!(entry.message, Message::Tool { .. }) => {
                _ = self.tool_calls.inc()
            }
            Event::Used(usage) => {
                self.input_tokens.inc_by(usage.input_tokens);
                self.output_tokens.inc_by(usage.output_tokens);
            }
            _ => {}
        }
    }
}
