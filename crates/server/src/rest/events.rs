//! Streams a session's log entries and live text as server-sent events.
//!
//! Each event's id is a cursor of `session_follow`. A client that reconnects with `Last-Event-ID`
//! therefore continues where it stopped, and the server keeps no state for it.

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
use serde::{Deserialize, Serialize};
use wharfd_client::Client;
use wharfd_host::{Host, Principal};
use wharfd_protocol::Error;
use wharfd_protocol::tools::{Followed, SessionFollow};

use super::client::HostClient;
use crate::http::event_stream::NO_BUFFERING;
use crate::http::{HttpError, log_detail};

const RECONNECT_DELAY: Duration = Duration::from_secs(1);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Start {
    after: Option<String>,
}

/// The one field of an entry that is read here. The rest is passed on unparsed, whatever its type.
#[derive(Deserialize)]
struct EntryPosition {
    seq: u64,
}

pub(super) struct Reader {
    pub client: HostClient,
    pub session: String,
    pub cursor: Option<String>,
}

pub(super) async fn stream(
    State(host): State<Arc<Host>>,
    Extension(principal): Extension<Principal>,
    session: Result<Path<String>, PathRejection>,
    start: Result<Query<Start>, QueryRejection>,
    headers: HeaderMap,
) -> Result<Response, HttpError> {
    let last_event_id =
        headers.get("last-event-id").map(|id| String::from_utf8_lossy(id.as_bytes()).into_owned());
    let cursor = last_event_id.or(start?.0.after).filter(|cursor| !cursor.is_empty());
    let heartbeat = KeepAlive::new().interval(host.config.limits.heartbeat());
    let mut reader = Reader { client: HostClient { host, principal }, session: session?.0, cursor };
    // Read once before responding, so that an unknown session or a bad cursor gets its HTTP status.
    let first = reader.read(Some(0.0)).await?;
    let later = stream::unfold(Some(reader), |reader| async {
        let mut reader = reader.filter(|reader| !reader.client.host.health.is_stopping())?;
        Some(match reader.read(None).await {
            Ok(events) => (events, Some(reader)),
            Err(error) => (vec![failure_event(&error)], None),
        })
    });
    let opening = [Event::default().retry(RECONNECT_DELAY)].into_iter().chain(first);
    let events = stream::iter(opening).chain(later.flat_map(stream::iter)).map(Ok::<_, Infallible>);
    Ok((NO_BUFFERING, Sse::new(events).keep_alive(heartbeat)).into_response())
}

impl Reader {
    pub async fn read(&mut self, wait_seconds: Option<f64>) -> Result<Vec<Event>, Error> {
        let request = SessionFollow { cursor: self.cursor.clone(), wait_seconds };
        let Followed { entries, text, cursor } =
            self.client.call_in(&self.session, request).await?;
        let previous = self.cursor.as_deref().unwrap_or_default();
        let mut events = Vec::new();
        for entry in &entries {
            let EntryPosition { seq } = EntryPosition::deserialize(entry).map_err(Error::bug)?;
            events.push(event("entry", &cursor_after_entry(seq, previous), entry)?);
        }
        if let Some(text) = &text {
            events.push(event("text", &cursor, text)?);
        }
        self.cursor = Some(cursor);
        Ok(events)
    }
}

/// A cursor is an entry's seq, and then a dot and a position in the live text. The cursor after an
/// entry keeps the position from `previous`, so that a client that resumes there gets no text twice.
fn cursor_after_entry(seq: u64, previous: &str) -> String {
    let text_position = previous.find('.').map_or("", |dot| previous[dot..].trim());
    format!("{seq}{text_position}")
}

/// Leaves out the position in the live text if it is zero, so that most ids are just an entry's seq.
fn event_id(cursor: &str) -> &str {
    cursor.trim_end_matches(".0.0")
}

fn event(name: &str, cursor: &str, data: &impl Serialize) -> Result<Event, Error> {
    let data = serde_json::to_string(data).map_err(Error::bug)?;
    Ok(Event::default().event(name).id(event_id(cursor)).data(data))
}

fn failure_event(error: &Error) -> Event {
    log_detail(error);
    Event::default().event("failure").data(error.body().to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entrys_id_is_its_seq_and_the_position_in_the_live_text() {
        for (previous, id) in [
            ("", "7"),
            ("5", "7"),
            ("5.0.0", "7"),
            ("5.3.12", "7.3.12"),
            ("5.10.0", "7.10.0"),
            ("5.3.12\r\n", "7.3.12"),
        ] {
            assert_eq!(event_id(&cursor_after_entry(7, previous)), id, "{previous:?}");
        }
    }
}
