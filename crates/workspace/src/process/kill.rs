//! Killing every process of a program or a session.
//!
//! The holder marks each program with two environment variables. Descendants inherit them, so they
//! can be found even after they have become daemons or the holder has died.

use rustix::process::Pid;

use super::folder::ProgramFolder;
use crate::os::linux;

pub(super) const SESSION_MARK: &str = "WHARF_SESSION_ID";
pub(super) const TERMINAL_MARK: &str = "WHARF_TERMINAL";

/// The value of [`TERMINAL_MARK`]: the session's id and the terminal's id.
pub(super) fn terminal_mark(program: &ProgramFolder) -> String {
    let session = program.path.parent().and_then(|it| it.file_name()).unwrap_or_default();
    format!("{}/{}", session.display(), program.id)
}

/// Kills every process that has the program's mark, and `root` with all its descendants.
pub(super) fn kill_program(program: &ProgramFolder, root: Option<Pid>) {
    linux::kill_tree(root, &format!("{TERMINAL_MARK}={}", terminal_mark(program)));
}

/// Kills every process that has the session's mark, and all the descendants of `root`.
pub(super) fn kill_session(session_id: &str, root: Option<Pid>) {
    linux::kill_tree(root, &format!("{SESSION_MARK}={session_id}"));
}
