//! Which tools a role may call.

use wharfd_config::{Rank, Role, Roles};
use wharfd_protocol::text::nearest;

use crate::{Access, Table, Tool};

const APPROVE: &str = "session_approve";

pub(crate) fn may_call(role: &Role, tool: &Tool, approves: bool) -> bool {
    match tool.counts_as {
        _ if role.is_removed => false,
        APPROVE => approves,
        "host_diagnose" => role.rank == Rank::Admin,
        name if role.deny.contains(name) => false,
        name => {
            role.rank != Rank::Viewer || tool.access == Access::Read || role.allow.contains(name)
        }
    }
}

/// Finds the first rule that does not fit the tools.
pub fn check_roles(roles: &Roles, table: &Table) -> Result<(), String> {
    roles.iter().try_for_each(|role| {
        check(role, table).map_err(|fault| format!("[roles.{}]: {fault}", role.name))
    })
}

fn check(role: &Role, table: &Table) -> Result<(), String> {
    for name in role.allow.iter().chain(&role.deny) {
        if name == APPROVE {
            return Err(format!("{APPROVE} follows the key approve: set that to true or false"));
        }
        if !table.tools().any(|tool| tool.name == name) {
            let nearest = nearest(name, table.tools().map(|tool| tool.name));
            return Err(format!(
                "there is no tool {name:?}. The nearest is {:?}",
                nearest.first().unwrap_or(&"")
            ));
        }
    }
    if let Some(root) =
        role.roots.iter().find(|root| root.to_string_lossy().replace("{name}", "").contains('{'))
    {
        return Err(format!("the root {root:?} has a placeholder other than {{name}}"));
    }
    match role.allow.intersection(&role.deny).next() {
        Some(name) => Err(format!("{name:?} is in both allow and deny: remove one")),
        None => Ok(()),
    }
}
