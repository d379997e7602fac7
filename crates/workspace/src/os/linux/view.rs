//! A view: the mount namespace that gives a program a file system with only what it was granted.
#![allow(unsafe_code)]

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{Receiver, Sender, channel};

use rustix::fs::{AtFlags, CWD, FileType, Mode, OFlags, ResolveFlags};
use rustix::io::Errno;
use rustix::mount::{
    FsMountFlags, FsOpenFlags, MountAttrFlags, MoveMountFlags, OpenTreeFlags, UnmountFlags,
};
use rustix::thread::UnshareFlags;

use super::namespaces::{check, step};
use super::open_without_links;
use crate::os::Mount;

pub(crate) struct View {
    pub namespace: OwnedFd,
    pub root: OwnedFd,
}

/// Builds views on a thread of its own. Landlock forbids mounting, and binds only the thread that
/// enters it and that thread's descendants. So create this before the holder enters Landlock.
pub(crate) struct ViewBuilder {
    requests: Sender<Vec<Mount>>,
    built: Receiver<io::Result<View>>,
}

impl ViewBuilder {
    /// `root` is the empty folder that becomes each view's `/`.
    pub fn new(root: PathBuf) -> io::Result<Self> {
        let ((requests, requested), (replies, built)) = (channel::<Vec<Mount>>(), channel());
        std::thread::Builder::new().spawn(move || {
            for mounts in requested {
                // Building leaves a thread inside the view, so each view gets a new thread.
                let view = std::thread::scope(|scope| scope.spawn(|| build(&root, &mounts)).join());
                let _ = replies.send(view.unwrap_or_else(|_| Err(io::Error::other("a panic"))));
            }
        })?;
        Ok(Self { requests, built })
    }

    pub fn build(&self, mounts: &[Mount]) -> io::Result<View> {
        self.requests.send(mounts.into()).map_err(io::Error::other)?;
        self.built.recv().map_err(io::Error::other)?
    }
}

fn build(root: &Path, mounts: &[Mount]) -> io::Result<View> {
    // SAFETY: the flags do not include `FILES`, so every descriptor stays valid.
    let unshared =
        unsafe { rustix::thread::unshare_unsafe(UnshareFlags::FS | UnshareFlags::NEWNS) };
    step("creating a mount namespace", unshared)?;
    let namespace = File::open("/proc/thread-self/ns/mnt")?.into();
    let folder = open_without_links(root, OFlags::PATH)?;
    let root = step("mounting /", copy_tree(&folder, true))?;
    step("mounting /", attach(&root, &folder))?;
    let mut folders = Vec::new();
    for mount in mounts {
        step(format_args!("mounting {}", mount.at().display()), add(&root, mount, &mut folders))?;
    }
    // These stayed writable until now, so that mount points could be made in them.
    for folder in folders.iter().chain([&root]) {
        step("protecting a folder", set_attributes(folder, libc::MOUNT_ATTR_RDONLY, 0))?;
    }
    // This stacks the old root on top of the new one, from where it is then removed.
    let entered = rustix::process::fchdir(&root)
        .and_then(|()| rustix::process::pivot_root(".", "."))
        .and_then(|()| rustix::mount::unmount(".", UnmountFlags::DETACH));
    step("changing the root", entered)?;
    Ok(View { namespace, root })
}

fn add(root: &OwnedFd, mount: &Mount, folders: &mut Vec<OwnedFd>) -> io::Result<()> {
    match mount {
        Mount::Folder { at } => {
            let folder = empty_folder("0755")?;
            let (parent, name) = make_parent(root, at)?;
            attach(&folder, &make_entry(&parent, name, true)?).map(|()| folders.push(folder))
        }
        Mount::Bind { at, source, writable } => {
            let Ok(source) = open_without_links(source, OFlags::PATH) else { return Ok(()) };
            let is_folder = FileType::from_raw_mode(rustix::fs::fstat(&source)?.st_mode).is_dir();
            let (parent, name) = make_parent(root, at)?;
            attach(&copy_tree(&source, *writable)?, &make_entry(&parent, name, is_folder)?)
        }
        Mount::Mask { at } => mask(root, at),
        Mount::Symlink { at, target } => {
            let (parent, name) = make_parent(root, at)?;
            match rustix::fs::readlinkat(&parent, name, Vec::new()) {
                Ok(found) if found.as_bytes() == target.as_os_str().as_bytes() => return Ok(()),
                Err(Errno::NOENT) => {}
                _ => move_aside(&parent, name)?,
            }
            Ok(rustix::fs::symlinkat(target, &parent, name)?)
        }
    }
}

fn mask(root: &OwnedFd, at: &Path) -> io::Result<()> {
    let (flags, resolve) = (
        OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC,
        ResolveFlags::IN_ROOT | ResolveFlags::NO_SYMLINKS,
    );
    let hidden = match rustix::fs::openat2(root, at, flags, Mode::empty(), resolve) {
        Err(Errno::NOENT) => return Ok(()),
        opened => opened?,
    };
    let cover = if FileType::from_raw_mode(rustix::fs::fstat(&hidden)?.st_mode).is_dir() {
        // Test runners and other tools that walk the tree fail on a folder that they cannot list.
        empty_folder("0555")?
    } else {
        // Not even root can open a device on a mount that forbids devices. And tools that load `.env`
        // if it is a regular file skip this one.
        copy_tree(&open_without_links("/dev/null".as_ref(), OFlags::PATH)?, false)?
    };
    set_attributes(&cover, libc::MOUNT_ATTR_RDONLY | libc::MOUNT_ATTR_NODEV, 0)?;
    attach(&cover, &hidden)
}

