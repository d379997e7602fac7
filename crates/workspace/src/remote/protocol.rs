//! The messages between a host and a pod's worker, one line of JSON each.
//!
//! 1. The worker sends a `Greeting`. Because the worker speaks first, the host sends a request only
//!    to a worker that is running, and never has to send it twice.
//! 2. The host sends the workspace's `Settings` and a [`Purpose`].
//! 3. The worker answers with a `Result<()>`. What follows depends on the purpose.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use wharfd_protocol::TerminalId;

use crate::api::{Reply, Request, Start};
use crate::error::Result;

/// Where a pod mounts its volume.
pub const POD_FOLDER: &str = "/wharf";
/// Raise this only for a change that the other side would get wrong by ignoring it. A pod's image
/// may be older than the host, so a host must keep supporting every earlier version.
pub(super) const VERSION: u32 = 1;
/// How often a worker with nothing else to send sends a heartbeat.
pub(super) const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(10);
/// How long a worker may be silent before the host treats the connection as lost.
pub(super) const SILENCE_TIMEOUT: Duration = Duration::from_secs(45);

/// What a connection is used for.
#[derive(Serialize, Deserialize)]
pub(super) enum Purpose {
    /// Any number of concurrent calls, as [`ToWorker`] and [`ToHost`] messages.
    Calls,
    /// The worker starts a program, and the connection becomes its stdin and stdout.
    Connect(Box<Start>),
    /// The worker sends a tar archive of the files and checkpoints.
    Pack,
    /// The worker replaces its files and checkpoints with such an archive, and then answers again.
    Unpack,
    /// Like `Connect`, for an outside agent with a tape. This and `RejoinAgent` are sent only if the
    /// greeting has `has_tapes`.
    StartAgent(Box<Start>),
    /// The answer is a `NotFound` error if the agent's tape is gone.
    RejoinAgent(TerminalId),
}

/// The number in each message identifies a call.
#[derive(Serialize, Deserialize)]
pub(super) enum ToWorker {
    Call(u64, Box<Request>),
    /// Ends the call's wait early. The call still gets a reply.
    Interrupt(u64),
    /// The caller has gone, and needs no reply.
    Abandon(u64),
}

#[derive(Serialize, Deserialize)]
pub(super) enum ToHost {
    Reply(u64, Box<Result<Reply>>),
    #[serde(rename = "Alive")]
    Heartbeat,
}

#[cfg(test)]
mod tests;
