//! What is installed, and so may be read: the system, the user's toolchains and git's settings.

use std::path::{Component, Path, PathBuf};

use crate::git::config::{Setting, settings};

const MOST_LINKS: u32 = 8;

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

/// None lies within another, and none holds the whole of `home`.
pub(super) fn paths(home: &Path, search_path: &str, workspaces: &[PathBuf]) -> Vec<PathBuf> {
    let fixed = SYSTEM.iter().chain(TOOLCHAINS).map(|path| home.join(path));
    let moved = MOVED_TOOLCHAINS
        .iter()
        .filter_map(|(name, part)| Some(Path::new(&std::env::var_os(name)?).join(part)));
    let named = fixed.chain(moved).chain(git_settings(home, workspaces));
    let mut paths: Vec<_> =
        named.filter_map(|path| trusted(&path, workspaces, MOST_LINKS)).collect();
    // Not resolved: these may lie in a workspace, where a command can put a link.
    paths.extend(programs(search_path, home, workspaces));
    // First, or a folder that holds the home would take the toolchains in it along.
    paths.retain(|path| !home.starts_with(path));
    paths.sort();
    paths.dedup_by(|inner, outer| inner.starts_with(outer));
    paths
}

/// Where `path` leads. `None` if it is missing, or takes a link that lies in a workspace, since a
/// command may have put that there.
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
        for Setting { key, value, .. } in own.iter().flat_map(|own| settings(own)) {
            if ["path", "excludesfile", "attributesfile", "template"].contains(&&*key) {
                files.push(
                    value
                        .strip_prefix("~/")
                        .map_or(file.with_file_name(&value), |it| home.join(it)),
                );
            }
        }
        at += 1;
    }
    files.retain(|file| file.is_file());
    files
}
