//! Finding the session that a caller names. A session that the caller may not read is reported as
//! missing, so that its existence is not revealed.

use std::sync::Arc;

use wharfd_protocol::text::nearest;
use wharfd_protocol::{Code, Error, Result};
use wharfd_store::Filter;

use super::{Policy, Principal};
use crate::session::Session;

/// How many of the latest sessions a misspelt name is compared with.
const NAMES_COMPARED: usize = 500;
const NAMES_SUGGESTED: usize = 5;

impl Policy {
    /// `wanted` is an id, a name of the principal's own, or `owner/name`.
    pub(crate) async fn find_session(
        &self,
        principal: &Principal,
        wanted: &str,
    ) -> Result<Arc<Session>> {
        let wanted = wanted.trim();
        if let Some(id) = self.sessions.resolve(principal.name(), wanted).await? {
            match self.sessions.current(id).await {
                Ok(session) if principal.access_to(&session).is_some() => return Ok(session),
                Err(error) if error.code != Code::SessionNotFound => return Err(error),
                _ => {}
            }
        }
        Err(self.no_such_session(principal, wanted).await?)
    }

    async fn no_such_session(&self, principal: &Principal, wanted: &str) -> Result<Error> {
        let visible = Filter::new(principal.visible_sessions(), NAMES_COMPARED);
        let filter = Filter { include_closed: true, ..visible };
        let latest = self.sessions.storage.run(move |store| store.list(&filter)).await?;
        let names = latest.iter().map(|listed| {
            if listed.owner == principal.name() {
                listed.name.to_string()
            } else {
                format!("{}/{}", listed.owner, listed.name)
            }
        });
        let names: Vec<_> = names.collect();
        let mut suggested = nearest(wanted, names.iter().map(String::as_str));
        suggested.truncate(NAMES_SUGGESTED);
        let advice = match suggested.join(", ") {
            names if names.is_empty() => "There are none yet: session_new opens one.".into(),
            names => format!(
                "The nearest names: {names}. session_list shows all; session_new opens one."
            ),
        };
        Ok(Code::SessionNotFound.because(format!("There is no session {wanted:?}. {advice}")))
    }
}
