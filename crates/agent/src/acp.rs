//! The client side of the Agent Client Protocol (ACP), for running a turn in an outside agent.
//!
//! Start at [`OutsideAgent`]: open a conversation, begin a turn, give the agent text, and read
//! [`AgentEvent`]s until it is no longer working. All that is known about a turn follows from the messages
//! of both sides. So a later host gets the same state by reading the turn's tape.
//!
//! | Module | Job |
//! |---|---|
//! | `opening` | Initialises the agent, authenticates, and opens a conversation |
//! | `progress` | The state of a turn: which prompts are open, and which texts the agent has taken |
//! | `link` | Sends and receives JSON-RPC messages, through the holder's tape if there is one |
//! | `messages`, `profile`, `events` | The formats of ACP, and what they become in Wharf |
//!
//! The ACP library is not used here, because it picks the ids of requests and keeps them in memory.

mod events;
mod link;
mod messages;
mod opening;
mod profile;
mod progress;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::io::{AsyncRead, AsyncWrite};
use wharfd_config::Dialect;
use wharfd_protocol::{AgentPoint, Image, SessionId, StopReason, TurnId, Usage};

pub use self::events::{AgentEvent, CallStatus, Failure, PermissionRequest, ToolCallUpdate};
use self::link::{Heard, Link};
use self::messages::{PROMPT, STEER, content_blocks};
pub use self::opening::{Earlier, Opened};
use self::profile::Profile;
use self::progress::{Progress, request_id};
use crate::json::parse_object;

/// A connection to an outside agent. Dropping it ends the agent, except during a turn that has a tape.
pub struct OutsideAgent {
    link: Link,
    dialect: Dialect,
    /// The id of the method of authentication that the config names.
    auth_method: Option<String>,
    known: Known,
    progress: Progress,
}

/// What is known about the agent when a turn begins. It is the note at the start of the turn's tape, so
/// it is a released format.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Known {
    turn: Option<TurnId>,
    profile: Profile,
    /// The agent's own id for the conversation.
    session_id: String,
    /// What it has reported as the cost of that conversation.
    cost: Option<f64>,
}

impl OutsideAgent {
    pub fn new(
        stream: impl AsyncRead + AsyncWrite + Send + Sync + 'static,
        has_tape: bool,
        dialect: Dialect,
        auth_method: Option<String>,
    ) -> Self {
        let (link, (known, progress)) = (Link::new(stream, has_tape), Default::default());
        Self { link, dialect, auth_method, known, progress }
    }

    pub fn session_id(&self) -> &str {
        &self.known.session_id
    }

    pub fn has_tape(&self) -> bool {
        self.link.has_tape
    }

    pub fn takes_images(&self) -> bool {
        self.known.profile.agent_capabilities.prompt_capabilities.image
    }

    /// From here on, the holder keeps the agent and what it says. Fails if the agent has exited.
    pub async fn begin_turn(&mut self, turn: TurnId) -> Result<(), Failure> {
        self.known.turn = Some(turn);
        self.link.begin(json!(self.known)).await?;
        self.progress = Progress::new(self.dialect, self.known.cost);
        Ok(())
    }

    /// On a new connection to an agent that is in the middle of `turn`, prepares to read that turn's
    /// events again. False if the tape is of another turn, and `None` if the connection is lost.
    pub async fn rejoin_turn(&mut self, turn: TurnId) -> Option<bool> {
        self.known = parse_object(self.link.rejoin().await?);
        self.progress = Progress::new(self.dialect, self.known.cost);
        Some(self.known.turn == Some(turn))
    }

    /// Call this once the log has all that the agent did.
    pub async fn finish_turn(&mut self) {
        self.known.cost = self.progress.reported_cost;
        self.link.finish().await;
    }

    /// Waits for the next message. Dropping the future loses nothing.
    pub async fn next_event(&mut self) -> AgentEvent {
        match self.link.next().await {
            Heard::FromAgent(message) => self.progress.receive(message),
            Heard::SentEarlier(message) => self.progress.note_sent(&message),
            Heard::Exited => AgentEvent::Exited,
            Heard::Lost => AgentEvent::Lost,
            Heard::Begin(_) | Heard::CaughtUp => AgentEvent::Other,
        }
    }

    /// How many messages the agent has sent in this turn.
    pub fn tape_line(&self) -> u64 {
        self.link.received
    }

    /// Nothing may be sent before this is true, because an earlier host may have sent it already.
    pub fn is_caught_up(&self) -> bool {
        self.link.is_caught_up
    }

    pub fn is_working(&self) -> bool {
        self.progress.is_working()
    }

    /// Whether the text of this log entry is to be given to the agent now.
    pub fn can_take(&self, entry: u64) -> bool {
        let can_steer = self.known.profile.can_steer() || self.dialect.steers_by_prompt;
        self.progress.can_take(entry, can_steer)
    }

    /// Sends the text of these log entries as a prompt, or as guidance if the agent is working.
    pub fn give(&mut self, entries: &[u64], text: &str, images: &[Image]) {
        let prompt = content_blocks(text, images);
        let mut params = json!({"sessionId": self.known.session_id, "prompt": prompt});
        let is_steering = self.is_working() && self.known.profile.can_steer();
        if is_steering {
            // Otherwise an agent that has just finished would begin a turn that no request waits for.
            params["_meta"] = json!({"steering": {"idleBehavior": "promptRequired"}});
        }
        let method = if is_steering { STEER } else { PROMPT };
        self.send(json!({"id": request_id(method, entries), "method": method, "params": params}));
    }

    /// Allows or denies a call. `None` tells the agent that there will be no decision.
    pub fn answer(&mut self, request: &PermissionRequest, allow: Option<bool>) {
        self.send(request.response(allow));
    }

    pub fn cancel(&mut self) {
        let params = json!({"sessionId": self.known.session_id});
        self.send(json!({"method": "session/cancel", "params": params}));
    }

    fn send(&mut self, message: Value) {
        self.progress.note_sent(&parse_object(message.clone()));
        self.link.send(message);
    }

    /// How its last prompt ended. `None` if it is working, or has had no prompt.
    pub fn outcome(&self) -> Option<Result<StopReason, Failure>> {
        self.progress.outcome.clone().filter(|_| !self.is_working())
    }

    /// Some agents ask for authentication only once they are prompted. If this one has, and did nothing
    /// for the prompt, this authenticates. The agent can then take the prompt again.
    pub async fn authenticate_if_asked(&mut self) {
        let Some(refusal) = self.progress.take_refusal() else { return };
        if let Err(failure) = self.authenticate(refusal).await {
            self.progress.fail(failure);
        }
    }

    /// What the turn has used so far.
    pub fn usage(&self) -> Usage {
        self.progress.usage
    }

    /// Where its conversation stands. `is_complete` says that the turn ended as the agent meant it to.
    pub fn point(&self, session_id: SessionId, is_complete: bool) -> AgentPoint {
        AgentPoint {
            session_id,
            agent_session: self.known.session_id.clone(),
            cursor: self
                .progress
                .cursor
                .clone()
                .filter(|_| is_complete && self.known.profile.can_fork()),
            cost: self.progress.reported_cost,
        }
    }
}
