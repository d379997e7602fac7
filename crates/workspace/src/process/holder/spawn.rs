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

use super::emulator::Extent;
use super::keyboard::SHELL_SETUP;
use crate::error::{ErrorKind, IoContext, Result};
use crate::os::Grant;
use crate::os::linux::{self, Confiner};
use crate::process::link::Launch;
use crate::process::record::{Record, SESSION_MARK, TERMINAL_MARK};

/// Returns the process, our end of its pipe or PTY, and for a PTY, its own end too.
#[allow(unsafe_code)]
pub(super) fn spawn(
    launch: &Launch,
    record: &Record,
    pty: Option<Extent>,
    talk: Option<OwnedFd>,
) -> Result<(Pid, AsyncFd<OwnedFd>, Option<OwnedFd>)> {
    let program = &launch.arguments[0];
    let (mut command, mut rules) = (Command::new(program), launch.rules.clone());
    let mut grant =
        |path: PathBuf, grant| rules.iter_mut().for_each(|it| it.paths.push((path.clone(), grant)));
    let mut file = |name: &str, text: &str| {
        let path = record.folder.join(name);
        grant(path.clone(), Grant::Read);
        fs::write(&path, text).map(|()| path).at("the command's folder")
    };
    command.args(&launch.arguments[1..]);
    command.args(launch.script.as_ref().map(|script| file("command", script)).transpose()?);
    let stdin = launch.stdin.as_ref().map(|text| File::open(file("stdin", text)?).at("stdin"));
    command.stdin(stdin.transpose()?.map_or_else(Stdio::null, Stdio::from));

    let (ours, theirs) = match pty {
        None => io::pipe().map(|(reader, writer)| (reader.into(), writer.into())).at(program)?,
        Some(extent) => {
            let (ours, theirs, path) = open_pty(extent).at("a new PTY")?;
            command.stdin(theirs.try_clone().at(program)?);
            grant(path, Grant::Write);
            (ours, theirs)
        }
    };
    rustix::io::ioctl_fionbio(&ours, true).map_err(io::Error::from).at(program)?;
    // SAFETY: an `OwnedFd` stays open, and the same, for as long as it is owned.
    let ours = unsafe { AsyncFd::register(ours) }.map_err(io::Error::from).at(program)?;
    let held = pty.map(|_| theirs.try_clone()).transpose().at(program)?;
    command.stdout(theirs.try_clone().at(program)?).stderr(theirs);
    if let Some(talk) = talk {
        command.stdin(talk.try_clone().at(program)?).stdout(talk);
    }
    command.current_dir(&launch.folder).env_clear().envs(&launch.env);
    command.envs(is_default_shell(launch).then_some(SHELL_SETUP));
    command.envs(std::env::var_os(SESSION_MARK).map(|session| (SESSION_MARK, session)));
    command.env(TERMINAL_MARK, record.mark());

    let mut confiner = rules.as_ref().map(Confiner::new).transpose().at("the sandbox")?;
    let prepare = move || {
        rustix::process::setsid()?;
        if pty.is_some() {
            rustix::process::ioctl_tiocsctty(io::stdin())?;
        }
        confiner.take().map_or(Ok(()), Confiner::confine_self)?;
        linux::die_with_parent()
    };
    // SAFETY: the holder has one thread, so no lock can be held in the child by one that is gone.
    unsafe { command.pre_exec(prepare) };
    match command.spawn() {
        Ok(child) => Ok((Pid::from_child(&child), ours, held)),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Err(ErrorKind::Unavailable
            .because(format!(
                "{program} is not on the session's PATH. Install it, or give the session's env a \
                 whole PATH: $PATH is not expanded there."
            ))),
        Err(error) => Err(error).at(program),
    }
}

/// Whether it is the interactive shell, and the session leaves its set-up to the holder.
pub(super) fn is_default_shell(launch: &Launch) -> bool {
    launch.size.is_some() && launch.script.is_none() && !launch.env.contains_key(SHELL_SETUP.0)
}

fn open_pty(extent: Extent) -> io::Result<(OwnedFd, OwnedFd, PathBuf)> {
    let ours = rustix::pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC)?;
    rustix::pty::grantpt(&ours)?;
    rustix::pty::unlockpt(&ours)?;
    let name = rustix::pty::ptsname(&ours, Vec::new())?;
    let theirs =
        rustix::fs::open(&name, OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC, Mode::empty())?;
    let mut settings = rustix::termios::tcgetattr(&theirs)?;
    settings.input_modes |= InputModes::IUTF8;
    rustix::termios::tcsetattr(&theirs, OptionalActions::Now, &settings)?;
    resize(&ours, extent)?;
    Ok((ours, theirs, OsStr::from_bytes(name.as_bytes()).into()))
}

pub(super) fn resize(pty: &OwnedFd, Extent { rows, cols }: Extent) -> io::Result<()> {
    let size = Winsize { ws_row: rows, ws_col: cols, ws_xpixel: 0, ws_ypixel: 0 };
    Ok(rustix::termios::tcsetwinsize(pty, size)?)
}
