//! The unlisted tools that tell callers who they are, and what they may use.

use wharfd_protocol::Result;
use wharfd_protocol::tools::{HostTemplates, HostWhoami, Identity, TemplateList, TemplateRow};

use super::engines::default_agent;
use crate::call::{Call, Services};
use crate::turn::{has_credentials, usable_agents};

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
    let agents = Vec::from_iter(agents.filter(|it| it.is_in_config || it.installed().is_ok()));
    let ready = agents.iter().filter(|agent| {
        let login = call.sessions().locations.home().login(&agent.name);
        has_credentials(agent, principal.is_owner() && agent.is_signed_in(&login))
    });
    Ok(Identity {
        name: principal.name().into(),
        role: principal.role().name.clone(),
        roots: if principal.is_owner() { config.roots.clone() } else { principal.roots().into() },
        tools: allowed.map(|tool| tool.name.into()).collect(),
        models: config.models.names().map(String::from).collect(),
        agents: agents.iter().map(|agent| agent.name.clone()).collect(),
        ready_agents: ready.map(|agent| agent.name.clone()).collect(),
        lacks_default_engine: default_agent(&call).is_none() && config.models.get(None).is_err(),
    })
}
