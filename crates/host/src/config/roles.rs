//! What principals may do: three built-in roles, and `[roles.NAME]` tables on top of them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use serde::Deserialize;

use super::{Config, ConfigError, setting};
use crate::error::nearest;
use crate::{Access, Table, Tool};

const APPROVE: &str = "session_approve";

/// From the least to the most that it may do.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Rank {
    Viewer,
    Member,
    Admin,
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
    pub(crate) approves: bool,
    /// `{name}` stands for the principal's.
    pub(crate) roots: Vec<PathBuf>,
    templates: Option<BTreeSet<String>>,
    allow: BTreeSet<String>,
    deny: BTreeSet<String>,
    /// True for a role that a log names and the config does not have.
    pub(crate) is_removed: bool,
}

/// For each principal. `None` is no limit.
#[derive(Debug, Clone, Copy)]
pub struct Quotas {
    pub open_sessions: Option<u32>,
    pub running_turns: Option<u32>,
    pub terminals: Option<u32>,
    pub requests_per_second: Option<u32>,
    pub requests_at_once: Option<u32>,
}

impl RoleTable {
    /// This table, with `base` where it is silent.
    fn over(self, base: &Self) -> Self {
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
    pub(crate) fn new(name: &str, rank: Rank, table: RoleTable) -> Self {
        let quota = |set: Option<u32>, usual| set.or((rank != Rank::Admin).then_some(usual));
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

    /// Stands for a role that the config does not have, and may do nothing.
    pub(crate) fn removed(name: &str) -> Self {
        Self { is_removed: true, ..Self::new(name, Rank::Viewer, RoleTable::default()) }
    }

    pub(crate) fn may_call(&self, tool: &Tool, approves: bool) -> bool {
        match tool.counts_as {
            _ if self.is_removed => false,
            APPROVE => approves,
            "host_diagnose" => self.rank == Rank::Admin,
            name if self.deny.contains(name) => false,
            name => {
                self.rank != Rank::Viewer
                    || tool.access == Access::Read
                    || self.allow.contains(name)
            }
        }
    }

    pub fn may_use_template(&self, name: &str) -> bool {
        self.templates.as_ref().map_or(self.rank != Rank::Viewer, |names| names.contains(name))
    }

    fn check(&self, table: &Table) -> Result<(), String> {
        for name in self.allow.iter().chain(&self.deny) {
            if name == APPROVE {
                return Err(format!(
                    "{APPROVE} follows the key approve: set that to true or false"
                ));
            }
            if !table.tools().any(|tool| tool.name == name) {
                let nearest = nearest(name, table.tools().map(|tool| tool.name));
                return Err(format!(
                    "there is no tool {name:?}. The nearest is {:?}",
                    nearest.first().unwrap_or(&"")
                ));
            }
        }
        if let Some(root) = self
            .roots
            .iter()
            .find(|root| root.to_string_lossy().replace("{name}", "").contains('{'))
        {
            return Err(format!("the root {root:?} has a placeholder other than {{name}}"));
        }
        match self.allow.intersection(&self.deny).next() {
            Some(name) => Err(format!("{name:?} is in both allow and deny: remove one")),
            None => Ok(()),
        }
    }
}

#[derive(Clone)]
pub struct Roles(BTreeMap<String, Arc<Role>>);

impl Roles {
    pub fn resolve(config: &Config) -> Result<Self, ConfigError> {
        let mut tables = BTreeMap::from(
            ["viewer", "member", "admin"].map(|name| (name.to_owned(), RoleTable::default())),
        );
        tables.extend(config.roles.clone());
        let roles =
            tables.into_iter().map(|(name, table)| match (setting(&name).ok(), table.extends) {
                (Some(rank), None) | (None, Some(rank)) => {
                    let base = config.roles.get(&crate::word(rank)).cloned().unwrap_or_default();
                    Ok((name.clone(), Arc::new(Role::new(&name, rank, table.over(&base)))))
                }
                (Some(_), Some(_)) => {
                    Err(ConfigError(format!("[roles.{name}] is built in: remove extends")))
                }
                (None, None) => Err(ConfigError(format!(
                    "[roles.{name}] needs extends: \"viewer\", \"member\" or \"admin\""
                ))),
            });
        roles.collect::<Result<_, _>>().map(Self)
    }

    /// The error names the roles that there are.
    pub fn get(&self, name: &str) -> Result<&Arc<Role>, String> {
        let names = || self.0.keys().map(String::as_str).collect::<Vec<_>>().join(", ");
        self.0.get(name).ok_or_else(|| format!("there is no role {name:?}. The roles: {}", names()))
    }

    /// Finds the first rule that does not fit the tools.
    pub fn check(&self, table: &Table) -> Result<(), String> {
        self.0.values().try_for_each(|role| {
            role.check(table).map_err(|fault| format!("[roles.{}]: {fault}", role.name))
        })
    }
}
