//! The one path of every tool call: authorise, resolve the session, run, log.

mod effect;
mod stale_writes;

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Instant;

use futures::FutureExt;
use serde_json::Value;
use sha2::{Digest, Sha256};
use tracing::{Instrument, Level};
use wharfd_agent::McpTool;
use wharfd_store::Idempotency;

use self::effect::Effect;
use self::stale_writes::FileUse;
use crate::peers::Server;
use crate::session::Session;
use crate::table::{IDEMPOTENCY_KEY, SESSION_ID, read_arguments};
use crate::{
    Access, AccessLevel, Call, Code, Error, Host, Object, Output, Principal, Progress, Result,
    Scope, Tool,
};

const LONGEST_KEY: usize = 256;

impl Host {
    /// Calls a tool. Dropping the future abandons the wait, but work that has begun goes on.
    pub async fn call(
        self: &Arc<Self>,
        principal: &Principal,
        tool: &str,
        arguments: Object,
        progress: Option<Progress>,
    ) -> Result<Output> {
        let call = Call { progress, ..Call::new(self, principal.clone()) };
        let _abandon = call.abandoned.clone().drop_guard();
        let Tool { name, access, .. } = *self.table.find(tool, |_| true)?;
        let served = dispatch_and_count(call, name, access, arguments);
        match access {
            Access::Read => served.await,
            _ if self.is_stopping() => Err(crate::error::stopping()),
            _ => self.work.spawn(served.in_current_span()).await.map_err(Error::bug)?,
        }
    }
}

/// Tells the metrics and the host's log of a call. A read that succeeds is logged only at debug level.
async fn dispatch_and_count(
    call: Call,
    tool: &'static str,
    access: Access,
    arguments: Object,
) -> Result<Output> {
    let (host, principal) = (call.host.clone(), call.principal.clone());
    let (began, mut session) = (Instant::now(), None);
    let result = dispatch(call, tool, arguments, &mut session).await;
    let (took, failure) = (began.elapsed(), result.as_ref().err().map(|error| error.code));
    host.metrics.count_call(tool, took, failure);

    let is_routine = access == Access::Read && failure.is_none();
    if !is_routine || tracing::enabled!(Level::DEBUG) {
        let session_id = session.as_ref().map(|session| session.header.session_id.as_str());
        let (outcome, ms) = (failure.map_or("ok".into(), crate::word), took.as_millis() as u64);
        let span = tracing::info_span!("call", tool, principal = principal.name(), session_id);
        span.in_scope(|| match is_routine {
            true => tracing::debug!(outcome, ms, "call"),
            false => tracing::info!(outcome, ms, "call"),
        });
    }
    result
}

/// `session` is that of the turn that calls. Any other call's is put there once it is found.
pub(crate) async fn dispatch(
    mut call: Call,
    name: &str,
    arguments: Object,
    session: &mut Option<Arc<Session>>,
) -> Result<Output> {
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
    let file_use = by_turn.then(|| FileUse::of(tool, &arguments));
    let prepared = (tool.prepare)(arguments)?;

    if let Some(named) = named.filter(|_| !by_turn) {
        *session = Some(host.session(&call.principal, &named).await?);
    }
    let session = &*session;
    if let Some(session) = session {
        admit(&call, tool, session)?;
        // A guest who only reads leaves it closed.
        let is_use = tool.has_effect() || call.principal.name() == session.header.owner;
        if tool.scope == Scope::Workspace && is_use {
            call.reopen(session).await?;
        }
    }

    let run = |call: Call| async {
        let running = AssertUnwindSafe(async {
            let Some((file_use, own)) = file_use.zip(session.as_ref()) else {
                return prepared(call, session.clone()).await;
            };
            Box::pin(file_use.guard(&call, own, prepared(call.clone(), session.clone()))).await
        });
        running.catch_unwind().await.unwrap_or_else(|_| Err(Error::bug("a panic")))
    };
    match (session, logged) {
        (Some(session), Some(arguments)) => {
            let effect = Effect { name: tool.name, access: tool.access, unlogged: tool.unlogged };
            Box::pin(effect::run_once(call, session, effect, arguments, run)).await
        }
        _ if by_turn => call.unless_cancelled(run(call.clone())).await?,
        _ => {
            let principal = call.principal.clone();
            let result = run(call).await;
            // A share may have been taken back during a wait.
            session
                .iter()
                .try_for_each(|it| host.check_reach(&principal, it, AccessLevel::Read))?;
            result
        }
    }
}

/// Whether the caller may use this tool in this session, on this host.
fn admit(call: &Call, tool: &Tool, session: &Session) -> Result<()> {
    let Call { host, principal, .. } = call;
    if call.turn.is_some() {
        // The prompt was checked against its caller's roots. The host's own may have changed since.
        return host.check_roots(&Principal::owner(), session);
    }
    host.check_reach(principal, session, tool.needs)?;
    // Wherever its workspace is, what a session holds can be read, and its work stopped.
    if tool.scope != Scope::Workspace && !matches!(tool.access, Access::Write | Access::Run) {
        return Ok(());
    }
    if session.is_elsewhere {
        return Err(Code::Unavailable.because(
            "This session's workspace is on the machine of another replica. Only that one can work \
             in it, and only while it has its home.",
        ));
    }
    host.check_roots(principal, session)
}

/// A turn's call of another MCP server's tool, which may do anything.
pub(crate) async fn dispatch_to_server(
    call: Call,
    session: &Arc<Session>,
    server: &Server,
    tool: &McpTool,
    arguments: Object,
) -> Result<Output> {
    let effect = Effect { name: &tool.spec.name, access: Access::Run, unlogged: None };
    let (logged, file_use) = (arguments.clone(), FileUse::running(&arguments));
    let run = |call: Call| async move {
        let budget = call.host.config.limits.result_bytes;
        let called = async { call.unless_cancelled(server.call(tool, arguments, budget)).await? };
        file_use.guard(&call, session, called).await
    };
    effect::run_once(call, session, effect, logged, run).await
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
