//! Serving a [`ReadTerminal`]: resize, type, wait, and then report the terminal's state.

use std::time::Duration;

use rustix::process::Signal;
use tokio::sync::{oneshot, watch};
use tokio::time::{sleep, timeout};
use wharfd_protocol::tools::Size;

use super::{MAX_QUEUED_INPUT, PAUSE, RunningProgram};
use crate::api::{Input, ReadTerminal, TerminalState, Until, Wait};
use crate::error::{ErrorKind, Result};
use crate::process::holder::spawn;
use crate::process::pattern::PatternMatcher;

const CONTROL_C: u8 = 3;
/// How long a wait for a pause allows for the output to start.
const FIRST_OUTPUT_TIMEOUT: Duration = Duration::from_secs(1);

impl RunningProgram {
    /// The wait ends early if `interrupted` completes.
    pub async fn read_terminal(
        &self,
        ReadTerminal { size, input, wait, .. }: ReadTerminal,
        interrupted: impl Future<Output = ()>,
    ) -> Result<TerminalState> {
        self.resize(size);
        let pattern_matched = self.watch_for_pattern(&wait, input.is_some())?;
        let changes = self.changes.subscribe();
        let kept_tabs = input.is_some() && self.keeps_tabs();
        input.map_or(Ok(()), |input| self.type_in(input))?;

        let limit = Duration::from_secs_f64(wait.seconds);
        let matched = tokio::select! {
            biased;
            matched = wait_until(&wait.until, pattern_matched, changes) => matched,
            () = self.ended() => false,
            () = async { if !limit.is_zero() { sleep(limit).await } } => false,
            () = interrupted => false,
        };
        // Check the tabs again, because the text may have started a program that read the rest.
        let is_doubtful = self.keyboard.as_ref().is_some_and(|it| it.borrow().may_have_lost_tabs());
        let keeps_tabs = kept_tabs && !is_doubtful && (self.has_ended() || self.keeps_tabs());
        let frame = matches!(wait.until, Until::FrameAfter(_))
            .then(|| self.output.borrow().frame(*self.changes.borrow()));
        Ok(TerminalState { matched, keeps_tabs, keeps_long_lines: true, frame, ..self.state() })
    }

    fn resize(&self, size: Size) {
        if size == Size::default() {
            return;
        }
        let mut finished = Vec::new();
        if let Some(size) = self.output.borrow_mut().resize(size, &mut finished) {
            let _ = spawn::resize(self.fd.get_ref(), size);
        }
        self.output_changed(&finished);
    }

    /// A receiver that gets a message once the pattern of `wait` matches. If input is about to be
    /// typed, the output so far does not count.
    fn watch_for_pattern(&self, wait: &Wait, has_input: bool) -> Result<oneshot::Receiver<()>> {
        let mut output = self.output.borrow_mut();
        let before = if has_input { output.pending_text() } else { String::new() };
        let (waiter, matched) = oneshot::channel();
        if let Some(mut matcher) = PatternMatcher::for_wait(wait, &before)? {
            if !has_input && matcher.matches(&output.state().output, "") {
                let _ = waiter.send(());
            } else {
                output.add_waiter(matcher, waiter);
            }
        }
        Ok(matched)
    }

    fn keeps_tabs(&self) -> bool {
        self.keyboard.as_ref().is_some_and(|it| it.borrow().keeps_tabs(self.fd.get_ref()))
    }

    fn type_in(&self, input: Input) -> Result<()> {
        match self.keyboard.as_ref().map(|keyboard| keyboard.borrow_mut()) {
            Some(keyboard) if keyboard.queued_bytes() + input.plain.len() > MAX_QUEUED_INPUT => {
                return Err(ErrorKind::TooLarge.because(format!(
                    "At most {MAX_QUEUED_INPUT} typed bytes can wait for the program. Put the \
                     text in a file."
                )));
            }
            Some(mut keyboard) => {
                self.incidents.restart();
                let is_application_mode = self.output.borrow().has_application_keys();
                let bytes = if is_application_mode { input.application } else { input.plain };
                keyboard.queue_input(self.fd.get_ref(), bytes, input.text_bytes);
            }
            None if input.plain == [CONTROL_C] => {
                let _ = rustix::process::kill_process_group(self.pid, Signal::INT);
            }
            None => {
                return Err(ErrorKind::Invalid.because(
                    "A command takes only the key C-c. Use terminal_open for a program that you \
                     type to.",
                ));
            }
        }
        self.wake_relay.notify_one();
        Ok(())
    }
}

/// Returns whether the wait ended because a pattern matched. The caller handles the program's exit.
async fn wait_until(
    until: &Until,
    pattern_matched: oneshot::Receiver<()>,
    mut changes: watch::Receiver<u64>,
) -> bool {
    match until {
        Until::Exit => std::future::pending().await,
        Until::Match(_) => return pattern_matched.await.is_ok(),
        Until::FrameAfter(shown) => drop(changes.wait_for(|count| count != shown).await),
        Until::Quiet => {
            let mut gap = FIRST_OUTPUT_TIMEOUT;
            while timeout(gap, changes.changed()).await.is_ok() {
                gap = PAUSE;
            }
        }
    }
    false
}
