//! Finding out whether this machine lets a holder have namespaces, and a cgroup for its programs.
//!
//! Only a real attempt can tell. Ubuntu 24.04, for example, lets a process create the namespaces and then
//! refuses its first mount. Each attempt is made once, in a new process, and blocks its first caller.

use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use crate::os::linux::{self, Delegated, SessionSandbox};
use crate::os::{MemoryFolders, Mount, Rules};
use crate::settings::Resources;

/// How a holder gets a cgroup that it may manage.
pub(super) struct Delegation {
    /// Whether systemd makes one for each holder. If not, the holder uses the host's.
    pub needs_scope: bool,
    controllers: Vec<String>,
}

/// The error says what was refused.
pub fn namespaces_allowed() -> Result<(), &'static str> {
    static TRIED: LazyLock<Result<String, String>> =
        LazyLock::new(|| attempt(own_program(false).arg("try-namespaces")));
    TRIED.as_ref().map(drop).map_err(String::as_str)
}

pub(super) fn delegation() -> Result<&'static Delegation, &'static str> {
    static TRIED: LazyLock<Result<Delegation, String>> = LazyLock::new(|| {
        let attempt = |needs_scope| -> Result<_, String> {
            let printed = attempt(own_program(needs_scope).arg("try-limits"))?;
            Ok(Delegation {
                needs_scope,
                controllers: printed.split(' ').map(Into::into).collect(),
            })
        };
        // Where systemd runs, it must be asked: a cgroup can be writable without being delegated.
        let needs_scope = Path::new("/run/systemd/system").exists() && !Delegated::is_marked();
        attempt(needs_scope).map_err(|why| match needs_scope {
            true => format!("systemd-run gives no cgroup ({why})"),
            false => why,
        })
    });
    TRIED.as_ref().map_err(String::as_str)
}

/// The error says why a new holder could not enforce all of these limits.
pub fn limits_allowed(resources: Resources) -> Result<(), String> {
    if resources.is_unlimited() {
        return Ok(());
    }
    match &linux::missing_limits(resources, &delegation()?.controllers)[..] {
        [] => Ok(()),
        keys => Err(format!("the delegated cgroup has no controller for {}", keys.join(" or "))),
    }
}

/// A command that runs this binary with an empty environment, in a new systemd scope if that is asked for.
pub(super) fn own_program(in_scope: bool) -> Command {
    let mut command = Command::new(if in_scope { "systemd-run" } else { linux::OWN_PROGRAM });
    command.env_clear().current_dir("/").stdin(Stdio::null());
    if !in_scope {
        command.arg0("wharf");
        return command;
    }
    let user = rustix::process::geteuid();
    // An MCP client may start the host without this variable.
    let runtime = std::env::var_os("XDG_RUNTIME_DIR");
    command.env("XDG_RUNTIME_DIR", runtime.unwrap_or(format!("/run/user/{user}").into()));
    command.envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    command.args((!user.is_root()).then_some("--user"));
    command.args(["--scope", "--quiet", "--collect", "--description=A Wharf session"]);
    command.args(["--property=Delegate=yes", &format!("/proc/{}/exe", std::process::id())]);
    command
}

/// Returns what the trial printed, which on failure is the reason.
fn attempt(trial: &mut Command) -> Result<String, String> {
    let output = trial.output().map_err(|error| format!("the trial cannot start: {error}"))?;
    // A warning on stderr may come with success.
    let printed = if output.stdout.is_empty() { &output.stderr } else { &output.stdout };
    match String::from_utf8_lossy(printed).trim() {
        printed if output.status.success() => Ok(printed.into()),
        "" => Err(format!("the trial ended with {}", output.status)),
        why => Err(why.into()),
    }
}

/// Prepares the cgroup as a holder would, and prints its controllers or the error.
pub fn try_limits() -> io::Result<()> {
    let trial = || {
        let group = Delegated::claim()?.session_group("trial")?;
        group.remove();
        writeln!(io::stdout(), "{}", group.controllers.join(" "))
    };
    trial().inspect_err(|error| drop(writeln!(io::stdout(), "{error}")))
}

/// Takes each step that a holder would, and prints the error if one fails.
pub fn try_namespaces() -> io::Result<()> {
    let trial = || {
        linux::enter_namespaces()?;
        // Any folder will do, because it is covered only in the new mount namespace.
        let memory = MemoryFolders("/sys".into());
        linux::mount_session_folders(&memory)?;
        let proc = Mount::Bind { at: "/proc".into(), source: "/proc".into(), writable: false };
        let rules = Rules { mounts: Some(vec![proc]), ..Rules::default() };
        SessionSandbox::with_namespaces(memory.root())?.confiner(rules).map(drop)
    };
    trial().inspect_err(|error| drop(writeln!(io::stdout(), "{error}")))
}
