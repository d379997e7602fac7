//! Injects disk faults into a host with `disk.c`, and reports what would survive a power cut.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::*;

#[derive(Clone)]
pub struct Disk(PathBuf);

impl Disk {
    /// Half of the writes are short writes, and the rest fail with `ENOSPC`.
    pub const FULL: &str = "full";
    /// A third of the syncs fail with `EIO`.
    pub const FAILING: &str = "failing";
    pub const SLOW: &str = "slow";

    pub fn under(setup: Setup) -> (Setup, Self) {
        let folder = setup.folder("disk", "");
        fs::write(folder.join("disk.c"), include_str!("disk.c")).unwrap();
        shell(&folder, "cc -shared -fPIC -Wall -o disk.so disk.c");
        let name = folder.to_str().unwrap();
        (setup.env("LD_PRELOAD", &format!("{name}/disk.so")).env("DISK_FOLDER", name), Self(folder))
    }

    pub fn begin(&self, fault: &str) {
        fs::write(self.0.join(fault), "").unwrap();
    }

    pub fn mend(&self) {
        for fault in [Self::FULL, Self::FAILING, Self::SLOW] {
            let _ = fs::remove_file(self.0.join(fault));
        }
    }

    fn record(&self, file: &fs::Metadata) -> String {
        let link = fs::read_link(self.0.join(file.ino().to_string()));
        link.unwrap_or_default().to_str().unwrap().into()
    }

    /// Whether a file or folder is unchanged since its last sync.
    pub fn is_synced(&self, path: &Path) -> bool {
        let now = path.metadata().unwrap();
        self.record(&now) == format!("{} {}.{}", now.len(), now.mtime(), now.mtime_nsec())
    }

    /// How many bytes of an append-only file are sure to survive a power cut.
    pub fn synced_len(&self, path: &Path) -> u64 {
        let record = self.record(&path.metadata().unwrap());
        record.split_once(' ').map_or(0, |(len, _)| len.parse().unwrap())
    }

    /// The entries of a log that are sure to survive a power cut.
    pub fn synced_entries(&self, log: &Path) -> Vec<Value> {
        let (len, bytes) = (self.synced_len(log) as usize, fs::read(log).unwrap());
        assert!(len > 0, "{log:?} has never been synced");
        // Another call's `syncfs` may have covered some of an append that then failed, and was cut off again.
        let lines = bytes[..len.min(bytes.len())].split_inclusive(|byte| *byte == b'\n');
        let whole = lines.skip(1).filter(|line| line.ends_with(b"\n"));
        whole.map(|line| serde_json::from_slice(line).unwrap()).collect()
    }
}
