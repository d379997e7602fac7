//! Running the session's check when the agent of an `until_check` turn says that it is done.

use wharfd_protocol::{Error, Event, Result};

use super::RunningTurn;
use crate::session::Checker;
use crate::tasks::shutting_down;

pub(super) enum Round {
    Passed,
    /// The agent has been given the failure, and goes on.
    HandedBack,
    /// The check has failed, and no round is left.
    Failed,
    Cancelled,
}

impl RunningTurn<'_> {
    /// Takes up where the log stands, so a check that a crash has cut into is not run again.
    pub(super) async fn check_round(self) -> Result<Round> {
        let verdict = || self.state().and_then(|turn| turn.until_check?.verdict);
        if verdict().is_none() {
            let Some(started) = self.unless_cancelled(self.start_own_check()).await? else {
                return Ok(Round::Cancelled);
            };
            let follow =
                self.session.follow_check(started, self.services.config.limits.check_rounds);
            if self.unless_cancelled(follow).await?.is_none() {
                return Ok(Round::Cancelled);
            }
        }
        Ok(match verdict() {
            Some(true) => Round::Passed,
            Some(false) => Round::Failed,
            None => Round::HandedBack,
        })
    }

    /// Waits for a caller's check first, if one is running.
    async fn start_own_check(self) -> Result<u64> {
        let session = self.session;
        loop {
            match session.summary().work.running_check() {
                Some(check) if check.turn == Some(self.id) => return Ok(check.started),
                Some(check) => session.await_check(check.started).await,
                None => {}
            }
            // A cancel must not come between the intent and the command, so that part has a task.
            let checker = Checker::Turn(self.id, self.services.config.limits.check_rounds);
            let start = || {
                let (session, checker) = (session.clone(), checker.clone());
                let task =
                    self.services.tasks.spawn(async move { session.start_check(checker).await });
                async { task.await.map_err(Error::bug)? }
            };
            let started = session.retry_while(Error::is_temporary, start).await?;
            if session.summary().work.check.as_ref().is_some_and(|it| it.turn == Some(self.id)) {
                return Ok(started);
            }
        }
    }

    /// `None` after a cancel. If the host stops, this pauses the turn for the next, and fails.
    async fn unless_cancelled<T>(self, work: impl Future<Output = Result<T>>) -> Result<Option<T>> {
        tokio::select! {
            biased;
            () = self.cancel.cancelled() => Ok(None),
            () = self.services.tasks.stopping() => {
                self.record(Event::TurnPaused).await?;
                Err(shutting_down())
            }
            done = Box::pin(work) => done.map(Some),
        }
    }
}
