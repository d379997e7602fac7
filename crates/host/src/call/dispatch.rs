//! The steps of every call: authorise the tool, read the arguments, find and authorise the session, run.
//!
//! A client's call enters at `direct`, and a turn's at `for_turn`. The rules are in `policy`.

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::Value;
use tracing::{Instrument, Level};
use wharfd_protocol::text::serialized_name;
use wharfd_protocol::{
    AccessLevel, Code, Error, IDEMPOTENCY_KEY, Object, Output, Result, SESSION_ID,
};

use super::effect::EffectCall;
use super::footprint::Footprint;
use super::stale_writes::FileUse;
use super::table::arguments;
use super::tool::Bound;
use super::{
    Access, Call, Progress, Returned, Scope, Services, Tool, TurnCallOutcome, idempotency,
};
use crate::policy::Principal;
use crate::session::Session;
use crate::tasks::shutting_down;

/// Serves a client's call. Dropping the future ends its waits, but work that has begun goes on.
pub(crate) async fn direct(
    services: &Arc<Services>,
    principal: &Principal,
    tool: &str,
    arguments: Object,
    progress: Option<Progress>,
) -> Result<Output> {
    let call = Call::direct(services, principal.clone(), progress);
    let _abandon = call.abandoned.clone().drop_guard();
    let Tool { name, access, .. } = *services.table.find(tool, |_| true)?;
    let served = serve_and_report(call, name, access, arguments);
    match access {
        Access::Read => served.await,
        _ if services.tasks.is_stopping() => Err(shutting_down()),
        _ => services.tasks.spawn(served.in_current_span()).await.map_err(Error::bug)?,
    }
}

/// Reports the call to the metrics and the host's log. A read that succeeds is logged at debug level.
async fn serve_and_report(
    call: Call,
    tool: &'static str,
    access: Access,
    arguments: Object,
) -> Result<Output> {
    let (services, principal) = (call.services.clone(), call.principal.clone());
    let (began, mut session) = (Instant::now(), None);
    let mut result = serve(call, &services, tool, arguments, &mut session).await;
    let detail = result.as_mut().err().and_then(|error| error.detail.take());
    let (took, error) = (began.elapsed(), result.as_ref().err());
    services.metrics.count_call(tool, took, error.map(|error| error.code));

    let is_routine = access == Access::Read && error.is_none();
    if !is_routine || tracing::enabled!(Level::DEBUG) {
        let session_id = session.as_ref().map(|session| session.id().as_str());
        let outcome = error.map_or("ok".into(), |error| serialized_name(error.code));
        let ms = took.as_millis() as u64;
        let span = tracing::info_span!("call", tool, principal = principal.name(), session_id);
        span.in_scope(|| match is_routine {
            true => tracing::debug!(outcome, ms, "call"),
            false => tracing::info!(outcome, ms, detail, "call"),
        });
    }
    result
}

/// Puts the call's session in `found`, so that it can be reported even if the call then fails.
async fn serve(
    mut call: Call,
    services: &Services,
    tool: &str,
    arguments: Object,
    found: &mut Option<Arc<Session>>,
) -> Result<Output> {
    let tool = services.table.find(tool, |_| true)?;
    call.principal.require(tool.permission)?;

    let mut arguments = arguments::normalize(tool.name, &tool.input_schema, arguments)?;
    let named = take_text(&mut arguments, SESSION_ID).unwrap_or_default();
    let key = take_text(&mut arguments, IDEMPOTENCY_KEY);
    let asked_wait = arguments.get("wait_seconds").and_then(Value::as_f64);
    call.idempotency = key.map(|key| idempotency::of(key, tool.name, &arguments)).transpose()?;
    let effect_arguments = tool.has_effect().then(|| arguments.clone());
    let (handler, footprint) = match tool.bind(arguments)? {
        Bound::Host(handler) => return handler(call).await.result,
        Bound::Session(handler, footprint) => (handler, footprint),
    };

    let session = &*found.insert(services.policy.find_session(&call.principal, &named).await?);
    authorize_session(&call, tool, session)?;
    reopen_if_used(&call, tool, session).await?;
    if tool.awaits_setup && session.is_setting_up() {
        call.waited = Box::pin(await_setup(&call, session, asked_wait)).await?;
    }

    let run = |call| handler(call, session.clone());
    if let Some(arguments) = effect_arguments {
        let effect = EffectCall::of_tool(tool, &footprint, arguments);
        return Box::pin(effect.run_direct(call, session, run)).await;
    }
    let principal = call.principal.clone();
    let returned = run(call).await;
    // The owner may have revoked a share while the call waited.
    services.policy.check_access(&principal, session, AccessLevel::Read)?;
    returned.result
}

