//! One stream of events for a window of the dashboard: the list of sessions, and the open session's status,
//! entries and live text.
//!
//! The list and the status are sent whole whenever they change, so only the entries and the text need a
//! cursor with which to pick up again.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Extension;
use axum::extract::rejection::QueryRejection;
use axum::extract::{Query, State};
use axum::response::sse::{Event, KeepAlive};
use axum::response::{IntoResponse, Response, Sse};
use futures::channel::mpsc;
use futures::{FutureExt, SinkExt, StreamExt, stream};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::Notify;
use wharfd_client::Client;
use wharfd_host::{Host, Principal};
use wharfd_protocol::tools::{HostOverview, SessionStatus, Status};
use wharfd_protocol::{Error, SessionId};

use super::client::HostClient;
use super::events::Reader;
use crate::http::HttpError;
use crate::http::event_stream::NO_BUFFERING;

/// How many of a session's latest entries a new stream begins with.
const FIRST_ENTRIES: u64 = 300;
/// No entry reports a terminal's end, a port or a turn's activity, so the status is also read this often.
const STATUS_INTERVAL: Duration = Duration::from_secs(2);
const SHORTEST_PAUSE: Duration = Duration::from_millis(100);
/// After reading something, a stream pauses this many times as long as that took.
const PAUSE_FACTOR: u32 = 4;
const RETRY_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Subject {
    search: Option<String>,
    include_closed: Option<bool>,
    limit: Option<usize>,
    session: Option<String>,
    /// The id of the last event that the window has of that session.
    after: Option<String>,
}

#[derive(Clone)]
struct Window {
    host: Arc<Host>,
    principal: Principal,
    events: mpsc::Sender<Event>,
}

pub(super) async fn stream(
    State(host): State<Arc<Host>>,
    Extension(principal): Extension<Principal>,
    subject: Result<Query<Subject>, QueryRejection>,
) -> Result<Response, HttpError> {
    let Query(Subject { search, include_closed, limit, session, after }) = subject?;
    let heartbeat = KeepAlive::new().interval(host.config.limits.heartbeat());
    let (events, received) = mpsc::channel(1);
    let window = Window { host, principal, events };
    let list =
        window.clone().push_list(HostOverview { search, include_closed, limit, after: None });
    let open = async move {
        match session {
            Some(session) => window.push_session(session, after).await,
            None => std::future::pending().await,
        }
    };
    // The work runs as the stream is read, so it ends with the connection.
    let work = async { futures::future::select(list.boxed(), open.boxed()).await };
    let events = stream::iter([Event::default().comment("")]).chain(received.take_until(work));
    Ok((NO_BUFFERING, Sse::new(events.map(Ok::<_, Infallible>)).keep_alive(heartbeat))
        .into_response())
}

impl Window {
    fn client(&self) -> HostClient {
        HostClient { host: self.host.clone(), principal: self.principal.clone() }
    }

    /// Sends the result, or the error's body, unless that is what was sent last.
    async fn send_if_new(&mut self, name: &str, result: Result<Value, Error>, last: &mut String) {
        let data = result.unwrap_or_else(|error| error.body()).to_string();
        if data != *last {
            let _ = self.events.send(Event::default().event(name).data(&data)).await;
            *last = data;
        }
    }

    /// Returns when the host stops.
    async fn push_list(mut self, mut request: HostOverview) {
        let (mut last, mut pause) = (String::new(), SHORTEST_PAUSE);
        while !self.host.health.is_stopping() {
            let began = Instant::now();
            let overview = self.client().call(request.clone()).await;
            // Later calls also wait for a change, so only the first shows what a list costs.
            if request.after.is_none() {
                pause = pause_after(began);
            }
            request.after = overview.as_ref().ok().map(|it| it.version);
            let overview =
                overview.map(|it| json!(wharfd_protocol::tools::Overview { version: 0, ..it }));
            self.send_if_new("list", overview, &mut last).await;
            tokio::time::sleep(if request.after.is_some() { pause } else { RETRY_INTERVAL }).await;
        }
    }

    /// If the session cannot be shown, this goes on asking, because it may yet be shared.
    async fn push_session(mut self, session: String, after: Option<String>) {
        let (mut last, has_entries) = (String::new(), Notify::new());
        let (id, entry_count) = loop {
            match self.push_status(&session, &mut last).await {
                Some(status) => break (status.session.session_id, status.entry_count),
                None => tokio::time::sleep(RETRY_INTERVAL).await,
            }
        };
        let cursor = after.unwrap_or_else(|| entry_count.saturating_sub(FIRST_ENTRIES).to_string());
        let entries = self.clone().push_entries(&id, cursor, &has_entries);
        let statuses = async {
            loop {
                let _ = tokio::time::timeout(STATUS_INTERVAL, has_entries.notified()).await;
                let began = Instant::now();
                self.push_status(id.as_str(), &mut last).await;
                tokio::time::sleep(pause_after(began).min(STATUS_INTERVAL)).await;
            }
        };
        tokio::join!(entries, statuses);
    }

    async fn push_status(&mut self, session: &str, last: &mut String) -> Option<Status> {
        let status = self.client().call_in(session, SessionStatus {}).await;
        self.send_if_new("status", status.clone().map(|it| json!(it)), last).await;
        status.ok()
    }

    /// The status reports any error.
    async fn push_entries(mut self, id: &SessionId, cursor: String, has_entries: &Notify) {
        let mut reader =
            Reader { client: self.client(), session: id.to_string(), cursor: Some(cursor) };
        let seq = |reader: &Reader| Some(reader.cursor.as_ref()?.split('.').next()?.to_owned());
        while !self.host.health.is_stopping() {
            let before = seq(&reader);
            match reader.read(None).await {
                Ok(events) => _ = self.events.send_all(&mut stream::iter(events).map(Ok)).await,
                Err(_) => tokio::time::sleep(RETRY_INTERVAL).await,
            }
            if seq(&reader) != before {
                has_entries.notify_one();
            }
        }
    }
}

fn pause_after(began: Instant) -> Duration {
    (began.elapsed() * PAUSE_FACTOR).max(SHORTEST_PAUSE)
}
