//! Runs the user's own git, with their environment and config. This is for the user's repository,
//! never for a session's clone, whose config a session can write.

use std::path::Path;
use std::process::{Command, Stdio};

pub fn command(folder: &Path) -> Command {
    let mut command = Command::new("git");
    command.current_dir(folder);
    command
}

/// Git's output without its last newline, or `None` if git fails or is not installed.
pub fn query(folder: &Path, arguments: &[&str]) -> Option<String> {
    let output = command(folder).args(arguments).stdin(Stdio::null()).output().ok()?;
    let text = String::from_utf8_lossy(&output.stdout);
    output.status.success().then(|| text.strip_suffix('\n').unwrap_or(&text).to_owned())
}
