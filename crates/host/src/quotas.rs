//! How many open sessions, turns and terminals a principal may have. They are counted where they
//! are kept, so no count drifts or is lost in a restart.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use tokio::sync::{Mutex, OwnedMutexGuard};
use tokio_util::sync::CancellationToken;
use wharfd_store::{Filter, Having, Header, Whose};
use wharfd_workspace::ListTerminals;

use crate::{Call, Code, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Quota {
    OpenSessions,
    RunningTurns,
    Terminals,
}

/// Held from the count until what it admits can be counted.
pub(crate) type Seat = Option<OwnedMutexGuard<()>>;
type Queue = Weak<Mutex<()>>;

/// A lock for each principal and subject, which exists while it is wanted.
#[derive(Default)]
pub(crate) struct Queues(parking_lot::Mutex<HashMap<(String, String), Queue>>);

impl Queues {
    pub fn of(&self, owner: &str, subject: &str) -> Arc<Mutex<()>> {
        let mut queues = self.0.lock();
        queues.retain(|_, queue| queue.strong_count() > 0);
        let known = queues.entry((owner.into(), subject.into())).or_default();
        let queue = known.upgrade().unwrap_or_default();
        *known = Arc::downgrade(&queue);
        queue
    }
}

impl Call {
    /// Admits one more for the owner of this session.
    pub(crate) async fn admit(&self, header: &Header, quota: Quota) -> Result<Seat> {
        let (host, owner) = (&self.host, &header.owner);
        let keeper = if self.principal.name() == owner {
            self.principal.clone()
        } else {
            host.keeper(header)
        };
        keeper.check_role()?;
        let quotas = keeper.role().quotas;
        let (most, having, what, advice) = match quota {
            Quota::OpenSessions => (quotas.open_sessions, None, "open sessions", "session_close"),
            Quota::RunningTurns => {
                (quotas.running_turns, Some(Having::OpenTurn), "running turns", "session_cancel")
            }
            Quota::Terminals => {
                (quotas.terminals, Some(Having::Terminals), "terminals", "terminal_close")
            }
        };
        let Some(most) = most.map(|most| most as usize) else { return Ok(None) };
        let seat = host.queues.of(owner, what).lock_owned().await;
        let limit = if quota == Quota::Terminals { u32::MAX as usize } else { most };
        let filter = Filter { having, ..Filter::new(Whose::OwnedBy(owner.clone()), limit) };
        let sessions = host.with_store(move |store| store.list(&filter)).await?;
        let mut used = sessions.len();
        if quota == Quota::Terminals {
            used = 0;
            for listed in sessions {
                let Ok(session) = host.load(listed.id).await else { continue };
                let terminals =
                    session.workspace.call(ListTerminals, &CancellationToken::new()).await;
                used += terminals
                    .iter()
                    .flatten()
                    .filter(|it| it.interactive && it.ending.is_none())
                    .count();
            }
        }
        if used >= most {
            return Err(Code::QuotaExceeded.because(format!(
                "{owner} is at the quota of {what}, {most}. End one with {advice}, or ask an admin."
            )));
        }
        Ok(Some(seat))
    }
}
