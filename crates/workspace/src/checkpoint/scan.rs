//! Taking a checkpoint: walking the workspace, and deciding for each path whether it is held.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rustix::fs::{Access, AtFlags, Dir, FileType, Mode, OFlags, Stat};

use super::budget::{Budget, Spent};
use super::cache::{Cache, Node};
use super::objects::{Id, Kind, Objects};
use super::scope::Scope;
use super::stamp::{deep_stamp, stamp};
use super::tree::{self, Entry, OTHERS};
use super::{durable, fingerprint, revealed};
use crate::api::{CatchUp, CaughtUp, Checkpoint, ForgetIgnored, ObjectName};
use crate::error::{IoContext, Result};
use crate::fs::ignores::Ignores;
use crate::fs::jail::Jail;
use crate::fs::mirror;
use crate::fs::tracked::Tracked;

const DEEPEST: usize = 100;
/// A file that changed this lately could change again and keep its times. The longer margin is for
/// file systems that count whole seconds.
const RACY: [Duration; 2] = [Duration::from_millis(20), Duration::from_secs(2)];
/// How many entries of an ignored folder are watched for changes. Every checkpoint pays for them, so
/// a folder inside another ignored one, such as a package in `node_modules`, gets fewer.
const WATCHED_IF_IGNORED: usize = 512;
const WATCHED_IF_NESTED: usize = 32;
/// The same for all ignored folders together. Once it is spent, only their own times are watched.
const WATCHED_IN_ALL_IGNORED: usize = 2048;
/// An ignored folder with more entries than this that are not held gets one placeholder for them.
const MOST_LISTED: usize = 64;
/// How many entries are watched in all the folders together that a limit keeps out.
const WATCHED_IF_LEFT_OUT: usize = 1_000_000;
/// With more changed paths than this, none is listed.
const MOST_UNRECORDED: usize = 1000;

struct Scan<'a> {
    jail: &'a Jail<'a>,
    objects: Objects,
    scope: Scope,
    ignores: Ignores<'a>,
    tracked: Tracked<'a>,
    budget: Budget,
    /// The placeholders of the last checkpoint for which this one has the content.
    revealed: Vec<(Id, Entry)>,
    /// The files whose new content a program has written, which may not be synced.
    unsynced: Vec<PathBuf>,
    left_to_watch: usize,
    ignored_left_to_watch: usize,
    started: Duration,
}

/// A path that the scan has reached.
struct Place<'a> {
    parent: BorrowedFd<'a>,
    name: &'a OsStr,
    stat: Stat,
    is_ignored: bool,
}

impl Place<'_> {
    fn node(&self, entry: Entry, stamp: u64) -> Node {
        let name = self.name.as_bytes().into();
        Node { name, entry, stamp, is_ignored: self.is_ignored, children: Vec::new() }
    }
}

pub(crate) fn checkpoint(jail: &Jail, request: Checkpoint) -> Result<ObjectName> {
    let take = || take(jail, &request).at("the checkpoint");
    if !matches!(request, Checkpoint::Everything) {
        return take();
    }
    // The sync waits for the disk and the scan needs the processor, so they run side by side.
    std::thread::scope(|threads| {
        let syncing = threads.spawn(|| durable::sync_tree(jail.tree));
        let tree = take();
        let synced = syncing.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        synced.at("the new workspace").and(tree)
    })
}

fn take(jail: &Jail, request: &Checkpoint) -> io::Result<ObjectName> {
    let objects = Objects::open(&jail.settings.checkpoints)?;
    let scope = Scope::of(jail, &objects.folder, request)?;
    let cache = Cache::open(&objects);
    let (old, spent) = cache.read(&objects);
    let (mut scan, root) = Scan::run(jail, objects, scope, old, spent)?;
    if matches!(request, Checkpoint::Everything) {
        scan.unsynced.clear();
        fingerprint::record_all(jail, &scan.objects, &root)?;
    }
    scan.store(cache, &root)
}

pub(crate) fn catch_up(jail: &Jail, request: CatchUp) -> Result<Option<CaughtUp>> {
    let take = || -> io::Result<_> {
        let objects = Objects::open(&jail.settings.checkpoints)?;
        let cache = Cache::open(&objects);
        let (old @ Some(_), spent) = cache.read(&objects) else { return Ok(None) };
        let scope = Scope::making_up(jail, request);
        let (mut scan, root) = Scan::run(jail, objects, scope, old, spent)?;
        let disputed = scan.scope.cutoffs.take().unwrap_or_default().disputed;
        Ok(Some(CaughtUp { tree: scan.store(cache, &root)?, disputed }))
    };
    take().at("the checkpoint")
}

