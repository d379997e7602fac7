//! Sessions, turns and the tool table. Internal to Wharf: this API is not offered to other
//! programs.
//!
//! Every face of Wharf reaches a session through [`Host::call`]. Nothing here knows a protocol.

mod access;
mod call;
mod chain_lock;
mod checkpoints;
mod cluster;
pub mod config;
mod creation;
mod diagnosis;
mod dispatch;
mod error;
mod home;
mod host;
mod metrics;
mod output;
mod peers;
mod quotas;
mod recording;
mod replicas;
mod resumption;
mod sandbox;
mod seen_files;
mod session;
mod sessions;
mod table;
mod tools;
mod transcript;
mod turn;

pub use access::{Principal, Reach};
pub use call::{Call, Progress};
pub use cluster::{Cluster, Templates};
pub use config::Config;
pub use diagnosis::{Finding, diagnose_alone, model_variables};
pub use error::{Code, Error, Result};
pub use home::Home;
pub use host::Host;
pub use metrics::{Metrics, word};
pub use output::{Output, ToolOutput};
pub use table::{Access, Scope, Table, Tool, reference};
pub use tools::{INSTRUCTIONS, tools};
pub use transcript::{Changes, remark};
pub use wharfd_store::Image;

/// A JSON object, such as a tool's arguments.
pub type Object = serde_json::Map<String, serde_json::Value>;
