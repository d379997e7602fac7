//! Stores a folder as JSON, because git cannot store nested `.git` folders, empty folders or most
//! modes.

use std::fs::{self, Permissions};
use std::io::Read;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::read::{ZlibDecoder, ZlibEncoder};

use super::ROOT;
use crate::support::*;

/// Logs and the index contain absolute paths, and the index contains offsets into the logs. A path
/// can therefore be replaced only by one of the same length, so every root is padded to this
/// length.
const ROOT_BYTES: usize = 160;

/// Makes the folder from which an archive is packed, or into which one is unpacked.
pub fn new_root(setup: &Setup) -> PathBuf {
    let padding = ROOT_BYTES.checked_sub(setup.path("x").as_os_str().len());
    let root = setup.path(&"x".repeat(1 + padding.expect("TMPDIR is too long")));
    fs::create_dir(&root).unwrap();
    root
}

/// Everything under `root`, each folder before its contents.
pub fn pack(root: &Path) -> Value {
    let (mut entries, mut unread) = (Vec::new(), children(root));
    while let Some(path) = unread.pop() {
        let metadata = path.symlink_metadata().unwrap();
        let mode = format!("{:o}", metadata.permissions().mode() & 0o7777);
        let mut entry = json!({"path": path.strip_prefix(root).unwrap(), "mode": mode});
        if metadata.is_symlink() {
            entry["link"] = json!(path.read_link().unwrap());
        } else if metadata.is_dir() {
            unread.extend(children(&path));
        } else {
            let content = fs::read(&path).unwrap();
            let content = spellings(root)
                .iter()
                .fold(content, |content, (mark, path)| replace(&content, path, mark));
            entry["content"] = encode(&content);
        }
        entries.push(entry);
    }
    entries.into()
}

pub fn unpack(entries: &Value, root: &Path) {
    for entry in list(entries) {
        let path = root.join(text(&entry["path"]));
        if let Some(target) = entry["link"].as_str() {
            symlink(target, path).unwrap();
            continue;
        }
        match entry.get("content").map(decode) {
            Some(content) => {
                let content = spellings(root)
                    .iter()
                    .fold(content, |content, (mark, path)| replace(&content, mark, path));
                fs::write(&path, content)
            }
            None => fs::create_dir(&path),
        }
        .unwrap();
        let mode = u32::from_str_radix(text(&entry["mode"]), 8).unwrap();
        fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
    }
}

/// Each form in which files contain the root's path, with its placeholder in an archive. The index
/// also stores paths in lower case, for searching.
fn spellings(root: &Path) -> [(&'static str, String); 2] {
    let root = root.to_str().unwrap();
    [(ROOT, root.into()), ("{lowercase root}", root.to_lowercase())]
}

/// The folder's entries in reverse order of name, so that popping them gives them in order.
fn children(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(folder).unwrap().map(|it| it.unwrap().path()).collect();
    paths.sort_by(|a, b| b.cmp(a));
    paths
}

fn replace(mut bytes: &[u8], from: &str, to: &str) -> Vec<u8> {
    let mut result = Vec::new();
    while let Some(at) = bytes.windows(from.len()).position(|window| window == from.as_bytes()) {
        result.extend([&bytes[..at], to.as_bytes()].concat());
        bytes = &bytes[at + from.len()..];
    }
    [&result, bytes].concat()
}

/// Encodes a file's contents. Text stays readable, and other bytes are compressed.
pub fn encode(bytes: &[u8]) -> Value {
    if let Some(text) = str::from_utf8(bytes).ok().filter(|text| !text.contains('\0')) {
        return text.into();
    }
    let mut compressed = Vec::new();
    ZlibEncoder::new(bytes, Compression::best()).read_to_end(&mut compressed).unwrap();
    json!({"zlib": BASE64_STANDARD.encode(compressed)})
}

pub fn decode(encoded: &Value) -> Vec<u8> {
    let Some(compressed) = encoded["zlib"].as_str() else { return text(encoded).into() };
    let (compressed, mut bytes) = (BASE64_STANDARD.decode(compressed).unwrap(), Vec::new());
    ZlibDecoder::new(&*compressed).read_to_end(&mut bytes).unwrap();
    bytes
}
