//! Learning from the kernel which entries of a folder have changed.
//!
//! A user may have only 128 inotify instances, so all workspaces share one. The kernel queues an event
//! before the call that caused it returns, so reading the queue finds every change made until then.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};

use super::files::is_local;

/// The end of a write through a mapping is reported only as `CLOSE_WRITE`, when the file is unmapped.
const EVENTS: WatchFlags = WatchFlags::MODIFY
    .union(WatchFlags::CLOSE_WRITE)
    .union(WatchFlags::ATTRIB)
    .union(WatchFlags::CREATE)
    .union(WatchFlags::DELETE)
    .union(WatchFlags::MOVE)
    .union(WatchFlags::EXCL_UNLINK)
    .union(WatchFlags::ONLYDIR);
/// A report with more paths than this counts as incomplete, which bounds its memory.
const MAX_REPORTED: usize = 50_000;
/// The background thread lets events collect for this long, so that a busy program does not wake it for each.
const READ_INTERVAL: Duration = Duration::from_millis(5);
/// Removing a watch queues an event, so the queue is read after this many.
const REMOVED_AT_ONCE: usize = 256;
/// An event has this many bytes before its name.
const EVENT_HEADER: u64 = 16;

pub(crate) struct Inotify {
    fd: OwnedFd,
    max_watches: usize,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The subscribers of each watch. Workspaces that overlap get the same watches from the kernel.
    watches: HashMap<i32, Vec<u64>>,
    subscribers: HashMap<u64, Subscriber>,
    next_id: u64,
}

#[derive(Default)]
struct Subscriber {
    folders: HashMap<i32, Folder>,
    report: Report,
}

struct Folder {
    path: PathBuf,
    /// If set, every event is reported as a change to `path`, and not to one of its entries.
    is_opaque: bool,
    /// Whether it has been added since `expire_all`.
    is_renewed: bool,
}

/// What has happened since the last report.
#[derive(Default)]
pub(crate) struct Report {
    /// Anything at or below these paths may have changed.
    pub changed: HashSet<PathBuf>,
    /// Only the mode, owner or times of these folders have changed.
    pub touched_folders: HashSet<PathBuf>,
    pub is_incomplete: bool,
}

impl Inotify {
    /// The process's instance, whose queue a thread keeps from overflowing. `None` if the kernel refuses
    /// one now. It takes at most half of the user's watches, because editors and build tools need them too.
    pub fn shared() -> Option<Arc<Self>> {
        static SHARED: Mutex<Option<Arc<Inotify>>> = Mutex::new(None);
        let start = || {
            let allowed = std::fs::read_to_string("/proc/sys/fs/inotify/max_user_watches").ok();
            let allowed = allowed.and_then(|text| text.trim().parse().ok()).unwrap_or(usize::MAX);
            let inotify = Self::new(allowed / 2)?;
            let (thread, reader) = (std::thread::Builder::new(), inotify.clone());
            thread.name("watcher".into()).spawn(move || reader.read_for_ever()).ok()?;
            Some(inotify)
        };
        let mut shared = SHARED.lock();
        *shared = shared.take().or_else(start);
        shared.clone()
    }

    /// An instance whose queue is read only for a report.
    pub fn new(max_watches: usize) -> Option<Arc<Self>> {
        let fd = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok()?;
        Some(Arc::new(Self { fd, max_watches, state: Mutex::default() }))
    }

    pub fn subscribe(self: Arc<Self>) -> Watches {
        let mut state = self.state.lock();
        state.next_id += 1;
        let id = state.next_id;
        state.subscribers.insert(id, Subscriber::default());
        drop(state);
        Watches { inotify: self, id }
    }

    fn read_for_ever(&self) {
        loop {
            let _ = poll(&mut [PollFd::new(&self.fd, PollFlags::IN)], None);
            std::thread::sleep(READ_INTERVAL);
            self.read_queue(&mut self.state.lock());
        }
    }

    /// Reads the events that are queued now. It ends even if a program keeps adding more.
    fn read_queue(&self, state: &mut State) {
        let mut left = rustix::io::ioctl_fionread(&self.fd).unwrap_or(u64::MAX);
        let mut buffer = [MaybeUninit::uninit(); 1 << 14];
        let mut events = inotify::Reader::new(&self.fd, &mut buffer);
        while left > 0 || !events.is_buffer_empty() {
            match events.next() {
                Ok(event) => {
                    let name = event.file_name().map(|name| OsStr::from_bytes(name.to_bytes()));
                    left = left.saturating_sub(EVENT_HEADER + name.map_or(0, |it| it.len() as u64));
                    state.note(event.wd(), event.events(), name);
                }
                Err(rustix::io::Errno::AGAIN) => return,
                Err(_) => return state.note_loss(),
            }
        }
    }
}

