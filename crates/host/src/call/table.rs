//! The tool table. Every tool list, and the reference in `docs/tools.md`, is made from it.

pub(super) mod arguments;
mod checks;
mod reference;
pub(super) mod schema;

use wharfd_agent::ToolSpec;
use wharfd_protocol::text::nearest;
use wharfd_protocol::{Code, Request, Result};

pub use self::reference::reference;
use super::{Scope, Tool};
use crate::policy::Principal;

pub struct Table {
    tools: Vec<Tool>,
    for_model: Vec<ToolSpec>,
}

impl Table {
    pub fn new(tools: Vec<Tool>) -> Self {
        let for_model = tools.iter().filter(|tool| tool.scope == Scope::Workspace).map(|tool| {
            let (name, description) = (tool.name.into(), tool.description.into());
            ToolSpec { name, description, schema: tool.turn_schema.clone() }
        });
        Self { for_model: for_model.collect(), tools }
    }

    /// The tools that are listed to clients.
    pub fn tools(&self) -> impl Iterator<Item = &Tool> {
        self.tools.iter().filter(|tool| tool.listed)
    }

    /// Every tool, whether listed or not.
    pub fn all(&self) -> &[Tool] {
        &self.tools
    }

    pub fn get(&self, name: &str) -> Option<&Tool> {
        self.tools.iter().find(|tool| tool.name == name)
    }

    /// The tools as the built-in agent's model is shown them.
    pub(crate) fn for_model(&self) -> &[ToolSpec] {
        &self.for_model
    }

    /// Fails unless the principal may call the tool `R`. This is for code that does part of its job.
    pub(crate) fn require<R: Request>(&self, principal: &Principal) -> Result<()> {
        principal.require(self.find(R::TOOL, |_| true)?.permission)
    }

    /// The tool with this name among those that `is_offered` accepts. The error lists their names.
    pub(super) fn find(&self, name: &str, is_offered: impl Fn(&Tool) -> bool) -> Result<&Tool> {
        let offered = || self.tools.iter().filter(|tool| is_offered(tool));
        offered().find(|tool| tool.name == name).ok_or_else(|| {
            let listed = offered().filter(|tool| tool.listed).map(|tool| tool.name);
            let names = nearest(name, listed).join(", ");
            Code::NotFound.because(format!("There is no tool {name:?}. The tools: {names}."))
        })
    }
}
