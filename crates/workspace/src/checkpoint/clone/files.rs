//! Copying the files of a work tree that git does not ignore, on all cores.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use cap_std::fs::Dir;
use parking_lot::Mutex;
use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;

use crate::error::{IoContext, Result};
use crate::fs::jail::{Jail, or_dot};
use crate::fs::walk::Walk;
use crate::threads;

/// How many files a thread takes from the walk at a time.
const BATCH: usize = 64;

pub(super) fn copy_files(source: &Jail, top: &Path) -> Result<()> {
    let walk = Mutex::new(Walk::new(source, None, None, None)?);
    let work = || loop {
        let batch: Vec<_> = walk.lock().by_ref().take(BATCH).collect();
        if batch.is_empty() {
            return Ok(());
        }
        for files in batch.chunk_by(|a, b| a.parent() == b.parent()) {
            let folder = files[0].parent().unwrap_or(Path::new(""));
            let subject = format!("the copy of {}", source.root.join(folder).display());
            copy_from_folder(source, top, folder, files).at(subject)?;
        }
    };
    threads::on_each(work).into_iter().collect()
}

fn copy_from_folder(source: &Jail, top: &Path, folder: &Path, files: &[PathBuf]) -> io::Result<()> {
    let from = source.dir.open_dir(or_dot(folder))?;
    let mode = cap_std::fs::MetadataExt::mode(&from.dir_metadata()?);
    fs::DirBuilder::new().recursive(true).mode(mode | 0o700).create(top.join(folder))?;
    let to = Dir::open_ambient_dir(top, cap_std::ambient_authority())?.open_dir(or_dot(folder))?;
    for name in files.iter().filter_map(|path| path.file_name()) {
        let flags = OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        match rustix::fs::openat(&from, name, flags, Mode::empty()).map(File::from) {
            Ok(mut file) => {
                let metadata = file.metadata()?;
                if metadata.is_file() {
                    let mode = Mode::from_raw_mode(metadata.mode() & 0o777);
                    let flags = flags | OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL;
                    let mut copy = match rustix::fs::openat(&to, name, flags, mode) {
                        // `clone_repository` has copied it, because it is both tracked and ignored.
                        Err(Errno::EXIST) => continue,
                        opened => File::from(opened?),
                    };
                    io::copy(&mut file, &mut copy)?;
                    rustix::fs::fchmod(&copy, mode)?;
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
