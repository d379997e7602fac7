//! Giving each turn that can go on a task, and seeing it through to its end.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use tracing::Instrument;
use wharfd_agent::ModelClient;
use wharfd_protocol::{Code, Error, Result, StopReason, TurnId};
use wharfd_store::{Claim, TurnState};

use super::builtin::BuiltinTurn;
use super::ending::Ending;
use super::{RunningTurn, check_configured, outside};
use crate::call::Services;
use crate::session::{STORAGE_RETRY, Session, TurnHandle, Work};

pub(crate) struct TurnRunner {
    pub services: Arc<Services>,
    client: ModelClient,
}

impl TurnRunner {
    pub fn new(services: Arc<Services>) -> Self {
        Self { services, client: ModelClient::default() }
    }

    /// Makes sure that the session's turn has a task, if the turn can go on.
    pub fn wake(self: &Arc<Self>, session: &Arc<Session>) {
        let Some(handle) = session.turn_slot.occupy(|| self.runnable_turn(session)) else { return };
        let (session_id, turn_id) = (session.id(), handle.turn_id);
        let span = tracing::info_span!(parent: None, "turn", %session_id, %turn_id);
        self.services.tasks.spawn(self.clone().run_task(session.clone(), handle).instrument(span));
    }

    /// A host that lacks a turn's model, agent or workspace leaves the turn for a host that has them,
    /// unless the turn only has to be ended.
    fn runnable_turn(&self, session: &Session) -> Option<TurnId> {
        let summary = session.summary();
        let turn = summary.open_turn()?;
        if !summary.is_runnable() || self.services.tasks.is_stopping() {
            return None;
        }
        if turn.state == TurnState::Cancelling {
            session.state.set_stalled(None);
            return Some(turn.id);
        }
        let configured = check_configured(&self.services.config, &session.header);
        session.state.set_stalled(configured.clone().err());
        configured.and_then(|()| session.location.require_reachable()).ok().map(|()| turn.id)
    }

    async fn run_task(self: Arc<Self>, session: Arc<Session>, handle: TurnHandle) {
        let services = &self.services;
        let turn =
            RunningTurn { services, session: &session, id: handle.turn_id, cancel: &handle.cancel };
        services.metrics.turns_running.inc();
        session.peers.cancel_idle_timer();
        let result = tokio::select! {
            result = self.run_with_retries(turn) => result,
            () = handle.superseded.cancelled() => Ok(()),
            never = session.replication.publish_live_text(&session) => match never {},
        };
        let idle = Duration::from_secs(services.config.limits.agent_idle_seconds.into());
        session.stop_peers_after(idle);
        services.metrics.turns_running.dec();
        session.turn_slot.vacate();
        // A prompt or an approval may have arrived while this task still had the slot.
        if result.is_ok() {
            self.wake(&session);
        }
    }

    /// Runs the turn again from its log while something that it needs is unavailable, and ends it after
    /// any other failure. An error means that the turn is left for another host.
    async fn run_with_retries(&self, turn: RunningTurn<'_>) -> Result<()> {
        loop {
            let attempt = AssertUnwindSafe(self.run(turn)).catch_unwind().await;
            let Err(error) = attempt.unwrap_or_else(|_| Err(Error::bug("a panic"))) else {
                return Ok(());
            };
            match error.code {
                _ if self.services.tasks.is_stopping() => return Err(error),
                // Another replica has the turn.
                Code::SessionBusy => return Err(error),
                Code::Unavailable => {
                    turn.session.state.set_note(format!("retrying: {}", error.message));
                    tokio::time::sleep(STORAGE_RETRY).await
                }
                _ => {
                    tracing::warn!(%error, detail = error.detail.as_deref(), "a turn failed");
                    if turn.state().is_some_and(|it| it.is_outside) {
                        turn.end_programs().await;
                    }
                    return turn.end(Ending::because(StopReason::Error, Some(error.message))).await;
                }
            }
        }
    }

    async fn run(&self, turn: RunningTurn<'_>) -> Result<()> {
        let claim = turn.session.claim(Work::Turn(turn.id)).await?;
        if claim == Claim::NotOurs {
            return Err(wharfd_store::Error::Fenced.into());
        }
        self.require_role(turn).await?;
        if turn.session.is_setting_up() {
            Box::pin(self.await_setup(turn)).await;
        }
        match &turn.session.header.agent {
            None => BuiltinTurn::new(turn, &self.client).run(claim == Claim::TakenOver).await,
            Some(name) => Box::pin(outside::run(turn, name, claim == Claim::TakenOver)).await,
        }
    }

    /// The turn's own loop deals with a cancel or a stop that ends this wait.
    async fn await_setup(&self, turn: RunningTurn<'_>) {
        if turn.state().is_none_or(|it| it.state == TurnState::Cancelling) {
            return;
        }
        turn.session.state.set_note("waiting for the set-up".into());
        tokio::select! {
            () = turn.session.await_setup() => {}
            () = turn.cancel.cancelled() => {}
            () = self.services.tasks.stopping() => {}
        }
    }

    /// Fails a turn whose role has been removed from the config, and ends the commands that it started.
    /// A turn that is being cancelled is left to end that way.
    async fn require_role(&self, turn: RunningTurn<'_>) -> Result<()> {
        if turn.state().is_none_or(|it| it.state == TurnState::Cancelling) {
            return Ok(());
        }
        let checked = self.services.policy.turn_principal(turn.session).require_role();
        if checked.is_err() {
            turn.end_programs().await;
        }
        checked
    }
}
