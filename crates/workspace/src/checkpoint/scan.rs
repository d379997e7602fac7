//! Taking a checkpoint. A cache of each file's size and times spares reading the unchanged ones.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rustix::fs::{AtFlags, Dir, FileType, Mode, OFlags, Stat};
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use super::objects::{Id, Kind, Objects};
use super::tree::{self, Entry};
use super::{Checkpoint, ObjectName, plan};
use crate::error::IoContext;
use crate::ignores::Ignores;
use crate::jail::Jail;
use crate::{Limits, Result};

/// Named for its layout. A release that changes that starts another.
const CACHE: &str = "cache-1";
const DEEPEST: usize = 100;
/// A file that changed this lately could change again and keep its times. The longer margin is for
/// file systems that count whole seconds.
const RACY: [Duration; 2] = [Duration::from_millis(20), Duration::from_secs(2)];

#[derive(Serialize, Deserialize)]
struct Cache {
    root: Node,
    /// What the session's checkpoints hold, before compression.
    bytes: u64,
}

#[derive(Serialize, Deserialize)]
struct Node {
    name: Vec<u8>,
    entry: Entry,
    /// Stands for its size and times when it was read, or is 0 if those cannot be trusted.
    stamp: u64,
    /// Ignored, but held all the same.
    forced: bool,
    /// By name.
    children: Vec<Node>,
}

struct Scan<'a> {
    objects: Objects,
    ignores: Ignores<'a>,
    limits: Limits,
    abandoned: &'a CancellationToken,
    bytes_before: u64,
    files: usize,
    started: Duration,
    forces: bool,
}

pub(crate) fn checkpoint(jail: &Jail, request: Checkpoint) -> Result<ObjectName> {
    take(jail, request).at("the checkpoint")
}

fn take(jail: &Jail, request: Checkpoint) -> io::Result<ObjectName> {
    let objects = Objects::open(&jail.workspace.checkpoints)?;
    let cache_path = objects.folder.join(CACHE);
    let stored = fs::read(&cache_path).unwrap_or_default();
    let (old, bytes_before) =
        postcard::from_bytes(&stored).ok().map(|Cache { root, bytes }| (root, bytes)).unzip();
    let only = match &request {
        _ if old.is_none() => None,
        Checkpoint::Whole | Checkpoint::Everything => None,
        Checkpoint::Plan(name) => Some(plan::paths(&objects, name)?),
        Checkpoint::Paths(paths) => {
            let both = paths.iter().flat_map(|path| [jail.resolve(path), jail.resolve_entry(path)]);
            Some(both.flatten().filter(|path| path.file_name().is_some()).collect::<Vec<_>>())
        }
    };
    let mut scan = Scan {
        objects,
        ignores: Ignores::new(jail),
        limits: jail.workspace.limits,
        abandoned: &jail.abandoned,
        bytes_before: bytes_before.unwrap_or(0),
        files: 0,
        started: SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default(),
        forces: matches!(request, Checkpoint::Everything),
    };
    let only = only.as_ref().map(|paths| paths.iter().map(PathBuf::as_path).collect());
    let root =
        scan.folder(jail.dir.as_fd(), ".".as_ref(), &mut PathBuf::new(), old, only, false)?;
    scan.objects.sync()?;

    let name = root.entry.id.name();
    let cache = Cache { root, bytes: scan.bytes_before + scan.objects.added_bytes };
    let cache = postcard::to_extend(&cache, Vec::with_capacity(stored.len() + 256))
        .map_err(io::Error::other)?;
    if cache != stored {
        let mut fresh = tempfile::NamedTempFile::with_prefix_in("tmp_", &scan.objects.folder)?;
        fresh.write_all(&cache)?;
        fresh.persist(cache_path)?;
    }
    Ok(name)
}

