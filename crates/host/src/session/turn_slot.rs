//! Which turn, if any, a task of this host is running for a session.

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;
use wharfd_protocol::TurnId;

/// The signals that stop a turn's task.
#[derive(Clone)]
pub(crate) struct TurnHandle {
    pub turn_id: TurnId,
    /// Set when someone cancels the turn. The task then ends the turn in the log.
    pub cancel: CancellationToken,
    /// Set when another replica has ended the turn. The task then stops without logging.
    pub superseded: CancellationToken,
}

#[derive(Default)]
pub(crate) struct TurnSlot(Mutex<Option<TurnHandle>>);

impl TurnSlot {
    /// If the slot is free, asks `choose` for a turn to run and gives it the slot, as one step.
    pub fn occupy(&self, choose: impl FnOnce() -> Option<TurnId>) -> Option<TurnHandle> {
        let mut slot = self.0.lock();
        if slot.is_some() {
            return None;
        }
        let (turn_id, (cancel, superseded)) = (choose()?, Default::default());
        Some(slot.insert(TurnHandle { turn_id, cancel, superseded }).clone())
    }

    pub fn vacate(&self) {
        self.0.lock().take();
    }

    pub fn current(&self) -> Option<TurnHandle> {
        self.0.lock().clone()
    }

    /// Stops what this host is doing for the turn.
    pub fn cancel(&self, turn: TurnId) {
        if let Some(handle) = self.current().filter(|handle| handle.turn_id == turn) {
            handle.cancel.cancel();
        }
    }
}
