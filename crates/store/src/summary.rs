//! The state of a session, folded from its entries.
//!
//! The summary stays small however long the log grows, and the store keeps a copy of it, so opening a
//! session does not read its old entries. These types are therefore a stored format. Any change to
//! them needs a new version of the index and a migration in Postgres, except for a new field whose
//! default is right for every older log.

mod check;
mod work;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ops::RangeInclusive;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use wharfd_protocol::{
    AgentPoint, Approval, Entry, Event, Missed, Purpose, Receivers, Restoring, Share, StopReason,
    TerminalId, TurnId, Usage,
};

pub use self::check::CheckRun;
pub use self::work::Work;
use crate::header::Header;
use crate::reader::Line;

/// The most calls that `open_calls` or `untold_calls` lists, which keeps the summary small.
const MAX_LISTED_CALLS: usize = 100;
/// Beyond this many notifications that have not been sent, the oldest are dropped.
const MAX_UNSENT: usize = 32;
/// Entries of turns share a span of `context` if they are at most this far apart, because skipping the
/// entries between them is cheaper than another search in the file.
const SPAN_GAP: u64 = 32;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    pub last_seq: u64,
    pub updated_at: Timestamp,
    pub closed: bool,
    /// A fork counts only its own turns.
    pub usage: Usage,
    /// The latest turn.
    pub turn: Option<Turn>,
    /// Tools that an approval with `remember` has allowed.
    pub allowed_tools: BTreeSet<String>,
    /// The spans of entry numbers that hold the conversation since its last compaction.
    pub context: Vec<RangeInclusive<u64>>,
    /// The entries of the latest direct calls, syncs and failed set-ups that the agent has not been told about.
    pub untold_calls: VecDeque<u64>,
    /// How many earlier calls did not fit in `untold_calls`.
    pub untold_earlier: u64,
    /// Set by a rewind: the next entry of a turn starts a new span, however near the last one is.
    pub context_is_cut: bool,
    /// The git tree of the latest checkpoint.
    pub tree: Option<String>,
    /// The changes that failed checkpoints did not record, which the next checkpoint must make up for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub missed: Option<Missed>,
    /// The checkpoint that was last applied to a clone's source.
    pub applied: Option<String>,
    /// A restore that has begun and not finished.
    pub restoring: Option<Restoring>,
    /// The outside agent's own id for the conversation that it goes on with. There is none after a
    /// rewind, or in a new fork.
    pub agent_session: Option<String>,
    /// Where an outside agent's conversation stood after the last turn, if that turn was its own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub agent_point: Option<Box<AgentPoint>>,
    /// The access that has been shared, by principal.
    pub shares: BTreeMap<String, Share>,
    /// In a fork, the number of the last entry copied from the parent. Copied shares do not apply.
    pub inherited: u64,
    /// The numbers of the intents that have no outcome yet. Closing the session clears them.
    pub open_calls: BTreeSet<u64>,
    /// Whether a terminal has been opened since the session was last closed.
    pub has_terminals: bool,
    /// The entries that a receiver has yet to be told of, each with that receiver's id.
    #[serde(default, skip_serializing_if = "VecDeque::is_empty")]
    pub unsent: VecDeque<(u64, String)>,
    #[serde(default, skip_serializing_if = "Work::is_empty")]
    pub work: Work,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Turn {
    pub id: TurnId,
    pub state: TurnState,
    pub started_at: Timestamp,
    pub usage: Usage,
    /// The role of whoever prompted.
    pub role: Option<String>,
    pub steps: u32,
    pub crashes: u32,
    /// The number of the turn's latest `steered` entry, or 0.
    pub last_steer: u64,
    /// The tool that is running.
    pub tool: Option<String>,
    /// Why a fallback model has answered in this turn.
    pub fell_back: Option<String>,
    /// The name of that model.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fallback: Option<Box<str>>,
    /// The first few warnings in the turn's replies.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    /// Whether an outside agent has been given the turn's prompt.
    pub is_outside: bool,
    /// That agent's program, if its holder keeps a tape of the turn.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub agent_terminal: Option<TerminalId>,
    /// The end of the rate limit that the turn waits for. Steering ends the wait.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub paused_until: Option<Timestamp>,
    /// Set if the turn goes on until the check passes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub until_check: Option<UntilCheck>,
    #[serde(default, skip_serializing_if = "Receivers::is_empty")]
    pub notify: Receivers,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct UntilCheck {
    /// How many failures have been handed back to the agent.
    pub rounds: u32,
    /// Whether the check passed, if it has had the last word and the agent has done nothing since.
    pub verdict: Option<bool>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum TurnState {
    Running,
    Paused,
    NeedsApproval(Approval),
    Cancelling,
    /// `seq` is the number of the `turn_ended` entry.
    Ended {
        stop_reason: StopReason,
        seq: u64,
    },
}

impl Turn {
    pub fn stop_reason(&self) -> StopReason {
        match self.state {
            TurnState::Running | TurnState::Paused | TurnState::Cancelling => StopReason::Running,
            TurnState::NeedsApproval(_) => StopReason::NeedsApproval,
            TurnState::Ended { stop_reason, .. } => stop_reason,
        }
    }

    fn new(id: TurnId, started_at: Timestamp) -> Self {
        let (state, usage) = (TurnState::Running, Usage::default());
        Self {
            id,
            state,
            started_at,
            usage,
            role: None,
            steps: 0,
            crashes: 0,
            last_steer: 0,
            tool: None,
            fell_back: None,
            fallback: None,
            warnings: Vec::new(),
            is_outside: false,
            agent_terminal: None,
            paused_until: None,
            until_check: None,
            notify: Receivers::default(),
        }
    }

    fn apply(&mut self, entry: &Entry) {
        match (&mut self.until_check, &entry.event) {
            (Some(it), Event::CheckFinished { outcome, .. }) => match outcome.round {
                Some(round) => it.rounds = round,
                None => it.verdict = Some(outcome.passed),
            },
            (Some(it), Event::Reply { .. } | Event::AgentPrompted { .. }) => it.verdict = None,
            _ => {}
        }
        match &entry.event {
            Event::Steered { .. } => (self.last_steer, self.paused_until) = (entry.seq, None),
            Event::RateLimited { until, .. } => self.paused_until = Some(*until),
            Event::Reply { reply, .. } => {
                (self.steps, self.paused_until) = (self.steps + 1, None);
                self.fell_back = reply.fell_back.clone().or(self.fell_back.take());
                self.fallback = reply.fallback.clone().or(self.fallback.take());
                reply.add_warnings_to(&mut self.warnings);
                self.usage += reply.usage;
            }
            Event::Compacted { usage, .. } => self.usage += *usage,
            Event::ToolStarted { tool, .. } => self.tool = Some(tool.clone()),
            Event::ToolFinished { .. } => self.tool = None,
            Event::ApprovalRequested { approval, .. } => {
                self.enter(TurnState::NeedsApproval(approval.clone()));
            }
            Event::ApprovalDecided { .. } => self.enter(TurnState::Running),
            Event::AgentPrompted { terminal_id, .. } => {
                (self.is_outside, self.agent_terminal) = (true, *terminal_id)
            }
            Event::TurnPaused => self.enter(TurnState::Paused),
            Event::TurnResumed { crashed } => {
                self.crashes += u32::from(*crashed);
                self.enter(TurnState::Running);
            }
            Event::CancelRequested => self.enter(TurnState::Cancelling),
            Event::TurnEnded { stop_reason, .. } => {
                self.state = TurnState::Ended { stop_reason: *stop_reason, seq: entry.seq };
            }
            Event::TurnStarted { role, until_check, notify, .. } => {
                (self.role, self.notify) = (role.clone(), notify.clone());
                self.until_check = until_check.then(UntilCheck::default);
            }
            Event::Notice { .. }
            | Event::AgentFinished { .. }
            | Event::CheckStarted { .. }
            | Event::CheckFinished { .. } => {}
            // These belong to no turn.
            Event::Checkpoint { .. }
            | Event::SetupStarted { .. }
            | Event::SetupFinished { .. }
            | Event::SyncStarted { .. }
            | Event::Synced { .. }
            | Event::Landed(_)
            | Event::Notified { .. }
            | Event::ApprovalWithdrawn { .. }
            | Event::RestoreStarted(_)
            | Event::RestoreFinished { .. }
            | Event::Shared { .. }
            | Event::Closed
            | Event::Reopened => {}
        }
    }

    /// Changes the state, except that a cancelled turn can only end and an ended turn stays ended.
    fn enter(&mut self, state: TurnState) {
        if !matches!(self.state, TurnState::Cancelling | TurnState::Ended { .. }) {
            self.state = state;
        }
    }
}

impl Summary {
    /// The summary of a log that has no entries.
    pub fn new(header: &Header) -> Self {
        let inherited = header.forked_from.as_ref().map_or(0, |origin| origin.through);
        let work = Work { title: header.title.clone(), ..Work::default() };
        Self { updated_at: header.created_at, inherited, work, ..Self::default() }
    }

    /// The turn that has not ended, if there is one.
    pub fn open_turn(&self) -> Option<&Turn> {
        self.turn.as_ref().filter(|turn| !matches!(turn.state, TurnState::Ended { .. }))
    }

    pub fn pending_approval(&self) -> Option<&Approval> {
        match &self.turn.as_ref()?.state {
            TurnState::NeedsApproval(approval) => Some(approval),
            _ => None,
        }
    }

    /// Whether an open turn needs a running task. A turn that waits for approval needs none, unless it
    /// belongs to an outside agent, whose request stays open meanwhile.
    pub fn is_runnable(&self) -> bool {
        self.open_turn().is_some_and(|turn| turn.is_outside || self.pending_approval().is_none())
    }

    /// Whether there is a turn or a restore to continue.
    pub fn needs_driver(&self) -> bool {
        self.is_runnable() || self.restoring.is_some()
    }

    /// Applies a line, and returns its entry unless the line is damaged.
    pub(crate) fn apply_line(&mut self, line: Line) -> Option<Box<Entry>> {
        let Line::Entry(entry) = line else {
            // The damaged entry's number may have been acknowledged, so it must not be used again.
            self.last_seq += 1;
            return None;
        };
        self.apply(&entry);
        Some(entry)
    }

    fn tell_agent(&mut self, seq: u64) {
        self.untold_calls.push_back(seq);
        if self.untold_calls.len() > MAX_LISTED_CALLS {
            self.untold_calls.pop_front();
            self.untold_earlier += 1;
        }
    }

    fn follow_outside_agent(&mut self, entry: &Entry) {
        match &entry.event {
            Event::AgentPrompted { agent_session, .. } => {
                // A fork must not go on with its parent's conversation.
                self.agent_session = (entry.seq > self.inherited).then(|| agent_session.clone());
                self.agent_point.take_if(|point| point.agent_session != *agent_session);
                self.agent_point.iter_mut().for_each(|point| point.cursor = None);
            }
            Event::AgentFinished { point, .. } => self.agent_point = Some(point.clone()),
            Event::Reply { reply, .. } if !reply.is_outside() => self.agent_point = None,
            _ => {}
        }
    }

    fn follow_notifications(&mut self, entry: &Entry) {
        let Some(turn) = self.turn.as_ref().filter(|_| entry.seq > self.inherited) else { return };
        let receivers = match &entry.event {
            Event::ApprovalRequested { .. } => &turn.notify.needs_approval,
            Event::TurnEnded { .. } => &turn.notify.turn_ended,
            Event::Notified { of, receiver, .. } => {
                return self.unsent.retain(|(seq, id)| (seq, id) != (of, receiver));
            }
            _ => return,
        };
        self.unsent.extend(receivers.iter().map(|id| (entry.seq, id.clone())));
        self.unsent.drain(..self.unsent.len().saturating_sub(MAX_UNSENT));
    }

    pub fn apply(&mut self, entry: &Entry) {
        self.last_seq = entry.seq;
        self.updated_at = entry.at;
        match entry.event {
            Event::ToolStarted { .. } if self.open_calls.len() < MAX_LISTED_CALLS => {
                _ = self.open_calls.insert(entry.seq)
            }
            Event::ToolFinished { started: Some(seq), .. } => _ = self.open_calls.remove(&seq),
            Event::Closed => self.open_calls.clear(),
            _ => {}
        }
        self.work.apply(entry, entry.seq <= self.inherited, self.restoring.as_ref());
        self.follow_outside_agent(entry);
        self.follow_notifications(entry);
        self.has_terminals |= entry.event.opens_terminal();
        match &entry.event {
            Event::Closed => (self.closed, self.has_terminals) = (true, false),
            Event::Shared { with, access } if entry.seq > self.inherited => {
                self.shares.insert(with.clone(), *access);
                self.shares.retain(|_, access| *access != Share::None);
            }
            Event::Reopened | Event::TurnStarted { .. } => self.closed = false,
            Event::Reply { reply, .. } if entry.seq > self.inherited => self.usage += reply.usage,
            Event::Compacted { keep_from, usage, .. } => {
                if entry.seq > self.inherited {
                    self.usage += *usage;
                }
                self.context.retain(|span| span.end() >= keep_from);
                if let Some(first) = self.context.first_mut() {
                    *first = *first.start().max(keep_from)..=*first.end();
                }
            }
            Event::ApprovalDecided { allow: true, remember: true, .. } => {
                let tool = self.pending_approval().map(|approval| approval.tool.clone());
                self.allowed_tools.extend(tool);
            }
            Event::ApprovalWithdrawn { tool } => _ = self.allowed_tools.remove(tool),
            Event::ToolStarted { .. } if entry.turn_id.is_none() => self.tell_agent(entry.seq),
            Event::Synced { .. } => self.tell_agent(entry.seq),
            // A fork has a set-up of its own.
            Event::SetupFinished { exit_code, .. }
                if *exit_code != Some(0) && entry.seq > self.inherited =>
            {
                self.tell_agent(entry.seq)
            }
            Event::ToolFinished { started: Some(started), outcome, .. } if outcome.is_error => {
                self.untold_calls.retain(|seq| seq != started);
            }
            Event::Checkpoint { tree, due, missed, .. } => {
                self.tree = Some(tree.clone());
                match missed {
                    Some(missed) => self.missed = Some(missed.clone().after(self.missed.take())),
                    None if due.is_some() => self.missed = None,
                    None => {}
                }
            }
            Event::RestoreStarted(restoring) => self.restoring = Some(restoring.clone()),
            Event::RestoreFinished { error } => {
                match self.restoring.take().filter(|_| error.is_none()).map(|it| it.purpose) {
                    Some(Purpose::Rewind { context, untold_calls, agent_point, .. }) => {
                        let context =
                            context.into_iter().map(|(first, last)| first..=last).collect();
                        if std::mem::replace(&mut self.context, context) != self.context {
                            (self.agent_session, self.agent_point) = (None, agent_point);
                        }
                        (self.untold_calls, self.untold_earlier, self.context_is_cut) =
                            (untold_calls, 0, true);
                    }
                    Some(Purpose::Apply { tree, .. }) => self.applied = Some(tree),
                    None => {}
                }
            }
            Event::Notice { through: through @ 1.., .. } => {
                self.untold_calls.retain(|seq| seq > through);
                self.untold_earlier = 0;
            }
            _ => {}
        }
        if let Some(id) = entry.turn_id {
            // Any entry of a turn can start that turn, because its `turn_started` entry may be damaged.
            self.turn.take_if(|turn| turn.id != id);
            self.turn.get_or_insert_with(|| Turn::new(id, entry.at)).apply(entry);
            let is_cut = std::mem::take(&mut self.context_is_cut);
            match self.context.last_mut().filter(|_| !is_cut) {
                Some(span) if entry.seq <= span.end() + SPAN_GAP => {
                    *span = *span.start()..=entry.seq
                }
                _ => self.context.push(entry.seq..=entry.seq),
            }
        }
    }
}

#[cfg(test)]
mod tests;
