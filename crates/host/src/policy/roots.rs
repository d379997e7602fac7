//! The folders in which a principal may work: those inside both their own roots and the host's.

use std::path::Path;

use wharfd_config::Config;
use wharfd_protocol::{Code, Result};

use super::Principal;

/// Every folder that is passed to its methods must be canonical.
pub(crate) struct Roots<'a> {
    pub(super) config: &'a Config,
    pub(super) principal: &'a Principal,
}

impl Roots<'_> {
    /// Whether the principal may open a session on this folder.
    pub fn contain(&self, folder: &Path) -> bool {
        let mut own = self.principal.roots().iter().filter_map(|root| root.canonicalize().ok());
        self.config.allows_folder(folder)
            && (self.principal.is_owner() || own.any(|root| folder.starts_with(root)))
    }

    /// Checks a folder that `owner`'s session works in. A guest needs no roots of their own.
    pub fn check_in_session(&self, folder: &Path, owner: &str) -> Result<()> {
        let is_guest = self.principal.name() != owner;
        if self.config.allows_folder(folder) && (is_guest || self.contain(folder)) {
            return Ok(());
        }
        let roots = self.describe();
        Err(Code::Forbidden.because(format!("The folder {folder:?} is outside {roots}.")))
    }

    /// Says where the principal may work, in words that follow "is outside".
    pub fn describe(&self) -> String {
        match self.principal.roots() {
            _ if self.principal.is_owner() => format!("the host's roots, {:?}", self.config.roots),
            [] => {
                "your roots: you have none. Use a scratch session, or ask for a token with --root"
                    .into()
            }
            roots if roots.iter().all(|root| !root.exists()) => {
                format!("your roots, {roots:?}, which do not exist. Ask an admin to make them")
            }
            roots => format!("your roots, {roots:?}, or the host's"),
        }
    }
}

#[cfg(test)]
mod tests;
