//! A call as its handler sees it: who makes it, and how long anyone waits for it.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use wharfd_store::{Draft, Event, Idempotency, TurnId};
use wharfd_workspace::Operation;

use crate::quotas::Quota;
use crate::session::Session;
use crate::{Code, Host, Principal, Result};

/// Most clients give up on a call after 60 s.
const DEFAULT_WAIT_SECONDS: f64 = 45.0;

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

/// The turn that makes a call, and the call in its conversation.
#[derive(Clone)]
pub(crate) struct TurnCall {
    pub turn_id: TurnId,
    pub call_id: String,
    pub approved: bool,
}

impl Call {
    pub(crate) fn new(host: &Arc<Host>, principal: Principal) -> Self {
        Self {
            host: host.clone(),
            principal,
            turn: None,
            idempotency: None,
            intent: None,
            cancel: CancellationToken::new(),
            abandoned: CancellationToken::new(),
            progress: None,
        }
    }

    /// An entry in the name of whoever is calling.
    pub(crate) fn draft(&self, event: Event) -> Draft {
        match &self.turn {
            Some(turn) => Draft::of_turn(turn.turn_id, event),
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

    /// A closed session opens again when it is used.
    pub(crate) async fn reopen(&self, session: &Arc<Session>) -> Result<()> {
        if !session.state.borrow().summary.closed {
            return Ok(());
        }
        let _seat = self.admit(&session.header, Quota::OpenSessions).await?;
        let reopened = self.draft(Event::Reopened);
        let reopen = session.change(|log| {
            if log.summary().closed {
                log.append(reopened)?;
            }
            Ok(())
        });
        reopen.await
    }

    /// Gives `work` up if the call's turn is cancelled.
    pub(crate) async fn unless_cancelled<T>(&self, work: impl Future<Output = T>) -> Result<T> {
        let done = self.cancel.run_until_cancelled(work).await;
        done.ok_or_else(|| Code::Unavailable.because("The turn was cancelled."))
    }
}
