//! Who is calling, and what they may do with a tool, a session and a folder.

use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use wharfd_protocol::AccessLevel;
use wharfd_store::{Credential, Header, Place, Share, Whose};

use crate::config::{Rank, Role};
use crate::session::Session;
use crate::{Code, Host, Result, Tool};

pub(crate) const OWNER: &str = "owner";
/// In a share, every principal.
pub(crate) const EVERYONE: &str = "*";
const LONGEST_NAME: usize = 80;

#[derive(Debug, Clone)]
pub struct Principal(Arc<Rights>);

#[derive(Debug)]
struct Rights {
    name: String,
    role: Arc<Role>,
    roots: Vec<PathBuf>,
    approves: bool,
}

impl Principal {
    /// The holder of the host's token: an admin to whom no `[roles]` table applies.
    pub fn owner() -> Self {
        static RIGHTS: LazyLock<Arc<Rights>> = LazyLock::new(|| {
            let role = Arc::new(Role::host_owner());
            Arc::new(Rights { name: OWNER.into(), role, roots: Vec::new(), approves: true })
        });
        Self(RIGHTS.clone())
    }

    /// Whether a token or a provider may give a principal this name. It becomes part of paths.
    pub fn check_name(name: &str) -> std::result::Result<(), String> {
        let is_plain = |c: char| c != '/' && c != '*' && !c.is_control();
        if name == OWNER {
            Err(format!("the name {OWNER:?} is that of the host's own token"))
        } else if name.is_empty()
            || name.len() > LONGEST_NAME
            || name.starts_with('.')
            || name.trim() != name
            || !name.chars().all(is_plain)
        {
            Err(format!(
                "a principal's name has 1 to {LONGEST_NAME} bytes, with no / or *, no dot first and no space at its ends"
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

    pub fn is_owner(&self) -> bool {
        self.name() == OWNER
    }

    pub fn is_admin(&self) -> bool {
        self.role().rank == Rank::Admin
    }

    pub fn may_call(&self, tool: &Tool) -> bool {
        crate::roles::may_call(self.role(), tool, self.0.approves)
    }

    pub(crate) fn approves(&self) -> bool {
        self.0.approves
    }

    pub(crate) fn roots(&self) -> &[PathBuf] {
        &self.0.roots
    }

    /// What the sessions that it makes record as their role.
    pub(crate) fn role_name(&self) -> Option<String> {
        (!self.is_owner()).then(|| self.role().name.clone())
    }

    pub(crate) fn sees(&self) -> Whose {
        if self.is_admin() { Whose::Everyone } else { Whose::SeenBy(self.name().into()) }
    }

    pub(crate) fn reach_into(&self, session: &Session) -> Option<AccessLevel> {
        if self.is_admin() || self.name() == session.header.owner {
            return Some(AccessLevel::Own);
        }
        let summary = session.summary();
        match [self.name(), EVERYONE].iter().filter_map(|name| summary.shares.get(*name)).max()? {
            Share::None => None,
            Share::Read => Some(AccessLevel::Read),
            Share::Write => Some(AccessLevel::Write),
        }
    }

    /// Fails if the role that the principal had has been removed from the config.
    pub(crate) fn check_role(&self) -> Result<()> {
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

    pub(crate) fn check_tool(&self, tool: &Tool) -> Result<()> {
        if self.may_call(tool) {
            return Ok(());
        }
        Err(Code::Forbidden.because(format!(
            "{}, as {}, may not call {}. Ask an admin of this host.",
            self.name(),
            self.role().name,
            tool.counts_as
        )))
    }
}

impl Host {
    /// Who a credential stands for. It fails if the config has lost its role.
    pub fn principal(
        &self,
        Credential { name, role, roots, approve, .. }: &Credential,
    ) -> Result<Principal> {
        if name == OWNER {
            return Ok(Principal::owner());
        }
        let role = self
            .config
            .roles
            .get(role)
            .map_err(|why| {
                Code::Forbidden
                    .because(format!("For {name}, {why}. A new one needs `wharf restart`."))
            })?
            .clone();
        let of_role =
            role.roots.iter().map(|root| root.to_string_lossy().replace("{name}", name).into());
        let roots = if roots.is_empty() { of_role.collect() } else { roots.clone() };
        Ok(Principal(Arc::new(Rights {
            name: name.clone(),
            approves: approve.unwrap_or(role.approves),
            roots,
            role,
        })))
    }

    /// A session's owner, whose quotas it uses.
    pub(crate) fn keeper(&self, header: &Header) -> Principal {
        self.in_role(&header.owner, header.role.as_deref())
    }

    /// Who a turn acts as: whoever prompted, in the role that they had.
    pub(crate) fn actor(&self, session: &Session) -> Principal {
        match session.summary().open_turn().and_then(|turn| turn.role.as_deref()) {
            Some(role) => self.in_role("the prompter", Some(role)),
            None => self.keeper(&session.header),
        }
    }

    /// Someone whom a log names. If their role has left the config since, they have no rights.
    fn in_role(&self, name: &str, role: Option<&str>) -> Principal {
        // A log has no role for the host's owner, whom `principal` knows by name.
        let role = role.unwrap_or("member");
        self.principal(&Credential::new(name, role)).unwrap_or_else(|_| {
            let (name, role) = (name.into(), Arc::new(Role::removed(role)));
            Principal(Arc::new(Rights { name, role, roots: Vec::new(), approves: false }))
        })
    }

    pub(crate) fn check_reach(
        &self,
        principal: &Principal,
        session: &Session,
        needed: AccessLevel,
    ) -> Result<()> {
        let owner = &session.header.owner;
        let refuse = |why: String| Err(Code::Forbidden.because(why));
        match (principal.reach_into(session), self.why_no_sandbox()) {
            (None, _) => {
                Err(Code::SessionNotFound.because("The session is no longer shared with you."))
            }
            (Some(AccessLevel::Read), _) if needed == AccessLevel::Write => {
                refuse(format!("{owner} has shared this session only for reading."))
            }
            (Some(reach), _) if reach < needed => {
                refuse(format!("Only the session's owner, {owner}, or an admin may do that."))
            }
            (_, Some(why))
                if needed > AccessLevel::Read && owner == OWNER && !principal.is_owner() =>
            {
                refuse(format!("Only the host's owner may work in this session, because {why}."))
            }
            _ => Ok(()),
        }
    }

    /// Whether the principal may open a session on this folder, which has no link in its path.
    pub(crate) fn admits(&self, principal: &Principal, folder: &Path) -> bool {
        let mut roots = principal.roots().iter().filter_map(|root| root.canonicalize().ok());
        self.config.allows_folder(folder)
            && (principal.is_owner() || roots.any(|root| folder.starts_with(root)))
    }

    /// Says where the principal may work, to follow "is outside".
    pub(crate) fn bounds(&self, principal: &Principal) -> String {
        match principal.roots() {
            _ if principal.is_owner() => format!("the host's roots, {:?}", self.config.roots),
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

    /// The roots may have changed since the session was opened. A share needs none of one's own.
    pub(crate) fn check_roots(&self, principal: &Principal, session: &Session) -> Result<()> {
        let Place::Folder { path } = &session.header.workspace else { return Ok(()) };
        self.check_folder(principal, session, path)
    }

    pub(crate) fn check_folder(
        &self,
        principal: &Principal,
        session: &Session,
        folder: &Path,
    ) -> Result<()> {
        let is_own = principal.name() == session.header.owner;
        if self.config.allows_folder(folder) && (!is_own || self.admits(principal, folder)) {
            return Ok(());
        }
        Err(Code::Forbidden
            .because(format!("The folder {folder:?} is outside {}.", self.bounds(principal))))
    }
}
