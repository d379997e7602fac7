//! Versions of files, by which a host can tell later whether a file has changed.

use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use sha1::{Digest, Sha1};
use wharfd_protocol::tools::Version;

use crate::jail::Jail;
use crate::{ErrorKind, Operation, ReadFile, Reply, Request, WorkspacePath};

/// A larger file is known by its size and its time of modification.
const LARGEST_HASHED: u64 = 1 << 20;

/// Asks for the version of each path. The reply leaves out those that cannot be read as a file.
///
/// It travels as a [`ReadFile`] of no path, because a pod's worker drops the connection on a kind of
/// request that it does not know. A worker that predates this one answers [`ErrorKind::Invalid`].
pub struct FileVersions(pub Vec<WorkspacePath>);

impl From<FileVersions> for Request {
    fn from(FileVersions(paths): FileVersions) -> Self {
        Self::ReadFile(ReadFile { versions_of: Some(paths), ..ReadFile::default() })
    }
}

impl Operation for FileVersions {
    type Output = Vec<Version>;

    fn output(reply: Reply) -> Option<Self::Output> {
        ReadFile::output(reply).map(|content| content.versions)
    }
}

pub(crate) fn versions(jail: &Jail, paths: &[WorkspacePath]) -> Vec<Version> {
    paths.iter().filter_map(|path| version(jail, &jail.resolve(path).ok()?)).collect()
}

fn version(jail: &Jail, resolved: &Path) -> Option<Version> {
    let path = resolved.to_string_lossy().into_owned();
    let file = match jail.open_file(resolved, &path) {
        Err(error) if error.kind == ErrorKind::NotFound => {
            return Some(Version { path, version: None });
        }
        opened => opened.ok()?,
    };
    let metadata = file.metadata().ok()?;
    let version = if metadata.len() > LARGEST_HASHED {
        format!("{}@{}.{}", metadata.len(), metadata.mtime(), metadata.mtime_nsec())
    } else {
        let mut bytes = Vec::with_capacity(metadata.len() as usize + 1);
        file.take(LARGEST_HASHED + 1).read_to_end(&mut bytes).ok()?;
        hex::encode(&Sha1::digest(bytes)[..12])
    };
    Some(Version { path, version: Some(version) })
}
