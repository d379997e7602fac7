//! Test support: the real Wharf binary, clients for it, and a scripted model.
#![allow(dead_code, unused_imports, reason = "each test binary uses a part")]

mod bridge;
mod client;
mod disk;
mod gate;
mod host;
pub mod model;
pub mod puppet;
mod recordings;
mod session;
mod setup;
mod terminal;
mod trees;
mod tunnel;
pub mod venue;
mod waiting;
mod webhooks;

use std::path::Path;

pub use bridge::Bridge;
pub use client::{Calls, Client, LEGACY, MODERN, form_answer};
pub use disk::Disk;
pub use gate::Gate;
pub use host::Host;
pub use model::{Answer, Model, Wire, running, script, writing};
pub use recordings::{RecordedRequest, Recording, recordings};
pub use serde_json::{Value, json};
pub use session::Session;
pub use setup::{Setup, WHARF};
pub use terminal::{Terminal, person};
pub use trees::{git_tree, random_change, tree};
pub use tunnel::Tunnel;
pub use waiting::{exited, soon, the_moment, until};
pub use webhooks::Webhooks;

/// Reads a number from an environment variable, or else returns `usual`. Seeded tests use it to
/// allow a longer run or another seed.
pub fn setting(variable: &str, usual: u64) -> u64 {
    std::env::var(variable).map_or(usual, |number| number.parse().expect(variable))
}

/// Finds a free port for a server that cannot pick one itself. The port is below the ephemeral
/// range, so the system does not assign it to another socket before the server binds it.
pub fn free_address() -> std::net::SocketAddr {
    let bind = |_| std::net::TcpListener::bind(("127.0.0.1", fastrand::u16(11_000..32_000))).ok();
    (0..100).find_map(bind).unwrap().local_addr().unwrap()
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("not text: {value}"))
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap_or_else(|| panic!("not a list: {value}"))
}

/// Collects the string `field` of each item.
pub fn each<'a>(items: &'a Value, field: &str) -> Vec<&'a str> {
    list(items).iter().map(|item| text(&item[field])).collect()
}

/// Runs shell code outside Wharf, as a person would, and returns its output.
pub fn shell(folder: &Path, script: &str) -> String {
    let mut command = std::process::Command::new("bash");
    command.args(["-ec", script]).current_dir(folder).env("GIT_CONFIG_GLOBAL", "/dev/null");
    let output = command.output().unwrap();
    assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into_owned()
}

/// An image of one pixel, in base64.
pub const PNG: &str = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";

pub const INIT_REPO: &str = "git init -q -b main; git config user.name Test; \
    git config user.email test@example.com; git add -A; git commit -q --allow-empty -m first";

/// Asserts that a string, or the text of a JSON value, contains `part`.
macro_rules! assert_has {
    ($whole:expr, $part:expr) => {{
        let whole = serde_json::json!($whole);
        let whole = whole.as_str().map_or_else(|| whole.to_string(), str::to_owned);
        assert!(whole.contains(&*$part), "{:?} is not in: {whole:.3000}", $part);
    }};
}
pub(crate) use assert_has;
