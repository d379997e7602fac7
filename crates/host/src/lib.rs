//! Sessions, turns and tools. Internal to Wharf: this API is not offered to other programs.
//!
//! Every interface calls tools through [`Host::call`], and reads transcripts through [`Transcripts`].
//! Nothing here knows HTTP, MCP or ACP.
//!
//! | Layer | Job |
//! |---|---|
//! | `runtime` | Builds the host, starts and stops it, and runs its background work |
//! | `tools` | The list of tools, and a handler for each |
//! | `turn` | Runs a turn of the built-in agent or of an outside agent |
//! | `call` | The path of every tool call: authorise, find the session, run, log |
//! | `policy` | Who may do what: roles, shares, roots, approvals and quotas |
//! | `session` | A session in memory, its log and checkpoints, and the registry of sessions |
//!
//! A layer imports only from those below it. `metrics` and `tasks` are below them all.

mod call;
mod metrics;
mod policy;
mod runtime;
mod session;
mod tasks;
mod tools;
mod turn;

pub use call::{Access, Call, Progress, Scope, Table, Tool, reference};
pub use metrics::Metrics;
pub use policy::{Policy, Principal};
pub use runtime::{Health, Host};
pub use session::{Cluster, Templates, check_sandbox, open_store, why_no_sandbox};
pub use tools::{Changes, INSTRUCTIONS, Transcripts, diagnose_alone, model_variables, tools};
