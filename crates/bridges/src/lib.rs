//! MCP and ACP on stdio, for a host in another process. Internal to Wharf: this API is not offered
//! to other programs.

mod acp;
mod mcp;
mod stdio;

pub use acp::acp;
pub use mcp::bridge;

const VERSION: &str = env!("CARGO_PKG_VERSION");
