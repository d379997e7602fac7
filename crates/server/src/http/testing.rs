//! Fixtures for this crate's unit tests.

use std::fmt::{Debug, Write};
use std::path::Path;
use std::sync::Arc;

use axum::http::{HeaderMap, HeaderName, HeaderValue};
use axum::response::Response;
use parking_lot::Mutex;
use tracing::field::Field;
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Metadata, Subscriber};
use wharfd_config::{Config, ConfigFile, Environment, Overrides};

pub(crate) fn config(toml: &str) -> Config {
    let environment = Environment::default();
    let file = ConfigFile::parse(toml.as_bytes(), Path::new("/config.toml"), &environment).unwrap();
    Config::resolve(file, Overrides::default(), &environment).unwrap()
}

pub(crate) fn headers(pairs: &[(&'static str, &str)]) -> HeaderMap {
    let value = |text: &str| HeaderValue::from_bytes(text.as_bytes()).unwrap();
    pairs.iter().map(|(name, text)| (HeaderName::from_static(name), value(text))).collect()
}

pub(crate) async fn text_of(response: Response) -> String {
    let bytes = axum::body::to_bytes(response.into_body(), usize::MAX).await.unwrap();
    String::from_utf8(bytes.into()).unwrap()
}

/// Returns the result of `action`, and the fields of every event that it logged.
pub(crate) fn logged_by<T>(action: impl FnOnce() -> T) -> (T, String) {
    let log = Arc::new(Mutex::new(String::new()));
    // With only one subscriber, `tracing` would cache another test's lack of interest in an event.
    let _second = tracing::Dispatch::new(Recorder(Arc::default()));
    let result = tracing::subscriber::with_default(Recorder(log.clone()), action);
    (result, log.lock().clone())
}

struct Recorder(Arc<Mutex<String>>);

impl Subscriber for Recorder {
    fn event(&self, event: &Event<'_>) {
        event.record(&mut |field: &Field, value: &dyn Debug| {
            writeln!(self.0.lock(), "{field}={value:?}").unwrap();
        });
    }

    fn enabled(&self, _: &Metadata<'_>) -> bool {
        true
    }

    fn new_span(&self, _: &Attributes<'_>) -> Id {
        Id::from_u64(1)
    }

    fn record(&self, _: &Id, _: &Record<'_>) {}
    fn record_follows_from(&self, _: &Id, _: &Id) {}
    fn enter(&self, _: &Id) {}
    fn exit(&self, _: &Id) {}
}
