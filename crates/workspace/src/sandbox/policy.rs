//! Working out a command's rules from the system, the user's toolchains and the session.

use std::fs;
use std::io;
use std::path::{Component, Path, PathBuf};

use super::{Grant, Rules, Sandbox};
use crate::Workspace;

const SYSTEM: &[&str] = &[
    "/usr",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/etc",
    "/opt",
    "/proc",
    "/sys",
    "/nix",
    "/snap",
    "/home/linuxbrew",
    "/var/lib/dpkg",
    "/var/lib/ca-certificates",
    "/var/cache/fontconfig",
    // Often a link into /run.
    "/etc/resolv.conf",
    "/run/systemd/resolve",
];

/// The readable parts of the system where people also keep projects.
const PROJECT_PLACES: [&str; 3] = ["/opt", "/usr/src", "/usr/local/src"];
const MOST_LINKS: u32 = 8;

const DEVICES: &[&str] =
    &["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"];

/// In the user's home.
const TOOLCHAINS: &[&str] = &[
    ".rustup",
    ".cargo/bin",
    ".cargo/env",
    ".cargo/config.toml",
    ".cargo/config",
    ".nvm",
    ".volta",
    ".bun/bin",
    ".deno/bin",
    ".pyenv",
    ".rbenv",
    ".rvm",
    ".asdf",
    ".sdkman",
    ".ghcup",
    ".opam",
    "go/bin",
    ".local/bin",
    ".local/lib",
    ".local/pipx",
    ".local/share/pipx",
    ".local/share/uv/python",
    ".local/share/uv/tools",
    ".local/share/mise",
    ".local/share/fnm",
    ".local/share/pnpm",
    ".config/mise",
    ".tool-versions",
    ".python-version",
    ".terminfo",
    ".inputrc",
    ".vimrc",
    ".vim",
    ".editorconfig",
];

/// Variables that move a toolchain, and its part that holds no credentials.
const MOVED_TOOLCHAINS: &[(&str, &str)] = &[
    ("RUSTUP_HOME", ""),
    ("CARGO_HOME", "bin"),
    ("CARGO_HOME", "config.toml"),
    ("JAVA_HOME", ""),
    ("SSL_CERT_FILE", ""),
    ("SSL_CERT_DIR", ""),
    ("NODE_EXTRA_CA_CERTS", ""),
];