/// Returns whether anything that was held is let go.
pub(crate) fn forget_ignored(jail: &Jail, request: ForgetIgnored) -> Result<bool> {
    let_go(jail, request).at("the checkpoint")
}

fn let_go(jail: &Jail, ForgetIgnored { paths, earlier }: ForgetIgnored) -> io::Result<bool> {
    let objects = Objects::open(&jail.settings.checkpoints)?;
    let only =
        Scope::of(jail, &objects.folder, &Checkpoint::Paths(paths))?.only.unwrap_or_default();
    let cache = Cache::open(&objects);
    let (Some(old), spent) = cache.read(&objects) else { return Ok(false) };
    let earlier = earlier.as_deref().map(Id::parse).transpose()?;
    let (mut released, mut placeholders) = (BTreeSet::new(), Vec::new());
    for path in only.iter().flat_map(|path| path.ancestors()) {
        let then = earlier.map(|root| tree::look_up(&objects, root, path)).transpose()?.flatten();
        if then.is_none_or(Entry::is_placeholder) {
            released.insert(path.to_owned());
            placeholders.extend(then.filter(|it| it.is_ignored()).map(|it| it.id));
        }
    }
    revealed::forget(&objects, &placeholders)?;
    let (held, scope) = (old.entry, Scope::releasing(only, released));
    let (scan, root) = Scan::run(jail, objects, scope, Some(old), spent)?;
    scan.store(cache, &root)?;
    Ok(root.entry != held)
}

/// The paths that have changed since the latest checkpoint. It writes nothing, so it works on a full
/// disk. `None` if there is no checkpoint, or the paths cannot all be listed.
pub(super) fn unrecorded(jail: &Jail) -> io::Result<Option<Vec<String>>> {
    let objects = Objects::open(&jail.settings.checkpoints)?.discarding();
    let cache = Cache::open(&objects);
    let (Some(recorded), _) = cache.read(&objects) else { return Ok(None) };
    let (old, spent) = cache.read(&objects);
    let (_, now) = Scan::run(jail, objects, Scope::default(), old, spent)?;
    let mut paths = Vec::new();
    recorded.differences(&now, Path::new(""), &mut paths);
    if paths.len() > MOST_UNRECORDED {
        return Ok(None);
    }
    Ok(paths.into_iter().map(|path| path.into_os_string().into_string().ok()).collect())
}

impl<'a> Scan<'a> {
    fn run(
        jail: &'a Jail,
        objects: Objects,
        mut scope: Scope,
        old: Option<Node>,
        spent: Spent,
    ) -> io::Result<(Self, Node)> {
        let only = scope.only.take().filter(|_| old.is_some());
        let held = old.as_ref().map_or(0, Node::count_held);
        let mut scan = Scan {
            jail,
            objects,
            scope,
            ignores: Ignores::new(jail),
            tracked: Tracked::new(jail),
            budget: Budget::new(jail.settings.limits, held, spent),
            revealed: Vec::new(),
            unsynced: Vec::new(),
            left_to_watch: WATCHED_IF_LEFT_OUT,
            ignored_left_to_watch: WATCHED_IN_ALL_IGNORED,
            started: SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default(),
        };
        let (parent, stat) = (jail.dir.as_fd(), rustix::fs::fstat(&jail.dir)?);
        let top = Place { parent, name: ".".as_ref(), stat, is_ignored: false };
        let only = only.as_ref().map(|paths| paths.iter().map(PathBuf::as_path).collect());
        let root = scan.folder(&top, &mut PathBuf::new(), old, only)?;
        // The stamps of folders may have been cut short.
        if jail.abandoned.is_cancelled() {
            return Err(io::ErrorKind::Interrupted.into());
        }
        Ok((scan, root))
    }

    fn store(mut self, cache: Cache, root: &Node) -> io::Result<ObjectName> {
        if self.jail.settings.is_clone {
            durable::sync_paths(self.jail.root, &self.unsynced)?;
        }
        self.objects.sync()?;
        revealed::record(&self.objects, &self.revealed)?;
        cache.write(root, &self.budget.settle(&self.objects))?;
        Ok(root.entry.id.name())
    }

