//! A session's check: a command that is fixed in its header, and whose outcome only the host logs.
//!
//! The command outlives the host. A turn follows its own check. Any other is followed by whichever host has
//! the session.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;
use wharfd_protocol::tools::{exit_code, standing};
use wharfd_protocol::{CheckOutcome, Code, Draft, Event, Result, TerminalId, TurnId};
use wharfd_store::{CheckRun, ProjectCommand, TurnState};
use wharfd_workspace::{ErrorKind, Program, ReadTerminal, Start, TerminalState, Until, Wait};

use super::{Chain, STORAGE_RETRY, Session};

const POLL_SECONDS: f64 = 3600.0;

/// Who runs a check.
#[derive(Clone)]
pub(crate) enum Checker {
    Caller(String),
    /// A turn, and how many failures it may hand back to its agent.
    Turn(TurnId, u32),
}

impl Session {
    pub fn check_command(&self) -> Result<&ProjectCommand> {
        self.header.check.as_ref().ok_or_else(|| {
            Code::InvalidArgument.because(
                "The session has no check. Put one in .wharf.toml, such as check = \"npm test\", and open \
                 a new session. Or open one and pass check.",
            )
        })
    }

    /// Starts the check, unless one is running. Returns the number of the entry that started either.
    pub async fn start_check(self: &Arc<Self>, checker: Checker) -> Result<u64> {
        let (check, mut sandbox) = (self.check_command()?, self.sandbox().await?);
        if sandbox.is_none() && !check.is_callers {
            return Err(Code::Forbidden.because(
                "The check comes from the repository, and there is no sandbox. If you trust it, open a \
                 session and pass check.",
            ));
        }
        sandbox.iter_mut().for_each(|it| it.writes_whole_tree = check.runs_above_workspace());
        // Whoever follows the check takes this lock first, and so finds the command started.
        let chain = self.checkpoints().lock().await?;
        let tree = self.checkpoints().take_verified(&chain).await?;
        let (by, turn_id, max_rounds) = match checker {
            Checker::Caller(name) => (Some(name), None, 0),
            Checker::Turn(id, max_rounds) => (None, Some(id), max_rounds),
        };
        let event = Event::CheckStarted { command: check.command.clone(), tree };
        let logged = self.change(move |log| match log.summary().work.running_check() {
            Some(running) => Ok((running.started, false)),
            None if log.summary().open_turn().map(|turn| turn.id) != turn_id => {
                Err(Code::SessionBusy.because(
                    "A turn is running, and may change the files. Call session_wait first.",
                ))
            }
            // The turn has already looked for a check to stop.
            None if log
                .summary()
                .open_turn()
                .is_some_and(|it| it.state == TurnState::Cancelling) =>
            {
                Err(Code::SessionBusy.because("The turn is being cancelled."))
            }
            None => Ok((log.append(Draft { turn_id, by, event })?, true)),
        });
        let (started, is_new) = logged.await?;
        if is_new {
            let program =
                Program::Shell { command: check.shell_text(), stdin: None, timeout_seconds: None };
            let (id, turn) = (TerminalId(started), turn_id.map(String::from));
            let start = Start { id, turn, program, sandbox, wait: Wait::default() };
            match self.workspace.call(start, &CancellationToken::new()).await {
                Ok(state) if state.ending.is_none() => {}
                ended => {
                    let ended = ended.map_err(|error| error.message);
                    self.finish_check(&chain, started, ended, max_rounds).await?
                }
            }
        }
        Ok(started)
    }

    /// Waits for the command that this entry started, and logs how it ended.
    pub async fn follow_check(self: &Arc<Self>, started: u64, max_rounds: u32) -> Result<()> {
        drop(self.checkpoints().lock().await?);
        while self.running_check(started).is_some() {
            let wait = Wait { until: Until::Exit, seconds: POLL_SECONDS };
            let read = ReadTerminal::at(TerminalId(started), wait);
            let ended = match self.workspace.call(read, &CancellationToken::new()).await {
                Ok(state) if state.ending.is_none() => continue,
                Ok(state) => Ok(state),
                Err(error) if error.kind == ErrorKind::NotFound => {
                    Err("It was closed, or the host died as it started.".into())
                }
                Err(error) => return Err(error.into()),
            };
            let chain = self.checkpoints().lock().await?;
            return self.finish_check(&chain, started, ended, max_rounds).await;
        }
        Ok(())
    }

