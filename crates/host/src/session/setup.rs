//! A session's set-up: one command that runs once, on a terminal, before the first turn and command.
//!
//! The terminal outlives the host. So whichever host has the session waits for it, and logs how it ended.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;
use wharfd_protocol::text::clip;
use wharfd_protocol::tools::{Size, exit_code, standing};
use wharfd_protocol::{Draft, Event, Result, TerminalId};
use wharfd_store::{SetupCommand, Summary};
use wharfd_workspace::{ErrorKind, Program, ReadTerminal, Start, Until, Wait};

use super::{STORAGE_RETRY, Session};

/// How much of a failed set-up's last screen is logged.
const OUTPUT_BYTES: usize = 3000;
const POLL_SECONDS: f64 = 3600.0;

impl Session {
    pub fn is_setting_up(&self) -> bool {
        self.awaits_setup(&self.summary())
    }

    fn awaits_setup(&self, summary: &Summary) -> bool {
        self.header.setup.as_ref().is_some_and(|it| it.runs)
            && summary.work.setup.is_none_or(|it| it.running)
    }

    /// Starts the set-up, if the session has one that has not been started.
    pub async fn begin_setup(self: &Arc<Self>) -> Result<()> {
        let mut started = Ok(());
        if self.is_setting_up() && self.summary().work.setup.is_none() {
            let Ok(_alone) = self.setup.try_lock() else { return Ok(()) };
            started = self.start_setup().await;
        }
        // Even after a failure, because a waiter that found the lock taken relies on this.
        self.watch_setup();
        started
    }

    /// Returns once the set-up has ended, however it did.
    pub async fn await_setup(self: &Arc<Self>) {
        self.watch_setup();
        self.state.wait_until(|state| state.deleted || !self.awaits_setup(&state.summary)).await;
    }

    /// Makes sure that a task sees the set-up through to its end.
    pub fn watch_setup(self: &Arc<Self>) {
        if !self.is_setting_up() || self.location.require_reachable().is_err() {
            return;
        }
        let Ok(alone) = self.setup.clone().try_lock_owned() else { return };
        let session = self.clone();
        self.tasks.spawn_background(async move {
            while session.is_setting_up() && !session.state.now().deleted {
                if let Err(error) = Box::pin(session.advance_setup()).await {
                    tracing::warn!(session_id = %session.id(), %error, "a set-up cannot be followed");
                    tokio::time::sleep(STORAGE_RETRY).await;
                }
            }
            drop(alone);
        });
    }

    async fn advance_setup(self: &Arc<Self>) -> Result<()> {
        let Some(setup) = self.summary().work.setup else { return self.start_setup().await };
        let read =
            ReadTerminal::at(setup.terminal_id, Wait { until: Until::Exit, seconds: POLL_SECONDS });
        let (exit_code, output) = match self.workspace.call(read, &CancellationToken::new()).await {
            Ok(state) if state.ending.is_none() => return Ok(()),
            Ok(state) if exit_code(state.ending) == Some(0) => (Some(0), String::new()),
            Ok(state) => {
                let ending = exit_code(state.ending).is_none().then(|| standing(state.ending));
                let parts = [clip(state.screen.trim(), OUTPUT_BYTES).into_owned()].into_iter();
                let parts = parts.chain(ending).chain(state.incidents);
                (exit_code(state.ending), Vec::from_iter(parts).join("\n"))
            }
            Err(error) if error.kind == ErrorKind::NotFound => {
                (None, "Its terminal was closed, or the host died as it started.".into())
            }
            Err(error) => return Err(error.into()),
        };
        self.checkpoints().take_between_calls().await;
        self.finish_setup(exit_code, output).await
    }

    async fn start_setup(self: &Arc<Self>) -> Result<()> {
        let Some(SetupCommand { line, .. }) = &self.header.setup else { return Ok(()) };
        let started = Draft::of_host(Event::SetupStarted { command: line.command.clone() });
        let logged = self.change(|log| {
            let is_first = log.summary().work.setup.is_none();
            Ok(is_first.then(|| log.append(started)).transpose()?)
        });
        let Some(seq) = logged.await? else { return Ok(()) };
        let start = async {
            let mut sandbox = self.sandbox().await?;
            sandbox.iter_mut().for_each(|it| it.writes_whole_tree = line.runs_above_workspace());
            let program =
                Program::Terminal { command: Some(line.shell_text()), size: Size::default() };
            let start =
                Start { id: TerminalId(seq), turn: None, program, sandbox, wait: Wait::default() };
            Result::Ok(self.workspace.call(start, &CancellationToken::new()).await?)
        };
        match start.await {
            Ok(_) => Ok(()),
            Err(error) => self.finish_setup(None, error.message).await,
        }
    }

    async fn finish_setup(self: &Arc<Self>, exit_code: Option<i32>, output: String) -> Result<()> {
        let finished = Draft::of_host(Event::SetupFinished { exit_code, output });
        let logged = self.change(|log| {
            // Another replica may have seen the end first.
            let is_running = log.summary().work.setup.is_some_and(|it| it.running);
            Ok(is_running.then(|| log.append(finished)).transpose().map(drop)?)
        });
        logged.await
    }
}
