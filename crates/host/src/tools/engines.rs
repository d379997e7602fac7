//! Choosing the engine of a new session or a fork: a model for the built-in agent, or an outside agent.

use wharfd_protocol::{Code, Result};
use wharfd_store::Header;

use crate::call::Call;
use crate::tasks::blocking;
use crate::turn::{check_configured, usable_agents};

/// The name of the default model, if no table has that name.
const DEFAULT_MODEL: &str = "default";

/// Gives the header the engine that the caller has named, and leaves it alone if they have named none.
pub(super) async fn choose(
    call: &Call,
    header: &mut Header,
    model: Option<String>,
    agent: Option<String>,
) -> Result<()> {
    let config = call.config();
    match (model, agent) {
        (None, None) => {}
        (Some(_), Some(_)) => {
            return Err(Code::InvalidArgument
                .because("Pass model or agent: an outside agent has its own model."));
        }
        (Some(name), None) if name == DEFAULT_MODEL && config.models.get(Some(&name)).is_err() => {
            config.models.get(None)?;
            (header.model, header.agent) = (None, None);
        }
        (Some(name), None) => {
            check_named("model", &name, config.models.names())?;
            (header.model, header.agent) = (Some(name), None);
        }
        (None, Some(name)) => {
            check_named("agent", &name, usable_agents(config, &header.owner).map(|it| &*it.name))?;
            if config.agents[&name].preset.is_some() && header.workspace.template().is_none() {
                let (call, name) = (call.clone(), name.clone());
                let find = move || call.config().agents[&name].installed().map(drop);
                blocking(move || find().map_err(|why| Code::InvalidArgument.because(why))).await?;
            }
            (header.model, header.agent) = (None, Some(name));
        }
    }
    Ok(())
}

/// The config's `default_agent`, if this caller may use it.
pub(super) fn default_agent(call: &Call) -> Option<String> {
    let mut usable = usable_agents(call.config(), call.principal.name());
    call.config().default_agent.clone().filter(|name| usable.any(|agent| agent.name == *name))
}

/// A limit that could not be kept is refused.
pub(super) fn check_max_cost(call: &Call, header: &Header) -> Result<()> {
    let refuse = |why: &str| Err(Code::InvalidArgument.because(why));
    match header.max_cost {
        None => Ok(()),
        Some(max) if max <= 0.0 => refuse("max_cost must be more than 0."),
        Some(_) if header.agent.is_some() => refuse(
            "max_cost needs the built-in agent, because an outside agent reports its cost only when it has finished.",
        ),
        Some(_) => check_configured(call.config(), header),
    }
}

fn check_named<'a>(
    kind: &str,
    name: &str,
    configured: impl Iterator<Item = &'a str>,
) -> Result<()> {
    let names = Vec::from_iter(configured);
    if names.contains(&name) {
        return Ok(());
    }
    let advice = if names.is_empty() {
        format!("It names none: leave {kind} out")
    } else {
        format!("It names: {}", names.join(", "))
    };
    Err(Code::InvalidArgument
        .because(format!("The host's config has no {kind} {name:?}. {advice}.")))
}
