//! The part of a session's state that callers can wait on.

use std::collections::BTreeSet;
use std::sync::Arc;

use tokio::sync::watch;
use wharfd_protocol::Error;
use wharfd_store::{LiveText, Summary};

pub(crate) struct State {
    pub summary: Arc<Summary>,
    /// What the turn is doing that its log does not show, such as waiting to retry.
    pub note: Option<String>,
    pub partial_reply: PartialReply,
    /// Why the turn cannot go on for now.
    pub stalled: Option<Error>,
    /// The numbers of the intents of the direct calls that this host is running.
    pub running_calls: BTreeSet<u64>,
    /// Set while the first checkpoint is being taken, once that has lasted long enough to report.
    pub is_taking_first_checkpoint: bool,
    pub deleted: bool,
}

/// The text so far of the reply that a model is writing.
#[derive(Default)]
pub(crate) struct PartialReply {
    /// A random number that changes whenever the text starts over, as on a retry.
    pub attempt: u32,
    pub text: String,
}

/// A `State` whose changes wake those who watch it.
pub(crate) struct SharedState(watch::Sender<State>);

impl SharedState {
    pub(super) fn new(summary: Arc<Summary>) -> Self {
        Self(watch::Sender::new(State {
            summary,
            note: None,
            partial_reply: PartialReply::default(),
            stalled: None,
            running_calls: BTreeSet::new(),
            is_taking_first_checkpoint: false,
            deleted: false,
        }))
    }

    /// The result holds a read lock, so drop it before any `await`.
    pub fn now(&self) -> watch::Ref<'_, State> {
        self.0.borrow()
    }

    pub fn watch(&self) -> watch::Receiver<State> {
        self.0.subscribe()
    }

    pub async fn wait_until(&self, condition: impl FnMut(&State) -> bool) {
        // This fails only if the sender is dropped, and `self` is the sender.
        let _ = self.watch().wait_for(condition).await;
    }

    pub fn set_note(&self, note: String) {
        self.0.send_modify(|state| state.note = Some(note));
    }

    pub(super) fn set_taking_first_checkpoint(&self, is_taking: bool) {
        self.0.send_modify(|state| state.is_taking_first_checkpoint = is_taking);
    }

    pub fn set_stalled(&self, cause: Option<Error>) {
        self.0.send_modify(|state| state.stalled = cause);
    }

    /// Reports a temporary failure. Watchers are woken only by the first of a series.
    pub(super) fn stall(&self, cause: Error) {
        self.0.send_if_modified(|state| state.stalled.replace(cause).is_none());
    }

    pub(super) fn clear_temporary_stall(&self) {
        self.0.send_if_modified(|state| state.stalled.take_if(|it| it.is_temporary()).is_some());
    }

    pub fn begin_call(&self, intent: u64) {
        self.0.send_modify(|state| _ = state.running_calls.insert(intent));
    }

    pub fn end_call(&self, intent: u64) {
        self.0.send_modify(|state| _ = state.running_calls.remove(&intent));
    }

    pub(super) fn mark_deleted(&self) {
        self.0.send_modify(|state| state.deleted = true);
    }

    pub fn extend_reply(&self, piece: &str) {
        self.0.send_modify(|State { partial_reply, .. }| {
            if partial_reply.text.is_empty() {
                partial_reply.attempt = fastrand::u32(1..);
            }
            partial_reply.text += piece;
        });
    }

    /// Drops the partial reply. Watchers learn of that from the next attempt's first piece.
    pub fn restart_reply(&self) {
        self.0.send_if_modified(|state| {
            state.partial_reply.text.clear();
            false
        });
    }

    /// Adds text that another replica has published, if it continues what this one has.
    pub fn receive_live_text(&self, LiveText { step, attempt, at, text, .. }: &LiveText) {
        self.0.send_if_modified(|State { summary, partial_reply: reply, .. }| {
            let is_current = summary.open_turn().is_some_and(|turn| (turn.id, turn.steps) == *step);
            if is_current && *at == 0 {
                *reply = PartialReply { attempt: *attempt, text: String::new() };
            }
            let continues = is_current && (reply.attempt, reply.text.len()) == (*attempt, *at);
            if continues {
                reply.text += text;
            }
            continues
        });
    }

    /// Takes the log's summary, if the log has grown.
    pub(super) fn update(&self, summary: &Arc<Summary>) {
        self.0.send_if_modified(|state| {
            if state.summary.last_seq == summary.last_seq {
                return false;
            }
            let step = |summary: &Summary| summary.open_turn().map(|turn| (turn.id, turn.steps));
            // This is part of the same update, so that no follower sees a reply both live and logged.
            if step(&state.summary) != step(summary) {
                state.partial_reply = PartialReply::default();
            }
            (state.summary, state.note) = (summary.clone(), None);
            state.stalled.take_if(|error| error.is_temporary());
            true
        });
    }
}
