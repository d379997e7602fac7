//! A session's entries and live text, as server-sent events. Each event's id is a cursor of
//! `session_follow`, so a stream keeps nothing that a reconnect could lose.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::Extension;
use axum::extract::rejection::{PathRejection, QueryRejection};
use axum::extract::{Path, Query, State};
use axum::http::HeaderMap;
use axum::response::sse::{Event, KeepAlive};
use axum::response::{IntoResponse, Response, Sse};
use futures::{StreamExt, stream};
use serde::Deserialize;
use serde_json::{Value, json};
use wharfd_host::{Host, Principal};

use crate::http::HttpError;
use crate::object;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Start {
    after: Option<String>,
}

struct Reader {
    host: Arc<Host>,
    principal: Principal,
    session: String,
    cursor: String,
}

pub(super) async fn stream(
    State(host): State<Arc<Host>>,
    Extension(principal): Extension<Principal>,
    session: Result<Path<String>, PathRejection>,
    start: Result<Query<Start>, QueryRejection>,
    headers: HeaderMap,
) -> Result<Response, HttpError> {
    let resumed =
        headers.get("last-event-id").map(|id| String::from_utf8_lossy(id.as_bytes()).into_owned());
    let cursor = resumed.or(start?.0.after).unwrap_or_default();
    let heartbeat = KeepAlive::new().interval(host.config.limits.heartbeat());
    let mut reader = Reader { host, principal, session: session?.0, cursor };
    // What is wrong from the start gets its own status.
    let first = reader.next(Some(0)).await?;
    let later = stream::unfold(Some(reader), |reader| async {
        let mut reader = reader.filter(|reader| !reader.host.is_stopping())?;
        Some(match reader.next(None).await {
            Ok(events) => (events, Some(reader)),
            Err(error) => {
                (vec![Event::default().event("failure").data(error.body().to_string())], None)
            }
        })
    });
    let opening = [Event::default().retry(Duration::from_secs(1))].into_iter().chain(first);
    let events = stream::iter(opening).chain(later.flat_map(stream::iter)).map(Ok::<_, Infallible>);
    Ok(([("x-accel-buffering", "no")], Sse::new(events).keep_alive(heartbeat)).into_response())
}

impl Reader {
    async fn next(&mut self, wait_seconds: Option<u32>) -> wharfd_host::Result<Vec<Event>> {
        let arguments = json!({"session_id": self.session, "cursor": self.cursor, "wait_seconds": wait_seconds});
        let news = self
            .host
            .call(&self.principal, "session_follow", object(arguments), None)
            .await?
            .structured;
        let event = |kind, id: &str, data: &Value| {
            Event::default().event(kind).id(id.trim_end_matches(".0.0")).data(data.to_string())
        };
        // An entry's id also says how much live text had been heard by then.
        let heard = self.cursor.find('.').map_or("", |dot| self.cursor[dot..].trim());
        let entries = news["entries"].as_array().into_iter().flatten();
        let mut events: Vec<_> = entries
            .map(|entry| event("entry", &format!("{}{heard}", entry["seq"]), entry))
            .collect();
        self.cursor = news["cursor"].as_str().unwrap_or_default().into();
        events.extend(news.get("text").map(|text| event("text", &self.cursor, text)));
        Ok(events)
    }
}
