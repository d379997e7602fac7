//! What the host counts, in Prometheus's text format. No label contains a caller's data.

use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;
use wharfd_protocol::text::serialized_name;
use wharfd_protocol::{Code, StopReason, Usage};

pub struct Metrics {
    registry: Registry,
    calls: Family<[(&'static str, &'static str); 1], Histogram>,
    failures: Family<[(&'static str, String); 2], Counter>,
    turns: Family<[(&'static str, String); 1], Counter>,
    tokens: Family<[(&'static str, &'static str); 1], Counter>,
    pub(crate) turns_running: Gauge,
    pub(crate) sessions_loaded: Gauge,
}

impl Default for Metrics {
    fn default() -> Self {
        let mut it = Self {
            registry: Registry::with_prefix("wharf"),
            calls: Family::new_with_constructor(|| {
                Histogram::new(exponential_buckets(0.000_25, 4.0, 10))
            }),
            failures: Family::default(),
            turns: Family::default(),
            tokens: Family::default(),
            turns_running: Gauge::default(),
            sessions_loaded: Gauge::default(),
        };
        it.registry.register("call_seconds", "How long tool calls took", it.calls.clone());
        it.registry.register("call_failures", "Tool calls that failed", it.failures.clone());
        it.registry.register("turns", "Turns that ended", it.turns.clone());
        it.registry.register("tokens", "Tokens in the turns that ended", it.tokens.clone());
        it.registry.register("turns_running", "Turns being driven", it.turns_running.clone());
        it.registry.register("sessions_loaded", "Sessions in memory", it.sessions_loaded.clone());
        it
    }
}

impl Metrics {
    pub fn text(&self) -> String {
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &self.registry)
            .expect("writing to a string cannot fail");
        text
    }

    pub(crate) fn count_call(&self, tool: &'static str, took: Duration, failure: Option<Code>) {
        self.calls.get_or_create(&[("tool", tool)]).observe(took.as_secs_f64());
        if let Some(code) = failure {
            self.failures
                .get_or_create(&[("tool", tool.into()), ("code", serialized_name(code))])
                .inc();
        }
    }

    pub(crate) fn count_turn(&self, stop_reason: StopReason, usage: Usage) {
        self.turns.get_or_create(&[("stop_reason", serialized_name(stop_reason))]).inc();
        self.tokens.get_or_create(&[("kind", "input")]).inc_by(usage.input_tokens);
        self.tokens.get_or_create(&[("kind", "output")]).inc_by(usage.output_tokens);
    }
}
