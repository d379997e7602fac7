//! The one path of every tool call: authorise, resolve the session, run, log.

mod effect;

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::FutureExt;
use serde_json::Value;
use sha2::{Digest, Sha256};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;
use wharfd_agent::ServerTool;
use wharfd_store::{Draft, Event, Idempotency, TurnId};
use wharfd_workspace::Operation;

use self::effect::Effect;
pub(crate) use self::effect::{clip_strings, outcome};
use crate::peers::Server;
use crate::quotas::Quota;
use crate::session::Session;
use crate::table::{IDEMPOTENCY_KEY, SESSION_ID, read_arguments};
use crate::{Access, Code, Error, Host, Object, Output, Principal, Reach, Result, Scope, Tool};

/// Most clients give up on a call after 60 s.
const DEFAULT_WAIT_SECONDS: f64 = 45.0;
const LONGEST_KEY: usize = 256;

/// Where a call that waits says what it is waiting on.
pub type Progress = watch::Sender<String>;

/// What a handler knows of the call that it serves.
#[derive(Clone)]
pub struct Call {
    pub(crate) host: Arc<Host>,
    pub(crate) principal: Principal,
    /// Set when a turn is the caller.
    pub(crate) turn: Option<TurnCall>,
    pub(crate) idempotency: Option<Idempotency>,
    /// The number of its `tool_started` entry, once it has one.
    pub(crate) intent: Option<u64>,
    /// Set when its turn is cancelled. A request that goes away never sets it.
    pub(crate) cancel: CancellationToken,
    /// Set when nobody is left to hear the result. It ends only the waiting.
    pub(crate) abandoned: CancellationToken,
    pub(crate) progress: Option<Progress>,
}

/// A turn calls tools as a principal that is bound to its own session.
#[derive(Clone)]
pub(crate) struct TurnCall {
    pub session: Arc<Session>,
    pub turn_id: TurnId,
    pub call_id: String,
    pub approved: bool,
}

impl Host {
    /// Calls a tool. Dropping the future abandons the wait, but work that has begun goes on.
    pub async fn call(
        self: &Arc<Self>,
        principal: &Principal,
        tool: &str,
        arguments: Object,
        progress: Option<Progress>,
    ) -> Result<Output> {
        let call = Call {
            host: self.clone(),
            principal: principal.clone(),
            turn: None,
            idempotency: None,
            intent: None,
            cancel: CancellationToken::new(),
            abandoned: CancellationToken::new(),
            progress,
        };
        let _abandon = call.abandoned.clone().drop_guard();
        let Tool { name, access, .. } = *self.table.find(tool, |_| true)?;
        let (began, span) = (
            Instant::now(),
            tracing::info_span!(
                "call",
                tool = name,
                principal = principal.name(),
                session_id = tracing::field::Empty
            ),
        );
        let dispatched = dispatch(call, name, arguments).instrument(span.clone());
        let result = match access {
            Access::Read => dispatched.await,
            _ if self.stopping.is_cancelled() => Err(Error::stopping()),
            _ => self.work.spawn(dispatched).await?,
        };
        let (took, failure) = (began.elapsed(), result.as_ref().err().map(|error| error.code));
        self.metrics.count_call(name, took, failure);
        let (outcome, ms) = (|| failure.map_or("ok".into(), crate::word), took.as_millis() as u64);
        span.in_scope(|| match access {
            Access::Read if failure.is_none() => tracing::debug!(outcome = outcome(), ms, "call"),
            _ => tracing::info!(outcome = outcome(), ms, "call"),
        });
        result
    }
}

pub(crate) async fn dispatch(mut call: Call, name: &str, arguments: Object) -> Result<Output> {
    let host = call.host.clone();
    let by_turn = call.turn.is_some();
    let tool = host.table.find(name, |tool| !by_turn || tool.scope == Scope::Workspace)?;

    call.principal.check_tool(tool)?;
    let schema = if by_turn { &tool.own_schema } else { &tool.input_schema };
    let mut arguments = read_arguments(tool.name, schema, arguments)?;
    let named = take_text(&mut arguments, SESSION_ID);
    let key = take_text(&mut arguments, IDEMPOTENCY_KEY);
    call.idempotency = key.map(|key| idempotency(key, tool, &arguments)).transpose()?;
    let logged = tool.has_effect().then(|| arguments.clone());
    let prepared = (tool.prepare)(arguments)?;

    let session = match (&call.turn, named) {
        (Some(turn), _) => Some(turn.session.clone()),
        (None, Some(named)) => Some(host.session(&call.principal, &named).await?),
        (None, None) => None,
    };
    if let Some(session) = session.as_ref().filter(|_| !by_turn) {
        tracing::Span::current().record("session_id", session.header.session_id.as_str());
        host.check_reach(&call.principal, session, tool.needs)?;
        // What a session holds can still be read, and its work stopped.
        if tool.scope == Scope::Workspace || matches!(tool.access, Access::Write | Access::Run) {
            if session.is_elsewhere {
                return Err(Code::Unavailable.because(
                    "This session's workspace is on the machine of another replica. Only that one can work in it, and only while it has its home.",
                ));
            }
            host.check_roots(&call.principal, session)?;
        }
    }
    if let Some(session) = session.as_ref().filter(|_| tool.scope == Scope::Workspace) {
        if by_turn {
            host.check_roots(&Principal::owner(), session)?;
        }
        // A guest who only reads leaves it closed.
        if tool.has_effect() || call.principal.name() == session.header.owner {
            reopen(&call, session).await?;
        }
    }

    let principal = call.principal.clone();
    let run = |call| async {
        let running = AssertUnwindSafe(async { prepared(call, session.clone()).await });
        running.catch_unwind().await.unwrap_or_else(|_| Err(Error::panicked()))
    };
    match (&session, logged) {
        (Some(session), Some(arguments)) => {
            let effect = Effect { name: tool.name, access: tool.access, unlogged: tool.unlogged };
            effect::run_once(call, session, effect, arguments, run).await
        }
        _ => {
            let result = until_cancelled(&call.cancel.clone(), run(call)).await;
            // A share may have been taken back during a wait.
            session
                .iter()
                .try_for_each(|session| host.check_reach(&principal, session, Reach::Read))
                .and(result)
        }
    }
}

