//! What a principal may do in a session, as its owner, as an admin or through a share.

use std::collections::BTreeMap;

use wharfd_protocol::{AccessLevel, Code, Result, Share};
use wharfd_store::HOST_OWNER;

use super::Principal;
use crate::session::Session;

/// The name under which a session is shared with every principal.
pub(crate) const EVERYONE: &str = "*";

impl Principal {
    /// `None` if the principal may not even know that the session exists.
    pub(crate) fn access_to(&self, session: &Session) -> Option<AccessLevel> {
        level(self, &session.header.owner, &session.state.now().summary.shares)
    }
}

fn level(
    principal: &Principal,
    owner: &str,
    shares: &BTreeMap<String, Share>,
) -> Option<AccessLevel> {
    if principal.is_admin() || principal.name() == owner {
        return Some(AccessLevel::Own);
    }
    match [principal.name(), EVERYONE].iter().filter_map(|name| shares.get(*name)).max()? {
        Share::None => None,
        Share::Read => Some(AccessLevel::Read),
        Share::Write => Some(AccessLevel::Write),
    }
}

/// Fails unless the access that the principal was `granted` to `owner`'s session covers what is `needed`.
/// `why_private` is set if work in a session of the host's owner would give away that owner's own rights:
/// there is no sandbox, or the agent has a login.
pub(super) fn check(
    principal: &Principal,
    owner: &str,
    granted: Option<AccessLevel>,
    needed: AccessLevel,
    why_private: Option<&str>,
) -> Result<()> {
    let refuse = |why: String| Err(Code::Forbidden.because(why));
    match (granted, why_private) {
        (None, _) => {
            Err(Code::SessionNotFound.because("The session is no longer shared with you."))
        }
        (Some(AccessLevel::Read), _) if needed == AccessLevel::Write => {
            refuse(format!("{owner} has shared this session only for reading."))
        }
        (Some(granted), _) if granted < needed => {
            refuse(format!("Only the session's owner, {owner}, or an admin may do that."))
        }
        (_, Some(why))
            if needed > AccessLevel::Read && owner == HOST_OWNER && !principal.is_owner() =>
        {
            refuse(format!("Only the host's owner may work in this session, because {why}."))
        }
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests;
