//! Lets the file tools reach the session's temporary folder, by the path that its programs know it by.
//! `read_file` reaches the user's skills in the same way.

use std::path::{Component, Path, PathBuf};

use wharfd_protocol::WorkspacePath;

use crate::api::{Reply, Request};
use crate::process::namespaces_allowed;
use crate::settings::Settings;

/// A temporary folder, which stands in for the workspace during one request.
pub(super) struct TemporaryFolder {
    pub real: PathBuf,
    /// The path that the caller used for it.
    named: PathBuf,
}

impl TemporaryFolder {
    /// If all of the request's paths are in a temporary folder, makes them relative to that folder.
    pub fn take_from(request: &mut Request, settings: &Settings) -> Option<Self> {
        let readable =
            if let Request::ReadFile(_) = request { &settings.user_skills[..] } else { &[] };
        let mut paths = match request {
            Request::ReadFile(read) => vec![&mut read.path],
            Request::WriteFile(write) => vec![&mut write.path],
            Request::EditFile(edit) => vec![&mut edit.path],
            Request::DeleteFile(delete) => vec![&mut delete.path],
            Request::MoveFile(moved) => vec![&mut moved.from, &mut moved.to],
            Request::ListFiles(list) => vec![list.path.as_mut()?],
            Request::SearchFiles(search) => vec![search.path.as_mut()?],
            _ => return None,
        };
        let first = Path::new(&paths[0].0);
        let folder = match readable.iter().find(|folder| first.starts_with(folder)) {
            Some(folder) => Self { real: folder.clone(), named: folder.clone() },
            None => Self::containing(first, settings)?,
        };
        let inside = |path: &WorkspacePath| {
            Some(Path::new(".").join(Path::new(&path.0).strip_prefix(&folder.named).ok()?))
        };
        let relative: Vec<_> = paths.iter().map(|path| inside(path)).collect::<Option<_>>()?;
        for (path, relative) in paths.iter_mut().zip(relative) {
            path.0 = relative.to_string_lossy().into_owned();
        }
        Some(folder)
    }

    fn containing(path: &Path, settings: &Settings) -> Option<Self> {
        let private = settings.private_folder.as_ref().map(|folder| folder.join("tmp"));
        let mut real = private.iter().cloned().chain([settings.run_folder.join("tmp")]);
        if let Some(real) = real.find(|folder| path.starts_with(folder)) {
            return Some(Self { named: real.clone(), real });
        }
        // A workspace may be in the machine's `/tmp`. The folder that leads to it is not a temporary one.
        let below = path.strip_prefix("/tmp").ok()?.components().next();
        let leads_to_workspace = path.starts_with(&settings.root)
            || below.is_some_and(|name| {
                name == Component::ParentDir
                    || settings.root.starts_with(Path::new("/tmp").join(name))
            });
        let is_granted = settings.granted_paths.iter().any(|granted| path.starts_with(granted));
        let real = private
            .filter(|_| !leads_to_workspace && !is_granted && namespaces_allowed().is_ok())?;
        Some(Self { real, named: "/tmp".into() })
    }

    /// Makes the paths in a reply absolute, because a relative one would name a file in the workspace.
    pub fn restore_paths(&self, reply: &mut Reply) {
        let paths: Vec<&mut String> = match reply {
            Reply::ListFiles(list) => list.files.iter_mut().collect(),
            Reply::SearchFiles(found) => found.matches.iter_mut().map(|it| &mut it.path).collect(),
            Reply::DeleteFile(deleted) => vec![&mut deleted.deleted],
            Reply::MoveFile(moved) => vec![&mut moved.path],
            _ => return,
        };
        for path in paths {
            *path = self.named.join(path.trim_start_matches("./")).to_string_lossy().into_owned();
        }
    }
}
