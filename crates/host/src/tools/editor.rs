//! The unlisted tool by which `wharf acp` passes on an editor's MCP servers.

use std::sync::Arc;

use wharfd_protocol::tools::{ServersSet, SessionSetServers};
use wharfd_protocol::{Code, Result};
use wharfd_store::Secrets;

use crate::call::Call;
use crate::session::Session;

const MAX_SERVERS: usize = 32;

pub(super) async fn set_servers(
    call: Call,
    session: Arc<Session>,
    SessionSetServers { servers }: SessionSetServers,
) -> Result<ServersSet> {
    if servers.len() > MAX_SERVERS
        || servers.values().any(|it| it.command.is_some() == it.url.is_some())
    {
        return Err(Code::InvalidArgument.because(format!(
            "Pass up to {MAX_SERVERS} servers, each with either a command or a url."
        )));
    }
    let before = call.sessions().storage.secrets(session.id()).await?;
    let changed = before.mcp_servers != servers;
    if changed {
        // The host itself connects to a URL, so no sandbox confines that connection.
        let may_connect = call.principal.is_admin() && call.config().network;
        if !may_connect && servers.values().any(|server| server.url.is_some()) {
            return Err(Code::Forbidden.because(
                "An MCP server with a url needs an admin, and the network on. Put it in the host's \
                 config, or use one on stdio.",
            ));
        }
        let (id, secrets) = (session.id().clone(), Secrets { mcp_servers: servers, ..before });
        call.sessions().storage.run(move |store| store.set_secrets(&id, &secrets)).await?;
        session.peers.stop();
    }
    Ok(ServersSet { changed })
}
