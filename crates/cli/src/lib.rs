//! The commands for people. Internal to Wharf: this API is not offered to other programs.
//!
//! Each is a client of the host, and calls the same tools as any other.

mod args;
mod attach;
mod connect;
mod doctor;
mod exit;
mod narrator;
mod open;
mod print;
mod sessions;
mod stores;
mod tokens;
mod turns;

pub use args::{Engine, SessionCommand, WhichHost, local_home};
pub use connect::{Connect, connect, quoted};
pub use doctor::doctor;
pub use exit::Exit;
pub use open::open;
pub use sessions::run;
pub use stores::{Export, Import, WhichStore, export, import};
pub use tokens::{TokenCommand, token};
