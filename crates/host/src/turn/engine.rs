//! Whether the host has a session's engine: the model or the outside agent that runs its turns.

use wharfd_config::{Agent, Config};
use wharfd_protocol::{Code, Result};
use wharfd_store::{HOST_OWNER, Header};

use crate::session::Locations;

/// The agents that a session of this owner may have.
pub(crate) fn usable_agents<'a>(
    config: &'a Config,
    owner: &str,
) -> impl Iterator<Item = &'a Agent> {
    config.agents.values().filter(move |agent| agent.is_in_config || owner == HOST_OWNER)
}

pub(crate) fn agent_named<'a>(config: &'a Config, name: &str, owner: &str) -> Result<&'a Agent> {
    usable_agents(config, owner).find(|agent| agent.name == name).ok_or_else(|| {
        Code::ModelNotConfigured
            .because(format!("The host's config has no [agents.{name}] table. Add it and restart."))
    })
}

/// Fails unless the config has the session's engine.
pub(crate) fn check_configured(config: &Config, header: &Header) -> Result<()> {
    if let Some(name) = &header.agent {
        return agent_named(config, name, &header.owner).map(drop);
    }
    let mut models = config.models.get(header.model.as_deref())?.iter();
    match models.find(|model| header.max_cost.is_some() && model.price.is_none()) {
        Some(model) => Err(Code::ModelNotConfigured.because(format!(
            "max_cost needs a price in the [models.{}] table of the host's config. Add it and restart.",
            model.name
        ))),
        None => Ok(()),
    }
}

/// Also fails if a preset's program is not installed, or has nothing to sign in with. This may block.
pub(crate) fn check_ready(config: &Config, locations: &Locations, header: &Header) -> Result<()> {
    check_configured(config, header)?;
    let agent = header.agent.as_ref().and_then(|name| config.agents.get(name));
    let Some(agent) = agent.filter(|agent| agent.preset.is_some()) else { return Ok(()) };
    if header.workspace.template().is_none() {
        agent.installed().map_err(|why| Code::ModelNotConfigured.because(why))?;
    }
    if has_credentials(agent, locations.login(header).is_some()) {
        return Ok(());
    }
    let advice = sign_in_advice(agent, locations.why_no_login(header), false);
    Err(Code::ModelNotConfigured
        .because(format!("The agent {} is not signed in. {advice}", agent.name)))
}

/// A table may give the agent credentials of some other kind.
pub(crate) fn has_credentials(agent: &Agent, has_login: bool) -> bool {
    has_login || agent.is_in_config || agent.keys().next().is_some()
}

/// What to do about an agent whose credentials are missing or refused.
pub(super) fn sign_in_advice(agent: &Agent, why_no_login: Option<&str>, has_login: bool) -> String {
    let Some(preset) = agent.preset else {
        return "Give it its credentials with pass_env or files in its table in the config.".into();
    };
    let (name, keys) = (&agent.name, preset.keys.join(" or "));
    match why_no_login {
        _ if has_login => format!("Its login may have expired: run `wharf login {name}`."),
        None => format!(
            "Run `wharf login {name}`, or run `wharf stop` and start the host with a valid {keys}."
        ),
        Some(why) => format!(
            "Start the host with a valid {keys}. This session cannot use `wharf login {name}`, \
             because {why}."
        ),
    }
}
