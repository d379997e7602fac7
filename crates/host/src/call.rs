//! The path of every tool call, whether a client or a turn makes it. Start at `dispatch`.
//!
//! | Module | Job |
//! |---|---|
//! | `tool`, `table` | What a tool is and declares, and the table that holds them all |
//! | `footprint`, `outcome` | What a call does to files, and the ways in which it can end |
//! | `dispatch` | Authorises a call, reads its arguments, finds its session and runs it |
//! | `effect` | Runs a call that can change the workspace: approval, intent, checkpoints, outcome |
//! | `idempotency` | Answers a repeated call with the outcome of the first |
//! | `stale_writes` | Keeps the agent from overwriting a change that it has not seen |
//! | `commands` | Starts a command and waits for it, also after a restart |

pub(crate) mod commands;
pub(crate) mod dispatch;
mod effect;
mod footprint;
mod idempotency;
mod outcome;
mod stale_writes;
mod table;
mod tool;

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use wharfd_config::Config;
use wharfd_protocol::{Draft, Event, Idempotency, Result, TurnId};
use wharfd_workspace::Operation;

pub(crate) use self::footprint::{Effect, FileRead, FileWrite};
pub(crate) use self::outcome::{Returned, TurnCallOutcome};
pub use self::table::{Table, reference};
pub use self::tool::{Access, Scope, Tool};
use crate::metrics::Metrics;
use crate::policy::{Policy, Principal, Quota};
use crate::session::{KeyedLocks, Session, Sessions};
use crate::tasks::{Tasks, turn_cancelled};

/// Most clients give up on a call after 60 s.
const DEFAULT_WAIT_SECONDS: f64 = 45.0;
/// What a call may still wait after a set-up has used up its time, so that a quick command can finish.
const LEAST_WAIT_SECONDS: f64 = 5.0;

pub(crate) const TAKING_FIRST_CHECKPOINT: &str = "taking the first checkpoint of the files";

/// The parts of the host that calls and turns use.
pub(crate) struct Services {
    pub config: Arc<Config>,
    pub table: Arc<Table>,
    pub sessions: Arc<Sessions>,
    pub policy: Arc<Policy>,
    pub credentials: Arc<dyn wharfd_store::Credentials>,
    pub metrics: Arc<Metrics>,
    pub tasks: Tasks,
    /// Held while a session is created. The key is the principal's name and an idempotency key.
    pub creation_locks: KeyedLocks<(String, String)>,
}

/// The channel on which a call reports what it is waiting for.
pub type Progress = watch::Sender<String>;

/// What a handler knows about the call that it serves.
#[derive(Clone)]
pub struct Call {
    pub(crate) services: Arc<Services>,
    pub(crate) principal: Principal,
    pub(crate) idempotency: Option<Idempotency>,
    /// Set when the call's turn is cancelled. A client that disconnects never sets it.
    pub(crate) cancel: CancellationToken,
    /// `None` for a direct call, which is one that a client makes.
    turn: Option<TurnCall>,
    /// The number of the call's `tool_started` entry, once it has one.
    pub(crate) intent: Option<u64>,
    /// Set when the client has gone. It ends the call's waits, but not its work.
    abandoned: CancellationToken,
    progress: Option<Progress>,
    /// How long the call has waited for the session's set-up. That counts towards its own wait.
    waited: Duration,
}

/// The turn that makes a call, and the call's id in that turn's conversation.
#[derive(Clone)]
pub(crate) struct TurnCall {
    pub turn_id: TurnId,
    pub call_id: String,
    /// Whether a person has allowed this call.
    pub is_approved: bool,
}

impl Call {
    fn direct(services: &Arc<Services>, principal: Principal, progress: Option<Progress>) -> Self {
        Self {
            services: services.clone(),
            principal,
            idempotency: None,
            cancel: CancellationToken::new(),
            turn: None,
            intent: None,
            abandoned: CancellationToken::new(),
            progress,
            waited: Duration::ZERO,
        }
    }

    pub(crate) fn of_turn(
        services: &Arc<Services>,
        session: &Session,
        turn: TurnCall,
        cancel: CancellationToken,
    ) -> Self {
        let principal = services.policy.turn_principal(session);
        Self { turn: Some(turn), cancel, ..Self::direct(services, principal, None) }
    }

