//! Sessions, turns and the tool table. Internal to Wharf: this API is not offered to other
//! programs.
//!
//! Every face of Wharf reaches a session through [`Host::call`]. Nothing here knows a protocol.

mod access;
mod call;
mod chain_lock;
mod checkpoints;
mod cluster;
mod creation;
mod diagnosis;
mod dispatch;
mod error;
mod host;
mod metrics;
mod output;
mod peers;
mod quotas;
mod recording;
mod replicas;
mod resumption;
mod roles;
mod sandbox;
mod seen_files;
mod session;
mod sessions;
mod table;
mod tools;
mod transcript;
mod turn;

pub use access::Principal;
pub use call::{Call, Progress};
pub use cluster::{Cluster, Templates};
pub use diagnosis::{diagnose_alone, model_variables};
pub use host::{Host, open_store};
pub use metrics::Metrics;
pub use roles::check_roles;
pub use sandbox::check_sandbox;
pub use table::{Access, Scope, Table, Tool, reference};
pub use tools::{INSTRUCTIONS, tools};
pub use transcript::Changes;
pub use wharfd_config::{self as config, Config, Home};
pub use wharfd_protocol::{
    AccessLevel, Code, Error, Object, Output, Result, ToolOutput, remark,
    text::serialized_name as word, tools::Finding,
};
pub use wharfd_store::Image;
