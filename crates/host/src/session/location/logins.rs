//! Which sessions' agents get the folder in which `wharf login` has signed an agent in.
//!
//! Sessions can write to that folder, so it is opened only in a sandbox, and only for the host's owner.

use std::path::PathBuf;

use wharfd_store::{HOST_OWNER, Header};
use wharfd_workspace::landlock;

use super::{Locations, why_no_sandbox};

impl Locations {
    /// The folder of the login that the session's agent uses, if it has one.
    pub fn login(&self, header: &Header) -> Option<PathBuf> {
        let agent = self.config.agents.get(header.agent.as_ref()?)?;
        let folder = self.home.login(&agent.name);
        (self.why_no_login(header).is_none() && agent.is_signed_in(&folder)).then_some(folder)
    }

    pub fn why_no_login(&self, header: &Header) -> Option<&'static str> {
        if header.owner != HOST_OWNER {
            Some("only the host's owner has a login")
        } else if header.workspace.template().is_some() {
            Some("a login stays on the host's machine")
        } else if why_no_sandbox(self.config.sandbox).is_some() || landlock().is_none() {
            // Without Landlock, a session's other programs could reach the folder through `/proc`.
            Some("a login needs the sandbox, with Landlock")
        } else {
            None
        }
    }
}
