//! Finding an agent's program on this machine, with everything that it needs in order to run.

use std::fs;
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::environment::Environment;

/// Where installers put programs, in the user's home. A host that a desktop program has started
/// often lacks these on its `PATH`.
const USUAL_FOLDERS: [&str; 5] =
    [".local/bin", ".npm-global/bin", ".opencode/bin", ".bun/bin", ".volta/bin"];
const NVM_VERSIONS: &str = ".nvm/versions/node";

/// The folders to look in, in order.
#[derive(Clone)]
pub(super) struct SearchPath {
    listed: Vec<PathBuf>,
    user_home: Option<PathBuf>,
}

pub struct Installed {
    pub program: PathBuf,
    /// The words that run the program. They begin with its runtime, if it has one.
    pub(super) command: Vec<String>,
    /// The canonical paths that it must be able to read.
    pub(super) needs: Vec<PathBuf>,
}

impl SearchPath {
    /// `path` replaces the host's `PATH`.
    pub fn new(path: Option<&String>, environment: &Environment) -> Self {
        let path = path.map(Path::new).or(environment.path("PATH")).unwrap_or(Path::new(""));
        Self {
            listed: std::env::split_paths(path).filter(|it| it.is_absolute()).collect(),
            user_home: environment.user_home().map(Into::into),
        }
    }

    /// Looks at the disk each time, so that a program is found as soon as it is installed.
    pub fn find(&self, name: &str, companions: &[String]) -> Option<Installed> {
        let program = self.folders().find_map(|folder| executable(folder.join(name)))?;
        let real = program.canonicalize().ok()?;
        // A package's dependencies may be anywhere in the outermost `node_modules`.
        let packages = real.ancestors().filter(|it| it.ends_with("node_modules")).last();
        let mut needs = vec![packages.unwrap_or(&real).to_owned()];
        needs.extend(companions.iter().map(|name| real.with_file_name(name)));
        let mut command = vec![program.clone()];
        let runtime = runtime_name(&real).and_then(|name| {
            let mut folders =
                program.parent().map(Path::to_owned).into_iter().chain(self.folders());
            folders.find_map(|folder| executable(folder.join(&name)))
        });
        if let Some(runtime) = runtime {
            let binary = runtime.canonicalize().ok()?;
            let prefix = binary.parent().filter(|it| it.ends_with("bin")).and_then(Path::parent);
            needs.extend(prefix.map(|prefix| prefix.join("lib")));
            needs.push(binary);
            // A version manager's shim goes by the name that it is run under, so that name is kept.
            command = vec![runtime, real];
        }
        Some(Installed {
            program,
            command: command.iter().map(|it| it.to_string_lossy().into_owned()).collect(),
            needs: needs.iter().filter_map(|it| it.canonicalize().ok()).collect(),
        })
    }

    fn folders(&self) -> impl Iterator<Item = PathBuf> {
        let in_home = self.user_home.iter().flat_map(|home| {
            let versions = fs::read_dir(home.join(NVM_VERSIONS)).into_iter().flatten().flatten();
            let mut versions = Vec::from_iter(versions.map(|it| it.path().join("bin")));
            versions.sort_by(|a, b| b.cmp(a));
            USUAL_FOLDERS.iter().map(|folder| home.join(folder)).chain(versions)
        });
        self.listed.iter().cloned().chain(in_home)
    }
}

fn executable(path: PathBuf) -> Option<PathBuf> {
    let metadata = path.metadata().ok()?;
    (metadata.is_file() && metadata.permissions().mode() & 0o111 != 0).then_some(path)
}

/// The `node` of a script that begins with `#!/usr/bin/env node`.
fn runtime_name(program: &Path) -> Option<String> {
    let mut head = Vec::new();
    fs::File::open(program).ok()?.take(256).read_to_end(&mut head).ok()?;
    let line = head.strip_prefix(b"#!/usr/bin/env ")?.split(|byte| *byte == b'\n').next()?;
    let mut words = str::from_utf8(line).ok()?.split_whitespace();
    words.find(|word| !word.starts_with('-')).map(Into::into)
}
