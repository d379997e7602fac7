//! Builds a program's sandbox rules from what is installed, the config's grants and the session.

use std::collections::BTreeSet;
use std::fs;
use std::io;
use std::ops::Bound;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use wharfd_protocol::SSH_AUTH_SOCK;

use super::caches::Caches;
use super::mounts::Layout;
use super::own_folders::{links_to_grants, own_folders, short_temporary_folder};
use super::symlinks::Resolver;
use super::user_settings::Copies;
use super::{installed, masks, proxy_settings, user_settings};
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
    /// Variables that point programs at the places where they may write, and at the proxy.
    pub env: Vec<(&'static str, String)>,
}

/// What the sandbox must know about one program.
pub(crate) struct Needs<'a> {
    /// The program's name or path.
    pub program: &'a str,
    pub search_path: &'a str,
    /// Paths that only this program gets.
    pub paths: Vec<(PathBuf, Grant)>,
    /// The session's private folder, if the program gets namespaces.
    pub private_folder: Option<&'a Path>,
}

impl Policy {
    /// Also creates the folders that the program may write to.
    pub fn new(settings: &Settings, sandbox: &Sandbox, needs: Needs) -> io::Result<Self> {
        let mut resolver = Resolver::new(&sandbox.workspaces);
        let named_home = std::env::home_dir().unwrap_or_else(|| "/nonexistent".into());
        let home = canonical(&named_home).unwrap_or_else(|| named_home.clone());
        let mut paths = allowed_paths(settings, sandbox, needs.search_path, &home, &mut resolver);
        let own_folder = needs.private_folder.unwrap_or(&settings.run_folder);
        let caches = Caches::new(settings, sandbox, own_folder.join("tmp"));
        caches.create(&home)?;
        paths.extend(caches.folders().map(|folder| (folder, Grant::Write)));
        paths.extend(needs.paths);

        let mut rules = Rules {
            paths,
            network: sandbox.network,
            mounts: None,
            has_own_network: !settings.egress.is_unrestricted(),
            keeps_masks: !settings.hidden.is_empty(),
            keeps_cgroup: !settings.limits.resources.is_unlimited(),
        };
        let mut copies = user_settings::copy(&home, &own_folder.join("settings"), sandbox, &rules)?;
        let masked = masks::masked_paths(settings, &rules)?;
        let mut env = restriction_variables(settings, &rules, &mut copies)?;
        let (mut places, mut temporary) = (caches.env(), caches.temporary);
        if let Some(private) = needs.private_folder {
            let named = [named_home, needs.program.into(), "/var/run".into()];
            named.iter().filter(|it| it.is_absolute()).for_each(|path| _ = resolver.resolve(path));
            let symlinks =
                [resolver.followed, copies.symlinks, links_to_grants(&home, &rules)].concat();
            let own = own_folders(settings, private, &home)?;
            let masks = masks::mounts(&masked, &rules);
            let layout = Layout {
                granted: mounted(&rules),
                own,
                copies: copies.files.clone(),
                symlinks,
                split: resolver.split,
            };
            rules.paths.extend(layout.own.iter().map(|(source, _)| (source.clone(), Grant::Write)));
            let mounts = layout.into_mounts();
            temporary = short_temporary_folder(temporary, &mounts);
            rules.mounts = Some([mounts, masks].concat());
        } else {
            places.extend(copies.variables);
        }
        rules.paths.extend(copies.files.into_iter().map(|(copy, _)| (copy, Grant::Read)));
        places.push(("TMPDIR", temporary));
        env.extend(places.into_iter().map(|(name, it)| (name, it.to_string_lossy().into_owned())));
        Ok(Self { rules, env })
    }
}

/// The variables with which tools work under `egress` and `hide`. It adds the files that they name.
fn restriction_variables(
    settings: &Settings,
    rules: &Rules,
    copies: &mut Copies,
) -> io::Result<Vec<(&'static str, String)>> {
    let (mut env, mut git_config) = (Vec::new(), Vec::new());
    if rules.has_own_network {
        env.extend(proxy_settings::variables(&settings.egress));
        git_config.push(format!("'http.proxy={}'", proxy_settings::url()));
    }
    git_config.extend(masks::ignore_in_git(settings, rules, copies)?);
    // This is how git passes on `-c`. It leaves `GIT_CONFIG_COUNT` free for the session's own use.
    env.extend((!git_config.is_empty()).then(|| ("GIT_CONFIG_PARAMETERS", git_config.join(" "))));
    Ok(env)
}

