//! Records the exchanges between a host and its holder or worker, and replays them from a
//! recording.
//!
//! A scenario is a list of named steps. Within a step, a request gets the answer of the recorded
//! request that it matches. So a new host may send requests in another order, or more or less
//! often.

use std::collections::{BTreeMap, BTreeSet};
use std::process::Stdio;
use std::sync::Arc;

use tokio::io::{
    AsyncBufRead, AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt,
};
use tokio::sync::watch;

use super::archive::encode;
use super::comparison::Ids;
use super::{decoder, items, members};
use crate::support::*;

/// Request fields whose values may differ from the release's: how a program is set up, which paths
/// are checkpointed, and the bytes of the log.
const FREE_IN_REQUESTS: &[&str] = &["arguments", "env", "paths", "Checkpoint", "at", "bytes"];
/// Result fields that may be reworded.
const FREE_IN_RESULTS: &[&str] = &["hint"];

#[derive(Clone)]
pub struct Tape {
    /// Null while a recording is being made.
    recording: Arc<Value>,
    state: watch::Sender<State>,
}

#[derive(Default)]
struct State {
    step: String,
    /// What each step returned.
    results: serde_json::Map<String, Value>,
    /// The exchanges of this run.
    exchanges: Vec<Value>,
    /// The raw bytes that followed an exchange, keyed by the exchange's number and the direction.
    streams: BTreeMap<(usize, &'static str), Vec<u8>>,
    ids: Ids,
    /// The recorded exchanges that a request has matched.
    matched: BTreeSet<usize>,
    /// For each unmatched recorded exchange, how a request of the same kind differed from it.
    near_misses: BTreeMap<usize, String>,
    refusals: Vec<String>,
}

impl Tape {
    pub fn blank() -> Self {
        Self::replaying(Value::Null)
    }

    pub fn replaying(recording: Value) -> Self {
        Self { recording: recording.into(), state: watch::Sender::default() }
    }

    pub fn recorded(&self, part: &str) -> &Value {
        &self.recording[part]
    }

    fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let mut result = None;
        self.state.send_modify(|state| result = Some(change(state)));
        result.unwrap()
    }

    /// Runs a step, which must return the same result as it did on the release's host. A step that
    /// is newer than the recording is skipped.
    pub async fn step(&self, name: &str, work: impl Future<Output = Value>) -> Value {
        let expected = self.recorded("results").get(name);
        if expected.is_none() && !self.recording.is_null() {
            return Value::Null;
        }
        self.change(|state| state.step = name.into());
        let result = work.await;
        let faults = self.change(|state| {
            state.results.insert(name.into(), result.clone());
            let changed =
                expected.and_then(|it| state.ids.difference(it, &result, FREE_IN_RESULTS));
            let changed = changed.map(|difference| format!("the result{difference}"));
            let faults = state.refusals.iter().chain(state.near_misses.values()).cloned();
            faults.chain(changed).collect::<Vec<_>>()
        });
        assert!(faults.is_empty(), "in the step {name:?}: {faults:#?}");
        result
    }

    /// Waits until the host has sent a request of this kind in the current step.
    pub async fn until_asked(&self, kind: &str) {
        let mut state = self.state.subscribe();
        let asked = state.wait_for(|state| {
            state.exchanges.iter().any(|it| it["step"] == state.step && it["kind"] == kind)
        });
        soon(kind, asked).await.unwrap();
    }

    /// Begins an exchange, and returns its number.
    pub fn begin(&self, kind: &str, request: &Value) -> usize {
        self.change(|state| {
            state.exchanges.push(json!({"step": state.step, "kind": kind, "request": request}));
            state.exchanges.len() - 1
        })
    }

    pub fn note(&self, exchange: usize, field: &str, value: Value) {
        self.change(|state| state.exchanges[exchange][field] = value);
    }

