//! The home (`WHARF_HOME`), which is the folder of the host's state, and the paths inside it.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use wharfd_protocol::SessionId;

use crate::environment::{Environment, expand_tilde};

/// The canonical path of a home folder that exists.
#[derive(Debug, Clone)]
pub struct Home(PathBuf);

impl Home {
    /// The home that this process's environment selects. The folder is created if it is missing.
    pub fn from_env() -> io::Result<Self> {
        let path = locate(&Environment::current());
        Self::at(&path.ok_or_else(|| io::Error::other("there is no home folder: set WHARF_HOME"))?)
    }

    /// The home at `path`. The folder is created if it is missing.
    pub fn at(path: &Path) -> io::Result<Self> {
        private_folder(path).and_then(|()| path.canonicalize()).map(Self).map_err(|error| {
            io::Error::new(
                error.kind(),
                format!("cannot use {} as WHARF_HOME: {error}", path.display()),
            )
        })
    }

    /// Replaces a leading `~` with the user's home folder, for a path that no shell has expanded,
    /// such as one in a tool's arguments.
    pub fn expand(path: &Path) -> PathBuf {
        expand_tilde(path, std::env::home_dir().as_deref())
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn join(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }

    /// Creates the folders for sessions' data with mode 0700. That keeps other users out even if
    /// the home itself was created by hand with a wider mode.
    pub fn make_private_folders(&self) -> io::Result<()> {
        "sessions workspaces checkpoints pools borrowed agents logins private caches run trash"
            .split(' ')
            .try_for_each(|name| private_folder(&self.join(name)))
    }

    /// The folder that Wharf creates for a scratch workspace or a clone.
    pub fn managed(&self, id: &SessionId) -> PathBuf {
        self.0.join("workspaces").join(id.as_str())
    }

    /// The git repository of a session's checkpoints.
    pub fn checkpoints(&self, id: &SessionId) -> PathBuf {
        self.0.join("checkpoints").join(id.as_str())
    }

    /// The folder through which the sessions on one source share their checkpoints' content. If two sources
    /// get the same name, or a later version names it otherwise, only some sharing is lost.
    pub fn pool(&self, source: &Path) -> PathBuf {
        let hash = BuildHasherDefault::<DefaultHasher>::new().hash_one(source);
        self.pools().join(format!("{hash:016x}"))
    }

    pub fn pools(&self) -> PathBuf {
        self.0.join("pools")
    }

    /// What is in this folder is being removed. The next host finishes that.
    pub fn trash(&self) -> PathBuf {
        self.0.join("trash")
    }

    /// Every folder that belongs to a session, and goes with it.
    pub fn folders_of(&self, id: &SessionId) -> [PathBuf; 6] {
        [
            Self::managed,
            Self::checkpoints,
            Self::borrowed,
            Self::agent_home,
            Self::private,
            Self::run_folder,
        ]
        .map(|folder| folder(self, id))
    }

    /// The git objects that a clone shares with its source.
    pub fn borrowed(&self, id: &SessionId) -> PathBuf {
        self.0.join("borrowed").join(id.as_str())
    }

    /// The home folder of a session's outside agent.
    pub fn agent_home(&self, id: &SessionId) -> PathBuf {
        self.0.join("agents").join(id.as_str())
    }

    /// The folder of a preset's login, which the host owner's sessions with that agent share.
    pub fn login(&self, agent: &str) -> PathBuf {
        self.0.join("logins").join(agent)
    }

    /// The folder that holds a session's own `/tmp` and home.
    pub fn private(&self, id: &SessionId) -> PathBuf {
        self.0.join("private").join(id.as_str())
    }

    /// The folder with a marker file for each session that is still being created or deleted.
    pub fn unfinished(&self) -> PathBuf {
        self.0.join("unfinished")
    }

    /// A principal's package caches. The name is escaped so that it is one safe path component.
    pub fn caches(&self, principal: &str) -> PathBuf {
        self.0.join("caches").join(
            url::form_urlencoded::byte_serialize(principal.as_bytes())
                .collect::<String>()
                .replace('.', "%2E"),
        )
    }

    /// The folder of a session's terminals and temporary files.
    pub fn run_folder(&self, id: &SessionId) -> PathBuf {
        self.run_folders().join(id.as_str())
    }

    pub fn run_folders(&self) -> PathBuf {
        self.0.join("run")
    }
}

/// `WHARF_HOME`, or else `wharf` in the XDG state folder.
fn locate(environment: &Environment) -> Option<PathBuf> {
    let named = environment.path("WHARF_HOME").filter(|path| !path.as_os_str().is_empty());
    match (named, environment.path("XDG_STATE_HOME").filter(|path| path.is_absolute())) {
        (Some(named), _) => Some(expand_tilde(named, environment.user_home())),
        (None, Some(state)) => Some(state.join("wharf")),
        (None, None) => Some(environment.user_home()?.join(".local/state/wharf")),
    }
}

fn private_folder(path: &Path) -> io::Result<()> {
    std::fs::DirBuilder::new().recursive(true).mode(0o700).create(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_home_is_the_named_folder_or_else_in_the_state_folder() {
        let (user, default) = (("HOME", "/ann"), Some("/ann/.local/state/wharf"));
        for (variables, expected) in [
            (&[][..], None),
            (&[user], default),
            (&[user, ("WHARF_HOME", "")], default),
            (&[user, ("XDG_STATE_HOME", "relative")], default),
            (&[user, ("XDG_STATE_HOME", "/state")], Some("/state/wharf")),
            (&[user, ("XDG_STATE_HOME", "/state"), ("WHARF_HOME", "~/w")], Some("/ann/w")),
        ] {
            let found = locate(&Environment::with(variables));
            assert_eq!(found.as_deref(), expected.map(Path::new), "{variables:?}");
        }
    }

    #[test]
    fn a_principals_name_cannot_lead_out_of_the_caches_folder() {
        for (name, folder) in [("ann", "ann"), ("..", "%2E%2E"), ("/a@b", "%2Fa%40b")] {
            assert_eq!(Home("/h".into()).caches(name), Path::new("/h/caches").join(folder));
        }
    }
}