    /// `only` narrows it to these paths, relative to the folder.
    fn folder(
        &mut self,
        place: &Place,
        path: &mut PathBuf,
        old: Option<Node>,
        only: Option<Vec<&Path>>,
    ) -> io::Result<Node> {
        let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let opened = rustix::fs::openat(place.parent, place.name, flags, Mode::empty())?;
        let mut listing = Dir::new(opened)?;
        let (old_id, mut old) = match old.filter(|old| old.entry.is_folder()) {
            Some(old) => (Some(old.entry.id), old.children),
            None => (None, Vec::new()),
        };
        let old_others = old.iter().position(|it| it.name == OTHERS).map(|at| old.remove(at));
        let (mut names, is_crowded) = match &only {
            Some(paths) => {
                let names = paths.iter().filter_map(|it| Some(it.iter().next()?.as_bytes().into()));
                (names.collect(), old_others.is_some())
            }
            None => self.list(&mut listing, place, path, &old)?,
        };
        let is_partial = only.is_some() || is_crowded;
        let may_have = |wanted: &[u8]| is_partial || names.iter().any(|name| name == wanted);
        let (may_have_rules, may_have_git) = (may_have(b".gitignore"), may_have(b".git"));
        // An index may have any bytes for a name.
        names.retain(|name| !name.is_empty() && name != OTHERS && !name.contains(&0));
        names.retain(|name| name != b"." && name != b".." && !name.eq_ignore_ascii_case(b".git"));
        if only.is_none() && self.scope.cutoffs.is_some() {
            // What is gone is visited too, since it may have gone after the cutoff.
            names.extend(old.iter().map(|it| it.name.clone()));
        }
        names.sort_unstable();
        names.dedup();

        let old_others_entry = old_others.as_ref().map(|it| it.entry);
        let others = match only {
            Some(_) => old_others,
            None => is_crowded.then(|| {
                let entry = self.watch(path, &place.stat, &names, WATCHED_IF_IGNORED);
                Node { name: OTHERS.into(), ..place.node(entry, 0) }
            }),
        };
        let mut is_same = others.as_ref().map(|it| it.entry) == old_others_entry;
        let (mut old, mut children) = (old.into_iter().peekable(), Vec::with_capacity(names.len()));
        self.ignores.enter(path, may_have_rules);
        if may_have_git {
            self.tracked.enter(path);
        }
        for name in names {
            while let Some(passed) = old.next_if(|old| old.name < name) {
                is_same &= only.is_some();
                children.extend(only.is_some().then_some(passed));
            }
            let (before, name) = (old.next_if(|old| old.name == name), OsStr::from_bytes(&name));
            let below =
                only.as_ref().map(|paths| paths.iter().filter_map(|it| it.strip_prefix(name).ok()));
            let below = below.map(Vec::from_iter).filter(|paths| !paths.contains(&Path::new("")));
            let entry_before = before.as_ref().map(|old| old.entry);
            let before = before.filter(|old| old.entry != Entry::ABSENT);
            path.push(name);
            let node = self.entry(listing.fd()?, name, path, before, below, place.is_ignored);
            path.pop();
            let absent = || Node { name: name.as_bytes().into(), ..place.node(Entry::ABSENT, 0) };
            let node = node?.or_else(|| is_crowded.then(absent));
            is_same &= node.as_ref().map(|node| node.entry) == entry_before;
            children.extend(node);
        }
        self.ignores.leave();
        if may_have_git {
            self.tracked.leave();
        }
        is_same &= only.is_some() || old.peek().is_none();
        children.extend(old.filter(|_| only.is_some()));
        if let Some(others) = others {
            children.insert(children.partition_point(|it| it.name < others.name), others);
        }

        let id = match old_id.filter(|_| is_same) {
            Some(id) => id,
            None => self
                .objects
                .put(Kind::Tree, tree::encode(children.iter().map(|it| (&*it.name, it.entry))))?,
        };
        Ok(Node { children, ..place.node(Entry::new(place.stat.st_mode, id), 0) })
    }

    /// The names to look at in a folder, and whether it is crowded: ignored, and with too many other
    /// entries to list.
    fn list(
        &self,
        listing: &mut Dir,
        place: &Place,
        path: &Path,
        old: &[Node],
    ) -> io::Result<(Vec<Vec<u8>>, bool)> {
        let listed = listing.map(|it| Ok(Vec::from(it?.file_name().to_bytes())));
        if !place.is_ignored || self.scope.holds_ignored {
            return Ok((listed.collect::<io::Result<_>>()?, false));
        }
        let held = old.iter().filter(|it| !it.entry.is_ignored()).map(|it| it.name.clone());
        let mut wanted: BTreeSet<_> =
            held.chain(self.tracked.names_in(path)).chain(self.scope.written_in(path)).collect();
        let (mut names, mut others) = (Vec::new(), 0);
        for name in listed {
            let name = name?;
            others += usize::from(!wanted.contains(&name));
            if others > MOST_LISTED {
                // What has a placeholder of its own keeps it, or it would seem to be gone.
                wanted.extend(old.iter().map(|it| it.name.clone()));
                return Ok((Vec::from_iter(wanted), true));
            }
            names.push(name);
        }
        Ok((names, false))
    }

