//! `wharf hold`: the process that owns one session's commands and PTYs, so that they outlive the
//! host. It starts with the first of them and exits soon after the last.
//!
//! It has one thread. That keeps it small, and makes it sound to confine a child between `fork`
//! and `exec`.

mod emulator;
mod frame;
mod keyboard;
mod live;
mod piped;
mod spawn;

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use rustix::process::{Signal, WaitOptions};
use subtle::ConstantTimeEq;
use tokio::io::{copy, split};
use tokio::net::{UnixListener, UnixStream};
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::{LocalSet, spawn_local};
use tokio::time::{sleep, timeout};
use wharfd_protocol::TerminalId;
use wharfd_protocol::tools::Ending;

use self::live::Live;
use super::link::{Answer, KEY, Launch, Link, PROTOCOL, Request, SOCKET};
use super::record::{self, Record};
use crate::api::{End, ReadTerminal};
use crate::error::{ErrorKind, IoContext, Result};
use crate::json_lines::Greeting;
use crate::os::linux;

/// How long it stays with nothing to hold, since commands come in runs.
const LINGER: Duration = Duration::from_secs(3);
/// A killed process that takes longer to go is stuck in the kernel.
const DYING: Duration = Duration::from_secs(5);
/// How long a stranger who has connected may stay silent.
const KEY_TIME: Duration = Duration::from_secs(20);

struct Holder {
    folder: PathBuf,
    key: String,
    terminals: RefCell<BTreeMap<TerminalId, Rc<Live>>>,
    /// Whether it has taken on the sandbox's first layer.
    scoped: Cell<bool>,
}

/// Runs the holder of the session whose run folder this is. The first line that it prints is empty
/// once it listens, or else says why it cannot.
pub fn hold(folder: &Path) -> io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let held = LocalSet::new().block_on(&runtime, serve(folder));
    held.inspect_err(|error| drop(writeln!(io::stdout(), "{error}")))
}

async fn serve(folder: &Path) -> io::Result<()> {
    rustix::process::setsid()?;
    linux::become_holder()?;
    // With a handler, a limit on file size fails a write and does not end the holder.
    drop(signal(SignalKind::from_raw(Signal::XFSZ.as_raw()))?);
    let mut child_ended = signal(SignalKind::child())?;
    let mut terminated = signal(SignalKind::terminate())?;
    fs::create_dir_all(folder)?;
    let opened = File::open(folder)?;
    if opened.try_lock().is_err() {
        return Ok(());
    }
    let mut random = [0; 16];
    getrandom::fill(&mut random).map_err(io::Error::other)?;
    let key = format!("{:032x}", u128::from_ne_bytes(random));
    // A holder that ends in good order takes its socket with it.
    if fs::remove_file(folder.join(SOCKET)).is_ok() {
        kill_all(folder);
    }
    fs::write(folder.join(KEY), &key)?;
    let listener = UnixListener::bind(linux::short_path(&opened, SOCKET))?;
    let _ = writeln!(io::stdout());

    let (terminals, scoped) = Default::default();
    let holder = Rc::new(Holder { folder: folder.to_owned(), key, terminals, scoped });
    loop {
        tokio::select! {
            accepted = listener.accept() => match accepted {
                Ok((stream, _)) => drop(spawn_local(holder.clone().answer(Link::new(stream)))),
                // Out of files, until a program ends.
                Err(_) => sleep(Duration::from_millis(50)).await,
            },
            _ = child_ended.recv() => drop(holder.reap()),
            _ = terminated.recv() => break,
            () = sleep(LINGER) => {
                let is_idle = !holder.reap() && Rc::strong_count(&holder) == 1;
                // With its folder gone, no host can reach it again.
                if is_idle || opened.metadata().is_ok_and(|folder| folder.nlink() == 0) {
                    break;
                }
            }
        }
    }
    kill_all(folder);
    let _ = fs::remove_file(linux::short_path(&opened, SOCKET));
    holder.terminals.take().values().for_each(|live| live.finish(Ending::Stopped));
    Ok(())
}

fn kill_all(folder: &Path) {
    let session_id = folder.file_name().unwrap_or_default().to_string_lossy();
    record::kill_session(&session_id, Some(rustix::process::getpid()));
}

impl Holder {
    async fn answer(self: Rc<Self>, mut link: Link) -> io::Result<()> {
        link.send(&Greeting { protocol: PROTOCOL }).await?;
        let key: String = timeout(KEY_TIME, link.receive_within(128)).await??;
        if !bool::from(key.as_bytes().ct_eq(self.key.as_bytes())) {
            return Ok(());
        }
        let answer = match link.receive().await? {
            Request::Start(launch) => self.start(*launch, &mut link).await,
            Request::Connect(launch) => return self.connect(*launch, link).await,
            Request::ReadTerminal(look) => self.look(look, &mut link).await,
            Request::Running => {
                Ok(Answer::Running(self.running().iter().map(|live| live.record.id).collect()))
            }
            Request::End(end) => Ok(self.end(end).await),
        };
        link.send(&answer).await
    }

