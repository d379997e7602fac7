//! Roles: the three built-in ones, and the `[roles.NAME]` tables that change or extend them.
//!
//! A role is plain data here. The host decides which tools a role may call.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use serde::Deserialize;

use crate::choice::setting;
use crate::error::ConfigError;

/// The built-in role that a role is or extends, from the least privileged to the most.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Rank {
    Viewer,
    Member,
    Admin,
}

impl Rank {
    const ALL: [Self; 3] = [Self::Viewer, Self::Member, Self::Admin];

    /// The name of the built-in role.
    fn name(self) -> &'static str {
        match self {
            Self::Viewer => "viewer",
            Self::Member => "member",
            Self::Admin => "admin",
        }
    }
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct RoleTable {
    extends: Option<Rank>,
    allow: BTreeSet<String>,
    deny: BTreeSet<String>,
    approve: Option<bool>,
    pub roots: Vec<PathBuf>,
    templates: Option<BTreeSet<String>>,
    open_sessions: Option<u32>,
    running_turns: Option<u32>,
    terminals: Option<u32>,
    requests_per_second: Option<u32>,
    requests_at_once: Option<u32>,
}

#[derive(Debug)]
pub struct Role {
    pub name: String,
    pub rank: Rank,
    pub quotas: Quotas,
    /// Whether the role may decide approvals, unless a token says otherwise.
    pub approves: bool,
    /// The folders under which the role may open sessions. `{name}` stands for the principal's name.
    pub roots: Vec<PathBuf>,
    /// The pod templates that the role may use. `None` means all of them, or none for a viewer.
    pub templates: Option<BTreeSet<String>>,
    /// Tools that the role may call although its rank may not.
    pub allow: BTreeSet<String>,
    /// Tools that the role may not call although its rank may.
    pub deny: BTreeSet<String>,
    /// True for a role that a log names but that has been removed from the config.
    pub is_removed: bool,
}

/// Limits that apply to each principal of a role separately. `None` means no limit.
#[derive(Debug, Clone, Copy)]
pub struct Quotas {
    pub open_sessions: Option<u32>,
    pub running_turns: Option<u32>,
    pub terminals: Option<u32>,
    pub requests_per_second: Option<u32>,
    pub requests_at_once: Option<u32>,
}

impl RoleTable {
    /// Fills in the keys that this table does not set from `base`.
    fn inheriting(self, base: &Self) -> Self {
        Self {
            extends: self.extends,
            allow: &(&base.allow - &self.deny) | &self.allow,
            deny: &(&base.deny - &self.allow) | &self.deny,
            approve: self.approve.or(base.approve),
            roots: if self.roots.is_empty() { base.roots.clone() } else { self.roots },
            templates: self.templates.or(base.templates.clone()),
            open_sessions: self.open_sessions.or(base.open_sessions),
            running_turns: self.running_turns.or(base.running_turns),
            terminals: self.terminals.or(base.terminals),
            requests_per_second: self.requests_per_second.or(base.requests_per_second),
            requests_at_once: self.requests_at_once.or(base.requests_at_once),
        }
    }
}

impl Role {
    fn new(name: &str, rank: Rank, table: RoleTable) -> Self {
        let quota = |set: Option<u32>, default| set.or((rank != Rank::Admin).then_some(default));
        Self {
            name: name.into(),
            rank,
            quotas: Quotas {
                open_sessions: quota(table.open_sessions, 200),
                running_turns: quota(table.running_turns, 50),
                terminals: quota(table.terminals, 50),
                requests_per_second: quota(table.requests_per_second, 100),
                requests_at_once: quota(table.requests_at_once, 200),
            },
            approves: table.approve.unwrap_or(rank != Rank::Viewer),
            roots: table.roots,
            templates: table.templates,
            allow: table.allow,
            deny: table.deny,
            is_removed: false,
        }
    }

    /// The role of the host owner: an admin to whom no `[roles]` table applies.
    pub fn host_owner() -> Self {
        Self::new("admin", Rank::Admin, RoleTable::default())
    }

    /// A placeholder for a role that has been removed from the config. It may do nothing.
    pub fn removed(name: &str) -> Self {
        Self { is_removed: true, ..Self::new(name, Rank::Viewer, RoleTable::default()) }
    }

    /// Finds a rule that is invalid whichever tools there are.
    pub fn check(&self) -> Result<(), String> {
        let has_placeholder =
            |root: &&PathBuf| root.to_string_lossy().replace("{name}", "").contains('{');
        if let Some(root) = self.roots.iter().find(has_placeholder) {
            return Err(format!("the root {root:?} has a placeholder other than {{name}}"));
        }
        match self.allow.intersection(&self.deny).next() {
            Some(name) => Err(format!("{name:?} is in both allow and deny: remove one")),
            None => Ok(()),
        }
    }

    pub fn may_use_template(&self, name: &str) -> bool {
        self.templates.as_ref().map_or(self.rank != Rank::Viewer, |names| names.contains(name))
    }
}

#[derive(Debug, Clone)]
pub struct Roles(BTreeMap<String, Arc<Role>>);

impl Roles {
    pub(crate) fn resolve(in_file: &BTreeMap<String, RoleTable>) -> Result<Self, ConfigError> {
        let mut tables =
            BTreeMap::from(Rank::ALL.map(|rank| (rank.name().to_owned(), RoleTable::default())));
        tables.extend(in_file.clone());
        let roles = tables.into_iter().map(|(name, table)| {
            match (setting::<Rank>(&name).ok(), table.extends) {
                (Some(rank), None) | (None, Some(rank)) => {
                    let base = in_file.get(rank.name()).cloned().unwrap_or_default();
                    Ok((name.clone(), Arc::new(Role::new(&name, rank, table.inheriting(&base)))))
                }
                (Some(_), Some(_)) => {
                    Err(ConfigError(format!("[roles.{name}] is built in: remove extends")))
                }
                (None, None) => Err(ConfigError(format!(
                    "[roles.{name}] needs extends: \"viewer\", \"member\" or \"admin\""
                ))),
            }
        });
        roles.collect::<Result<_, _>>().map(Self)
    }

    /// The error lists the roles that exist.
    pub fn get(&self, name: &str) -> Result<&Arc<Role>, String> {
        let names = || self.0.keys().map(String::as_str).collect::<Vec<_>>().join(", ");
        self.0.get(name).ok_or_else(|| format!("there is no role {name:?}. The roles: {}", names()))
    }

    /// All roles, in order of name.
    pub fn iter(&self) -> impl Iterator<Item = &Arc<Role>> {
        self.0.values()
    }
}

#[cfg(test)]
mod tests;
