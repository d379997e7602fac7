//! The memory, files and sockets that an idle host uses.

use std::fs;
use std::path::PathBuf;

use crate::support::*;

/// The allowance for idle connections, from the clients and to the provider.
const SPARE_SOCKETS: usize = 12;
/// The allowance for memory growth. The index's cache is still filling, and the host's
/// allocator retains some memory.
const SPARE_MIB: u64 = 12;

#[derive(Debug)]
pub struct Footprint {
    mib: u64,
    sockets: usize,
    other_descriptors: Vec<PathBuf>,
}

impl Footprint {
    /// Measures an idle host. Fails unless every holder and command exits by itself and is reaped.
    pub async fn at_rest(host: &Host, used: &[Session]) -> Self {
        let (home, parent) = (host.setup.home(), format!("\nPPid:\t{}\n", host.pid()));
        let is_left = |process: fs::DirEntry| {
            let read = |name| fs::read_to_string(process.path().join(name)).unwrap_or_default();
            read("status").contains(&parent)
                || read("cmdline").contains(home.to_str().unwrap())
                || fs::read_link(process.path().join("cwd")).is_ok_and(|cwd| cwd.starts_with(&home))
        };
        until("the processes to end", async || {
            !fs::read_dir("/proc").unwrap().flatten().any(is_left)
        })
        .await;
        // An open session keeps its tree in memory for some minutes, which is no leak.
        for session in used {
            session.call("session_close", json!({})).await;
        }
        let own = PathBuf::from(format!("/proc/{}/fd", host.pid()));
        let descriptors = fs::read_dir(&own).unwrap().flatten();
        let (sockets, others): (Vec<_>, Vec<_>) = descriptors
            .filter_map(|descriptor| fs::read_link(descriptor.path()).ok())
            // `cap-std` opens that folder and the two above it when it first needs them, and keeps them.
            .filter(|target| !own.starts_with(target))
            .partition(|target| target.to_string_lossy().starts_with("socket:"));
        Self { mib: host.memory("RssAnon"), sockets: sockets.len(), other_descriptors: others }
    }

    pub fn assert_level_with(&self, before: &Self) {
        assert!(
            self.mib <= before.mib + SPARE_MIB
                && self.sockets <= before.sockets + SPARE_SOCKETS
                && self.other_descriptors.len() <= before.other_descriptors.len(),
            "from {before:?} to {self:?}"
        );
    }
}
