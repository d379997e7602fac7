//! Sharing git objects through hard links: a source's with its clone, and a session's checkpoints
//! with its fork.

use std::path::Path;
use std::{fs, io};

use cap_std::fs::Dir;
use rustix::fs::OFlags;

use crate::api::ShareCheckpoints;
use crate::checkpoint::disk::fsync::sync_tree;
use crate::error::{IoContext, Result};
use crate::fs::jail::Jail;
use crate::os::linux;
use crate::settings::Settings;

/// Links the source's objects into a folder that the clone can only read. The links take no space,
/// give the clone no way to change the objects, and survive if the source is pruned or removed.
/// `lent` has the objects that the source itself borrows, if it is a clone too.
pub(super) fn borrow_objects(
    settings: &Settings,
    top: &Path,
    git: &Path,
    lent: Option<&Path>,
) -> io::Result<()> {
    let open = |path: &Path| linux::open_without_links(path, OFlags::DIRECTORY).map(Dir::from);
    let borrowed = &settings.borrowed;
    link_objects(&open(git)?.open_dir("objects")?, borrowed)?;
    if let Some(lent) = lent.filter(|lent| lent.exists()) {
        link_objects(&open(lent)?, borrowed)?;
    }
    let top = open(top)?;
    top.create_dir_all(".git/objects/info")?;
    // The path is absolute, because otherwise git would fail in a copy of the workspace.
    top.write(".git/objects/info/alternates", format!("{}\n", borrowed.display()))
}

pub(crate) fn share_checkpoints(
    jail: &Jail,
    ShareCheckpoints { from }: ShareCheckpoints,
) -> Result<()> {
    let objects = Dir::open_ambient_dir(from.join("objects"), cap_std::ambient_authority());
    objects
        .and_then(|objects| link_objects(&objects, &jail.settings.checkpoints.join("objects")))
        .at("the checkpoints")
}

/// Objects never change, so hard links share them safely. Across file systems they are copied.
fn link_objects(objects: &Dir, into: &Path) -> io::Result<()> {
    fs::create_dir_all(into)?;
    for folder in objects.entries()? {
        let folder = folder?;
        if !folder.file_type()?.is_dir() || folder.file_name() == "info" {
            continue;
        }
        let (from, to) = (folder.open_dir()?, into.join(folder.file_name()));
        fs::create_dir_all(&to)?;
        let to = Dir::open_ambient_dir(to, cap_std::ambient_authority())?;
        for file in from.entries()? {
            let file = file?;
            let name = file.file_name();
            if !file.file_type()?.is_file() || name.as_encoded_bytes().starts_with(b"tmp_") {
                continue;
            }
            use io::ErrorKind::{AlreadyExists, NotFound};
            match from.hard_link(&name, &to, &name) {
                Err(error) if !matches!(error.kind(), AlreadyExists | NotFound) => {
                    from.copy(&name, &to, &name)?;
                }
                _ => {}
            }
        }
    }
    sync_tree(into)
}
