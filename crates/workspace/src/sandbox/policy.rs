//! Working out a command's rules from what is installed, the config's grants and the session.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use super::installed;
use crate::api::Sandbox;
use crate::os::{Grant, Rules};
use crate::settings::Settings;

/// The readable parts of the system where people also keep projects.
const PROJECT_PLACES: [&str; 3] = ["/opt", "/usr/src", "/usr/local/src"];

const DEVICES: &[&str] =
    &["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"];

/// Closed even where something above them is open. Relative ones are in the user's home.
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

/// Where package managers are sent, below the cache folder. Most follow `XDG_CACHE_HOME`.
const CACHES: &[(&str, &str)] = &[
    ("XDG_CACHE_HOME", "shared"),
    ("CARGO_HOME", "cargo"),
    ("npm_config_cache", "shared/npm"),
    ("pnpm_config_store_dir", "shared/pnpm"),
    ("YARN_GLOBAL_FOLDER", "shared/yarn-berry"),
    ("BUN_INSTALL_CACHE_DIR", "shared/bun"),
    ("GOPATH", "shared/go"),
    ("GRADLE_USER_HOME", "shared/gradle"),
];

pub(crate) struct Policy {
    pub rules: Rules,
    /// Variables that point programs at the places where they may write.
    pub env: Vec<(&'static str, PathBuf)>,
}

impl Policy {
    /// Also makes the private folders. `search_path` is the `PATH` that the command gets.
    pub fn new(settings: &Settings, sandbox: &Sandbox, search_path: &str) -> io::Result<Self> {
        let home = std::env::home_dir().and_then(real).unwrap_or_else(|| "/nonexistent".into());
        let private: Vec<_> = sandbox.private.iter().filter_map(real).collect();
        // A credential that this user cannot read anyway needs no exception, which costs rules.
        let credentials = CREDENTIALS.iter().filter_map(|path| real(home.join(path)));
        let secrets: Vec<_> = credentials.filter(is_readable).chain(private.clone()).collect();
        let is_neighbour = |folder: &&PathBuf| {
            PROJECT_PLACES
                .iter()
                .any(|place| folder.starts_with(place) && *folder != Path::new(place))
                && !settings.root.starts_with(folder)
        };
        let closed: Vec<_> =
            secrets.iter().chain(sandbox.workspaces.iter().filter(is_neighbour)).cloned().collect();

        let mut paths = vec![("/etc".into(), Grant::List)];
        for path in installed::paths(&home, search_path, &sandbox.workspaces) {
            open_around(path, Grant::Read, &closed, &mut paths);
        }

        let change = if sandbox.read_only { Grant::Read } else { Grant::Write };
        for (granted, grant) in [(&sandbox.read, Grant::Read), (&sandbox.write, change)] {
            for path in granted {
                open_around(path.clone(), grant, &private, &mut paths);
            }
        }
        if let Some((tree, git)) = settings.repository.clone() {
            // A clone lies among the host's own files.
            let secrets: Vec<_> = secrets.into_iter().filter(|it| !tree.starts_with(it)).collect();
            open_around(tree, Grant::Read, &secrets, &mut paths);
            open_around(git, change, &secrets, &mut paths);
        }
        paths.push((settings.root.clone(), change));
        paths.extend(
            settings
                .readable
                .iter()
                .chain([&settings.borrowed])
                .map(|path| (path.clone(), Grant::Read)),
        );
        paths.extend(DEVICES.iter().map(|device| (device.into(), Grant::Write)));

        let temporary = settings.run_folder.join("tmp");
        // What a read-only session put in the shared caches, another could go on to run.
        let caches = if sandbox.read_only {
            settings.run_folder.join("caches")
        } else {
            sandbox.caches.clone()
        };
        for folder in [temporary.clone(), caches.join("shared"), caches.join("cargo")] {
            fs::create_dir_all(&folder)?;
            paths.push((folder, Grant::Write));
        }
        // Cargo keeps its settings, such as a mirror, in the folder that it downloads to.
        let cargo_home = std::env::var_os("CARGO_HOME").map_or(home.join(".cargo"), PathBuf::from);
        if let Some(settings) = real(cargo_home.join("config.toml")) {
            let _ = std::os::unix::fs::symlink(settings, caches.join("cargo/config.toml"));
        }
        let env = CACHES.iter().map(|(name, folder)| (*name, caches.join(folder)));
        let env = env.chain([("TMPDIR", temporary)]).collect();
        Ok(Self { rules: Rules { paths, network: sandbox.network }, env })
    }
}

/// Most of the paths asked about are missing, which one call finds out.
fn real(path: impl AsRef<Path>) -> Option<PathBuf> {
    path.as_ref().exists().then(|| path.as_ref().canonicalize().ok())?
}

fn is_readable(path: &PathBuf) -> bool {
    rustix::fs::access(path, rustix::fs::Access::READ_OK).is_ok()
}

/// The kernel only allows, so a folder with something closed in it is granted piece by piece.
fn open_around(path: PathBuf, grant: Grant, closed: &[PathBuf], paths: &mut Vec<(PathBuf, Grant)>) {
    if closed.iter().any(|closed| path.starts_with(closed)) || path.to_str().is_none() {
        return;
    }
    let within: Vec<_> =
        closed.iter().filter(|closed| closed.starts_with(&path)).cloned().collect();
    if within.is_empty() {
        return paths.push((path, grant));
    }
    for entry in fs::read_dir(path).into_iter().flatten().flatten() {
        if entry.file_type().is_ok_and(|kind| !kind.is_symlink()) {
            open_around(entry.path(), grant, &within, paths);
        }
    }
}