/// A turn's call of another MCP server's tool, which may do anything.
pub(crate) async fn dispatch_to_server(
    call: Call,
    session: &Arc<Session>,
    server: &Server,
    tool: &ServerTool,
    arguments: Object,
) -> Result<Output> {
    let effect = Effect { name: &tool.spec.name, access: Access::Run, unlogged: None };
    let logged = arguments.clone();
    let run = |call: Call| async move {
        until_cancelled(
            &call.cancel,
            server.call(tool, arguments, call.host.config.limits.result_bytes),
        )
        .await
    };
    effect::run_once(call, session, effect, logged, run).await
}

async fn until_cancelled(
    cancel: &CancellationToken,
    work: impl Future<Output = Result<Output>>,
) -> Result<Output> {
    let stopped = || Err(Code::Unavailable.because("The turn was cancelled."));
    cancel.run_until_cancelled(work).await.unwrap_or_else(stopped)
}

impl Call {
    /// An entry in the name of whoever is calling.
    pub(crate) fn draft(&self, event: Event) -> Draft {
        match &self.turn {
            Some(turn) => Draft { turn_id: Some(turn.turn_id), by: None, event },
            None => Draft { turn_id: None, by: Some(self.principal.name().into()), event },
        }
    }

    /// The same call, deaf to its caller's leaving.
    pub(crate) fn patient(&self) -> Self {
        Self { abandoned: CancellationToken::new(), ..self.clone() }
    }

    pub(crate) fn wait_seconds(&self, asked: Option<f64>) -> f64 {
        asked
            .unwrap_or(DEFAULT_WAIT_SECONDS)
            .clamp(0.0, self.host.config.limits.wait_seconds.into())
    }

    /// Carries out an operation, whose wait ends with the caller, the turn or the host.
    pub(crate) async fn operate<O: Operation>(
        &self,
        session: &Session,
        operation: O,
    ) -> Result<O::Output> {
        let interrupt = CancellationToken::new();
        let mut done = std::pin::pin!(session.workspace.call(operation, &interrupt));
        tokio::select! {
            done = &mut done => return Ok(done?),
            () = self.abandoned.cancelled() => {}
            () = self.cancel.cancelled() => {}
            () = self.host.stopping.cancelled() => {}
        }
        interrupt.cancel();
        Ok(done.await?)
    }

    /// Waits for `event`, but not past `wait_seconds`, the caller or the host.
    pub(crate) async fn wait_for<T>(
        &self,
        wait_seconds: Option<f64>,
        event: impl Future<Output = T>,
    ) -> Option<T> {
        let wait = Duration::from_secs_f64(self.wait_seconds(wait_seconds));
        tokio::select! {
            biased;
            happened = event => Some(happened),
            () = async { if !wait.is_zero() { tokio::time::sleep(wait).await } } => None,
            () = self.abandoned.cancelled() => None,
            () = self.host.stopping.cancelled() => None,
        }
    }

    pub(crate) fn report(&self, message: impl FnOnce() -> String) {
        if let Some(progress) = &self.progress {
            let message = message();
            progress.send_if_modified(|shown| std::mem::replace(shown, message) != *shown);
        }
    }

    /// Refuses a key that was first used for something else.
    pub(crate) fn check_repeats(&self, first: Option<&Idempotency>) -> Result<()> {
        if self.idempotency.as_ref() == first {
            return Ok(());
        }
        Err(Code::InvalidArgument
            .because("This idempotency_key was used before with other arguments. Use a new key."))
    }
}

pub(crate) async fn reopen(call: &Call, session: &Arc<Session>) -> Result<()> {
    if !session.state.borrow().summary.closed {
        return Ok(());
    }
    let _seat = call.admit(&session.header, Quota::OpenSessions).await?;
    let reopened = call.draft(Event::Reopened);
    let reopen = session.change(|log| {
        if log.summary().closed {
            log.append(reopened)?;
        }
        Ok(())
    });
    reopen.await
}

fn take_text(arguments: &mut Object, name: &str) -> Option<String> {
    if let Value::String(text) = arguments.shift_remove(name)? { Some(text) } else { None }
}

/// How long a caller waits, and the `PATH` that a bridge adds, are no part of what it asks for.
fn idempotency(key: String, tool: &Tool, arguments: &Object) -> Result<Idempotency> {
    if key.len() > LONGEST_KEY {
        return Err(Code::InvalidArgument
            .because(format!("idempotency_key has at most {LONGEST_KEY} bytes.")));
    }
    let mut asked = arguments.clone();
    asked.remove("wait_seconds");
    if let Value::Array(env) = asked.entry("env").or_insert(Value::Array(Vec::new())) {
        env.retain(|pair| !pair.as_str().is_some_and(|pair| pair.starts_with("PATH=")));
    }
    asked.sort_keys();
    let hash = Sha256::digest(format!("{} {}", tool.name, Value::Object(asked)));
    Ok(Idempotency { key, fingerprint: hex::encode(&hash[..16]) })
}
