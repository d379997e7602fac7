//! Builds a program's sandbox rules from what is installed, the config's grants and the session.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use super::caches::Caches;
use super::installed;
use crate::api::Sandbox;
use crate::os::{Grant, Rules};
use crate::settings::Settings;

/// System folders that programs may read, but where people also keep projects.
const PROJECT_PLACES: [&str; 3] = ["/opt", "/usr/src", "/usr/local/src"];

const DEVICES: &[&str] =
    &["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"];

/// These are denied even if a folder above them is allowed. Relative paths are in the user's home.
const CREDENTIALS: &[&str] = &[
    ".ssh",
    ".gnupg",
    ".aws",
    ".azure",
    ".kube",
    ".docker",
    ".netrc",
    ".npmrc",
    ".pypirc",
    ".git-credentials",
    ".config/git/credentials",
    ".config/gh",
    ".config/gcloud",
    ".cargo/credentials.toml",
    ".cargo/credentials",
    ".local/share/keyrings",
    "/etc/shadow",
    "/etc/shadow-",
    "/etc/gshadow",
    "/etc/gshadow-",
    "/etc/ssl/private",
    "/etc/pki/tls/private",
    "/etc/letsencrypt",
    "/etc/kubernetes",
    "/etc/ssh/ssh_host_rsa_key",
    "/etc/ssh/ssh_host_ecdsa_key",
    "/etc/ssh/ssh_host_ed25519_key",
];

pub(crate) struct Policy {
    pub rules: Rules,
    /// Variables that point programs at the places where they may write.
    pub env: Vec<(&'static str, PathBuf)>,
}

impl Policy {
    /// Also creates the temporary and cache folders. `search_path` is the program's `PATH`.
    pub fn new(settings: &Settings, sandbox: &Sandbox, search_path: &str) -> io::Result<Self> {
        let home =
            std::env::home_dir().and_then(canonical).unwrap_or_else(|| "/nonexistent".into());
        let mut paths = allowed_paths(settings, sandbox, search_path, &home);
        let caches = Caches::new(settings, sandbox);
        caches.create(&home)?;
        paths.extend(caches.folders().map(|folder| (folder, Grant::Write)));
        Ok(Self { rules: Rules { paths, network: sandbox.network }, env: caches.env() })
    }
}

/// Every path that a program may access, except for its temporary and cache folders.
fn allowed_paths(
    settings: &Settings,
    sandbox: &Sandbox,
    search_path: &str,
    home: &Path,
) -> Vec<(PathBuf, Grant)> {
    let private: Vec<_> = sandbox.private.iter().filter_map(canonical).collect();
    // Each exclusion costs extra rules, so skip the credentials that this user cannot read anyway.
    let credentials = CREDENTIALS.iter().filter_map(|path| canonical(home.join(path)));
    let secrets: Vec<_> = credentials.filter(is_readable).chain(private.clone()).collect();
    let others = sandbox.workspaces.iter().filter(|it| is_other_project(it, &settings.root));
    let denied: Vec<_> = secrets.iter().chain(others).cloned().collect();

    let mut paths = vec![("/etc".into(), Grant::List)];
    for path in installed::paths(home, search_path, &sandbox.workspaces) {
        grant_except(path, Grant::Read, &denied, &mut paths);
    }

    let change = if sandbox.read_only { Grant::Read } else { Grant::Write };
    for (granted, grant) in [(&sandbox.read, Grant::Read), (&sandbox.write, change)] {
        for path in granted {
            grant_except(path.clone(), grant, &private, &mut paths);
        }
    }
    if let Some((tree, git)) = settings.repository.clone() {
        // A clone is inside the host's private folder, which must not exclude the clone itself.
        let secrets: Vec<_> = secrets.into_iter().filter(|it| !tree.starts_with(it)).collect();
        grant_except(tree, Grant::Read, &secrets, &mut paths);
        grant_except(git, change, &secrets, &mut paths);
    }
    paths.push((settings.root.clone(), change));
    let readable = settings.readable.iter().chain([&settings.borrowed]);
    paths.extend(readable.map(|path| (path.clone(), Grant::Read)));
    paths.extend(DEVICES.iter().map(|device| (device.into(), Grant::Write)));
    paths
}

/// Whether `workspace` is another session's project, in a place that programs could otherwise read.
fn is_other_project(workspace: &Path, own_root: &Path) -> bool {
    let is_below = |place: &&str| workspace.starts_with(place) && workspace != Path::new(place);
    PROJECT_PLACES.iter().any(is_below) && !own_root.starts_with(workspace)
}

/// Most of these paths do not exist, so check that first: it takes only one system call.
fn canonical(path: impl AsRef<Path>) -> Option<PathBuf> {
    path.as_ref().exists().then(|| path.as_ref().canonicalize().ok())?
}

fn is_readable(path: &PathBuf) -> bool {
    rustix::fs::access(path, rustix::fs::Access::READ_OK).is_ok()
}

/// Grants `path` except for the `denied` paths in it. Landlock has only allow rules, so a folder
/// that contains a denied path is granted one entry at a time.
fn grant_except(
    path: PathBuf,
    grant: Grant,
    denied: &[PathBuf],
    paths: &mut Vec<(PathBuf, Grant)>,
) {
    if denied.iter().any(|denied| path.starts_with(denied)) || path.to_str().is_none() {
        return;
    }
    let within: Vec<_> =
        denied.iter().filter(|denied| denied.starts_with(&path)).cloned().collect();
    if within.is_empty() {
        return paths.push((path, grant));
    }
    for entry in fs::read_dir(path).into_iter().flatten().flatten() {
        if entry.file_type().is_ok_and(|kind| !kind.is_symlink()) {
            grant_except(entry.path(), grant, &within, paths);
        }
    }
}

#[cfg(test)]
mod tests;
