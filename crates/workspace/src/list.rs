//! Listing files a page at a time.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::jail::Jail;
use crate::walk::Walk;
use crate::{ErrorKind, Result, WorkspacePath};

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct ListFiles {
    /// Folder to list. Default: the workspace.
    pub path: Option<WorkspacePath>,
    /// Only matching files, such as *.rs or src/**/*.{ts,tsx}.
    pub glob: Option<String>,
    /// Most files to return. Default 1000.
    #[schemars(range(min = 1))]
    pub limit: Option<usize>,
    /// A next_cursor, to list on.
    pub cursor: Option<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct FileList {
    /// Paths relative to the workspace.
    pub files: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_cursor: Option<String>,
    /// Why there are no files.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
}

/// A cursor is the last path returned, so files that come or go between pages shift nothing.
pub(crate) fn list(
    jail: &Jail,
    ListFiles { path, glob, limit, cursor }: ListFiles,
) -> Result<FileList> {
    let after = cursor.map(|cursor| {
        let bytes =
            cursor.strip_prefix("p_").and_then(|path| BASE64_URL_SAFE_NO_PAD.decode(path).ok());
        let path = bytes.map(|bytes| PathBuf::from(OsString::from_vec(bytes)));
        path.ok_or_else(|| ErrorKind::Invalid.because("cursor is not a next_cursor of list_files."))
    });
    let mut walk = Walk::new(jail, path, glob.as_deref(), after.transpose()?)?;
    let (mut files, mut bytes) = (Vec::new(), 0);
    while let Some(file) = walk.next() {
        bytes += file.as_os_str().len() + 3;
        files.push(file.to_string_lossy().into_owned());
        if files.len() >= limit.unwrap_or(1000) || bytes >= jail.result_bytes {
            let last = BASE64_URL_SAFE_NO_PAD.encode(file.as_os_str().as_bytes());
            let next_cursor = walk.next().map(|_| format!("p_{last}"));
            return Ok(FileList { files, next_cursor, hint: None });
        }
    }
    Ok(FileList { files, next_cursor: None, hint: walk.why_empty()? })
}