impl State {
    fn note(&mut self, watch: i32, flags: ReadFlags, name: Option<&OsStr>) {
        if flags.contains(ReadFlags::QUEUE_OVERFLOW) {
            return self.note_loss();
        }
        // The kernel has ended the watch, because its folder was deleted or unmounted.
        let has_ended = flags.contains(ReadFlags::IGNORED);
        for id in self.watches.get(&watch).into_iter().flatten() {
            let Some(Subscriber { folders, report }) = self.subscribers.get_mut(id) else {
                continue;
            };
            if let Some(folder) = folders.get(&watch) {
                report.add(folder, flags, name);
            }
            if has_ended {
                folders.remove(&watch);
            }
        }
        if has_ended {
            self.watches.remove(&watch);
        }
    }

    fn note_loss(&mut self) {
        self.subscribers.values_mut().for_each(|it| it.report.is_incomplete = true);
    }
}

impl Report {
    fn add(&mut self, folder: &Folder, flags: ReadFlags, name: Option<&OsStr>) {
        if self.changed.len() + self.touched_folders.len() >= MAX_REPORTED {
            self.is_incomplete = true;
            return;
        }
        let path = match name {
            Some(name) if !folder.is_opaque => folder.path.join(name),
            _ => folder.path.clone(),
        };
        match flags == ReadFlags::ATTRIB | ReadFlags::ISDIR && !folder.is_opaque {
            true => self.touched_folders.insert(path),
            false => self.changed.insert(path),
        };
    }
}

/// The watches of one workspace. Dropping it removes them.
pub(crate) struct Watches {
    inotify: Arc<Inotify>,
    id: u64,
}

impl Watches {
    /// Reports changes to the entries of an open folder, under `path`. Adding a folder again gives it the
    /// new path. Returns false if no watch is left, or the file system may change without the kernel knowing.
    pub fn add(&self, folder: BorrowedFd, path: &Path, is_opaque: bool) -> bool {
        if !is_local(folder) {
            return false;
        }
        let Inotify { fd, max_watches, state } = &*self.inotify;
        let mut state = state.lock();
        let State { watches, subscribers, .. } = &mut *state;
        let opened = format!("/proc/self/fd/{}", folder.as_raw_fd());
        // Without `MASK_ADD`, the kernel drops events for a moment while it replaces the flags.
        let added = inotify::add_watch(fd, opened, EVENTS | WatchFlags::MASK_ADD);
        let Some((watch, subscriber)) = added.ok().zip(subscribers.get_mut(&self.id)) else {
            return false;
        };
        // Only now is it known whether the watch is a new one.
        if watches.len() >= *max_watches && !watches.contains_key(&watch) {
            let _ = inotify::remove_watch(fd, watch);
            self.inotify.read_queue(&mut state);
            return false;
        }
        let folder = Folder { path: path.into(), is_opaque, is_renewed: true };
        if subscriber.folders.insert(watch, folder).is_none() {
            watches.entry(watch).or_default().push(self.id);
        }
        true
    }

    pub fn take_report(&self) -> Report {
        let mut state = self.inotify.state.lock();
        self.inotify.read_queue(&mut state);
        let subscriber = state.subscribers.get_mut(&self.id);
        subscriber.map(|it| std::mem::take(&mut it.report)).unwrap_or_default()
    }

    /// Makes `remove_unrenewed` remove every watch that is not added again before it.
    pub fn expire_all(&self) {
        if let Some(subscriber) = self.inotify.state.lock().subscribers.get_mut(&self.id) {
            subscriber.folders.values_mut().for_each(|folder| folder.is_renewed = false);
        }
    }

    pub fn remove_unrenewed(&self) {
        let mut stale = Vec::new();
        if let Some(subscriber) = self.inotify.state.lock().subscribers.get_mut(&self.id) {
            stale.extend(subscriber.folders.extract_if(|_, it| !it.is_renewed).map(|it| it.0));
        }
        for batch in stale.chunks(REMOVED_AT_ONCE) {
            let mut state = self.inotify.state.lock();
            for watch in batch {
                let Entry::Occupied(mut ids) = state.watches.entry(*watch) else { continue };
                ids.get_mut().retain(|id| *id != self.id);
                if ids.get().is_empty() {
                    ids.remove();
                    let _ = inotify::remove_watch(&self.inotify.fd, *watch);
                }
            }
            self.inotify.read_queue(&mut state);
        }
    }
}

impl Drop for Watches {
    fn drop(&mut self) {
        self.expire_all();
        self.remove_unrenewed();
        let mut state = self.inotify.state.lock();
        state.subscribers.remove(&self.id);
        let wanted = 2 * state.watches.len();
        state.watches.shrink_to(wanted);
    }
}
