//! Checking where a new session's workspace is to be. These functions block on the file system.

use std::io;
use std::path::{Path, PathBuf};

use wharfd_protocol::{Code, Result};
use wharfd_store::Place;
use wharfd_workspace::find_repository;

use crate::call::Call;

pub(super) fn choose(
    call: &Call,
    cwd: Option<PathBuf>,
    scratch: bool,
    template: Option<String>,
) -> Result<Place> {
    match (cwd, scratch, template) {
        (Some(cwd), false, None) => Ok(Place::Folder { path: check_folder(call, &cwd)? }),
        (None, true, None) => Ok(Place::Scratch),
        (None, false, Some(template)) => Ok(Place::Pod { template }),
        _ => Err(Code::InvalidArgument.because(
            "Pass exactly one of cwd (a folder's absolute path), scratch: true and template.",
        )),
    }
}

/// The work tree and git folder of a repository that reaches beyond the workspace. Through it, a session
/// may reach only folders that it could have been opened on.
pub(super) fn repository(call: &Call, place: &Place) -> Option<(PathBuf, PathBuf)> {
    let Place::Folder { path } = place else { return None };
    let roots = call.policy().roots(&call.principal);
    let is_allowed = |folder: &Path| roots.contain(folder) && !overlaps_home(call, folder);
    find_repository(path).filter(|(tree, git)| is_allowed(tree) && is_allowed(git))
}

/// Returns the folder's canonical path.
fn check_folder(call: &Call, cwd: &Path) -> Result<PathBuf> {
    let refuse = |code: Code, why: &str| Err(code.because(format!("cwd {cwd:?} {why}.")));
    if !cwd.is_absolute() {
        let why = "is not an absolute path. Name a folder on the host in full, or use scratch";
        return refuse(Code::InvalidArgument, why);
    }
    let (roots, found) = (call.policy().roots(&call.principal), cwd.canonicalize());
    // The roots come first, so that an error reveals nothing about what exists outside them.
    let nearest = cwd.ancestors().find_map(|path| path.canonicalize().ok()).unwrap_or_default();
    if !roots.contain(&nearest) {
        return refuse(Code::Forbidden, &format!("is outside {}", roots.describe()));
    }
    let config_file = call.config().file.as_ref().and_then(|file| file.canonicalize().ok());
    match found {
        Err(error) if error.kind() == io::ErrorKind::NotFound => refuse(
            Code::NotFound,
            "does not exist on the host. Make it first, or pass scratch: true",
        ),
        Err(error) => refuse(Code::InvalidArgument, &format!("cannot be opened: {error}")),
        Ok(path) if !path.is_dir() => refuse(Code::InvalidArgument, "is not a folder"),
        Ok(path) if path.to_str().is_none() => {
            refuse(Code::InvalidArgument, "leads to a path that is not UTF-8")
        }
        Ok(path) if overlaps_home(call, &path) => {
            let home = call.sessions().locations.home().path();
            let why = format!(
                "holds, or lies in, Wharf's own folder {home:?}. Choose a project's folder"
            );
            refuse(Code::Forbidden, &why)
        }
        Ok(path) if config_file.is_some_and(|file| file.starts_with(&path)) => {
            refuse(Code::Forbidden, "holds the host's config file. Move that elsewhere")
        }
        Ok(path) => Ok(path),
    }
}

fn overlaps_home(call: &Call, folder: &Path) -> bool {
    let home = call.sessions().locations.home().path();
    home.starts_with(folder) || folder.starts_with(home)
}
