//! Listing files a page at a time.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use wharfd_protocol::tools::{FileList, ListFiles};

use super::jail::Jail;
use super::walk::Walk;
use crate::error::{ErrorKind, Result};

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
