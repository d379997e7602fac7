//! A running program: taking in its output, typing to it, and waiting on it.

use std::cell::{Cell, RefCell};
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::rc::Rc;
use std::time::Duration;

use rustix::io::Errno;
use rustix::process::{Pid, Signal};
use tokio::io::unix::AsyncFd;
use tokio::sync::{Notify, oneshot, watch};
use tokio::time::{Instant, sleep, sleep_until, timeout};
use wharfd_protocol::tools::{Ending, Size};

use super::emulator::{Emulator, Extent};
use super::keyboard::Keyboard;
use super::piped::Piped;
use super::{frame, spawn};
use crate::api::{Input, ReadTerminal, TerminalState, Until};
use crate::error::{ErrorKind, IoContext, Result};
use crate::process::link::Launch;
use crate::process::output::{HeadAndTail, last_lines};
use crate::process::record::{About, Record};
use crate::process::spool::Spool;
use crate::process::watcher::Watcher;

const CONTROL_C: u8 = 3;
/// How much is read before the other programs get their turn.
const BATCH: usize = 64 << 10;
/// As much as a pipe or PTY can hold when its program ends. A background process may write on.
const LAST_OUTPUT: usize = 1 << 20;
/// Typed bytes that the program has not read yet.
const MOST_UNREAD: usize = 4 << 20;
/// How long output may take to start, and how long a pause counts as its end.
const FIRST_OUTPUT: Duration = Duration::from_secs(1);
const PAUSE: Duration = Duration::from_millis(150);

pub(super) struct Live {
    pub record: Record,
    pub about: About,
    pub pid: Pid,
    channel: AsyncFd<OwnedFd>,
    state: RefCell<State>,
    /// Counts the changes to the screen.
    changes: watch::Sender<u64>,
    typed: Notify,
    /// Why it is being killed.
    stopping: Cell<Option<Ending>>,
}

struct State {
    view: View,
    spool: Spool,
    summary: HeadAndTail,
    /// Set for a PTY.
    keyboard: Option<Keyboard>,
    watchers: Vec<(Watcher, oneshot::Sender<()>)>,
    ending: Option<Ending>,
}

/// What holds the output that the program can still change.
enum View {
    Screen(Box<Emulator>),
    Piped(Piped),
}

impl Live {
    pub fn start(launch: Launch, record: Record, talk: Option<OwnedFd>) -> Result<Rc<Self>> {
        record.create(&launch.about).at("the command's folder")?;
        let pty = launch.size.map(|size| Extent::DEFAULT.with(size));
        let (pid, channel, theirs) = spawn::spawn(&launch, &record, pty, talk)?;
        let shell = spawn::is_default_shell(&launch).then_some(pid);
        let state = State {
            view: match pty {
                Some(extent) => View::Screen(Emulator::new(extent).into()),
                None => View::Piped(Piped::default()),
            },
            spool: Spool::new(record.folder.clone(), launch.limits.scrollback_bytes),
            summary: HeadAndTail::new(launch.limits.result_bytes),
            keyboard: theirs.map(|theirs| Keyboard::new(theirs, shell)),
            watchers: Vec::new(),
            ending: None,
        };
        let live = Rc::new(Self {
            record,
            about: launch.about,
            pid,
            channel,
            state: RefCell::new(state),
            changes: watch::Sender::new(1),
            typed: Notify::new(),
            stopping: Cell::new(None),
        });
        tokio::task::spawn_local(live.clone().pump());
        tokio::task::spawn_local(live.clone().save_in_pauses());
        if let Some(seconds) = launch.timeout_seconds {
            let live = live.clone();
            tokio::task::spawn_local(async move {
                if timeout(Duration::from_secs_f64(seconds.min(1e9)), live.ended()).await.is_err() {
                    live.stop(Ending::TimedOut);
                }
            });
        }
        Ok(live)
    }

