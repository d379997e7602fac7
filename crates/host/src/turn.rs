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
//! | `until_check` | Runs the session's check when the agent says that it is done |
//! | `ending` | Logs the end of a turn |
//! | `prompt_context` | The facts in the built-in agent's system prompt |
//! | `direct_calls` | Tells an agent of the calls that others have made |
//! | `engine` | Whether the host has the model or the outside agent that a session needs |
//! | `peers`, `mcp_servers` | Start the outside agent and the MCP servers that a turn uses |

mod builtin;
mod direct_calls;
mod ending;
mod engine;
mod mcp_servers;
mod outside;
mod peers;
mod prompt_context;
mod runner;
mod until_check;

use std::sync::Arc;

use tokio_util::sync::CancellationToken;
use wharfd_protocol::{Draft, Event, Result, TurnId};
use wharfd_store::{Turn, TurnState};
use wharfd_workspace::End;

pub(crate) use self::engine::{
    agent_named, check_configured, check_ready, has_credentials, usable_agents,
};
pub(crate) use self::peers::agent_start;
pub(crate) use self::runner::TurnRunner;
use crate::call::Services;
use crate::session::Session;

/// A turn that has been through this many crashes may be their cause.
const MAX_CRASHES: u32 = 3;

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

    /// Logs that this host has taken the turn over. That entry would end the wait for an approval, so
    /// it is left out then.
    async fn record_resumption(self) -> Result<()> {
        let Some(turn) = self.state() else { return Ok(()) };
        if matches!(turn.state, TurnState::NeedsApproval(_)) {
            return Ok(());
        }
        // A turn that only waited cannot have caused the crash.
        let crashed = turn.state != TurnState::Paused && turn.paused_until.is_none();
        self.record(Event::TurnResumed { crashed }).await.map(drop)
    }

    /// Ends the turn's outside agent, or the commands that the turn has started, as far as the workspace
    /// can be reached.
    async fn end_programs(self) {
        let agent = self.state().and_then(|turn| turn.agent_terminal);
        let programs = agent.map_or(End::CommandsOf(self.id.to_string()), End::Terminal);
        let _ = self.session.workspace.call(programs, &CancellationToken::new()).await;
    }
}
