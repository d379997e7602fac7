//! The unlisted tools that tell callers who they are, and what they may use.

use wharfd_protocol::tools::*;

use crate::{Call, Result};

pub(super) async fn templates(call: Call, _: HostTemplates) -> Result<TemplateList> {
    let usable = call.host.templates(&call.principal).await?.into_iter();
    let rows = usable.filter_map(|(name, template)| {
        Some(TemplateRow { name, description: template.ok()?.description.unwrap_or_default() })
    });
    Ok(TemplateList { templates: rows.collect() })
}

pub(super) async fn whoami(Call { host, principal, .. }: Call, _: HostWhoami) -> Result<Identity> {
    Ok(Identity {
        name: principal.name().into(),
        role: principal.role().name.clone(),
        roots: if principal.is_owner() {
            host.config.roots.clone()
        } else {
            principal.roots().into()
        },
        tools: host
            .table
            .tools()
            .filter(|tool| principal.may_call(tool))
            .map(|tool| tool.name.into())
            .collect(),
        models: host.config.models.names().map(String::from).collect(),
        agents: host.config.agents.keys().cloned().collect(),
    })
}