    fn running(&self) -> Vec<Rc<Live>> {
        let mut terminals = self.terminals.borrow_mut();
        terminals.retain(|_, live| !live.has_ended());
        terminals.values().cloned().collect()
    }

    /// With `talk`, that is the program's stdin and stdout.
    fn launch(&self, launch: Launch, talk: Option<OwnedFd>) -> Result<Rc<Live>> {
        let (running, most) = (self.running(), launch.limits.terminals);
        if running.len() >= most {
            let ids: Vec<_> = running.iter().map(|live| live.record.id.to_string()).collect();
            return Err(ErrorKind::Quota.because(format!(
                "A session runs at most {most} programs at once (limits.terminals). End one with \
                 terminal_close: {}.",
                ids.join(", ")
            )));
        }
        drop(running);
        if launch.rules.is_some() && !self.scoped.get() {
            linux::scope_signals().at("the sandbox")?;
            self.scoped.set(true);
        }
        let record = Record::new(&self.folder, launch.id);
        let live = Live::start(launch, record.clone(), talk).inspect_err(|_| record.remove())?;
        self.terminals.borrow_mut().insert(record.id, live.clone());
        let records = Record::all(&self.folder).into_iter();
        Record::prune(records.filter(|record| !self.terminals.borrow().contains_key(&record.id)));

        Ok(live)
    }

    async fn connect(&self, launch: Launch, mut link: Link) -> io::Result<()> {
        let (ours, theirs) = UnixStream::pair()?;
        let theirs = theirs.into_std()?;
        theirs.set_nonblocking(false)?;
        let live = match self.launch(launch, Some(theirs.into())) {
            Ok(live) => live,
            Err(error) => return link.send(&Err::<Answer, _>(error)).await,
        };
        live.record.collect();
        if link.send(&Result::Ok(Answer::Connected)).await.is_ok() {
            let (mut from_host, mut to_host) = split(&mut link.0);
            let (mut output, mut input) = split(ours);
            tokio::select! {
                _ = copy(&mut from_host, &mut input) => {}
                _ = copy(&mut output, &mut to_host) => drop(timeout(DYING, live.ended()).await),
            }
        }
        if live.has_ended() {
            live.record.kill_tree(None)
        } else {
            live.stop(Ending::Stopped)
        }
        Ok(())
    }

    async fn start(&self, launch: Launch, link: &mut Link) -> Result<Answer> {
        let look = ReadTerminal::at(launch.id, launch.wait.clone());
        let live = self.launch(launch, None)?;
        let sight = live.look(look, link.stirs()).await?;
        if sight.ending.is_some() && !sight.interactive && !sight.truncated {
            live.record.collect();
        }
        Ok(Answer::TerminalState(sight.into()))
    }

    async fn look(&self, look: ReadTerminal, link: &mut Link) -> Result<Answer> {
        match self.running().into_iter().find(|live| live.record.id == look.id) {
            Some(live) => Ok(Answer::TerminalState(live.look(look, link.stirs()).await?.into())),
            None => Ok(Answer::NotHere),
        }
    }

    async fn end(&self, end: End) -> Answer {
        let mut doomed = self.running();
        doomed.retain(|live| match &end {
            End::Terminal(id) => live.record.id == *id,
            End::CommandsOf(turn) => {
                !live.about.interactive && live.about.turn.as_ref() == Some(turn)
            }
            End::All => true,
        });
        doomed.iter().for_each(|live| live.stop(Ending::Stopped));
        if let End::All = end {
            kill_all(&self.folder);
        }
        let _ = timeout(DYING, async {
            for live in doomed {
                live.ended().await;
            }
        })
        .await;
        // Those who waited on them are answered first.
        tokio::task::yield_now().await;
        Answer::Ended
    }

    /// Collects the children that have ended, and says whether any is left.
    fn reap(&self) -> bool {
        loop {
            let (pid, status) = match rustix::process::wait(WaitOptions::NOHANG) {
                Ok(Some(ended)) => ended,
                left => return left.is_ok(),
            };
            if let Some(live) = self.running().iter().find(|live| live.pid == pid) {
                let code =
                    status.exit_status().or(status.terminating_signal().map(|signal| 128 + signal));
                live.finish(Ending::Exited(code.unwrap_or(-1)));
                self.terminals.borrow_mut().remove(&live.record.id);
            }
        }
    }
}