    pub(crate) fn turn_id(&self) -> Option<TurnId> {
        self.turn.as_ref().map(|turn| turn.turn_id)
    }

    pub(crate) fn config(&self) -> &Config {
        &self.services.config
    }

    pub(crate) fn sessions(&self) -> &Arc<Sessions> {
        &self.services.sessions
    }

    pub(crate) fn policy(&self) -> &Policy {
        &self.services.policy
    }

    /// About how many bytes of text the result may hold.
    pub(crate) fn result_bytes(&self) -> usize {
        self.config().limits.result_bytes
    }

    /// A log entry in the name of the caller.
    pub(crate) fn draft(&self, event: Event) -> Draft {
        match self.turn_id() {
            Some(turn) => Draft::of_turn(turn, event),
            None => Draft { turn_id: None, by: Some(self.principal.name().into()), event },
        }
    }

    /// The same call, but its waits go on when the client has gone.
    pub(crate) fn detached(&self) -> Self {
        Self { abandoned: CancellationToken::new(), ..self.clone() }
    }

    /// The wait that the caller asked for, with the default and the host's limit applied.
    pub(crate) fn wait_seconds(&self, asked: Option<f64>) -> f64 {
        let most = self.config().limits.wait_seconds.into();
        let whole = asked.unwrap_or(DEFAULT_WAIT_SECONDS).clamp(0.0, most);
        (whole - self.waited.as_secs_f64()).max(whole.min(LEAST_WAIT_SECONDS))
    }

    /// Sends a request to the workspace. If the request waits, the wait ends early when the client goes,
    /// the turn is cancelled or the host stops.
    pub(crate) async fn operate<O: Operation>(
        &self,
        session: &Session,
        operation: O,
    ) -> Result<O::Output> {
        let interrupt = CancellationToken::new();
        let mut done = std::pin::pin!(session.workspace.call(operation, &interrupt));
        tokio::select! {
            biased;
            done = &mut done => return Ok(done?),
            () = self.abandoned.cancelled() => {}
            () = self.cancel.cancelled() => {}
            () = self.services.tasks.stopping() => {}
        }
        interrupt.cancel();
        Ok(done.await?)
    }

    /// Waits for `event`. Returns `None` if the time runs out, the client goes or the host stops first.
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
            () = self.services.tasks.stopping() => None,
        }
    }

    pub(crate) fn report_progress(&self, message: impl FnOnce() -> String) {
        if let Some(progress) = &self.progress {
            let message = message();
            progress.send_if_modified(|shown| std::mem::replace(shown, message) != *shown);
        }
    }

    /// Runs `work`, which needs a checkpoint. While that has to wait for the session's first one, the call's
    /// progress says so.
    pub(crate) async fn needing_checkpoint<T>(
        &self,
        session: &Session,
        work: impl Future<Output = T>,
    ) -> T {
        let Some(progress) = &self.progress else { return work.await };
        let (mut work, usual) = (Box::pin(work), progress.borrow().clone());
        tokio::select! {
            biased;
            done = &mut work => return done,
            () = session.state.wait_until(|state| state.is_taking_first_checkpoint) => {}
        }
        self.report_progress(|| TAKING_FIRST_CHECKPOINT.into());
        let done = work.await;
        self.report_progress(|| usual);
        done
    }

    /// Reopens the session if it is closed.
    pub(crate) async fn reopen(&self, session: &Arc<Session>) -> Result<()> {
        if !session.state.now().summary.closed {
            return Ok(());
        }
        let _reserved =
            self.policy().reserve(&self.principal, &session.header, Quota::OpenSessions).await?;
        let reopened = self.draft(Event::Reopened);
        let reopen = session.change(|log| {
            if log.summary().closed {
                log.append(reopened)?;
            }
            Ok(())
        });
        reopen.await
    }

    /// Drops `work` and fails if the call's turn is cancelled.
    pub(crate) async fn unless_cancelled<T>(
        &self,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        self.cancel.run_until_cancelled(work).await.ok_or_else(turn_cancelled)?
    }
}
