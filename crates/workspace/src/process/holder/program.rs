//! One running program: starting it, moving bytes to and from it, and recording its end.
//!
//! `read_terminal.rs` serves the requests that type to it and wait on it.

mod read_terminal;

use std::cell::{Cell, RefCell};
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::rc::Rc;
use std::time::Duration;

use rustix::io::Errno;
use rustix::process::Pid;
use tokio::io::unix::AsyncFd;
use tokio::sync::{Notify, watch};
use tokio::task::spawn_local;
use tokio::time::{Instant, sleep_until, timeout};
use wharfd_protocol::tools::Ending;

use super::enclosure::Enclosure;
use super::incidents::Incidents;
use super::keyboard::Keyboard;
use super::output::{Output, ScreenSize};
use super::spawn::{self, Spawned};
use crate::api::TerminalState;
use crate::error::{IoContext, Result};
use crate::process::folder::{ProgramFolder, ProgramInfo};
use crate::process::kill::kill_program;
use crate::process::protocol::Launch;

/// How long to wait for a program to exit. A killed process that takes longer is stuck in the kernel.
pub(super) const EXIT_TIMEOUT: Duration = Duration::from_secs(5);
/// How much output is read from one program before other tasks may run.
const BATCH_BYTES: usize = 64 << 10;
/// How much is read after a program exits, which is the most that a pipe or PTY can buffer. A limit
/// is needed because a background process may keep writing.
const FINAL_READ_BYTES: usize = 1 << 20;
/// The most input that may be queued for a program that is not reading it.
const MAX_QUEUED_INPUT: usize = 4 << 20;
/// A gap of this length counts as a pause in the output.
const PAUSE: Duration = Duration::from_millis(150);

pub(super) struct RunningProgram {
    pub folder: ProgramFolder,
    pub info: ProgramInfo,
    pub pid: Pid,
    /// The holder's end of the pipe or PTY.
    fd: AsyncFd<OwnedFd>,
    output: RefCell<Output>,
    /// Set if the program has a PTY.
    keyboard: Option<RefCell<Keyboard>>,
    incidents: Incidents,
    status: Cell<Status>,
    /// Counts the changes to the output and the status. The count is also the number of a frame.
    changes: watch::Sender<u64>,
    /// Wakes [`Self::relay`] when input has been queued, or the program has ended.
    wake_relay: Notify,
}

#[derive(Clone, Copy)]
enum Status {
    Running,
    /// The holder has killed the program for this reason, and has not reaped it yet.
    Stopping(Ending),
    Ended(Ending),
}

impl RunningProgram {
    /// If `stdio` is set, it becomes the program's stdin and stdout.
    pub fn start(
        mut launch: Launch,
        folder: ProgramFolder,
        stdio: Option<OwnedFd>,
        enclosure: &mut Enclosure,
    ) -> Result<Rc<Self>> {
        folder.create(&launch.info).at("the command's folder")?;
        let screen = launch.size.map(|size| ScreenSize::DEFAULT.with(size));
        let Spawned { pid, fd, tty, incidents } =
            spawn::spawn(&mut launch, &folder, screen, stdio, enclosure)?;
        let shell = spawn::is_default_shell(&launch).then_some(pid);
        let program = Rc::new(Self {
            output: Output::new(folder.path.clone(), screen, launch.limits).into(),
            keyboard: tty.map(|tty| Keyboard::new(tty, shell).into()),
            folder,
            info: launch.info,
            pid,
            fd,
            incidents,
            status: Cell::new(Status::Running),
            changes: watch::Sender::new(1),
            wake_relay: Notify::new(),
        });
        spawn_local(program.clone().relay());
        spawn_local(program.clone().save_in_pauses());
        if let Some(seconds) = launch.timeout_seconds {
            spawn_local(program.clone().stop_after(seconds));
        }
        Ok(program)
    }

    pub fn has_ended(&self) -> bool {
        matches!(self.status.get(), Status::Ended(_))
    }

    pub async fn ended(&self) {
        let _ = self.changes.subscribe().wait_for(|_| self.has_ended()).await;
    }

    /// Kills the program and everything that it started. `reason` will be recorded as its ending.
    pub fn stop(&self, reason: Ending) {
        // The pid of a program that has been reaped may be another process's by now.
        let pid = (!self.has_ended()).then_some(self.pid);
        if pid.is_some() {
            self.status.set(Status::Stopping(reason));
        }
        kill_program(&self.folder, pid);
    }

