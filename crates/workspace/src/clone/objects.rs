//! Sharing a source's git objects with its clone, through hard links.

use std::path::{Path, PathBuf};
use std::{fs, io};

use cap_std::fs::Dir;
use rustix::fs::OFlags;
use sha1::{Digest, Sha1};

use super::source::Repository;
use crate::checkpoint::sync_tree;
use crate::os::linux;

/// The folder in `borrowed` for the repository at `path` in the work tree. It has `objects` and `lfs`, as
/// a git folder does, because git-lfs looks for its objects beside those that git borrows.
pub(super) fn loan_folder(borrowed: &Path, path: &Path) -> PathBuf {
    match path.as_os_str().as_encoded_bytes() {
        [] => borrowed.join("top"),
        path => borrowed.join(hex::encode(Sha1::digest(path))),
    }
}

/// Links a repository's objects into a folder that the clone can only read. The links take no space,
/// give the clone no way to change the objects, and survive if the source is pruned or removed.
/// `lent` has the objects that the source itself borrows, if it is a clone too.
pub(super) fn borrow_objects(
    borrowed: &Path,
    repository: &Repository,
    lent: Option<&Path>,
) -> io::Result<()> {
    let (objects, lfs) = ("objects", "lfs/objects");
    let mut folders = vec![(repository.common.join(objects), objects)];
    folders.extend(repository.lfs.clone().map(|folder| (folder, lfs)));
    if let Some(lent) = lent {
        let loan = loan_folder(lent, &repository.path);
        // A clone of an earlier version has its objects directly in the folder.
        let earlier = lent.join("pack").exists().then(|| (lent.to_owned(), objects));
        let own = [objects, lfs].map(|name| (loan.join(name), name));
        folders.extend(own.into_iter().filter(|(folder, _)| folder.exists()).chain(earlier));
    }
    let loan = loan_folder(borrowed, &repository.path);
    for (folder, name) in folders {
        link_objects(
            &linux::open_without_links(&folder, OFlags::DIRECTORY)?.into(),
            &loan.join(name),
        )?;
    }
    sync_tree(&loan)?;
    fs::File::open(borrowed.with_file_name(""))?.sync_all()
}

/// Objects never change, so hard links share them safely. Across file systems they are copied.
fn link_objects(from: &Dir, into: &Path) -> io::Result<()> {
    use io::ErrorKind::{AlreadyExists, NotFound};
    fs::create_dir_all(into)?;
    let to = Dir::open_ambient_dir(into, cap_std::ambient_authority())?;
    for entry in from.entries()? {
        let entry = entry?;
        let (name, kind) = (entry.file_name(), entry.file_type()?);
        // Git is still writing the first kind, and replaces the second.
        let is_object = !["tmp_", "multi-pack-index"]
            .iter()
            .any(|it| name.as_encoded_bytes().starts_with(it.as_bytes()));
        if kind.is_dir() && is_object && name != "info" {
            link_objects(&entry.open_dir()?, &into.join(&name))?;
        } else if kind.is_file()
            && is_object
            && let Err(error) = from.hard_link(&name, &to, &name)
            && !matches!(error.kind(), AlreadyExists | NotFound)
            && !to.exists(&name)
        {
            from.copy(&name, &to, "tmp_copy")?;
            to.rename("tmp_copy", &to, &name)?;
        }
    }
    Ok(())
}
