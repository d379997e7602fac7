//! `list_files`: returns the paths under a folder, a page at a time.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use wharfd_protocol::tools::{FileList, ListFiles};

use super::jail::Jail;
use super::walk::Walk;
use crate::error::{ErrorKind, Result};

/// A cursor is the last path returned, so adding or removing files does not shift later pages.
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixture::Fixture;

    #[test]
    fn the_pages_join_to_all_files_in_path_order() {
        let (fixture, mut rng) = (Fixture::new(), fastrand::Rng::with_seed(1));
        let mut expected = std::collections::BTreeSet::new();
        for _ in 0..60 {
            // As bytes, `-` and `.` sort before `/`, so path order differs from string order.
            let folders = (0..rng.usize(..3)).map(|_| rng.choice(["a/", "a-b/", "b/"]).unwrap());
            let path = String::from_iter(folders) + rng.choice(["a.txt", "c", "é"]).unwrap();
            fixture.write(&path, "");
            expected.insert(PathBuf::from(path));
        }
        for limit in [1, 2, 7, expected.len()] {
            let (mut joined, mut cursor) = (Vec::new(), None);
            while joined.is_empty() || cursor.is_some() {
                let request = ListFiles { limit: Some(limit), cursor, ..ListFiles::default() };
                let page = list(&fixture.jail(), request).unwrap();
                assert!((1..=limit).contains(&page.files.len()) && joined.len() < expected.len());
                joined.extend(page.files.into_iter().map(PathBuf::from));
                cursor = page.next_cursor;
            }
            assert_eq!(joined, Vec::from_iter(expected.clone()));
        }
    }
}
