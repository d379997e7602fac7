//! The words for what a session is doing, and for how much it has changed.

use anstyle::Style;
use wharfd_protocol::text::serialized_name;
use wharfd_protocol::tools::{CheckStatus, SessionRow, Setup, Status};
use wharfd_protocol::{Changes, TerminalId};

use crate::console::print::{DIM, GREEN, RED, YELLOW, paint, shell_quote};

pub struct State {
    pub text: String,
    pub style: Style,
}

/// What both a list's row and a status say about a session.
#[derive(Default)]
struct Facts {
    needs_approval: bool,
    is_busy: bool,
    is_rate_limited: bool,
    runs_command: bool,
    is_closed: bool,
    has_conflicts: bool,
    is_landed: bool,
    setup: Option<Setup>,
    stop_reason: Option<String>,
}

impl State {
    pub fn of_row(row: &SessionRow) -> Self {
        Self::of(Facts {
            needs_approval: row.pending_approval.is_some(),
            is_busy: row.busy,
            is_rate_limited: row.paused_until.is_some(),
            runs_command: row.running_command,
            is_closed: row.closed,
            has_conflicts: !row.conflicts.is_empty(),
            is_landed: row.landed.is_some(),
            setup: row.setup,
            // An older host reports only that the turn failed.
            stop_reason: row.stop_reason.clone().or(row.failed.then(|| "error".into())),
        })
    }

    pub fn of_status(status: &Status) -> Self {
        Self::of(Self::facts(status))
    }

    /// Like `of_status`, but says how the work ended even if the session has been closed since.
    pub fn ignoring_close(status: &Status) -> Self {
        Self::of(Facts { is_closed: false, ..Self::facts(status) })
    }

    fn facts(status: &Status) -> Facts {
        Facts {
            needs_approval: status.pending_approval.is_some(),
            is_busy: status.busy,
            is_rate_limited: status.last_turn.as_ref().is_some_and(|it| it.paused_until.is_some()),
            runs_command: status.terminals.iter().any(|it| it.running && !it.interactive),
            is_closed: status.closed,
            has_conflicts: !status.conflicts.is_empty(),
            is_landed: status.landed.is_some(),
            setup: status.session.setup,
            stop_reason: status.last_turn.as_ref().map(|turn| serialized_name(turn.stop_reason)),
        }
    }

    /// The text is empty if no check has been run.
    pub fn of_check(check: Option<CheckStatus>) -> Self {
        let (style, text) = match check {
            None => (Style::new(), ""),
            Some(check) if check.running => (GREEN, "running"),
            Some(check) if !check.conclusive => (YELLOW, "no verdict"),
            Some(check) if !check.current => (YELLOW, "outdated"),
            Some(check) if check.passed => (GREEN, "passed"),
            Some(_) => (RED, "failed"),
        };
        Self { text: text.into(), style }
    }

    /// What is happening now comes before how earlier work ended.
    fn of(facts: Facts) -> Self {
        let stop_reason = facts.stop_reason.as_deref().filter(|reason| *reason != "end_turn");
        let (style, text) = match stop_reason {
            _ if facts.needs_approval => (YELLOW, "needs approval"),
            _ if facts.setup.is_some_and(|it| it.running) => (GREEN, "setting up"),
            _ if facts.is_rate_limited => (YELLOW, "rate limited"),
            _ if facts.is_busy => (GREEN, "running"),
            _ if facts.runs_command => (GREEN, "running a command"),
            _ if facts.is_closed => (DIM, "closed"),
            _ if facts.has_conflicts => (YELLOW, "conflicts"),
            Some("error") => (RED, "failed"),
            Some("check_failed") => (RED, "check failed"),
            Some("max_steps") => (YELLOW, "out of steps"),
            Some("max_cost") => (YELLOW, "out of budget"),
            Some("max_tokens") => (YELLOW, "out of tokens"),
            Some("refusal") => (YELLOW, "refused"),
            Some(reason) => (YELLOW, reason),
            None if facts.is_landed => (DIM, "landed"),
            None if facts.setup.is_some_and(|it| it.has_failed()) => (RED, "set-up failed"),
            None => (Style::new(), "idle"),
        };
        Self { text: text.into(), style }
    }

    pub fn painted(&self) -> String {
        paint(self.style, &self.text)
    }
}

pub fn attach_command(session: &str, terminal: TerminalId) -> String {
    format!("wharf attach {} {terminal}", shell_quote(session))
}

pub fn setup_text(session: &str, setup: &Setup) -> String {
    let attach = attach_command(session, setup.terminal_id);
    match setup.exit_code {
        _ if setup.running => format!("running. To watch it: {attach}"),
        Some(0) => "done".into(),
        Some(code) => format!("failed with exit code {code}. To see why: {attach}"),
        None => format!("did not finish. To see why: wharf log {}", shell_quote(session)),
    }
}

/// Empty if nothing has changed.
pub fn changes_text(Changes { files, added, removed }: &Changes) -> String {
    if *files == 0 {
        String::new()
    } else {
        format!("{} +{added} -{removed}", count(*files, "file"))
    }
}

pub fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_happening_now_comes_before_how_earlier_work_ended() {
        let setup = |running| Some(Setup { running, exit_code: None, terminal_id: TerminalId(1) });
        let after = |reason: &str| Facts { stop_reason: Some(reason.into()), ..Facts::default() };
        for (facts, expected) in [
            (Facts { needs_approval: true, is_busy: true, ..Facts::default() }, "needs approval"),
            (Facts { setup: setup(true), is_busy: true, ..Facts::default() }, "setting up"),
            (Facts { is_busy: true, runs_command: true, ..after("error") }, "running"),
            (Facts { runs_command: true, ..after("error") }, "running a command"),
            (Facts { is_closed: true, ..after("cancelled") }, "closed"),
            (Facts { setup: setup(false), ..after("end_turn") }, "set-up failed"),
            (Facts { has_conflicts: true, ..after("error") }, "conflicts"),
            (Facts { is_landed: true, setup: setup(false), ..Facts::default() }, "landed"),
            (after("error"), "failed"),
            (after("max_steps"), "out of steps"),
            (after("cancelled"), "cancelled"),
            (after("end_turn"), "idle"),
        ] {
            assert_eq!(State::of(facts).text, expected);
        }
    }
}
