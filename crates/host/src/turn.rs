//! Running turns. Start at `runner`.
//!
//! A turn has no state but its log. A task runs the turn only while there is work to do, so a turn that
//! waits for approval has none. Others steer, approve or cancel a turn by appending to the log.
//!
//! | Module | Job |
//! |---|---|
//! | `runner` | Starts the task, claims the turn, and retries it while the store is down |
//! | `builtin` | The loop of Wharf's own agent: ask the model, call its tools |
//! | `outside` | A turn of an outside agent, over ACP |
//! | `ending` | Logs the end of a turn |
//! | `context` | What an agent is told besides the conversation |
//! | `peers`, `mcp_servers` | Start the outside agent and the MCP servers that a turn uses |

mod briefing;
mod builtin;
mod context;
mod ending;
mod mcp_servers;
mod outside;
mod peers;
mod runner;

use std::sync::Arc;

use tokio_util::sync::CancellationToken;
use wharfd_config::{Config, PeerTable};
use wharfd_protocol::{Code, Draft, Event, Result, TurnId};
use wharfd_store::{Header, Turn};
use wharfd_workspace::End;

pub(crate) use self::runner::TurnRunner;
use crate::call::Services;
use crate::session::Session;

/// One turn, as the task that runs it sees it.
#[derive(Clone, Copy)]
struct RunningTurn<'a> {
    services: &'a Arc<Services>,
    session: &'a Arc<Session>,
    id: TurnId,
    cancel: &'a CancellationToken,
}

impl RunningTurn<'_> {
    /// The turn according to the log, or `None` once it has ended.
    fn state(self) -> Option<Turn> {
        self.session.summary().open_turn().filter(|turn| turn.id == self.id).cloned()
    }

    async fn record(self, event: Event) -> Result<u64> {
        self.session.record(Draft::of_turn(self.id, event)).await
    }

    /// Ends the commands that this turn has started, as far as the workspace can be reached.
    async fn end_commands(self) {
        let commands = End::CommandsOf(self.id.to_string());
        let _ = self.session.workspace.call(commands, &CancellationToken::new()).await;
    }
}

/// Fails unless the config has the model or the outside agent that the session's turns need.
pub(crate) fn check_configured(config: &Config, header: &Header) -> Result<()> {
    match &header.agent {
        Some(name) => agent_table(config, name).map(drop),
        None => config.models.get(header.model.as_deref()).map(drop),
    }
}

fn agent_table<'a>(config: &'a Config, name: &str) -> Result<&'a PeerTable> {
    config.agents.get(name).ok_or_else(|| {
        Code::ModelNotConfigured
            .because(format!("The host's config has no [agents.{name}] table. Add it and restart."))
    })
}
