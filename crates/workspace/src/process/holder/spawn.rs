//! Starting a program on a pipe or a PTY, in its sandbox.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use rustix::fs::{Mode, OFlags};
use rustix::process::Pid;
use rustix::pty::OpenptFlags;
use rustix::termios::{InputModes, OptionalActions, Winsize};
use tokio::io::unix::AsyncFd;

use super::enclosure::Enclosure;
use super::incidents::Incidents;
use super::keyboard::SHELL_SETUP;
use super::output::ScreenSize;
use crate::error::{ErrorKind, IoContext, Result};
use crate::os::Grant;
use crate::os::linux;
use crate::process::folder::{Input, ProgramFolder};
use crate::process::kill::{SESSION_MARK, TERMINAL_MARK, terminal_mark};
use crate::process::protocol::Launch;

pub(super) struct Spawned {
    pub pid: Pid,
    /// The holder's end of the pipe or PTY.
    pub fd: AsyncFd<OwnedFd>,
    /// A copy of the program's end, if it is a PTY.
    pub tty: Option<OwnedFd>,
    pub incidents: Incidents,
}

/// Starts the program on a PTY of the size `pty`, or else on a pipe. If `stdio` is set, it becomes
/// the program's stdin and stdout, and only stderr goes to the pipe.
#[allow(unsafe_code)]
pub(super) fn spawn(
    launch: &mut Launch,
    folder: &ProgramFolder,
    pty: Option<ScreenSize>,
    stdio: Option<OwnedFd>,
    enclosure: &mut Enclosure,
) -> Result<Spawned> {
    let (mut rules, program) = (launch.rules.take(), &launch.arguments[0]);
    let mut command = Command::new(program);
    // A program that has mounts is granted all of the session's inputs and PTYs already.
    let mut grant = |path: PathBuf, grant| {
        if let Some(rules) = rules.as_mut().filter(|rules| rules.mounts.is_none()) {
            rules.paths.push((path, grant));
        }
    };
    let mut file = |input: Input, text: &str| {
        let path = folder.input(input);
        grant(path.clone(), Grant::Read);
        fs::write(&path, text).map(|()| path).at("the command's folder")
    };
    command.args(&launch.arguments[1..]);
    command.args(launch.script.as_ref().map(|script| file(Input::Script, script)).transpose()?);
    let stdin = launch.stdin.as_ref().map(|text| File::open(file(Input::Stdin, text)?).at("stdin"));
    command.stdin(stdin.transpose()?.map_or_else(Stdio::null, Stdio::from));

    let (holder_end, program_end) = match pty {
        None => io::pipe().map(|(reader, writer)| (reader.into(), writer.into())).at(program)?,
        Some(size) => {
            let (holder_end, program_end, path) = open_pty(size).at("a new PTY")?;
            command.stdin(program_end.try_clone().at(program)?);
            grant(path, Grant::Write);
            (holder_end, program_end)
        }
    };
    rustix::io::ioctl_fionbio(&holder_end, true).map_err(io::Error::from).at(program)?;
    // SAFETY: an `OwnedFd` stays open, and refers to the same file, for as long as it is owned.
    let holder_end =
        unsafe { AsyncFd::register(holder_end) }.map_err(io::Error::from).at(program)?;
    let tty = pty.map(|_| program_end.try_clone()).transpose().at(program)?;
    command.stdout(program_end.try_clone().at(program)?).stderr(program_end);
    if let Some(stdio) = stdio {
        command.stdin(stdio.try_clone().at(program)?).stdout(stdio);
    }
    command.current_dir(&launch.folder).env_clear().envs(&launch.env);
    command.envs(is_default_shell(launch).then_some(SHELL_SETUP));
    command.envs(std::env::var_os(SESSION_MARK).map(|session| (SESSION_MARK, session)));
    command.env(TERMINAL_MARK, terminal_mark(folder));

    let (mut entrance, incidents) = enclosure.prepare(launch, rules).at("the sandbox")?;
    let prepare = move || {
        rustix::process::setsid()?;
        if pty.is_some() {
            rustix::process::ioctl_tiocsctty(rustix::stdio::stdin())?;
        }
        entrance.enter()?;
        linux::die_with_parent()
    };
    // SAFETY: the closure makes only system calls, so it needs no lock that another thread may hold.
    unsafe { command.pre_exec(prepare) };
    match command.spawn() {
        Ok(child) => Ok(Spawned { pid: Pid::from_child(&child), fd: holder_end, tty, incidents }),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Err(ErrorKind::Unavailable
            .because(format!(
                "{program} is not on the session's PATH. Install it, or give the session's env a \
                 complete PATH, because $PATH is not expanded there."
            ))),
        Err(error) => Err(error).at(program),
    }
}

/// Whether the program is an interactive shell that gets [`SHELL_SETUP`]. It does not if the
/// session sets that variable itself.
pub(super) fn is_default_shell(launch: &Launch) -> bool {
    launch.size.is_some()
        && launch.script.is_none()
        && launch.arguments[0] == "bash"
        && !launch.env.contains_key(SHELL_SETUP.0)
}

/// Returns the holder's end, the program's end, and the path of the program's end.
fn open_pty(size: ScreenSize) -> io::Result<(OwnedFd, OwnedFd, PathBuf)> {
    let holder_end =
        rustix::pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC)?;
    rustix::pty::grantpt(&holder_end)?;
    rustix::pty::unlockpt(&holder_end)?;
    let name = rustix::pty::ptsname(&holder_end, Vec::new())?;
    let program_end =
        rustix::fs::open(&name, OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC, Mode::empty())?;
    let mut settings = rustix::termios::tcgetattr(&program_end)?;
    settings.input_modes |= InputModes::IUTF8;
    rustix::termios::tcsetattr(&program_end, OptionalActions::Now, &settings)?;
    resize(&holder_end, size)?;
    Ok((holder_end, program_end, OsStr::from_bytes(name.as_bytes()).into()))
}

pub(super) fn resize(pty: &OwnedFd, ScreenSize { rows, cols }: ScreenSize) -> io::Result<()> {
    let size = Winsize { ws_row: rows, ws_col: cols, ws_xpixel: 0, ws_ypixel: 0 };
    Ok(rustix::termios::tcsetwinsize(pty, size)?)
}
