//! The lines between a host and the holder of an outside agent. They are a released format.
//!
//! The holder passes the messages of both on, and records them on a tape. A host that connects in the
//! middle of a turn is sent that turn's part of the tape first. Each line begins with one of these bytes.

/// A message of the agent follows.
pub const FROM_AGENT: u8 = b'<';
/// A message of the host follows. The holder passes on only a whole line.
pub const TO_AGENT: u8 = b'>';
/// A turn begins, and the host's note about it follows. The agent now outlives the connection.
pub const BEGIN: u8 = b'+';
/// From the host: the turn is over, so its tape may go, and the agent ends with the connection.
pub const FINISH: u8 = b'-';
/// From the holder: everything that happened before this connection has been sent.
pub const CAUGHT_UP: u8 = b'=';
/// From the holder: the agent has exited.
pub const EXITED: u8 = b'.';

pub fn line(kind: u8, message: &[u8]) -> Vec<u8> {
    [&[kind], message, b"\n"].concat()
}
