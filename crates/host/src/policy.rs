//! Who may do what. Every rule is here, and `call::dispatch` applies them to each call in this order:
//!
//! | Question | Module |
//! |---|---|
//! | Does the caller's role allow the tool? | `principal` |
//! | Which session is meant, and may the caller know of it? | `lookup` |
//! | Does the caller own it, or is it shared with them? | `access` |
//! | Is its folder within the caller's roots and the host's? | `roots` |
//! | Must a person approve the call first? | `approval`, with the rules of `commands` |
//!
//! The tools that create a session, a turn or a terminal also check `quotas` and `templates`.

mod access;
mod approval;
mod commands;
mod lookup;
mod principal;
mod quotas;
mod roots;
mod shell_line;
mod templates;

use std::sync::Arc;

use wharfd_config::Config;
use wharfd_protocol::{AccessLevel, Result};
use wharfd_store::{Credential, Header, Place};

pub(crate) use self::access::EVERYONE;
pub(crate) use self::approval::{Consent, Decision, decide};
pub(crate) use self::commands::{Verdict, judge};
pub use self::principal::Principal;
pub(crate) use self::principal::{Permission, Rule};
pub(crate) use self::quotas::Quota;
use self::roots::Roots;
use crate::session::{KeyedLocks, Session, Sessions, why_no_sandbox};

pub(crate) const HAS_LOGIN: &str = "its agent uses the login of the host's owner";

pub struct Policy {
    config: Arc<Config>,
    sessions: Arc<Sessions>,
    why_no_sandbox: Option<&'static str>,
    /// Held while a principal's use of a quota is counted. The key is the principal's name and the quota.
    quota_locks: KeyedLocks<(String, Quota)>,
}

impl Policy {
    pub(crate) fn new(config: Arc<Config>, sessions: Arc<Sessions>) -> Self {
        let why_no_sandbox = why_no_sandbox(config.sandbox);
        Self { config, sessions, why_no_sandbox, quota_locks: KeyedLocks::default() }
    }

    /// The principal that a credential stands for. Fails if its role is not in the config.
    pub fn principal(&self, credential: &Credential) -> Result<Principal> {
        Principal::of(credential, &self.config.roles)
    }

    /// The principal that owns a session, whose quotas the session uses.
    fn owner_principal(&self, header: &Header) -> Principal {
        Principal::from_log(&header.owner, header.role.as_deref(), &self.config.roles)
    }

    /// The principal that a turn acts as: whoever prompted it, in the role that they had then.
    pub(crate) fn turn_principal(&self, session: &Session) -> Principal {
        match session.summary().open_turn().and_then(|turn| turn.role.as_deref()) {
            Some(role) => Principal::from_log("the prompter", Some(role), &self.config.roles),
            None => self.owner_principal(&session.header),
        }
    }

    pub(crate) fn roots<'a>(&'a self, principal: &'a Principal) -> Roots<'a> {
        Roots { config: &self.config, principal }
    }

    pub(crate) fn check_access(
        &self,
        principal: &Principal,
        session: &Session,
        needed: AccessLevel,
    ) -> Result<()> {
        let (owner, granted) = (&session.header.owner, principal.access_to(session));
        let may_be_refused = needed > AccessLevel::Read && !principal.is_owner();
        let has_login = may_be_refused && self.sessions.locations.login(&session.header).is_some();
        access::check(
            principal,
            owner,
            granted,
            needed,
            has_login.then_some(HAS_LOGIN).or(self.why_no_sandbox),
        )
    }

    /// Checks the session's folder again, because the roots may have changed since it was opened.
    pub(crate) fn check_roots(&self, principal: &Principal, session: &Session) -> Result<()> {
        let Place::Folder { path } = &session.header.workspace else { return Ok(()) };
        self.roots(principal).check_in_session(path, &session.header.owner)
    }
}