/// The grants as mounts. A device can be written through a read-only mount, which protects its mode.
fn mounted(rules: &Rules) -> Vec<(PathBuf, Grant)> {
    let is_device = |path: &PathBuf| DEVICES.iter().any(|device| path == *device);
    let paths = rules.paths.iter().cloned();
    paths
        .map(|(path, grant)| if is_device(&path) { (path, Grant::Read) } else { (path, grant) })
        .collect()
}

/// Every path that a program may access, except for its temporary and cache folders.
fn allowed_paths(
    settings: &Settings,
    sandbox: &Sandbox,
    search_path: &str,
    home: &Path,
    resolver: &mut Resolver,
) -> Vec<(PathBuf, Grant)> {
    let private: Vec<_> = sandbox.private.iter().filter_map(canonical).collect();
    // Each exclusion costs extra rules, so skip the credentials that this user cannot read anyway.
    let credentials = CREDENTIALS.iter().filter_map(|path| canonical(home.join(path)));
    let secrets: Vec<_> = credentials.filter(is_readable).chain(private.clone()).collect();
    let others = other_projects(&sandbox.workspaces, &settings.root);
    let mut denied: Vec<_> = secrets.iter().chain(others).cloned().collect();
    if !settings.egress.is_unrestricted() {
        // This folder has a socket through which a program could look up any name.
        denied.push(installed::RESOLVER.into());
    }

    let mut paths = vec![("/etc".into(), Grant::List)];
    for path in installed::paths(home, search_path, resolver) {
        grant_except(path, Grant::Read, &denied, &mut paths, resolver);
    }

    let change = if sandbox.read_only { Grant::Read } else { Grant::Write };
    for (granted, grant) in [(&sandbox.read, Grant::Read), (&sandbox.write, change)] {
        for path in granted {
            grant_except(path.clone(), grant, &private, &mut paths, resolver);
        }
    }
    // The variable is of no use without its socket, whose path differs for each login.
    if settings.granted_env.iter().any(|name| name == SSH_AUTH_SOCK)
        && let Some(socket) =
            std::env::var_os(SSH_AUTH_SOCK).and_then(|it| resolver.resolve(it.as_ref()))
        && socket.metadata().is_ok_and(|it| it.file_type().is_socket())
    {
        grant_except(socket, change, &private, &mut paths, resolver);
    }
    if let Some((tree, git)) = settings.repository.clone() {
        // A clone is inside the host's private folder, which must not exclude the clone itself.
        let secrets: Vec<_> = secrets.into_iter().filter(|it| !tree.starts_with(it)).collect();
        let grant = if sandbox.writes_whole_tree { change } else { Grant::Read };
        grant_except(tree, grant, &secrets, &mut paths, resolver);
        grant_except(git, change, &secrets, &mut paths, resolver);
    }
    paths.push((settings.root.clone(), change));
    let readable =
        settings.readable.iter().chain(&settings.user_skills).chain([&settings.borrowed]);
    paths.extend(readable.map(|path| (path.clone(), Grant::Read)));
    paths.extend(settings.writable.iter().map(|path| (path.clone(), Grant::Write)));
    paths.extend(DEVICES.iter().map(|device| (device.into(), Grant::Write)));
    paths
}

/// The workspaces of other sessions that are in a place that programs could otherwise read.
fn other_projects<'a>(
    workspaces: &'a BTreeSet<PathBuf>,
    own_root: &Path,
) -> impl Iterator<Item = &'a PathBuf> {
    let below = |place: &'static str| {
        let after =
            workspaces.range::<Path, _>((Bound::Excluded(Path::new(place)), Bound::Unbounded));
        after.take_while(move |it| it.starts_with(place))
    };
    PROJECT_PLACES.into_iter().flat_map(below).filter(move |it| !own_root.starts_with(it))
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
    resolver: &mut Resolver,
) {
    if denied.iter().any(|denied| path.starts_with(denied)) || path.to_str().is_none() {
        return;
    }
    let within: Vec<_> =
        denied.iter().filter(|denied| denied.starts_with(&path)).cloned().collect();
    if within.is_empty() {
        return paths.push((path, grant));
    }
    resolver.split.push(path.clone());
    for entry in fs::read_dir(path).into_iter().flatten().flatten() {
        let path = entry.path();
        if entry.file_type().is_ok_and(|kind| !kind.is_symlink()) {
            grant_except(path, grant, &within, paths, resolver);
        } else if let Ok(target) = path.read_link() {
            resolver.followed.push((path, target));
        }
    }
}

#[cfg(test)]
mod tests;
