//! The part of a summary that says how the latest check went, and whether that still holds.

use serde::{Deserialize, Serialize};
use wharfd_protocol::tools::CheckStatus;
use wharfd_protocol::{Entry, Event, TerminalId, TurnId};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct CheckRun {
    /// The number of its `check_started` entry.
    pub started: u64,
    /// The checkpoint that it began on.
    pub tree: String,
    /// The turn that ran it, if one did.
    pub turn: Option<TurnId>,
    pub running: bool,
    pub passed: bool,
    pub has_exited: bool,
    /// Whether the latest checkpoint holds the same files as `tree`.
    pub has_same_files: bool,
    /// True if held files changed while it ran.
    pub is_void: bool,
}

impl CheckRun {
    pub fn status(&self) -> CheckStatus {
        let Self { passed, running, .. } = *self;
        let current = self.has_same_files && !self.is_void && !running;
        let (conclusive, terminal_id) =
            (self.has_exited && !self.is_void, TerminalId(self.started));
        CheckStatus { passed, current, running, conclusive, terminal_id }
    }

    /// Brings the latest check up to date with an entry.
    pub(super) fn apply(latest: &mut Option<Self>, entry: &Entry) {
        if let Event::CheckStarted { tree, .. } = &entry.event {
            let (started, tree, turn) = (entry.seq, tree.clone(), entry.turn_id);
            let run = Self { started, tree, turn, ..Self::default() };
            *latest = Some(Self { running: true, has_same_files: true, ..run });
        }
        let Some(run) = latest else { return };
        match &entry.event {
            Event::Checkpoint { as_checked, .. } => {
                run.has_same_files = *as_checked;
                run.is_void |= run.running && !as_checked;
            }
            Event::CheckFinished { started, outcome } if *started == run.started => {
                (run.running, run.passed) = (false, outcome.passed);
                run.has_exited = outcome.exit_code.is_some();
                run.is_void |= outcome.changed.is_some();
            }
            // A turn's check ends with the turn.
            Event::TurnEnded { .. } if run.turn == entry.turn_id => run.running = false,
            _ => {}
        }
    }
}