impl Scan<'_> {
    /// `only` narrows it to these paths, relative to the folder. In a `forced` one all is ignored.
    fn folder(
        &mut self,
        parent: BorrowedFd,
        name: &OsStr,
        path: &mut PathBuf,
        old: Option<Node>,
        only: Option<Vec<&Path>>,
        forced: bool,
    ) -> io::Result<Node> {
        let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let mut listing = Dir::new(rustix::fs::openat(parent, name, flags, Mode::empty())?)?;
        let mut names: Vec<Vec<u8>> = match &only {
            Some(paths) => {
                paths.iter().filter_map(|it| Some(it.iter().next()?.as_bytes().into())).collect()
            }
            None => listing
                .by_ref()
                .map(|it| Ok(it?.file_name().to_bytes().into()))
                .collect::<io::Result<_>>()?,
        };
        names.retain(|name| name != b"." && name != b".." && !name.eq_ignore_ascii_case(b".git"));
        names.sort_unstable();
        names.dedup();

        let (old_id, old) =
            old.filter(|old| old.entry.is_folder()).map(|it| (it.entry.id, it.children)).unzip();
        let (mut old, mut children) =
            (old.unwrap_or_default().into_iter().peekable(), Vec::with_capacity(names.len()));
        let mut is_same = true;
        self.ignores.enter(path, only.is_some() || names.iter().any(|name| name == b".gitignore"));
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
            path.push(name);
            let node = self.entry(listing.fd()?, name, path, before, below, forced);
            path.pop();
            let node = node?;
            is_same &= node.as_ref().map(|node| node.entry) == entry_before;
            children.extend(node);
        }
        self.ignores.leave();
        is_same &= only.is_some() || old.peek().is_none();
        children.extend(old.filter(|_| only.is_some()));

        let id = match old_id.filter(|_| is_same) {
            Some(id) => id,
            None => self
                .objects
                .put(Kind::Tree, tree::encode(children.iter().map(|it| (&*it.name, it.entry))))?,
        };
        let entry = Entry::new(listing.stat()?.st_mode, id);
        Ok(Node { name: name.as_bytes().into(), entry, stamp: 0, forced, children })
    }

    /// `None` if there is nothing there, or only a FIFO, socket or device.
    fn entry(
        &mut self,
        parent: BorrowedFd,
        name: &OsStr,
        path: &mut PathBuf,
        old: Option<Node>,
        only: Option<Vec<&Path>>,
        in_forced: bool,
    ) -> io::Result<Option<Node>> {
        let Ok(stat) = rustix::fs::statat(parent, name, AtFlags::SYMLINK_NOFOLLOW) else {
            return Ok(None);
        };
        let kind = FileType::from_raw_mode(stat.st_mode);
        let forced = in_forced || self.ignores.hides(path, kind.is_dir());
        let stamp = stamp(&stat);
        let leaf = |entry, stamp| {
            Some(Node { name: name.as_bytes().into(), entry, stamp, forced, children: Vec::new() })
        };
        let left_out = || leaf(Entry::left_out(Id::of(Kind::Blob, &stamp.to_be_bytes())), 0);
        let was_forced = old.as_ref().is_some_and(|old| old.forced && old.entry != Entry::IGNORED);
        if forced && !self.forces && !was_forced {
            return Ok(leaf(Entry::IGNORED, 0));
        }
        self.files += 1;
        if self.files > self.limits.checkpoint_files {
            return Ok(left_out());
        }
        if kind.is_dir() {
            let opens = rustix::fs::accessat(
                parent,
                name,
                rustix::fs::Access::READ_OK | rustix::fs::Access::EXEC_OK,
                AtFlags::empty(),
            );
            if opens.is_err() || path.iter().count() > DEEPEST {
                return Ok(left_out());
            }
            return match self.folder(parent, name, path, old, only, forced) {
                // It went while it was being looked at.
                Err(error)
                    if matches!(
                        error.kind(),
                        io::ErrorKind::NotFound | io::ErrorKind::NotADirectory
                    ) =>
                {
                    Ok(None)
                }
                node => node.map(Some),
            };
        }
        if !kind.is_file() && !kind.is_symlink() {
            return Ok(None);
        }
        if let Some(old) = old.filter(|old| old.stamp == stamp) {
            return Ok(Some(Node { forced, ..old }));
        }
        if self.abandoned.is_cancelled() {
            return Err(io::ErrorKind::Interrupted.into());
        }
        let room = self
            .limits
            .checkpoint_bytes
            .saturating_sub(self.bytes_before + self.objects.added_bytes);
        let Some(bytes) = content(parent, name, &stat, self.limits.checkpoint_file_bytes.min(room))
        else {
            return Ok(left_out());
        };
        let changed =
            Duration::new(stat.st_ctime.try_into().unwrap_or(0), stat.st_ctime_nsec as u32);
        let is_settled = changed + RACY[usize::from(changed.subsec_nanos() == 0)] < self.started;
        let entry = Entry::new(stat.st_mode, self.objects.put(Kind::Blob, bytes)?);
        Ok(leaf(entry, if is_settled { stamp } else { 0 }))
    }
}

fn stamp(stat: &Stat) -> u64 {
    let mut hasher = DefaultHasher::new();
    (stat.st_ino, stat.st_mode, stat.st_size).hash(&mut hasher);
    (stat.st_mtime, stat.st_mtime_nsec, stat.st_ctime, stat.st_ctime_nsec).hash(&mut hasher);
    hasher.finish() | 1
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
