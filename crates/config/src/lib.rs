//! The host's settings. Internal to Wharf: this API is not offered to other programs.
//!
//! [`ConfigFile::load`] parses `config.toml`. [`Config::resolve`] combines that file with the
//! command line's [`Overrides`] and the [`Environment`], checks everything once, and returns a
//! [`Config`] that never changes. Start at `config.rs`.
//!
//! To add a key, add a field to [`ConfigFile`] and to [`Config`], or to the table that the key
//! belongs in, and list it in `docs/configuration.md`.

mod agents;
mod choice;
mod commands;
mod config;
mod environment;
mod error;
mod file;
mod grants;
mod home;
mod kube;
mod limits;
mod model;
mod models;
mod notify;
mod oidc;
mod peers;
mod project;
mod roles;
mod secret;
mod store_url;
mod toml_file;

pub use agents::{Agent, Circumstances, Dialect, Installed, Launch, Preset};
pub use choice::{McpMode, SandboxMode, Transport, setting};
pub use commands::{CommandPrefix, CommandRules};
pub use config::{Config, Overrides};
pub use environment::Environment;
pub use error::ConfigError;
pub use file::ConfigFile;
pub use grants::Grants;
pub use home::Home;
pub use kube::{KubeTable, Template};
pub use limits::Limits;
pub use model::{Model, Price, Provider, is_openai};
pub use models::Models;
pub use notify::{Receiver, Target, receivers_of_turn};
pub use oidc::OidcTable;
pub use peers::PeerTable;
pub use project::{PROJECT_FILE, ProjectFile};
pub use roles::{Quotas, Rank, Role, Roles};
pub use secret::{SHORTEST_SECRET, Secret, redact};
pub use store_url::resolve_tls_paths;
