//! Copying files into a clone, on all cores. A copy shares its blocks with the original where the file
//! system can do that, and has the same mode and time.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use cap_std::fs::{Dir, DirBuilder, DirBuilderExt};
use parking_lot::Mutex;
use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;

use crate::api::CopyAgentHome;
use crate::error::{IoContext, Result};
use crate::fs::jail::{Jail, or_dot};
use crate::os::linux::open_without_links;
use crate::threads;

/// How many files a thread takes at a time.
const BATCH: usize = 64;

/// Copies files and symlinks to the same paths below `top`. What is already there is kept.
pub(super) fn copy_files(
    source: &Jail,
    files: impl Iterator<Item = PathBuf> + Send,
    top: &Path,
) -> Result<()> {
    let (files, to) = (Mutex::new(files), Jail::at(source.settings, top)?);
    let work = || loop {
        let batch: Vec<_> = files.lock().by_ref().take(BATCH).collect();
        if batch.is_empty() {
            return Ok(());
        }
        for files in batch.chunk_by(|a, b| a.parent() == b.parent()) {
            let folder = files[0].parent().unwrap_or(Path::new(""));
            let subject = format!("the copy of {}", source.root.join(folder).display());
            copy_from_folder(source, &to.dir, folder, files).at(subject)?;
        }
    };
    threads::on_each(work).into_iter().collect()
}

pub(crate) fn copy_agent_home(
    jail: &Jail,
    CopyAgentHome { from, except }: CopyAgentHome,
) -> Result<()> {
    let (source, to) = (Jail::at(jail.settings, &from)?, &jail.settings.agent_home);
    std::fs::create_dir_all(to).at("the agent's folder")?;
    let is_copied =
        |path: &PathBuf| !except.iter().any(|it| path.to_string_lossy().starts_with(it));
    copy_files(&source, all_below(&source, PathBuf::new()).into_iter().filter(is_copied), to)
}

/// Every file and symlink at or below a path, whether git ignores it or not, unless it is hidden.
pub(super) fn all_below(source: &Jail, path: PathBuf) -> Vec<PathBuf> {
    let is_folder = source.dir.symlink_metadata(or_dot(&path)).map(|it| it.is_dir());
    let (mut files, mut pending) = (Vec::new(), Vec::from_iter(is_folder.map(|it| (path, it))));
    while let Some((path, is_folder)) = pending.pop() {
        if source.hides(&path) {
            continue;
        }
        if !is_folder {
            files.push(path);
            continue;
        }
        for entry in source.dir.read_dir(or_dot(&path)).into_iter().flatten().flatten() {
            pending.push((
                path.join(entry.file_name()),
                entry.file_type().is_ok_and(|it| it.is_dir()),
            ));
        }
    }
    files.sort_by(|a, b| a.parent().cmp(&b.parent()));
    files
}

fn copy_from_folder(source: &Jail, top: &Dir, folder: &Path, files: &[PathBuf]) -> io::Result<()> {
    let from =
        Dir::from(open_without_links(&source.root.join(folder), OFlags::DIRECTORY | OFlags::PATH)?);
    let mode = cap_std::fs::MetadataExt::mode(&from.dir_metadata()?);
    top.create_dir_with(or_dot(folder), DirBuilder::new().recursive(true).mode(mode | 0o700))?;
    let to = top.open_dir(or_dot(folder))?;
    for name in files.iter().filter_map(|path| path.file_name()) {
        let flags = OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        match rustix::fs::openat(&from, name, flags, Mode::empty()).map(File::from) {
            Ok(file) => {
                let metadata = file.metadata()?;
                if metadata.is_file() {
                    let mode = Mode::from_raw_mode(metadata.mode() & 0o777);
                    let flags = flags | OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL;
                    let mut copy = match rustix::fs::openat(&to, name, flags, mode) {
                        Err(Errno::EXIST) => continue,
                        opened => File::from(opened?),
                    };
                    // With the length given, the copy needs no call that only finds the end.
                    io::copy(&mut file.take(metadata.len()), &mut copy)?;
                    rustix::fs::fchmod(&copy, mode)?;
                    copy.set_modified(metadata.modified()?)?;
                }
            }
            Err(Errno::LOOP) => drop(to.symlink_contents(from.read_link_contents(name)?, name)),
            // The file has been deleted, is unreadable, or is a socket.
            Err(Errno::NOENT | Errno::ACCESS | Errno::NXIO) => {}
            Err(error) => return Err(error.into()),
        }
    }
    Ok(())
}
