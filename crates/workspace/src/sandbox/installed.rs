//! Finds the installed software that sandboxed programs may read: the system, the user's toolchains
//! and git's settings.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::symlinks::Resolver;
use crate::git::config::{Setting, settings};

pub(super) const RESOLVER: &str = "/run/systemd/resolve";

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
    // This is often a symlink into /run.
    "/etc/resolv.conf",
    RESOLVER,
];

/// Relative to the user's home.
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

/// Variables that relocate a toolchain, each with the part of that folder that has no credentials.
const MOVED_TOOLCHAINS: &[(&str, &str)] = &[
    ("RUSTUP_HOME", ""),
    ("CARGO_HOME", "bin"),
    ("CARGO_HOME", "config.toml"),
    ("JAVA_HOME", ""),
    ("SSL_CERT_FILE", ""),
    ("SSL_CERT_DIR", ""),
    ("NODE_EXTRA_CA_CERTS", ""),
];

/// The siblings of a `bin` folder on the `PATH` that its programs need.
const BESIDE_BIN: &[&str] =
    &["lib", "lib64", "libexec", "include", "share", "ssl", "pkg", "src", "pyvenv.cfg"];

/// Returns the readable paths. None is inside another, and none contains the whole of `home`.
pub(super) fn paths(home: &Path, search_path: &str, resolver: &mut Resolver) -> Vec<PathBuf> {
    let fixed = SYSTEM.iter().chain(TOOLCHAINS).map(|path| home.join(path));
    let moved = MOVED_TOOLCHAINS
        .iter()
        .filter_map(|(name, part)| Some(Path::new(&std::env::var_os(name)?).join(part)));
    let named = fixed.chain(moved).chain(git_settings(home, resolver));
    let mut paths: Vec<_> = named.filter_map(|path| resolver.resolve(&path)).collect();
    // Symlinks in these are not resolved, because they may be in a workspace, where a command can
    // create one.
    paths.extend(programs(search_path, home, resolver.workspaces));
    // A folder on the `PATH` may still lead through symlinks to a toolchain that is granted.
    std::env::split_paths(search_path)
        .filter(|it| it.is_absolute())
        .for_each(|it| _ = resolver.resolve(&it));
    // This must come before the deduplication. Otherwise a folder that contains the home would
    // replace the toolchains in it, and then be removed.
    paths.retain(|path| !home.starts_with(path));
    paths.sort();
    paths.dedup_by(|inner, outer| inner.starts_with(outer));
    paths
}

fn programs(search_path: &str, home: &Path, workspaces: &BTreeSet<PathBuf>) -> Vec<PathBuf> {
    let is_plain = |path: &PathBuf| path.is_absolute() && !path.iter().any(|part| part == "..");
    let mut found = Vec::new();
    for folder in std::env::split_paths(search_path).filter(is_plain) {
        // These folders also contain the user's own data and projects, so only their `bin` is
        // granted.
        let holds_user_data = |prefix: &&Path| {
            *prefix == home
                || *prefix == home.join(".local")
                || prefix.join(".git").exists()
                || workspaces.contains(*prefix)
        };
        if let Some(prefix) =
            folder.parent().filter(|it| folder.ends_with("bin") && !holds_user_data(it))
        {
            found.extend(BESIDE_BIN.iter().map(|name| prefix.join(name)));
        }
        found.push(folder);
    }
    found
}

/// The user's git config files and the files and hooks that they name. A git identity is often in an included
/// file. A config file in a workspace is readable, but the files that it names are not, because a
/// command could have written it.
fn git_settings(home: &Path, resolver: &mut Resolver) -> Vec<PathBuf> {
    const MAX_FILES: usize = 32;
    let folder = std::env::var_os("XDG_CONFIG_HOME").map_or(home.join(".config"), PathBuf::from);
    let mut files =
        Vec::from(["config", "ignore", "attributes"].map(|name| folder.join("git").join(name)));
    files.push(home.join(".gitconfig"));
    let (mut at, mut hooks) = (0, Vec::new());
    while let Some(file) = files.get(at).filter(|_| at < MAX_FILES).cloned() {
        let own =
            resolver.resolve(&file).filter(|it| it.is_file() && !resolver.is_in_workspace(it));
        for Setting { key, value, .. } in own.iter().flat_map(|own| settings(own)) {
            if ["path", "excludesfile", "attributesfile", "template"].contains(&&*key) {
                files.push(
                    value
                        .strip_prefix("~/")
                        .map_or(file.with_file_name(&value), |it| home.join(it)),
                );
            } else if key == "hookspath" {
                hooks.push(value.strip_prefix("~/").map_or((&value).into(), |it| home.join(it)));
            }
        }
        at += 1;
    }
    files.retain(|file| file.is_file());
    files.extend(
        hooks.into_iter().filter(|folder: &PathBuf| folder.is_absolute() && folder.is_dir()),
    );
    files
}

#[cfg(test)]
mod tests;