    /// The placeholder for an ignored path. A folder is watched in full or not at all, so that its
    /// stamp does not depend on how much the folders before it have spent.
    fn watch(&mut self, path: &Path, stat: &Stat, except: &[Vec<u8>], most: usize) -> Entry {
        let is_file = !FileType::from_raw_mode(stat.st_mode).is_dir();
        let mut left = most;
        let contents = (is_file || self.ignored_left_to_watch > 0)
            .then(|| deep_stamp(self.jail, path, stat, except, &mut left).value);
        self.ignored_left_to_watch = self.ignored_left_to_watch.saturating_sub(most - left);
        Entry::ignored(stamp(stat), contents)
    }

    /// `None` if there is nothing there, or only a FIFO, socket or device.
    fn entry(
        &mut self,
        parent: BorrowedFd,
        name: &OsStr,
        path: &mut PathBuf,
        old: Option<Node>,
        only: Option<Vec<&Path>>,
        in_ignored: bool,
    ) -> io::Result<Option<Node>> {
        if let Some(outcome) = self.scope.outcomes.get(path) {
            let (name, children) = (name.as_bytes().into(), Vec::new());
            let is_ignored = in_ignored || self.ignores.hides(path, false);
            return Ok(outcome.map(|entry| Node { name, entry, stamp: 0, is_ignored, children }));
        }
        let Ok(stat) = rustix::fs::statat(parent, name, AtFlags::SYMLINK_NOFOLLOW) else {
            return self.missing(parent, path, old);
        };
        let kind = FileType::from_raw_mode(stat.st_mode);
        if !kind.is_dir() && !kind.is_file() && !kind.is_symlink() {
            return self.missing(parent, path, old);
        }
        let is_ignored = in_ignored || self.ignores.hides(path, kind.is_dir());
        let place = Place { parent, name, stat, is_ignored };
        let is_written = self.scope.writes(path, kind.is_dir());

        if is_ignored {
            // The copy of the log changes with every entry, also with that of a checkpoint.
            if path.starts_with(mirror::FOLDER) {
                return Ok(Some(place.node(Entry::IGNORED, 0)));
            }
            let was_held = old.as_ref().is_some_and(|it| it.is_ignored && !it.entry.is_ignored())
                && !self.scope.released.contains(path);
            if !(was_held || is_written || self.scope.holds_ignored || self.tracked.has(path)) {
                let most = if in_ignored { WATCHED_IF_NESTED } else { WATCHED_IF_IGNORED };
                return Ok(Some(place.node(self.watch(path, &stat, &[], most), 0)));
            }
        }
        let was_folder = old.as_ref().is_some_and(|old| old.entry.is_folder());
        let is_known_folder = was_folder || self.scope.writes(path, false);
        if let Some(cutoffs) = &mut self.scope.cutoffs
            && cutoffs.excludes(path, &stat, is_known_folder)
        {
            cutoffs.dispute(path);
            return Ok(old);
        }
        let placeholder = old.as_ref().map(|old| old.entry).filter(|it| it.is_placeholder());
        let is_new = old.is_none() || placeholder.is_some();
        if is_new && !is_written && !self.budget.admit(path, kind.is_dir(), &self.tracked) {
            return Ok(Some(self.leave_out(&place, path)));
        }

        let node = if kind.is_dir() {
            let access = Access::READ_OK | Access::EXEC_OK;
            let opens = rustix::fs::accessat(parent, name, access, AtFlags::empty());
            if opens.is_err() || path.iter().count() > DEEPEST {
                return Ok(Some(self.leave_out(&place, path)));
            }
            // All that a placeholder stood for must be looked at, or the rest would seem to be gone.
            match self.folder(&place, path, old, only.filter(|_| placeholder.is_none())) {
                // It went while it was being looked at.
                Err(error)
                    if matches!(
                        error.kind(),
                        io::ErrorKind::NotFound | io::ErrorKind::NotADirectory
                    ) =>
                {
                    return Ok(None);
                }
                node => node?,
            }
        } else {
            self.file(&place, path, old, is_written)?
        };
        if let Some(placeholder) = placeholder
            && !node.entry.is_placeholder()
            && self.still_stands(placeholder, path, &stat)
        {
            self.revealed.push((placeholder.id, node.entry));
        }
        Ok(Some(node))
    }

