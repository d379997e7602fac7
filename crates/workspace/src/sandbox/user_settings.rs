//! The user's settings that programs need, such as a company's registry, without the credentials that the
//! same files often hold. Programs get filtered copies in place of the files.

mod filters;

use std::fs::{self, File, OpenOptions};
use std::io::{self, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use rustix::fs::OFlags;

use super::mounts::Symlink;
use super::proxy_settings;
use super::symlinks::Resolver;
use crate::api::Sandbox;
use crate::os::{Rules, linux};

const MAX_FILE_BYTES: u64 = 1 << 20;

type Filter = fn(&str) -> String;

/// Each file's path in the user's home, its filter, and the variable that can lead a program to its copy.
const FILES: &[(&str, Filter, Option<&str>)] = &[
    (".npmrc", filters::registry_lines, Some("NPM_CONFIG_USERCONFIG")),
    (".yarnrc", filters::registry_lines, None),
    (".yarnrc.yml", filters::registry_yaml, None),
    (".config/pip/pip.conf", filters::plain, Some("PIP_CONFIG_FILE")),
    (".pip/pip.conf", filters::plain, None),
    (".config/uv/uv.toml", filters::plain, None),
    (".m2/settings.xml", filters::maven_settings, None),
    (".ssh/config", filters::ssh_config, None),
    (".ssh/known_hosts", str::to_owned, None),
];

/// The files that the system's `ssh_config` usually includes.
const SSH_INCLUDES: [&str; 2] =
    ["/etc/ssh/ssh_config.d", "/etc/crypto-policies/back-ends/openssh.config"];

const SYSTEM_SSH_CONFIG: &str = "/etc/ssh/ssh_config";

#[derive(Default)]
pub(super) struct Copies {
    folder: PathBuf,
    /// Each copy, with the path of its original.
    pub files: Vec<(PathBuf, PathBuf)>,
    /// For a program without namespaces. Npm and pip silently ignore a file that they cannot read.
    pub variables: Vec<(&'static str, PathBuf)>,
    /// The symlinks that lead to the originals.
    pub symlinks: Vec<Symlink>,
}

impl Copies {
    /// Saves `content`, to be shown at the absolute path `at`. Returns the path of the copy.
    pub fn add(&mut self, at: impl Into<PathBuf>, content: &str) -> io::Result<PathBuf> {
        let at = at.into();
        let copy = save(&self.folder, &at, content)?;
        self.files.push((copy.clone(), at));
        Ok(copy)
    }
}

/// Brings the copies in `folder` up to date, except for files that `rules` grant anyway.
pub(super) fn copy(
    home: &Path,
    folder: &Path,
    sandbox: &Sandbox,
    rules: &Rules,
) -> io::Result<Copies> {
    // A program must not be able to choose which file is copied, by planting a symlink.
    let mut resolver = Resolver { writable: &sandbox.write, ..Resolver::new(&sandbox.workspaces) };
    let mut copies = Copies { folder: folder.into(), ..Copies::default() };
    for (name, filter, variable) in FILES {
        let original = resolver.resolve(&home.join(name)).filter(|it| is_named_like(it, name));
        let Some(original) = original.filter(|it| !rules.grants(it)) else { continue };
        let Some(text) = read(&original) else { continue };
        let text = match (*name, filter(&text)) {
            // An ssh that is not the system's has no other settings to read.
            (".ssh/config", text) if rules.has_own_network => proxy_settings::ssh_config(&text),
            (".m2/settings.xml", text) if rules.has_own_network => filters::no_maven_proxies(&text),
            (_, text) => text,
        };
        let copy = copies.add(original, &text)?;
        copies.variables.extend(variable.map(|variable| (variable, copy)));
    }
    if rules.has_own_network {
        copies.add(proxy_settings::SSH_TUNNEL_PATH, proxy_settings::SSH_TUNNEL)?;
        if let Some(original) = resolver.resolve(SYSTEM_SSH_CONFIG.as_ref())
            && let Some(text) = read(&original)
        {
            copies.add(original, &proxy_settings::ssh_config(&text))?;
        }
    }
    // In a user namespace root's files seem to be nobody's, and ssh refuses to include such a file.
    if !rustix::process::geteuid().is_root() {
        let included = SSH_INCLUDES.iter().flat_map(|path| match fs::read_dir(path) {
            Ok(entries) => entries.flatten().map(|entry| entry.path()).collect(),
            Err(_) => vec![path.into()],
        });
        for original in included.filter_map(|path| resolver.resolve(&path)) {
            let Some(text) = read(&original) else { continue };
            copies.add(original, &text)?;
        }
    }
    Ok(Copies { symlinks: resolver.followed, ..copies })
}

/// A dotfile manager links `.npmrc` to a file such as `dot_npmrc`. A link to any other name may have been
/// planted under an earlier grant, or an outside agent's.
fn is_named_like(original: &Path, name: &str) -> bool {
    let name = name.rsplit('/').next().unwrap_or(name).trim_start_matches('.');
    original.file_name().is_some_and(|found| found.to_string_lossy().ends_with(name))
}

fn read(path: &Path) -> Option<String> {
    let file = File::from(linux::open_without_links(path, OFlags::RDONLY | OFlags::NONBLOCK).ok()?);
    let mut bytes = Vec::new();
    file.metadata().ok().filter(fs::Metadata::is_file)?;
    file.take(MAX_FILE_BYTES).read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

/// Writes in place, so that programs that are running see the change too.
fn save(folder: &Path, original: &Path, content: &str) -> io::Result<PathBuf> {
    let path = folder.join(original.strip_prefix("/").unwrap_or(original));
    if fs::read(&path).is_ok_and(|saved| saved == content.as_bytes()) {
        return Ok(path);
    }
    fs::create_dir_all(path.parent().unwrap_or(folder))?;
    let mut options = OpenOptions::new();
    // ssh refuses a config file that others can write.
    options.write(true).create(true).truncate(true).mode(0o600);
    options.open(&path)?.write_all(content.as_bytes()).map(|()| path)
}