    /// Moves bytes both ways. A pipe is emptied for as long as a background process writes to it;
    /// a PTY is hung up when its program ends.
    async fn pump(self: Rc<Self>) {
        let mut held_until = None;
        loop {
            let has_input =
                self.state.borrow().keyboard.as_ref().is_some_and(|it| it.waiting_bytes() > 0);
            tokio::select! {
                Ok(mut ready) = self.channel.readable() => match self.read(BATCH) {
                    Err(Errno::AGAIN) => ready.clear_ready(),
                    Err(_) => return,
                    Ok(()) => tokio::task::yield_now().await,
                },
                Ok(mut ready) = self.channel.writable(), if has_input && held_until.is_none() => {
                    let keyboard = &mut self.state.borrow_mut().keyboard;
                    match keyboard.as_mut().map(|it| it.write(self.channel.get_ref())) {
                        Some(Ok(delay)) => held_until = delay.map(|delay| Instant::now() + delay),
                        Some(Err(Errno::AGAIN)) => ready.clear_ready(),
                        _ => {}
                    }
                }
                () = sleep_until(held_until.unwrap_or_else(Instant::now)), if held_until.is_some() => {
                    held_until = None;
                }
                () = self.typed.notified() => {}
            }
            if self.about.interactive && self.has_ended() {
                return;
            }
        }
    }

    /// Saves the text that is not in the spool yet, whenever the output pauses.
    async fn save_in_pauses(self: Rc<Self>) {
        let mut changes = self.changes.subscribe();
        while !self.has_ended() {
            let text = self.state.borrow().view.text();
            if !text.is_empty() {
                self.record.save_unspooled(self.state.borrow().spool.len, &text);
            }
            let _ = changes.changed().await;
            while !self.has_ended() && timeout(PAUSE / 2, changes.changed()).await.is_ok() {}
        }
    }

    /// Takes in up to `most` bytes. The error says why there were fewer.
    fn read(&self, most: usize) -> rustix::io::Result<()> {
        let mut buffer = [MaybeUninit::uninit(); BATCH];
        let (mut outcome, mut total, has_ended) = (Ok(()), 0, self.has_ended());
        self.update(|view, settled| {
            // Each piece is parsed before the next is read, so that the kernel refills a PTY's
            // small buffer meanwhile.
            while outcome.is_ok() && total < most {
                match rustix::io::read(&self.channel, &mut buffer) {
                    Err(error) => outcome = Err(error),
                    Ok(([], _)) => outcome = Err(Errno::PIPE),
                    Ok((bytes, _)) => {
                        total += bytes.len();
                        match view {
                            _ if has_ended => {}
                            View::Screen(emulator) => emulator.feed(bytes, settled),
                            View::Piped(piped) => piped.feed(bytes, settled),
                        }
                    }
                }
            }
            total > 0
        });
        outcome
    }

    /// If `change` says that it changed the view, keeps the text that this settled and tells those
    /// who wait.
    fn update(&self, change: impl FnOnce(&mut View, &mut Vec<u8>) -> bool) {
        let (state, mut settled) = (&mut *self.state.borrow_mut(), Vec::new());
        if !change(&mut state.view, &mut settled) {
            return;
        }
        state.spool.push(&settled);
        state.summary.push(&settled);
        if let (View::Screen(emulator), Some(keyboard)) = (&state.view, &mut state.keyboard) {
            let replies = emulator.take_replies();
            if keyboard.waiting_bytes() < MOST_UNREAD {
                keyboard.reply(replies);
            }
        }
        state.watchers.retain(|(_, waiter)| !waiter.is_closed());
        if !state.watchers.is_empty() {
            let (settled, unsettled) = (String::from_utf8_lossy(&settled), state.view.text());
            let matched =
                state.watchers.extract_if(.., |(watcher, _)| watcher.sees(&settled, &unsettled));
            matched.for_each(|(_, waiter)| _ = waiter.send(()));
        }
        self.changes.send_modify(|count| *count += 1);
    }

    pub fn has_ended(&self) -> bool {
        self.state.borrow().ending.is_some()
    }

    pub async fn ended(&self) {
        let _ = self.changes.subscribe().wait_for(|_| self.has_ended()).await;
    }

    pub fn stop(&self, why: Ending) {
        self.stopping.set(Some(why));
        self.record.kill_tree(Some(self.pid));
    }

    /// Records the end of the program.
    pub fn finish(&self, ending: Ending) {
        if self.has_ended() {
            return;
        }
        let _ = self.read(LAST_OUTPUT);
        self.state.borrow_mut().ending = Some(self.stopping.get().unwrap_or(ending));
        let _ = self.record.finish(&self.sight());
        self.changes.send_modify(|count| *count += 1);
        self.typed.notify_one();
    }

