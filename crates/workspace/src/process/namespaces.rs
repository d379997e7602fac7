//! Finding out whether this machine lets a holder have namespaces.
//!
//! Only a real attempt can tell. Ubuntu 24.04, for example, lets a process create the namespaces and then
//! refuses its first mount.

use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use crate::os::linux::{self, SessionSandbox};
use crate::os::{MemoryFolders, Mount, Rules};

/// The hidden command of the binary that calls [`try_namespaces`].
const TRIAL_COMMAND: &str = "try-namespaces";

/// The error says what was refused. The first call blocks while it runs a trial in a new process.
pub fn namespaces_allowed() -> Result<(), &'static str> {
    static REFUSAL: LazyLock<Option<String>> = LazyLock::new(|| {
        let mut trial = Command::new(linux::OWN_PROGRAM);
        trial.arg0("wharf").arg(TRIAL_COMMAND).env_clear().current_dir("/").stdin(Stdio::null());
        match trial.output() {
            Ok(output) if output.status.success() => None,
            Ok(output) if output.stdout.is_empty() => {
                Some(format!("the trial ended with {}", output.status))
            }
            Ok(output) => Some(String::from_utf8_lossy(&output.stdout).trim().into()),
            Err(error) => Some(format!("the trial cannot start: {error}")),
        }
    });
    REFUSAL.as_deref().map_or(Ok(()), Err)
}

/// Takes each step that a holder would, and prints the error if one fails.
pub fn try_namespaces() -> io::Result<()> {
    let trial = || {
        linux::enter_namespaces()?;
        // Any folder will do, because it is covered only in the new mount namespace.
        let memory = MemoryFolders("/sys".into());
        linux::mount_session_folders(&memory)?;
        let proc = Mount::Bind { at: "/proc".into(), source: "/proc".into(), writable: false };
        let rules = Rules { paths: Vec::new(), network: true, mounts: Some(vec![proc]) };
        SessionSandbox::with_namespaces(memory.root())?.confiner(rules).map(drop)
    };
    trial().inspect_err(|error| drop(writeln!(io::stdout(), "{error}")))
}