    /// Only its folder's time shows when a path went. If that is past the cutoff, it stays on record.
    fn missing(
        &mut self,
        parent: BorrowedFd,
        path: &Path,
        old: Option<Node>,
    ) -> io::Result<Option<Node>> {
        if let Some(cutoffs) = &mut self.scope.cutoffs
            && old.as_ref().is_some_and(|old| !old.entry.is_ignored())
            && cutoffs.is_past(path, &rustix::fs::fstat(parent)?)
        {
            cutoffs.dispute(path);
            return Ok(old);
        }
        Ok(None)
    }

    /// For a link too.
    fn file(
        &mut self,
        place: &Place,
        path: &Path,
        old: Option<Node>,
        is_written: bool,
    ) -> io::Result<Node> {
        let (stat, stamp) = (&place.stat, stamp(&place.stat));
        let old_entry = old.as_ref().map(|old| old.entry);
        if let Some(old) = old.filter(|old| old.stamp == stamp) {
            return Ok(Node { is_ignored: place.is_ignored, ..old });
        }
        if self.jail.abandoned.is_cancelled() {
            return Err(io::ErrorKind::Interrupted.into());
        }
        let (size, left_out) = (stat.st_size.unsigned_abs(), Entry::left_out(stamp));
        let has_priority = || is_written || self.tracked.has(path);
        let fits = self.budget.fits(&self.objects, path, size, has_priority);
        // Content that is stored already needs no room, so each version is read once to find out.
        let most = self.jail.settings.limits.checkpoint_file_bytes;
        let bytes = (fits || old_entry != Some(left_out))
            .then(|| content(place.parent, place.name, stat, most))
            .flatten()
            .filter(|bytes| fits || self.objects.has(Id::of(Kind::Blob, bytes)));
        let Some(bytes) = bytes else { return Ok(place.node(left_out, 0)) };

        let id = self.objects.put(Kind::Blob, bytes)?;
        self.budget.charge(path, id, size);
        if !is_written && old_entry.is_none_or(|old| old.id != id) {
            self.unsynced.push(path.into());
        }
        let changed =
            Duration::new(stat.st_ctime.try_into().unwrap_or(0), stat.st_ctime_nsec as u32);
        let is_settled = changed + RACY[usize::from(changed.subsec_nanos() == 0)] < self.started;
        Ok(place.node(Entry::new(stat.st_mode, id), if is_settled { stamp } else { 0 }))
    }

    fn leave_out(&mut self, place: &Place, path: &Path) -> Node {
        let stamp = deep_stamp(self.jail, path, &place.stat, &[], &mut self.left_to_watch);
        // What cannot all be watched counts as changed each time, so that no change goes unreported.
        let unknown = if stamp.is_complete { 0 } else { self.started.as_nanos() as u64 };
        place.node(Entry::left_out(stamp.value ^ unknown), 0)
    }

    /// Whether a path is sure to be as it was when it got this placeholder.
    fn still_stands(&mut self, placeholder: Entry, path: &Path, stat: &Stat) -> bool {
        let mut if_ignored = WATCHED_IF_IGNORED;
        let most = if placeholder.is_ignored() { &mut if_ignored } else { &mut self.left_to_watch };
        let deep = deep_stamp(self.jail, path, stat, &[], most);
        let now = [Entry::ignored(stamp(stat), Some(deep.value)), Entry::left_out(deep.value)];
        deep.is_complete && now.contains(&placeholder)
    }
}

/// A file's bytes or a link's target, unless it is unreadable or longer than `most`.
pub(super) fn content(parent: BorrowedFd, name: &OsStr, stat: &Stat, most: u64) -> Option<Vec<u8>> {
    if FileType::from_raw_mode(stat.st_mode).is_symlink() {
        return Some(rustix::fs::readlinkat(parent, name, Vec::new()).ok()?.into_bytes());
    }
    let size = u64::try_from(stat.st_size).ok().filter(|size| *size <= most)?;
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let file = File::from(rustix::fs::openat(parent, name, flags, Mode::empty()).ok()?);
    let mut bytes = Vec::with_capacity(size as usize + 1);
    file.take(most + 1).read_to_end(&mut bytes).ok().filter(|read| *read as u64 <= most)?;
    Some(bytes)
}
