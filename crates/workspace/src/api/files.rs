//! Requests about files that are not tools. The file tools' requests are protocol's types.

use serde::{Deserialize, Serialize};
use wharfd_protocol::WorkspacePath;
use wharfd_protocol::tools::{Guidance, ReadFile, Version};

use super::{Operation, Reply, Request};

/// Writes `bytes` at position `at` of the workspace's copy of the session log, and truncates the
/// copy after them. The reply is the position for the next write. It is 0 if the copy is shorter
/// than `at`, which means that someone has changed or removed it.
#[derive(Serialize, Deserialize)]
pub struct Mirror {
    pub file_name: String,
    pub at: u64,
    pub bytes: Vec<u8>,
}

/// Asks for the version of each path. The reply leaves out those that cannot be read as a file.
///
/// It is sent as a [`ReadFile`] with no path, because a pod's worker drops the connection on a kind
/// of request that it does not know. A worker that predates this request answers
/// [`crate::ErrorKind::Invalid`].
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

/// Asks what the project tells an agent that has worked in these subfolders.
///
/// It is sent as a [`ReadFile`] of `AGENTS.md`, which is all that an older worker answers.
pub struct ReadGuidance(pub Vec<String>);

impl From<ReadGuidance> for Request {
    fn from(ReadGuidance(subfolders): ReadGuidance) -> Self {
        let path = WorkspacePath("AGENTS.md".into());
        Self::ReadFile(ReadFile { path, guidance_for: Some(subfolders), ..ReadFile::default() })
    }
}

impl Operation for ReadGuidance {
    type Output = Guidance;

    fn output(reply: Reply) -> Option<Guidance> {
        let read = ReadFile::output(reply)?;
        let rules = vec![("AGENTS.md".into(), read.content)];
        Some(read.guidance.unwrap_or(Guidance { rules, ..Guidance::default() }))
    }
}