    /// Reads the last output, and saves the final state. If the program was stopped, the reason for
    /// that replaces `ending`.
    pub fn finish(&self, ending: Ending) {
        let ending = match self.status.get() {
            Status::Running => ending,
            Status::Stopping(reason) => reason,
            Status::Ended(_) => return,
        };
        let _ = self.read_output(FINAL_READ_BYTES);
        self.status.set(Status::Ended(ending));
        let _ = self.folder.save_final_state(&self.state());
        self.changes.send_modify(|count| *count += 1);
        self.wake_relay.notify_one();
    }

    fn state(&self) -> TerminalState {
        let ending =
            if let Status::Ended(ending) = self.status.get() { Some(ending) } else { None };
        let (interactive, incidents) = (self.info.interactive, self.incidents.describe());
        TerminalState { ending, interactive, incidents, ..self.output.borrow().state() }
    }

    async fn stop_after(self: Rc<Self>, seconds: f64) {
        if timeout(Duration::from_secs_f64(seconds.min(1e9)), self.ended()).await.is_err() {
            self.stop(Ending::TimedOut);
        }
    }

    /// Reads output and writes queued input. A PTY is hung up when its program ends. A pipe is
    /// drained for as long as a background process keeps it open.
    async fn relay(self: Rc<Self>) {
        let mut retry_input_at = None;
        loop {
            let has_input = self.keyboard.as_ref().is_some_and(|it| it.borrow().queued_bytes() > 0);
            tokio::select! {
                Ok(mut ready) = self.fd.readable() => match self.read_output(BATCH_BYTES) {
                    Err(Errno::AGAIN) => ready.clear_ready(),
                    Err(_) => return,
                    Ok(()) => tokio::task::yield_now().await,
                },
                Ok(mut ready) = self.fd.writable(), if has_input && retry_input_at.is_none() => {
                    match self.keyboard.as_ref().map(|it| it.borrow_mut().write(self.fd.get_ref())) {
                        Some(Ok(delay)) => retry_input_at = delay.map(|it| Instant::now() + it),
                        Some(Err(Errno::AGAIN)) => ready.clear_ready(),
                        _ => {}
                    }
                }
                () = sleep_until(retry_input_at.unwrap_or_else(Instant::now)),
                    if retry_input_at.is_some() => retry_input_at = None,
                () = self.wake_relay.notified() => {}
            }
            if self.info.interactive && self.has_ended() {
                return;
            }
        }
    }

    /// Saves the pending text whenever the output pauses, in case the holder dies.
    async fn save_in_pauses(self: Rc<Self>) {
        let mut changes = self.changes.subscribe();
        while !self.has_ended() {
            let text = self.output.borrow().pending_text();
            if !text.is_empty() {
                self.folder.save_pending_text(self.output.borrow().scrollback_len(), &text);
            }
            let _ = changes.changed().await;
            while !self.has_ended() && timeout(PAUSE / 2, changes.changed()).await.is_ok() {}
        }
    }

    /// Reads about `max_bytes` of output. An error says why there was less. Output that arrives
    /// after the program has ended is discarded.
    fn read_output(&self, max_bytes: usize) -> rustix::io::Result<()> {
        let mut buffer = [MaybeUninit::uninit(); BATCH_BYTES];
        let (mut result, mut total, mut finished) = (Ok(()), 0, Vec::new());
        // Each piece is parsed before the next is read, which gives the kernel time to refill a
        // PTY's small buffer.
        while result.is_ok() && total < max_bytes {
            match rustix::io::read(&self.fd, &mut buffer) {
                Err(error) => result = Err(error),
                Ok(([], _)) => result = Err(Errno::PIPE),
                Ok((bytes, _)) => {
                    total += bytes.len();
                    if !self.has_ended() {
                        self.output.borrow_mut().feed(bytes, &mut finished);
                    }
                }
            }
        }
        if total > 0 {
            self.output_changed(&finished);
        }
        result
    }

    /// Stores the newly `finished` text, answers the program's queries, and wakes waiting requests.
    fn output_changed(&self, finished: &[u8]) {
        let mut output = self.output.borrow_mut();
        output.flush(finished);
        let responses = output.take_responses();
        if let Some(mut keyboard) = self.keyboard.as_ref().map(RefCell::borrow_mut)
            && keyboard.queued_bytes() < MAX_QUEUED_INPUT
        {
            keyboard.queue_response(responses);
        }
        self.changes.send_modify(|count| *count += 1);
    }
}
