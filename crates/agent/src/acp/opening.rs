//! Initialising an outside agent, authenticating, and opening a conversation.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::{Value, json};
use wharfd_protocol::tools::ServerAddress;
use wharfd_protocol::{AgentConversation, AgentPoint};

use super::OutsideAgent;
use super::events::Failure;
use super::messages::{AUTHENTICATE, NewSessionResponse, server_config};
use super::profile::AuthMethod;
use crate::json::parse_object;

const PROTOCOL_VERSION: u64 = 1;

/// The conversation that the agent has had before.
pub enum Earlier {
    None,
    /// It goes on with this one, which has cost this much.
    Continue(String, Option<f64>),
    Fork(AgentPoint),
}

pub struct Opened {
    pub conversation: AgentConversation,
    /// The MCP servers that the agent was not given, because it cannot connect to a server by URL.
    pub servers_left_out: Vec<String>,
}

impl OutsideAgent {
    /// Opens a new conversation if the agent no longer has the `earlier` one.
    pub async fn open(
        &mut self,
        cwd: &Path,
        servers: &BTreeMap<String, ServerAddress>,
        earlier: Earlier,
    ) -> Result<Opened, Failure> {
        self.initialize().await?;
        let takes_urls = self.known.profile.agent_capabilities.mcp_capabilities.http;
        let (servers, left_out): (Vec<_>, Vec<_>) =
            servers.iter().partition(|(_, server)| server.url.is_none() || takes_urls);
        let servers = Vec::from_iter(servers.into_iter().map(server_config));
        let params = json!({"cwd": cwd, "mcpServers": servers});
        let reopened = match earlier {
            Earlier::None => None,
            Earlier::Continue(id, cost) => self.load(id, cost, params.clone()).await?,
            Earlier::Fork(point) => self.fork(point, params.clone()).await?,
        };
        if reopened.is_none() {
            self.known.session_id =
                session_id(self.request_with_auth("session/new", params).await?)?;
        }
        Ok(Opened {
            conversation: reopened.unwrap_or(AgentConversation::Transcript),
            servers_left_out: left_out.into_iter().map(|(name, _)| name.clone()).collect(),
        })
    }

    async fn initialize(&mut self) -> Result<(), Failure> {
        let params = json!({
            "protocolVersion": PROTOCOL_VERSION,
            "clientCapabilities": {"session": {"cursors": {}}},
            "clientInfo": {"name": "wharf", "version": env!("CARGO_PKG_VERSION")},
        });
        self.known.profile = parse_object(self.link.request("initialize", params).await?);
        match self.known.profile.protocol_version {
            ..=PROTOCOL_VERSION => Ok(()),
            version => Err(Failure::new(format!(
                "it speaks version {version} of ACP, and Wharf speaks version {PROTOCOL_VERSION}"
            ))),
        }
    }

    async fn load(
        &mut self,
        id: String,
        cost: Option<f64>,
        mut params: Value,
    ) -> Result<Option<AgentConversation>, Failure> {
        let capabilities = &self.known.profile.agent_capabilities;
        let method = match capabilities.load_session {
            true => "session/load",
            false if capabilities.session_capabilities.resume.is_object() => "session/resume",
            false => return Ok(None),
        };
        params["sessionId"] = id.as_str().into();
        match self.request_with_auth(method, params).await {
            Err(failure) if failure.is_not_found() => return Ok(None),
            loaded => loaded?,
        };
        (self.known.session_id, self.known.cost) = (id, cost);
        Ok(Some(AgentConversation::Continued))
    }

    /// Any refusal gives `None`, because a transcript can take the place of the fork.
    async fn fork(
        &mut self,
        point: AgentPoint,
        mut params: Value,
    ) -> Result<Option<AgentConversation>, Failure> {
        params["sessionId"] = point.agent_session.into();
        params["cursorId"] = point.cursor.into();
        let Ok(forked) = self.request_with_auth("session/fork", params).await else {
            return Ok(None);
        };
        self.known.session_id = session_id(forked)?;
        Ok(Some(AgentConversation::AgentFork))
    }

    /// Sends a request. If the agent requires authentication, authenticates and sends it again.
    async fn request_with_auth(&mut self, method: &str, params: Value) -> Result<Value, Failure> {
        match self.link.request(method, params.clone()).await {
            Err(refusal) if refusal.requires_authentication() => {
                self.authenticate(refusal).await?;
                self.link.request(method, params).await
            }
            response => response,
        }
    }

    /// Tries the suitable methods until one works. If none does, returns `refusal` with the reasons.
    pub(super) async fn authenticate(&mut self, mut refusal: Failure) -> Result<(), Failure> {
        let methods = &self.known.profile.auth_methods;
        for id in methods_to_try(methods, self.auth_method.as_deref()) {
            match self.link.request(AUTHENTICATE, json!({"methodId": id})).await {
                Ok(_) => return Ok(()),
                Err(failure) => {
                    refusal.message += &format!(". Its method {id:?} failed: {}", failure.message)
                }
            }
        }
        refusal.auth_methods = usable(methods).map(|method| method.id.clone()).collect();
        Err(refusal)
    }
}

fn session_id(response: Value) -> Result<String, Failure> {
    let opened: NewSessionResponse = parse_object(response);
    opened.session_id.ok_or_else(|| Failure::new("it gave no session id"))
}

/// A method of type `terminal` is a program for a person to run, so `authenticate` cannot use it.
fn usable(methods: &[AuthMethod]) -> impl Iterator<Item = &AuthMethod> {
    methods.iter().filter(|method| method.kind != "terminal")
}

/// The ids to try: the configured method, or else the only method, or else those that appear to read
/// a key. Other methods tend to wait for a browser, and ACP has no field that marks them.
fn methods_to_try<'a>(methods: &'a [AuthMethod], configured: Option<&'a str>) -> Vec<&'a str> {
    if let Some(configured) = configured {
        return vec![configured];
    }
    let is_only = usable(methods).count() == 1;
    let reads_key = |method: &AuthMethod| {
        let names = format!("{} {}", method.id, method.name).to_lowercase();
        method.kind == "env_var" || names.contains("key") || names.contains("token")
    };
    let suitable = usable(methods).filter(|method| is_only || reads_key(method));
    suitable.map(|method| &*method.id).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn methods_that_may_wait_for_a_person_are_tried_only_if_configured_or_alone() {
        for (offered, configured, expected) in [
            (
                &[("oauth", ""), ("api-key", ""), ("env", "env_var")][..],
                None,
                &["api-key", "env"][..],
            ),
            (&[("oauth", ""), ("api-key", "")], Some("oauth"), &["oauth"]),
            (&[("oauth", ""), ("token", "terminal")], None, &["oauth"]),
            (&[("oauth", ""), ("sso", "")], None, &[]),
        ] {
            let methods = Vec::from_iter(offered.iter().map(|&(id, kind)| AuthMethod {
                id: id.into(),
                kind: kind.into(),
                name: String::new(),
            }));
            assert_eq!(methods_to_try(&methods, configured), expected, "{offered:?}");
        }
    }
}
