//! File versions, which let a host detect later that a file has changed.

use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use sha1::{Digest, Sha1};
use wharfd_protocol::WorkspacePath;
use wharfd_protocol::tools::Version;

use super::jail::Jail;
use crate::error::ErrorKind;

/// A larger file's version is its size and modification time.
const LARGEST_HASHED: u64 = 1 << 20;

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
