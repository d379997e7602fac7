//! How many open sessions, running turns and terminals a principal may have. They are counted afresh
//! each time, so no counter can drift or be lost in a restart.

use tokio_util::sync::CancellationToken;
use wharfd_protocol::{Code, Result};
use wharfd_store::{Filter, Having, Header, Listed, Whose};
use wharfd_workspace::ListTerminals;

use super::{Policy, Principal};
use crate::session::KeyGuard;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Quota {
    OpenSessions,
    RunningTurns,
    Terminals,
}

/// Room for one more. Keep it until the new session, turn or terminal exists and can be counted.
pub(crate) struct Reservation {
    lock: Option<KeyGuard>,
}

impl Reservation {
    /// Whether the owner's other calls wait while this is kept. They do if there is a quota.
    pub fn is_exclusive(&self) -> bool {
        self.lock.is_some()
    }
}

impl Policy {
    /// Reserves room in the quota of the session's owner, who may not be the caller.
    pub(crate) async fn reserve(
        &self,
        caller: &Principal,
        header: &Header,
        quota: Quota,
    ) -> Result<Reservation> {
        let name = &header.owner;
        let owner =
            if caller.name() == name { caller.clone() } else { self.owner_principal(header) };
        owner.require_role()?;
        let quotas = owner.role().quotas;
        let (limit, what, ending_tool) = match quota {
            Quota::OpenSessions => (quotas.open_sessions, "open sessions", "session_close"),
            Quota::RunningTurns => (quotas.running_turns, "running turns", "session_cancel"),
            Quota::Terminals => (quotas.terminals, "terminals", "terminal_close"),
        };
        let Some(limit) = limit else { return Ok(Reservation { lock: None }) };
        let lock = self.quota_locks.lock((name.clone(), quota)).await;
        let used = match quota {
            Quota::OpenSessions => self.sessions_of(name, None, limit).await?.len(),
            Quota::RunningTurns => {
                self.sessions_of(name, Some(Having::OpenTurn), limit).await?.len()
            }
            Quota::Terminals => self.count_terminals(name).await?,
        };
        if used >= limit as usize {
            return Err(Code::QuotaExceeded.because(format!(
                "{name} is at the quota of {what}, {limit}. End one with {ending_tool}, or ask an admin."
            )));
        }
        Ok(Reservation { lock: Some(lock) })
    }

    async fn sessions_of(
        &self,
        owner: &str,
        having: Option<Having>,
        limit: u32,
    ) -> Result<Vec<Listed>> {
        let filter = Filter { having, ..Filter::new(Whose::OwnedBy(owner.into()), limit as usize) };
        self.sessions.storage.run(move |store| store.list(&filter)).await
    }

    async fn count_terminals(&self, owner: &str) -> Result<usize> {
        let mut count = 0;
        for listed in self.sessions_of(owner, Some(Having::Terminals), u32::MAX).await? {
            let Ok(session) = self.sessions.load(listed.id).await else { continue };
            let programs = session.workspace.call(ListTerminals, &CancellationToken::new()).await;
            count += programs
                .iter()
                .flatten()
                .filter(|it| it.interactive && it.ending.is_none())
                .count();
        }
        Ok(count)
    }
}
