//! The commands for people. Internal to Wharf: this API is not offered to other programs.
//!
//! Those on sessions are clients of the host, and call the same tools as any other. `token`,
//! `export` and `import` open the store themselves.

mod args;
mod attach;
mod connect;
mod doctor;
mod exit;
mod input;
mod narrator;
mod open;
mod print;
mod restart;
mod results;
mod sessions;
mod stores;
mod tokens;
mod turns;
mod which_host;

pub use args::{Engine, SessionCommand};
pub use connect::{Connect, connect};
pub use doctor::doctor;
pub use exit::Exit;
pub use open::open;
pub use print::quoted;
pub use restart::{restart, stop};
pub use sessions::run;
pub use stores::{Export, Import, WhichStore, export, import};
pub use tokens::{TokenCommand, token};
pub use which_host::WhichHost;
