//! The commands for people. Internal to Wharf: this API is not offered to other programs.
//!
//! | Module | Job |
//! |---|---|
//! | `sessions` | The commands on sessions, which call the same tools as any other client |
//! | `admin` | The commands that set up, check and maintain a host |
//! | `host_args` | The flags that choose a host |
//! | `git` | Runs the user's own git |
//! | `display` | Formats results and a session's events for a person |
//! | `exit` | Exit codes, and reporting an error |
//! | `console` | Reads stdin, writes to stdout and stderr, and catches signals |
//!
//! Each module uses only those below it. Start at `sessions.rs`.

mod admin;
mod console;
mod display;
mod exit;
mod git;
mod host_args;
mod sessions;

pub use admin::connect::{Connect, connect};
pub use admin::doctor::doctor;
pub use admin::open::open;
pub use admin::project::init;
pub use admin::restart::{restart, stop};
pub use admin::stores::{Export, Import, StoreArgs, export, import};
pub use admin::tokens::{TokenCommand, token};
pub use console::print::shell_quote;
pub use exit::Exit;
pub use host_args::HostArgs;
pub use sessions::{AgentArgs, SessionCommand, print_session_names, run};
