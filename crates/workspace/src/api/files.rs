//! Requests about files that are not tools. The file tools' requests are protocol's types.

use serde::{Deserialize, Serialize};
use wharfd_protocol::WorkspacePath;
use wharfd_protocol::tools::{ReadFile, Version};

use super::{Operation, Reply, Request};

/// Makes `bytes` the end of the copy, from position `at`. The reply is where the next piece
/// goes: 0 if the copy is shorter than `at`, and so has been tampered with or removed.
#[derive(Serialize, Deserialize)]
pub struct Mirror {
    pub file_name: String,
    pub at: u64,
    pub bytes: Vec<u8>,
}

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
