//! The MCP interface. Its tools are the host's, and its tasks, approval forms and resources are all
//! built from calls to those tools, so it keeps no state of any session.
//!
//! From the transport down:
//!
//! - `endpoint` serves `/mcp`. It gives most tool calls to `quick_path`, and every other request to
//!   `rmcp_service`, which uses `transport_sessions` in stateful mode.
//! - `handler` implements MCP's methods for rmcp, over HTTP and on the stdio bridge. `factory` makes
//!   handlers for the host in this process.
//! - `calls` runs a `tools/call` for both the handler and the quick path. `tasks` and `approvals` add
//!   to the calls that run a turn, with the help of `turns` and `forms`.
//! - `resources` and `subscriptions` serve the resources that `uri` names.
//! - `results` converts the host's results and errors to MCP's.
//! - `backend` is all that the above need of a host. `local` implements it in this process.

mod approvals;
mod backend;
mod calls;
mod endpoint;
mod factory;
mod forms;
mod handler;
mod local;
mod quick_path;
mod resources;
mod results;
mod rmcp_service;
mod subscriptions;
mod tasks;
#[cfg(test)]
mod testing;
mod transport_sessions;
mod turns;
mod uri;

pub use self::backend::Backend;
pub(crate) use self::endpoint::Endpoint;
pub use self::factory::Factory;
pub use self::handler::{Handler, Mode};
pub use self::results::encode;
pub use self::uri::transcript_uri;