    /// `interrupted` ends the wait early.
    pub async fn look(
        &self,
        look: ReadTerminal,
        interrupted: impl Future<Output = ()>,
    ) -> Result<TerminalState> {
        self.resize(look.size);
        let before =
            if look.input.is_some() { self.state.borrow().view.text() } else { String::new() };
        let (waiter, mut matched) = oneshot::channel();
        if let Some(mut watcher) = Watcher::for_wait(&look.wait, &before)? {
            if look.input.is_none() && watcher.sees(&self.sight().output, "") {
                let _ = waiter.send(());
            } else {
                self.state.borrow_mut().watchers.push((watcher, waiter));
            }
        }
        let mut changes = self.changes.subscribe();
        let kept_tabs = look.input.is_some() && self.keeps_tabs();
        look.input.map_or(Ok(()), |input| self.type_in(input))?;

        let awaited = async {
            match look.wait.until {
                Until::Exit => std::future::pending().await,
                Until::Match(_) => return (&mut matched).await.is_ok(),
                Until::FrameAfter(shown) => drop(changes.wait_for(|count| *count != shown).await),
                Until::Quiet => {
                    let mut patience = FIRST_OUTPUT;
                    while timeout(patience, changes.changed()).await.is_ok() {
                        patience = PAUSE;
                    }
                }
            }
            false
        };
        let seconds = Duration::from_secs_f64(look.wait.seconds);
        let matched = tokio::select! {
            biased;
            matched = awaited => matched,
            () = self.ended() => false,
            () = async { if !seconds.is_zero() { sleep(seconds).await } } => false,
            () = interrupted => false,
        };
        // Asked again, since the text may itself have started the program that read the rest of it.
        let is_doubtful = self.state.borrow().keyboard.as_ref().is_some_and(Keyboard::doubts_tabs);
        let keeps_tabs = kept_tabs && !is_doubtful && (self.has_ended() || self.keeps_tabs());
        let mut sight =
            TerminalState { matched, keeps_tabs, keeps_long_lines: true, ..self.sight() };
        if let Until::FrameAfter(_) = look.wait.until {
            let number = *self.changes.borrow();
            sight.frame = Some(match &self.state.borrow().view {
                View::Screen(emulator) => frame::of_screen(emulator.term(), number),
                View::Piped(_) => frame::of_text(&sight.screen, number),
            });
        }
        Ok(sight)
    }

    fn resize(&self, size: Size) {
        if size == Size::default() {
            return;
        }
        self.update(|view, settled| {
            if let View::Screen(emulator) = view {
                let extent = emulator.extent().with(size);
                emulator.resize(extent, settled);
                let _ = spawn::resize(self.channel.get_ref(), extent);
            }
            true
        });
    }

    fn keeps_tabs(&self) -> bool {
        let state = self.state.borrow();
        state.keyboard.as_ref().is_some_and(|it| it.keeps_tabs(self.channel.get_ref()))
    }

    fn type_in(&self, input: Input) -> Result<()> {
        let State { view, keyboard, .. } = &mut *self.state.borrow_mut();
        match (view, keyboard) {
            (_, Some(keyboard)) if keyboard.waiting_bytes() + input.plain.len() > MOST_UNREAD => {
                return Err(ErrorKind::TooLarge.because(format!(
                    "At most {MOST_UNREAD} typed bytes can wait for the program. Put the text in a file."
                )));
            }
            (View::Screen(emulator), Some(keyboard)) => {
                let bytes =
                    if emulator.has_application_keys() { input.application } else { input.plain };
                keyboard.press(self.channel.get_ref(), bytes, input.text_bytes);
            }
            _ if input.plain == [CONTROL_C] => {
                _ = rustix::process::kill_process_group(self.pid, Signal::INT)
            }
            _ => {
                return Err(ErrorKind::Invalid.because(
                    "A command takes only the key C-c. Use terminal_open for a program that you type to.",
                ));
            }
        }
        self.typed.notify_one();
        Ok(())
    }

    fn sight(&self) -> TerminalState {
        let state = self.state.borrow();
        let (unspooled, mut summary) = (state.view.text(), state.summary.clone());
        summary.push(unspooled.as_bytes());
        let (truncated, output) = (summary.is_truncated(), summary.into_text());
        let screen = match &state.view {
            View::Screen(emulator) => emulator.screen(),
            View::Piped(_) => last_lines(&output).into(),
        };
        TerminalState {
            ending: state.ending,
            interactive: self.about.interactive,
            screen,
            output,
            truncated,
            spooled: state.spool.len,
            unspooled,
            ..TerminalState::default()
        }
    }
}

impl View {
    fn text(&self) -> String {
        match self {
            Self::Screen(emulator) => emulator.text(),
            Self::Piped(piped) => piped.text(),
        }
    }
}
