//! What is read from a project's folder when a session is opened on it. These functions block.

use std::ffi::OsStr;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use wharfd_protocol::{PathPattern, WorkspacePath};

use super::jail::Jail;
use super::tracked::Tracked;
use crate::error::{ErrorKind, IoContext, Result};
use crate::hidden::expand;
use crate::settings::Settings;

const LARGEST_PROJECT_FILE: u64 = 256 << 10;

/// Reads a small file in `folder` through the jail. `None` if there is no such file.
pub fn read_project_file(
    settings: &Settings,
    folder: &Path,
    name: &str,
) -> Result<Option<Vec<u8>>> {
    let (jail, shown) = (Jail::at(settings, folder)?, folder.join(name));
    if !shown.is_symlink() && !shown.exists() {
        return Ok(None);
    }
    let file = jail.open_file(&jail.resolve(&WorkspacePath(name.into()))?, shown.display())?;
    let mut bytes = Vec::new();
    file.take(LARGEST_PROJECT_FILE + 1).read_to_end(&mut bytes).at(shown.display())?;
    if bytes.len() as u64 > LARGEST_PROJECT_FILE {
        let message = format!("{} has more than {LARGEST_PROJECT_FILE} bytes.", shown.display());
        return Err(ErrorKind::TooLarge.because(message));
    }
    Ok(Some(bytes))
}

/// Fails if something that the settings hide cannot be hidden. Returns patterns for the paths in the
/// work tree that hidden symlinks lead to, which must be hidden too.
pub fn check_hidden(settings: &Settings) -> Result<Vec<PathPattern>> {
    let (hidden, top) = (&settings.hidden, settings.top());
    if hidden.is_empty() {
        return Ok(Vec::new());
    }
    if hidden.covers(&settings.root) {
        let message = format!("{} is hidden by the hide setting.", settings.root.display());
        return Err(ErrorKind::Forbidden.because(message));
    }
    let mut named = Vec::new();
    hidden.patterns.iter().for_each(|it| expand(top.into(), it.parts(), &|_| true, &mut named));
    let real = named.iter().filter_map(|path| path.canonicalize().ok());
    let targets: Vec<PathPattern> = real
        .filter(|real| !hidden.covers(real))
        .filter_map(|real| real.strip_prefix(top).ok()?.to_str()?.to_owned().try_into().ok())
        .collect();

    let jail = Jail::at(settings, top)?;
    let mut tracked = Tracked::new(&jail);
    for pattern in hidden.patterns.iter().chain(&targets) {
        if let Some(path) = first_tracked(&mut tracked, PathBuf::new(), pattern.parts()) {
            return Err(ErrorKind::Invalid.because(format!(
                "hide covers {path:?}, but git tracks that path, so `git show` would print it. Take \
                 it out of hide, or out of the repository and its history."
            )));
        }
    }
    Ok(targets)
}

/// A path below `folder` that matches `parts`, and at or below which git tracks something.
fn first_tracked(tracked: &mut Tracked, folder: PathBuf, parts: &[String]) -> Option<PathBuf> {
    tracked.enter(&folder);
    let found = match parts.split_first() {
        None => tracked.has(&folder).then_some(folder),
        Some((part, rest)) => {
            // The part itself may name a nested repository that this one does not track.
            let names = [tracked.names_in(&folder), vec![part.clone().into()]].concat();
            let names = names.iter().map(|name| OsStr::from_bytes(name));
            names
                .filter(|name| PathPattern::matches(part, name))
                .find_map(|name| first_tracked(tracked, folder.join(name), rest))
        }
    };
    tracked.leave();
    found
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixture::Fixture;

    #[test]
    fn a_tracked_path_cannot_be_hidden_and_a_hidden_link_hides_its_target() {
        let mut fixture = Fixture::new();
        fixture.shell(
            "git init -q; mkdir -p src real; touch .env.example src/a real/key .env.local; git add .env.example src
             git init -q nested; touch nested/b; git -C nested add b
             ln -s .env.local .env; ln -s real linked; ln -s src/a alias",
        );
        for (pattern, expected) in [
            (".env", Ok(vec![".env.local"])),
            ("linked/key", Ok(vec!["real/key"])),
            ("*/absent", Ok(vec![])),
            (".env*", Err(".env.example")),
            ("src", Err("src")),
            ("*/a", Err("src/a")),
            ("nested/*", Err("nested/b")),
            ("alias", Err("src/a")),
        ] {
            fixture.hide(pattern);
            match (check_hidden(&fixture.settings), expected) {
                (Ok(added), Ok(paths)) => {
                    assert_eq!(Vec::from_iter(added.into_iter().map(String::from)), paths)
                }
                (Err(error), Err(path)) => assert!(error.message.contains(&format!("{path:?}"))),
                (checked, _) => panic!("{pattern}: {checked:?}"),
            }
        }
    }
}
