//! The unlisted tool by which `wharf acp` passes on an editor's MCP servers.

use std::sync::Arc;
use wharfd_protocol::tools::*;

use wharfd_store::Secrets;

use crate::session::Session;
use crate::{Call, Code, Result};

const MOST_SERVERS: usize = 32;

pub(super) async fn set_servers(
    call: Call,
    session: Arc<Session>,
    SessionSetServers { servers }: SessionSetServers,
) -> Result<ServersSet> {
    if servers.len() > MOST_SERVERS
        || servers.values().any(|it| it.command.is_some() == it.url.is_some())
    {
        return Err(Code::InvalidArgument.because(format!(
            "Pass up to {MOST_SERVERS} servers, each with either a command or a url."
        )));
    }
    let before = call.host.secrets(&session).await?;
    let changed = before.mcp_servers != servers;
    if changed {
        // The host makes that connection itself, where no sandbox bounds it.
        let may_connect = call.principal.is_admin() && call.host.config.network;
        if !may_connect && servers.values().any(|server| server.url.is_some()) {
            return Err(Code::Forbidden.because(
                "An MCP server with a url needs an admin, and the network on. Put it in the host's \
                 config, or use one on stdio.",
            ));
        }
        let (id, secrets) =
            (session.header.session_id.clone(), Secrets { mcp_servers: servers, ..before });
        call.host.with_store(move |store| store.set_secrets(&id, &secrets)).await?;
        session.peers.stop();
    }
    Ok(ServersSet { changed })
}
