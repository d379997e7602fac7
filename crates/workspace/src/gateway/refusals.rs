//! The hosts that the gateway has refused. They are saved in the run folder, where a host reads them
//! whether or not the holder is running.

use std::fs;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;

const FILE: &str = "refused-hosts.json";
const KEPT: usize = 50;

/// The latest is last.
pub(crate) fn refused_hosts(run_folder: &Path) -> Vec<String> {
    serde_json::from_slice(&fs::read(run_folder.join(FILE)).unwrap_or_default()).unwrap_or_default()
}

pub(crate) struct Refusals {
    file: PathBuf,
    /// The latest refusal of each host, in order.
    latest: Mutex<Vec<Refusal>>,
}

struct Refusal {
    host: String,
    /// Counts this holder's refusals from 1. An earlier holder's have 0.
    number: u64,
    reason: String,
}

impl Refusals {
    pub(super) fn load(run_folder: &Path) -> Self {
        let earlier = refused_hosts(run_folder).into_iter();
        let earlier = earlier.map(|host| Refusal { host, number: 0, reason: String::new() });
        Self { file: run_folder.join(FILE), latest: Mutex::new(earlier.collect()) }
    }

    pub(super) fn record(&self, host: String, reason: String) {
        let mut latest = self.latest.lock();
        let number = latest.last().map_or(0, |it| it.number) + 1;
        let is_repeat = latest.last().is_some_and(|it| it.host == host);
        latest.retain(|it| it.host != host);
        latest.push(Refusal { host, number, reason });
        if latest.len() > KEPT {
            latest.remove(0);
        }
        if !is_repeat {
            let (hosts, new) =
                (Vec::from_iter(latest.iter().map(|it| &it.host)), self.file.with_extension("new"));
            let _ = fs::write(&new, serde_json::json!(hosts).to_string())
                .and_then(|()| fs::rename(new, &self.file));
        }
    }

    pub fn count(&self) -> u64 {
        self.latest.lock().last().map_or(0, |it| it.number)
    }

    /// The reasons for the refusals since the [`Self::count`] was `earlier`.
    pub fn since(&self, earlier: u64) -> Vec<String> {
        let latest = self.latest.lock();
        latest.iter().filter(|it| it.number > earlier).map(|it| it.reason.clone()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_latest_hosts_are_kept_once_each_and_outlive_the_holder() {
        let folder = tempfile::tempdir().unwrap();
        let refusals = Refusals::load(folder.path());
        for number in (0..60).chain([20, 20]) {
            refusals.record(format!("host-{number}"), format!("reason {number}"));
        }
        assert_eq!(refusals.since(59), ["reason 59", "reason 20"]);
        let hosts = refused_hosts(folder.path());
        assert_eq!((hosts.len(), &*hosts[0], &*hosts[KEPT - 1]), (KEPT, "host-10", "host-20"));
        let next = Refusals::load(folder.path());
        assert_eq!((next.count(), next.since(0)), (0, Vec::new()));
    }
}
