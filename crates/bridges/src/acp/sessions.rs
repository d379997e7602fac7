//! Opens, lists and resumes sessions for an editor.

use std::path::PathBuf;

use serde::Serialize;
use wharfd_client::Client;
use wharfd_protocol::tools::{SessionClose, SessionList, SessionNew, SessionSetServers};
use wharfd_protocol::{Result, SessionId, SessionName};

use super::requests::{ListSessions, McpServers, NewSession};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct SessionInfos {
    sessions: Vec<SessionInfo>,
    next_cursor: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct SessionInfo {
    session_id: SessionId,
    cwd: PathBuf,
    title: SessionName,
    updated_at: String,
}

pub(super) async fn open(
    host: &impl Client,
    defaults: &SessionNew,
    NewSession { cwd, servers }: NewSession,
) -> Result<SessionId> {
    let id = host.call(SessionNew { cwd, ..defaults.clone() }).await?.session_id;
    if let Err(error) = set_servers(host, id.as_str(), servers).await {
        // The editor never learns the session's id, so nobody else would delete it.
        let _ = host.call_in(id.as_str(), SessionClose::DELETE).await;
        return Err(error);
    }
    Ok(id)
}

pub(super) async fn set_servers(
    host: &impl Client,
    session: &str,
    servers: McpServers,
) -> Result<()> {
    host.call_in(session, SessionSetServers::from(servers)).await.map(drop)
}

/// Returns the sessions in `cwd` from the next page of the host's list that has any.
pub(super) async fn list(
    host: &impl Client,
    ListSessions { cwd, mut cursor }: ListSessions,
) -> Result<SessionInfos> {
    let cwd = cwd.map(|cwd| std::fs::canonicalize(&cwd).unwrap_or(cwd));
    loop {
        let page = host.call(SessionList { cursor, ..SessionList::default() }).await?;
        let sessions: Vec<_> = page
            .sessions
            .into_iter()
            .filter(|row| cwd.as_ref().is_none_or(|cwd| row.workspace == *cwd))
            .map(|row| SessionInfo {
                session_id: row.session_id,
                cwd: row.workspace,
                title: row.name,
                updated_at: row.updated_at,
            })
            .collect();
        cursor = page.next_cursor;
        if cursor.is_none() || !sessions.is_empty() {
            return Ok(SessionInfos { sessions, next_cursor: cursor });
        }
    }
}
