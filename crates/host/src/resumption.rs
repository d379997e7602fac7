//! Taking up the turns and restores that a host has left unfinished.

use std::sync::Arc;

use wharfd_store::Claim;

use crate::session::Session;
use crate::{Host, Result, turn};

/// Takes up the session's restore or turn, if it has one that no host is busy with. A restore comes
/// ahead of any other change to the files.
pub(crate) fn resume(host: &Arc<Host>, session: &Arc<Session>) {
    if session.summary().restoring.is_some()
        && !session.is_elsewhere
        && let Ok(chain) = session.chain.clone().try_lock_owned()
    {
        let (task_host, session) = (host.clone(), session.clone());
        host.work.spawn(async move {
            match session.claim(|_| true).await? {
                Claim::NotOurs => Ok(()),
                Claim::Own | Claim::TakenOver => {
                    let chain = session.lock_among_replicas(chain).await?;
                    crate::tools::finish_restore(&task_host, &session, &chain).await
                }
            }
        });
    }
    turn::wake(host, session);
}

impl Host {
    pub(crate) async fn resume_all(self: &Arc<Self>) -> Result<()> {
        for id in self.with_store(|store| store.runnable()).await? {
            if self.sessions.get(&id).is_some_and(|session| session.driver.lock().is_some()) {
                continue;
            }
            match self.current(id.clone()).await {
                Ok(session) => {
                    resume(self, &session);
                    // At a start, no caller is to see a restore half done.
                    if session.summary().restoring.is_some() && self.store.replicas().is_none() {
                        drop(session.chain.lock().await);
                    }
                }
                Err(error) => tracing::warn!(session_id = %id, %error, "cannot resume a session"),
            }
        }
        Ok(())
    }
}