    /// Copies one direction of a stream to its end, and keeps the bytes as a field of the exchange.
    pub async fn copy(
        &self,
        (exchange, field): (usize, &'static str),
        mut from: impl AsyncRead + Unpin,
        mut to: impl AsyncWrite + Unpin,
    ) {
        let mut buffer = vec![0; 4096];
        while let Ok(length @ 1..) = from.read(&mut buffer).await {
            let bytes = &buffer[..length];
            self.change(|state| state.streams.entry((exchange, field)).or_default().extend(bytes));
            let _ = to.write_all(bytes).await;
        }
        let _ = to.shutdown().await;
    }

    pub fn to_recording(&self) -> Value {
        let state = self.state.borrow();
        let mut exchanges = state.exchanges.clone();
        for ((exchange, field), bytes) in &state.streams {
            exchanges[*exchange][field] = encode(bytes);
        }
        json!({"results": state.results, "exchanges": exchanges})
    }

    /// Fails the test. The mock then closes the connection, as the release would.
    pub fn refuse<T>(&self, why: String) -> Option<T> {
        // Print the reason at once, because the host's call may fail the test first with a less
        // useful message.
        println!("the stand-in refuses: {why}");
        self.change(|state| state.refusals.push(why));
        None
    }

    /// Reads a message, unless the release could not have decoded it.
    pub async fn receive_checked(
        &self,
        place: &str,
        from: &mut (impl AsyncBufRead + Unpin),
    ) -> Option<Value> {
        let message = receive(from).await?;
        match decoder::check(self.recorded("decoder"), place, &message) {
            Ok(()) => Some(message),
            Err(why) => self.refuse(format!("the release cannot decode this: {why}")),
        }
    }

    /// The recorded exchange that answers this request, with this run's ids.
    pub fn replay(&self, kind: &str, request: &Value) -> Option<Value> {
        self.begin(kind, request);
        let exchanges = items(self.recorded("exchanges"));
        let of_kind: Vec<_> =
            (0..exchanges.len()).filter(|at| exchanges[*at]["kind"] == kind).collect();
        let found = self.change(|state| {
            let mut near_miss = None;
            for &at in &of_kind {
                let recorded = &exchanges[at];
                if recorded["step"] != state.step || state.matched.contains(&at) {
                    continue;
                }
                match state.ids.difference(&recorded["request"], request, FREE_IN_REQUESTS) {
                    Some(difference) => near_miss = near_miss.or(Some((at, difference))),
                    None => {
                        state.matched.insert(at);
                        state.near_misses.remove(&at);
                        return Some(state.ids.translate(recorded));
                    }
                }
            }
            // A near miss fails the test unless a later request in the step matches. Meanwhile,
            // treat this as a request that the new host has added, and give it the latest answer of
            // its kind.
            let nearest = near_miss.as_ref().map(|(at, _)| at).copied();
            state.near_misses.extend(near_miss.map(|(at, how)| (at, format!("the request{how}"))));
            let is_past = |at: &&usize| {
                let step = text(&exchanges[**at]["step"]);
                step == state.step || state.results.contains_key(step)
            };
            let latest = of_kind.iter().rfind(is_past).or(of_kind.first()).copied();
            Some(state.ids.translate(&exchanges[nearest.or(latest)?]))
        });
        found.or_else(|| self.refuse(format!("no answer is recorded for {request}")))
    }

    /// Checks that the replay covered every step and every kind of request of the recording.
    pub fn assert_complete(&self) {
        let state = self.state.borrow();
        assert!(state.refusals.is_empty(), "{:#?}", state.refusals);
        for (step, _) in members(self.recorded("results")) {
            assert!(state.results.contains_key(step), "the step {step:?} was not run");
        }
        for kind in each(self.recorded("exchanges"), "kind") {
            assert!(state.exchanges.iter().any(|it| it["kind"] == kind), "no {kind} was sent");
        }
    }
}

/// The name of an enum's variant, as serde writes it.
pub fn variant(value: &Value) -> &str {
    members(value).next().map_or_else(|| text(value), |(name, _)| name)
}

/// Whether a request waits for a program. After a cancel the host interrupts other requests too,
/// but those are answered at once either way, so their interruptions are not recorded.
pub fn waits(request: &Value) -> bool {
    members(request).any(|(_, content)| content["wait"]["seconds"].as_f64() > Some(0.0))
}

/// Sends a line of JSON. Errors are ignored, because the next read shows that the connection has
/// closed.
pub async fn send(to: &mut (impl AsyncWrite + Unpin), message: &Value) {
    let _ = to.write_all(format!("{message}\n").as_bytes()).await;
}

/// Reads a line of JSON, or returns `None` if the connection has closed.
pub async fn receive(from: &mut (impl AsyncBufRead + Unpin)) -> Option<Value> {
    let mut line = String::new();
    from.read_line(&mut line).await.ok().filter(|length| *length > 0)?;
    Some(line.parse().unwrap_or_else(|_| panic!("this is not JSON: {line:?}")))
}

/// Runs an outside agent or an MCP server on a connection. Holders and workers only forward these
/// bytes, so the mock runs the real program instead of replaying it. That leaves the host free to
/// change what it sends.
pub async fn run_peer(arguments: &Value, stream: impl AsyncRead + AsyncWrite) {
    let folder = tempfile::tempdir().unwrap();
    let mut command = tokio::process::Command::new(text(&arguments[0]));
    command.args(list(arguments)[1..].iter().map(text)).current_dir(&folder).kill_on_drop(true);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut peer = command.spawn().unwrap();
    let (mut stdin, mut stdout) = (peer.stdin.take().unwrap(), peer.stdout.take().unwrap());
    let (mut from_host, mut to_host) = tokio::io::split(stream);
    tokio::select! {
        _ = tokio::io::copy(&mut from_host, &mut stdin) => {}
        _ = tokio::io::copy(&mut stdout, &mut to_host) => {}
    }
}