/// Waits for as long as the call may, and at least for the default. Returns how long that took.
async fn await_setup(call: &Call, session: &Arc<Session>, asked: Option<f64>) -> Result<Duration> {
    let began = Instant::now();
    call.report_progress(|| "waiting for the set-up".into());
    let seconds = call.wait_seconds(asked).max(call.wait_seconds(None));
    call.wait_for(Some(seconds), session.await_setup()).await.ok_or_else(|| {
        let terminal = session.summary().work.setup.map(|it| format!(" as {}", it.terminal_id));
        Code::SessionBusy.because(format!(
            "Nothing was done, because the session's set-up is still running{}. Call again, watch it \
             with terminal_read, or end it with terminal_close.",
            terminal.unwrap_or_default()
        ))
    })?;
    Ok(began.elapsed())
}

/// Checks that a client may use this tool in this session, on this host.
fn authorize_session(call: &Call, tool: &Tool, session: &Session) -> Result<()> {
    call.policy().check_access(&call.principal, session, tool.required_access)?;
    // A session's log can be read, and its work stopped, wherever its workspace is.
    if tool.uses_workspace() {
        session.location.require_reachable()?;
        call.policy().check_roots(&call.principal, session)?;
    }
    Ok(())
}

/// Serves a turn's call of one of Wharf's tools.
pub(crate) async fn for_turn(
    call: Call,
    session: &Arc<Session>,
    tool: &str,
    arguments: Object,
) -> Result<TurnCallOutcome> {
    let services = call.services.clone();
    let tool = services.table.find(tool, |tool| tool.scope == Scope::Workspace)?;
    call.principal.require(tool.permission)?;

    let arguments = arguments::normalize(tool.name, &tool.turn_schema, arguments)?;
    let effect_arguments = tool.has_effect().then(|| arguments.clone());
    let Bound::Session(handler, footprint) = tool.bind(arguments)? else {
        return Err(Error::bug("a workspace tool has a handler that takes no session"));
    };

    // The prompt was checked against its caller's roots, but the host's may have changed since.
    services.policy.check_roots(&Principal::owner(), session)?;
    reopen_if_used(&call, tool, session).await?;

    let file_use = FileUse::of(&footprint, effect_arguments.as_ref());
    let run = |call: Call| {
        let running = handler(call.clone(), session.clone());
        Box::pin(async move { file_use.track(&call, session, running).await })
    };
    match effect_arguments {
        Some(arguments) => {
            let effect = EffectCall::of_tool(tool, &footprint, arguments);
            Box::pin(effect.run_in_turn(call, session, run)).await
        }
        None => {
            let running = async { Ok(run(call.clone()).await) };
            call.unless_cancelled(running).await.map(TurnCallOutcome::Unlogged)
        }
    }
}

/// Serves a turn's call of another MCP server's tool, which `send` makes. Such a tool may do anything,
/// so it is treated like a program.
pub(crate) async fn for_server_tool<F: Future<Output = Result<Output>>>(
    call: Call,
    session: &Arc<Session>,
    tool: &str,
    arguments: Object,
    send: impl FnOnce(Object) -> F,
) -> Result<TurnCallOutcome> {
    let file_use = FileUse::of(&Footprint::Program(None), Some(&arguments));
    let effect = EffectCall::of_server_tool(tool, arguments.clone());
    let run = |call: Call| async move {
        let sent = async { Returned::from(call.unless_cancelled(send(arguments)).await) };
        file_use.track(&call, session, sent).await
    };
    effect.run_in_turn(call, session, run).await
}

/// Using a closed session's workspace reopens it, unless the caller is a guest who only reads.
async fn reopen_if_used(call: &Call, tool: &Tool, session: &Arc<Session>) -> Result<()> {
    let is_use = tool.has_effect() || call.principal.name() == session.header.owner;
    if (tool.scope == Scope::Workspace || tool.has_effect()) && is_use {
        call.reopen(session).await
    } else {
        Ok(())
    }
}

fn take_text(arguments: &mut Object, name: &str) -> Option<String> {
    if let Value::String(text) = arguments.shift_remove(name)? { Some(text) } else { None }
}
