//! The checks on the table that run before a host starts.

use wharfd_config::{Role, Roles};
use wharfd_protocol::text::nearest;

use super::{Table, schema};
use crate::call::Tool;
use crate::policy::Rule;

impl Table {
    /// Finds the first tool that clients or providers would refuse, and says why.
    pub fn check(&self) -> Result<(), String> {
        for (at, tool) in self.tools.iter().enumerate() {
            if self.tools[..at].iter().any(|earlier| earlier.name == tool.name) {
                return Err(format!("two tools are named {:?}: rename one", tool.name));
            }
            check_tool(tool).map_err(|fault| format!("tool {:?}: {fault}", tool.name))?;
        }
        Ok(())
    }

    /// Finds the first role that has an invalid rule, such as one that names no tool.
    pub fn check_roles(&self, roles: &Roles) -> Result<(), String> {
        roles.iter().try_for_each(|role| {
            let checked = self.check_tool_names(role).and_then(|()| role.check());
            checked.map_err(|fault| format!("[roles.{}]: {fault}", role.name))
        })
    }

    fn check_tool_names(&self, role: &Role) -> Result<(), String> {
        for name in role.allow.iter().chain(&role.deny) {
            let Some(tool) = self.tools().find(|tool| tool.name == name) else {
                let nearest = nearest(name, self.tools().map(|tool| tool.name));
                let nearest = nearest.first().unwrap_or(&"");
                return Err(format!("there is no tool {name:?}. The nearest is {nearest:?}"));
            };
            if tool.permission.rule == Rule::Approve {
                return Err(format!("{name} follows the key approve: set that to true or false"));
            }
        }
        Ok(())
    }
}

fn check_tool(tool: &Tool) -> Result<(), String> {
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_';
    if !(1..=64).contains(&tool.name.len()) || !tool.name.chars().all(is_plain) {
        return Err("its name must be 1 to 64 of a-z, 0-9 and _".into());
    }
    if tool.description.is_empty() {
        return Err("it needs a description".into());
    }
    schema::check_input(&tool.input_schema).map_err(|fault| format!("its input {fault}"))?;
    schema::check(&tool.output_schema).map_err(|fault| format!("its output {fault}"))
}
