//! The unlisted tools behind `wharf login`.
//!
//! A session may have put a hook in the login's folder. So the agent's sign-in, too, runs in a sandbox:
//! that of a scratch session, which the CLI opens for it.

use std::sync::Arc;

use wharfd_protocol::tools::{HostLogin, Login, LoginStarted, SessionLogin};
use wharfd_protocol::{Code, Result};
use wharfd_workspace::remove_tree;

use crate::call::Call;
use crate::session::Session;
use crate::tasks::blocking;
use crate::turn::agent_start;

pub(super) async fn sign_in(
    call: Call,
    session: Arc<Session>,
    SessionLogin { arguments, size }: SessionLogin,
) -> Result<LoginStarted> {
    let (name, locations) =
        (session.header.agent.clone().unwrap_or_default(), &call.sessions().locations);
    let how = &preset(&call, &name)?.login;
    if let Some(why) = locations.why_no_login(&session.header) {
        return Err(Code::Unavailable.because(format!("No login is possible, because {why}.")));
    }
    let (folder, sign_in) = (locations.home().login(&name), (arguments.unwrap_or_default(), size));
    let start = agent_start(&call.services, &session, Some(folder), Some(sign_in)).await?;
    let terminal_id = start.id;
    call.operate(&session, start).await?;
    Ok(LoginStarted { terminal_id, full_screen: how.full_screen, hint: how.hint.clone() })
}

pub(super) async fn login(call: Call, HostLogin { agent, remove }: HostLogin) -> Result<Login> {
    preset(&call, &agent)?;
    // An agent keeps the credentials that it started with.
    for session in call.sessions().loaded.all_in_use() {
        if session.header.agent.as_ref() == Some(&agent) {
            session.stop_agent().await;
        }
    }
    blocking(move || {
        let folder = call.sessions().locations.home().login(&agent);
        if remove == Some(true) {
            remove_tree(&folder).map_err(wharfd_store::Error::from)?;
        }
        Ok(Login { signed_in: call.config().agents[&agent].is_signed_in(&folder), agent })
    })
    .await
}

fn preset(call: &Call, name: &str) -> Result<&'static wharfd_config::Preset> {
    if !call.principal.is_owner() {
        return Err(Code::Forbidden.because("Only the host's owner has a login."));
    }
    let agents = &call.config().agents;
    agents.get(name).and_then(|agent| agent.preset).ok_or_else(|| {
        let presets = agents.values().filter(|it| it.preset.is_some()).map(|it| &*it.name);
        Code::InvalidArgument.because(format!(
            "{name:?} is not a preset, so Wharf does not know its sign-in. The presets are: {}.",
            Vec::from_iter(presets).join(", ")
        ))
    })
}
