//! `session_wait_any`: waiting for the first of several turns, set-ups or commands to end.

use std::sync::Arc;

use futures::future::BoxFuture;
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use wharfd_protocol::tools::{EndedCommand, SessionWaitAny, Settled, exit_code};
use wharfd_protocol::{AccessLevel, Code, Result, StopReason, TerminalId, TurnId};
use wharfd_workspace::{ListTerminals, Listed, ReadTerminal, Until, Wait, is_script};

use super::report::{check_not_stalled, clip_arguments, report, settled};
use super::turns::latest_turn;
use crate::call::Call;
use crate::session::Session;

const MAX_SESSIONS: usize = 1000;

/// What is waited for in one session.
struct Watched {
    session: Arc<Session>,
    /// The latest turn, unless it had ended and the wait is for something else.
    turn: Option<TurnId>,
    is_setting_up: bool,
    commands: Vec<TerminalId>,
}

pub(super) async fn wait_any(call: Call, request: SessionWaitAny) -> Result<Settled> {
    if !(1..=MAX_SESSIONS).contains(&request.session_ids.len()) {
        return Err(Code::InvalidArgument
            .because(format!("session_ids must name 1 to {MAX_SESSIONS} sessions.")));
    }
    let with_commands = request.commands == Some(true);
    let mut all: Vec<Watched> = Vec::new();
    for wanted in &request.session_ids {
        let session = call.policy().find_session(&call.principal, wanted).await?;
        if !all.iter().any(|earlier| Arc::ptr_eq(&earlier.session, &session)) {
            all.push(Watched::new(&call, session, with_commands).await?);
        }
    }
    let seconds = call.wait_seconds(request.wait_seconds);
    let mut waits: FuturesUnordered<_> =
        all.iter().flat_map(|it| it.waits(&call, seconds)).collect();
    call.wait_for(request.wait_seconds, waits.next()).await;
    drop(waits);

    let idle = all.iter().filter(|it| !it.session.summary().is_runnable()).count();
    let budget = (call.result_bytes() / idle.max(1)).max(256);
    let mut result = Settled { settled: Vec::new(), running: Vec::new(), ended: Vec::new() };
    for watched @ Watched { session, turn, .. } in &all {
        call.policy().check_access(&call.principal, session, AccessLevel::Read)?;
        let mut is_running =
            with_commands && watched.report_commands(&call, &mut result.ended).await?;
        if let Some(id) = turn {
            check_not_stalled(session, *id)?;
            match report(session, &session.summary(), *id, budget).await? {
                report if report.stop_reason == StopReason::Running => is_running = true,
                mut report => {
                    report.approval =
                        report.approval.map(|approval| clip_arguments(approval, budget));
                    result.settled.push(report);
                }
            }
        }
        result.running.extend(is_running.then(|| session.id().clone()));
    }
    Ok(result)
}

impl Watched {
    async fn new(call: &Call, session: Arc<Session>, with_commands: bool) -> Result<Self> {
        if !with_commands {
            let turn = Some(latest_turn(&session)?);
            return Ok(Self { session, turn, is_setting_up: false, commands: Vec::new() });
        }
        let summary = session.summary();
        // A turn waits for its own commands, so those are not waited for here.
        let is_direct = |it: &Listed| summary.open_turn().is_none_or(|turn| it.id.0 < turn.id.0);
        let running = commands(call, &session).await?.into_iter().filter(|it| it.ending.is_none());
        let commands = Vec::from_iter(running.filter(is_direct).map(|it| it.id));
        let is_setting_up = session.is_setting_up();
        let is_wanted = summary.open_turn().is_some() || (commands.is_empty() && !is_setting_up);
        let turn = summary.turn.as_ref().filter(|_| is_wanted).map(|turn| turn.id);
        Ok(Self { session, turn, is_setting_up, commands })
    }

    fn is_idle(&self) -> bool {
        !self.is_setting_up && self.commands.is_empty()
    }

    fn waits<'a>(&'a self, call: &'a Call, seconds: f64) -> Vec<BoxFuture<'a, ()>> {
        let session = &self.session;
        let exited = |id: &TerminalId| {
            let read = ReadTerminal::at(*id, Wait { until: Until::Exit, seconds });
            call.operate(session, read).map(drop).boxed()
        };
        let mut waits = Vec::from_iter(self.commands.iter().map(exited));
        waits.extend(self.is_setting_up.then(|| session.await_setup().boxed()));
        waits.extend(self.turn.map(|id| settled(call, session, id).boxed()));
        if waits.is_empty() {
            waits.push(async {}.boxed());
        }
        waits
    }

    /// Adds what has ended, and returns whether anything else is still running.
    async fn report_commands(&self, call: &Call, ended: &mut Vec<EndedCommand>) -> Result<bool> {
        let (session, summary) = (&self.session, self.session.summary());
        let describe = |terminal_id, setup, exit_code| EndedCommand {
            session_id: session.id().clone(),
            name: session.header.name.clone(),
            terminal_id,
            setup,
            exit_code,
        };
        let setup = summary.work.setup.filter(|it| !it.running);
        let setup = setup.map(|it| describe(it.terminal_id, true, it.exit_code));
        let listed = commands(call, session).await?;
        if self.is_idle() {
            // It may have ended just before this call.
            let latest = listed.iter().rfind(|it| it.ending.is_some());
            let latest = latest.map(|it| describe(it.id, false, exit_code(it.ending))).or(setup);
            let is_latest =
                |it: &EndedCommand| self.turn.is_none_or(|turn| it.terminal_id.0 > turn.0);
            ended.extend(latest.filter(is_latest));
            return Ok(false);
        }
        ended.extend(setup.filter(|_| self.is_setting_up));
        let mut is_running = session.is_setting_up();
        for id in &self.commands {
            // A command whose caller was still waiting is no longer listed.
            match call
                .operate(session, ReadTerminal::at(*id, Wait::default()))
                .await
                .map(|it| it.ending)
            {
                Ok(None) => is_running = true,
                ending => ended.push(describe(*id, false, exit_code(ending.unwrap_or_default()))),
            }
        }
        Ok(is_running)
    }
}

/// The session's commands, the oldest first.
pub(super) async fn commands(call: &Call, session: &Session) -> Result<Vec<Listed>> {
    let mut listed = call.operate(session, ListTerminals).await?;
    listed.retain(|it| !it.interactive && !is_script(it.id));
    Ok(listed)
}