    /// Makes sure that a task follows the running check, unless that is a turn's.
    pub fn watch_check(self: &Arc<Self>) {
        if self.callers_check().is_none() || self.location.require_reachable().is_err() {
            return;
        }
        let (session, one_at_a_time) = (self.clone(), self.check_follower.clone());
        self.tasks.spawn_background(async move {
            let _alone = one_at_a_time.lock().await;
            while let Some(started) = session.callers_check() {
                if let Err(error) = Box::pin(session.follow_check(started, 0)).await {
                    tracing::warn!(session_id = %session.id(), %error, "a check cannot be followed");
                    tokio::time::sleep(STORAGE_RETRY).await;
                }
            }
        });
    }

    /// Returns once the check that this entry started has ended.
    pub async fn await_check(self: &Arc<Self>, started: u64) {
        self.watch_check();
        let runs = |check: &CheckRun| check.started == started;
        self.state
            .wait_until(|it| it.deleted || !it.summary.work.running_check().is_some_and(runs))
            .await;
    }

    /// If the command of a caller's check has ended, waits until the log says so.
    pub async fn settle_check(self: &Arc<Self>) {
        let Some(started) = self.callers_check() else { return };
        let read = ReadTerminal::at(TerminalId(started), Wait::default());
        let has_ended = match self.workspace.call(read, &CancellationToken::new()).await {
            Ok(state) => state.ending.is_some(),
            Err(error) => error.kind == ErrorKind::NotFound,
        };
        if has_ended {
            self.await_check(started).await;
        }
    }

    fn callers_check(&self) -> Option<u64> {
        let state = self.state.now();
        let check = state.summary.work.running_check().filter(|it| it.turn.is_none());
        check.filter(|_| !state.deleted).map(|it| it.started)
    }

    fn running_check(&self, started: u64) -> Option<CheckRun> {
        self.summary().work.running_check().filter(|it| it.started == started).cloned()
    }

    /// An error in `ended` says why there is no command to read.
    async fn finish_check(
        self: &Arc<Self>,
        chain: &Chain,
        started: u64,
        ended: std::result::Result<TerminalState, String>,
        max_rounds: u32,
    ) -> Result<()> {
        let mut outcome = ended.map_or_else(unfinished, outcome_of);
        if outcome.exit_code.is_some() {
            match self.changed_during_check(chain, started).await {
                Ok(changed) => outcome.changed = changed,
                Err(error) if error.is_store_outage => return Err(error),
                Err(error) => outcome = unfinished(format!("{}\n{error}", outcome.output)),
            }
        }
        outcome.passed = outcome.exit_code == Some(0) && outcome.changed.is_none();
        outcome.command.clone_from(&self.check_command()?.command);
        let logged = self.record_with(move |summary| {
            // Another replica may have seen the end first.
            let turn_id = summary.work.running_check().filter(|it| it.started == started)?.turn;
            let rounds = turn_id.and(summary.open_turn()).and_then(|turn| turn.until_check);
            let round = rounds.map(|it| it.rounds + 1).filter(|it| *it <= max_rounds);
            let outcome =
                CheckOutcome { round: round.filter(|_| !outcome.passed), ..outcome.clone() };
            Some(Draft { turn_id, by: None, event: Event::CheckFinished { started, outcome } })
        });
        logged.await.map(drop)
    }

    async fn changed_during_check(
        self: &Arc<Self>,
        chain: &Chain,
        started: u64,
    ) -> Result<Option<Vec<String>>> {
        let now = self.checkpoints().take_verified(chain).await?;
        match self.running_check(started).filter(|check| check.is_void) {
            Some(check) => self.checkpoints().first_changed((check.tree, now)).await.map(Some),
            None => Ok(None),
        }
    }
}

fn unfinished(output: String) -> CheckOutcome {
    CheckOutcome { output, ..CheckOutcome::default() }
}

fn outcome_of(state: TerminalState) -> CheckOutcome {
    let TerminalState { ending, mut output, truncated, incidents, .. } = state;
    let how = exit_code(ending).is_none().then(|| standing(ending));
    output.extend(how.into_iter().chain(incidents).map(|note| format!("\n[{note}]")));
    CheckOutcome { exit_code: exit_code(ending), output, truncated, ..CheckOutcome::default() }
}
