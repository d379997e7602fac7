//! The bridges, which serve a protocol on stdio for a host in another process. Internal to Wharf:
//! this API is not offered to other programs.
//!
//! `mcp` is `wharf mcp`, and `acp` is `wharf acp`. Neither keeps any state that a session needs, so
//! turns continue when a bridge exits, and a bridge continues when the host restarts.

mod acp;
mod mcp;
mod request_id;

pub use acp::serve_acp;
pub use mcp::serve_mcp;
