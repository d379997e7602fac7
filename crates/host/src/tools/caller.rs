//! The unlisted tools that tell callers who they are, and what they may use.

use wharfd_protocol::Result;
use wharfd_protocol::tools::{HostTemplates, HostWhoami, Identity, TemplateList, TemplateRow};

use crate::call::{Call, Services};
use crate::turn::usable_agents;

pub(super) async fn templates(call: Call, _: HostTemplates) -> Result<TemplateList> {
    let usable = call.policy().templates(&call.principal).await?.into_iter();
    let rows = usable.filter_map(|(name, template)| {
        Some(TemplateRow { name, description: template.ok()?.description.unwrap_or_default() })
    });
    Ok(TemplateList { templates: rows.collect() })
}

pub(super) async fn whoami(call: Call, _: HostWhoami) -> Result<Identity> {
    let (Services { config, table, .. }, principal) = (&*call.services, &call.principal);
    let allowed = table.tools().filter(|tool| tool.is_allowed_for(principal));
    let agents = usable_agents(config, principal.name());
    let agents = agents.filter(|agent| agent.is_in_config || agent.installed().is_ok());
    Ok(Identity {
        name: principal.name().into(),
        role: principal.role().name.clone(),
        roots: if principal.is_owner() { config.roots.clone() } else { principal.roots().into() },
        tools: allowed.map(|tool| tool.name.into()).collect(),
        models: config.models.names().map(String::from).collect(),
        agents: agents.map(|agent| agent.name.clone()).collect(),
    })
}
