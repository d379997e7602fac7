//! Reading `HEAD` and other refs from git's files. Every checkpoint of a clone does this, which is too
//! often to run git.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use rustix::fs::OFlags;
use wharfd_protocol::Head;

use super::config::{GitFolders, read_unlinked};
use crate::os::linux::open_without_links;
use crate::settings::Settings;

const MAX_PACKED_BYTES: u64 = 256 << 20;
const LONGEST_NAME: usize = 1024;

/// `None` if the workspace is in no repository.
pub(crate) fn of_workspace(settings: &Settings) -> Option<Head> {
    let git = GitFolders::of(settings.top())?;
    // A command can make a `.git` file name any folder, also one that it may not read.
    let known = [Some(settings.top()), settings.repository.as_ref().map(|(_, git)| &**git)];
    known.into_iter().flatten().find(|folder| git.own.starts_with(folder))?;
    let head = read_unlinked(&git.own.join("HEAD"))?;
    let merging = read_unlinked(&git.own.join("MERGE_HEAD")).and_then(|it| object_id(&it));
    Some(match head.trim().strip_prefix("ref: refs/heads/") {
        // This is the whole of `HEAD` in a repository that keeps its refs in another format.
        Some(".invalid") => Head::default(),
        Some(branch) if branch.len() <= LONGEST_NAME => {
            let commit = resolve(&git.common, &format!("refs/heads/{branch}"));
            Head { branch: Some(branch.into()), commit, merging }
        }
        _ => Head { branch: None, commit: object_id(&head), merging },
    })
}

/// The object that a ref names, given the folder that all of a repository's work trees share.
pub(crate) fn resolve(common: &Path, name: &str) -> Option<String> {
    if name.contains("..") {
        return None;
    }
    let common = common.canonicalize().ok()?;
    if let Some(loose) = read_unlinked(&common.join(name)) {
        return object_id(&loose);
    }
    let packed = open_without_links(&common.join("packed-refs"), OFlags::NONBLOCK).ok()?;
    let mut lines = BufReader::new(File::from(packed).take(MAX_PACKED_BYTES)).split(b'\n');
    let end = format!(" {name}");
    let line = lines.by_ref().map_while(Result::ok).find(|line| line.ends_with(end.as_bytes()))?;
    object_id(&String::from_utf8_lossy(&line))
}

/// The first word of the text, if that is an object's id.
pub(crate) fn object_id(text: &str) -> Option<String> {
    let word = text.split_whitespace().next()?;
    let is_id = [40, 64].contains(&word.len()) && word.bytes().all(|it| it.is_ascii_hexdigit());
    is_id.then(|| word.into())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixture::Fixture;

    #[test]
    fn head_is_read_as_git_reads_it() {
        let fixture = Fixture::new();
        let commit = "git -c user.name=a -c user.email=a@b -c commit.gpgsign=false commit -q --allow-empty -m a";
        assert_eq!(of_workspace(&fixture.settings), None);
        for (step, branch) in [
            ("git init -q -b x/main", Some("x/main")),
            (commit, Some("x/main")),
            ("git branch a/x/main; git pack-refs --all", Some("x/main")),
            (commit, Some("x/main")),
            ("git checkout -q --detach", None),
        ] {
            fixture.shell(&format!("{step}; git rev-parse -q --verify HEAD > ../head || true"));
            let commit = object_id(str::from_utf8(&fixture.read("../head")).unwrap());
            let expected = Head { branch: branch.map(Into::into), commit, merging: None };
            assert_eq!(of_workspace(&fixture.settings), Some(expected), "{step}");
        }
    }
}