/// A detached file system in memory.
fn empty_folder(mode: &str) -> io::Result<OwnedFd> {
    let context = rustix::mount::fsopen("tmpfs", FsOpenFlags::FSOPEN_CLOEXEC)?;
    rustix::mount::fsconfig_set_string(&context, "mode", mode)?;
    rustix::mount::fsconfig_create(&context)?;
    let attributes = MountAttrFlags::MOUNT_ATTR_NOSUID | MountAttrFlags::MOUNT_ATTR_NODEV;
    Ok(rustix::mount::fsmount(&context, FsMountFlags::FSMOUNT_CLOEXEC, attributes)?)
}

/// A detached copy of `source` with the mounts below it. Later mounts of the machine do not appear in
/// it, because they would be writable.
fn copy_tree(source: &OwnedFd, writable: bool) -> io::Result<OwnedFd> {
    let flags = OpenTreeFlags::OPEN_TREE_CLONE
        | OpenTreeFlags::OPEN_TREE_CLOEXEC
        | OpenTreeFlags::AT_EMPTY_PATH
        | OpenTreeFlags::AT_RECURSIVE;
    let tree = rustix::mount::open_tree(source, "", flags)?;
    let read_only = if writable { 0 } else { libc::MOUNT_ATTR_RDONLY };
    set_attributes(&tree, libc::MOUNT_ATTR_NOSUID | read_only, libc::AT_RECURSIVE)?;
    Ok(tree)
}

/// Sets attributes on a mount, and makes it private.
fn set_attributes(mount: &OwnedFd, attr_set: u64, flags: libc::c_int) -> io::Result<()> {
    let propagation = libc::MS_PRIVATE as _;
    let attributes = libc::mount_attr { attr_set, attr_clr: 0, propagation, userns_fd: 0 };
    let (fd, flags, size) =
        (mount.as_raw_fd(), flags | libc::AT_EMPTY_PATH, size_of_val(&attributes));
    // SAFETY: the path is a C string, and `size` is the size of the structure that is passed.
    let returned = unsafe {
        libc::syscall(libc::SYS_mount_setattr, fd, c"".as_ptr(), flags, &raw const attributes, size)
    };
    check(returned).map(drop)
}

fn attach(tree: &OwnedFd, at: &OwnedFd) -> io::Result<()> {
    let flags = MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH | MoveMountFlags::MOVE_MOUNT_T_EMPTY_PATH;
    Ok(rustix::mount::move_mount(tree, "", at, "", flags)?)
}

/// Opens the parent of `path` in the view, and creates it if necessary. Returns it with the last name.
fn make_parent<'a>(root: &OwnedFd, path: &'a Path) -> io::Result<(OwnedFd, &'a OsStr)> {
    let (parent, name) = path.parent().zip(path.file_name()).ok_or(io::ErrorKind::InvalidInput)?;
    let mut names = parent.iter().skip(1);
    Ok((names.try_fold(root.try_clone()?, |folder, name| make_entry(&folder, name, true))?, name))
}

/// Opens a mount point, and creates it if necessary. Programs can write in the session's own folders,
/// so this follows no symlink, and copes with whatever they have left in the way.
fn make_entry(parent: &OwnedFd, name: &OsStr, is_folder: bool) -> io::Result<OwnedFd> {
    let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let open = || rustix::fs::openat(parent, name, flags, Mode::empty());
    if let Ok(found) = open() {
        let kind = FileType::from_raw_mode(rustix::fs::fstat(&found)?.st_mode);
        if !kind.is_symlink() && kind.is_dir() == is_folder {
            return Ok(found);
        }
        move_aside(parent, name)?;
    }
    if is_folder {
        rustix::fs::mkdirat(parent, name, Mode::RWXU)?;
    } else {
        // It has no permissions, so that it does not pass for an empty file once its grant is gone.
        rustix::fs::mknodat(parent, name, FileType::RegularFile, Mode::empty(), 0)?;
    }
    Ok(open()?)
}

/// Frees a name. An entry that has any content is renamed, so that nothing is lost.
fn move_aside(parent: &OwnedFd, name: &OsStr) -> io::Result<()> {
    let stat = rustix::fs::statat(parent, name, AtFlags::SYMLINK_NOFOLLOW)?;
    let removed = match FileType::from_raw_mode(stat.st_mode) {
        FileType::Directory => rustix::fs::unlinkat(parent, name, AtFlags::REMOVEDIR),
        FileType::RegularFile if stat.st_size > 0 => Err(Errno::NOTEMPTY),
        _ => rustix::fs::unlinkat(parent, name, AtFlags::empty()),
    };
    let mut new_name = name.to_owned();
    new_name.push(format!(".moved-{}", stat.st_ino));
    Ok(removed.or_else(|_| rustix::fs::renameat(parent, name, parent, new_name))?)
}

/// A file's device and inode, or `None` if it is missing.
pub(super) type Identity = Option<(u64, u64)>;

pub(super) fn identity(path: &Path) -> Identity {
    identity_in(CWD, path)
}

impl View {
    /// What a program in this view finds at the absolute `path`.
    pub(super) fn identity(&self, path: &Path) -> Identity {
        identity_in(&self.root, path.strip_prefix("/").ok()?)
    }
}

fn identity_in(folder: impl AsFd, path: &Path) -> Identity {
    let stat = rustix::fs::statat(folder, path, AtFlags::SYMLINK_NOFOLLOW).ok()?;
    Some((stat.st_dev, stat.st_ino))
}
