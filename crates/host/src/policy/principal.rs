//! Who is calling, and which tools their role allows.

use std::path::PathBuf;
use std::sync::{Arc, LazyLock};

use wharfd_config::{Rank, Role, Roles};
use wharfd_protocol::{Code, Result};
use wharfd_store::{Credential, HOST_OWNER, Whose};

const MAX_NAME_BYTES: usize = 80;

#[derive(Debug, Clone)]
pub struct Principal(Arc<Rights>);

#[derive(Debug)]
struct Rights {
    name: String,
    role: Arc<Role>,
    roots: Vec<PathBuf>,
    may_approve: bool,
}

/// What a principal needs in order to call a tool.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Permission {
    /// The name under which a role's `allow` and `deny` list the tool.
    pub name: &'static str,
    /// The name of an earlier tool whose permission this one needs, so that a role keeps its meaning when
    /// a tool is added.
    pub needs: Option<&'static str>,
    pub rule: Rule,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Rule {
    /// Every role has it, unless the role denies it.
    Read,
    /// Like `Read`, except that a viewer has it only if the role allows it.
    Change,
    /// The `approve` setting of the token or the role decides.
    Approve,
    /// Only admins have it.
    Administer,
}

impl Principal {
    /// Whoever has the host's own token: an admin to whom no `[roles]` table applies.
    pub fn owner() -> Self {
        static RIGHTS: LazyLock<Arc<Rights>> = LazyLock::new(|| {
            let role = Arc::new(Role::host_owner());
            Arc::new(Rights { name: HOST_OWNER.into(), role, roots: Vec::new(), may_approve: true })
        });
        Self(RIGHTS.clone())
    }

    pub(super) fn of(credential: &Credential, roles: &Roles) -> Result<Self> {
        let Credential { name, role, .. } = credential;
        if name == HOST_OWNER {
            return Ok(Self::owner());
        }
        let role = roles.get(role).map_err(|why| {
            Code::Forbidden.because(format!("For {name}, {why}. A new one needs `wharf restart`."))
        })?;
        Ok(Self::with_role(credential, role.clone()))
    }

    /// A credential's own roots and `approve` setting replace those of its role.
    pub(super) fn with_role(credential: &Credential, role: Arc<Role>) -> Self {
        let Credential { name, roots, approve, .. } = credential;
        let of_role =
            role.roots.iter().map(|root| root.to_string_lossy().replace("{name}", name).into());
        let roots = if roots.is_empty() { of_role.collect() } else { roots.clone() };
        let may_approve = approve.unwrap_or(role.approves);
        Self(Arc::new(Rights { name: name.clone(), may_approve, roots, role }))
    }

    /// Someone whom a log names. If their role has since been removed from the config, they have no rights.
    pub(super) fn from_log(name: &str, role: Option<&str>, roles: &Roles) -> Self {
        // A log has no role for the host's owner, whom `of` recognises by name.
        let credential = Credential::new(name, role.unwrap_or("member"));
        Self::of(&credential, roles).unwrap_or_else(|_| {
            Self::with_role(&credential, Arc::new(Role::removed(&credential.role)))
        })
    }

    /// Checks a name that a token or a sign-in provider gives. The name becomes part of paths.
    pub fn check_name(name: &str) -> std::result::Result<(), String> {
        let is_plain = |c: char| c != '/' && c != '*' && !c.is_control();
        if name == HOST_OWNER {
            Err(format!("the name {HOST_OWNER:?} is that of the host's own token"))
        } else if name.is_empty()
            || name.len() > MAX_NAME_BYTES
            || name.starts_with('.')
            || name.trim() != name
            || !name.chars().all(is_plain)
        {
            Err(format!(
                "a principal's name has 1 to {MAX_NAME_BYTES} bytes, with no / or *, no dot first \
                 and no space at its ends"
            ))
        } else {
            Ok(())
        }
    }

    pub fn name(&self) -> &str {
        &self.0.name
    }

    pub fn role(&self) -> &Arc<Role> {
        &self.0.role
    }

    /// Whether this is the owner of the host, as opposed to the owner of a session.
    pub fn is_owner(&self) -> bool {
        self.name() == HOST_OWNER
    }

    pub fn is_admin(&self) -> bool {
        self.role().rank == Rank::Admin
    }

    pub(crate) fn may_approve(&self) -> bool {
        self.0.may_approve
    }

    pub(crate) fn roots(&self) -> &[PathBuf] {
        &self.0.roots
    }

    /// The role that the log records for this principal's sessions and turns.
    pub(crate) fn logged_role(&self) -> Option<String> {
        (!self.is_owner()).then(|| self.role().name.clone())
    }

    /// The sessions that this principal may list.
    pub(crate) fn visible_sessions(&self) -> Whose {
        if self.is_admin() { Whose::Everyone } else { Whose::SeenBy(self.name().into()) }
    }

    pub(crate) fn has(&self, Permission { name, needs, rule }: Permission) -> bool {
        let role = self.role();
        match rule {
            _ if role.is_removed => false,
            Rule::Approve => self.may_approve(),
            Rule::Administer => self.is_admin(),
            _ if role.deny.contains(name) || needs.is_some_and(|it| role.deny.contains(it)) => {
                false
            }
            Rule::Read => true,
            Rule::Change => role.rank != Rank::Viewer || role.allow.contains(needs.unwrap_or(name)),
        }
    }

    pub(crate) fn require(&self, permission: Permission) -> Result<()> {
        if self.has(permission) {
            return Ok(());
        }
        Err(Code::Forbidden.because(format!(
            "{}, as {}, may not call {}. Ask an admin of this host.",
            self.name(),
            self.role().name,
            permission.name
        )))
    }

    /// Fails if the principal's role has been removed from the config.
    pub(crate) fn require_role(&self) -> Result<()> {
        if !self.role().is_removed {
            return Ok(());
        }
        Err(Code::Forbidden.because(format!(
            "The role {:?}, which {} had, is not in the host's config, so nothing runs under it. An \
             admin can put it back, or give a token with another role.",
            self.role().name,
            self.name()
        )))
    }
}

#[cfg(test)]
pub(super) mod tests;