/// What the programs in a `bin` folder on the `PATH` need from beside it.
const BESIDE_BIN: &[&str] =
    &["lib", "lib64", "libexec", "include", "share", "ssl", "pkg", "src", "pyvenv.cfg"];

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
    pub fn new(workspace: &Workspace, sandbox: &Sandbox, search_path: &str) -> io::Result<Self> {
        let home = std::env::home_dir().and_then(real).unwrap_or_else(|| "/nonexistent".into());
        let private: Vec<_> = sandbox.private.iter().filter_map(real).collect();
        // A credential that this user cannot read anyway needs no exception, which costs rules.
        let credentials = CREDENTIALS.iter().filter_map(|path| real(home.join(path)));
        let secrets: Vec<_> = credentials.filter(is_readable).chain(private.clone()).collect();
        let is_neighbour = |folder: &&PathBuf| {
            PROJECT_PLACES
                .iter()
                .any(|place| folder.starts_with(place) && *folder != Path::new(place))
                && !workspace.root.starts_with(folder)
        };
        let closed: Vec<_> =
            secrets.iter().chain(sandbox.workspaces.iter().filter(is_neighbour)).cloned().collect();
        let trusted = |path: PathBuf| trusted(&path, &sandbox.workspaces, MOST_LINKS);

        let mut paths = vec![("/etc".into(), Grant::List)];
        let fixed = SYSTEM.iter().chain(TOOLCHAINS).map(|path| home.join(path));
        let moved = MOVED_TOOLCHAINS
            .iter()
            .filter_map(|(name, part)| Some(Path::new(&std::env::var_os(name)?).join(part)));
        let mut readable: Vec<_> = fixed
            .chain(moved)
            .chain(git_settings(&home, &sandbox.workspaces))
            .filter_map(trusted)
            .collect();
        // Not resolved: these may lie in a workspace, where a command can put a link.
        readable.extend(programs(search_path, &home, &sandbox.workspaces));
        readable.sort();
        readable.dedup_by(|inner, outer| inner.starts_with(outer));
        for path in readable.into_iter().filter(|path| !home.starts_with(path)) {
            open_around(path, Grant::Read, &closed, &mut paths);
        }

        let change = if sandbox.read_only { Grant::Read } else { Grant::Write };
        for (granted, grant) in [(&sandbox.read, Grant::Read), (&sandbox.write, change)] {
            for path in granted {
                open_around(path.clone(), grant, &private, &mut paths);
            }
        }
        if let Some((tree, git)) = workspace.repository.clone() {
            // A clone lies among the host's own files.
            let secrets: Vec<_> = secrets.into_iter().filter(|it| !tree.starts_with(it)).collect();
            open_around(tree, Grant::Read, &secrets, &mut paths);
            open_around(git, change, &secrets, &mut paths);
        }
        paths.push((workspace.root.clone(), change));
        paths.extend(
            workspace
                .readable
                .iter()
                .chain([&workspace.borrowed])
                .map(|path| (path.clone(), Grant::Read)),
        );
        paths.extend(DEVICES.iter().map(|device| (device.into(), Grant::Write)));

        let temporary = workspace.run_folder.join("tmp");
        // What a read-only session put in the shared caches, another could go on to run.
        let caches = if sandbox.read_only {
            workspace.run_folder.join("caches")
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

/// Like `real`, but `None` if it takes a link that lies in a workspace, as a command may have put it there.
fn trusted(path: &Path, workspaces: &[PathBuf], links_left: u32) -> Option<PathBuf> {
    let mut reached = PathBuf::new();
    for part in Some(path).filter(|path| path.exists())?.components() {
        if part == Component::ParentDir {
            reached.pop();
            continue;
        }
        reached.push(part);
        if let Ok(target) = reached.read_link() {
            let links_left =
                links_left.checked_sub(1).filter(|_| !lies_in(&reached, workspaces))?;
            reached = trusted(&reached.with_file_name("").join(target), workspaces, links_left)?;
        }
    }
    Some(reached)
}

fn lies_in(path: &Path, folders: &[PathBuf]) -> bool {
    folders.iter().any(|folder| path.starts_with(folder))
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

fn programs(search_path: &str, home: &Path, workspaces: &[PathBuf]) -> Vec<PathBuf> {
    let is_plain = |path: &PathBuf| path.is_absolute() && !path.iter().any(|part| part == "..");
    let mut found = Vec::new();
    for folder in std::env::split_paths(search_path).filter(is_plain) {
        // Beside these lie the user's own data and projects.
        let is_general = |prefix: &&Path| {
            *prefix == home
                || *prefix == home.join(".local")
                || prefix.join(".git").exists()
                || workspaces.iter().any(|it| it == prefix)
        };
        if let Some(prefix) =
            folder.parent().filter(|it| folder.ends_with("bin") && !is_general(it))
        {
            found.extend(BESIDE_BIN.iter().map(|name| prefix.join(name)));
        }
        found.push(folder);
    }
    found
}

/// The user's git settings, and the files that they name: identities are often included ones.
/// A file in a workspace may be read, but what it names counts for nothing.
fn git_settings(home: &Path, workspaces: &[PathBuf]) -> Vec<PathBuf> {
    const MOST: usize = 32;
    let folder = std::env::var_os("XDG_CONFIG_HOME").map_or(home.join(".config"), PathBuf::from);
    let mut files =
        Vec::from(["config", "ignore", "attributes"].map(|name| folder.join("git").join(name)));
    files.push(home.join(".gitconfig"));
    let mut at = 0;
    while let Some(file) = files.get(at).filter(|_| at < MOST).cloned() {
        let own = trusted(&file, workspaces, MOST_LINKS)
            .filter(|it| it.is_file() && !lies_in(it, workspaces));
        let text = own.and_then(|own| fs::read_to_string(own).ok());
        for (key, value) in
            text.iter().flat_map(|text| text.lines()).filter_map(|line| line.split_once('='))
        {
            if ["path", "excludesfile", "attributesfile", "template"]
                .contains(&&*key.trim().to_lowercase())
            {
                let value = value.trim().trim_matches('"');
                files.push(
                    value.strip_prefix("~/").map_or(file.with_file_name(value), |it| home.join(it)),
                );
            }
        }
        at += 1;
    }
    files.retain(|file| file.is_file());
    files
}
