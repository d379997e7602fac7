//! The `flock` that stops a pod's workers from changing its files at the same time. A pod has one
//! worker for each replica of the host.

use std::fs::{File, TryLockError};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;

use crate::error::{Error, ErrorKind, IoContext, Result};

/// The timeout for a host that sends none.
const DEFAULT_SECONDS: u32 = 30;
/// `flock` has no timeout, so it is polled.
const POLL_INTERVAL: Duration = Duration::from_millis(5);
/// One tool call takes the lock for several steps. After a failed wait the timeout is short, so that
/// the call does not wait in full for each step.
const TIMEOUT_AFTER_FAILURE: Duration = Duration::from_secs(1);
/// How many times longer a restore waits than other changes.
const RESTORE_FACTOR: u32 = 20;

pub(super) struct VolumeLock {
    folder: PathBuf,
    timeout: Duration,
    last_wait_failed: AtomicBool,
}

impl VolumeLock {
    pub fn new(folder: PathBuf, seconds: u32) -> Self {
        let seconds = if seconds == 0 { DEFAULT_SECONDS } else { seconds };
        let timeout = Duration::from_secs(seconds.into());
        Self { folder, timeout, last_wait_failed: AtomicBool::new(false) }
    }

    /// The lock is held until the returned file is dropped.
    pub fn take(&self, abandoned: &CancellationToken) -> Result<File> {
        let failed = self.last_wait_failed.load(Ordering::Relaxed);
        self.take_within(if failed { TIMEOUT_AFTER_FAILURE } else { self.timeout }, abandoned)
    }

    /// When a replica dies during a restore, its worker continues, and the replica that takes over
    /// waits for that worker. Giving up early would log a failure for a restore that takes effect.
    pub fn take_for_restore(&self, abandoned: &CancellationToken) -> Result<File> {
        self.take_within(self.timeout * RESTORE_FACTOR, abandoned)
    }

    fn take_within(&self, timeout: Duration, abandoned: &CancellationToken) -> Result<File> {
        let (began, file) = (Instant::now(), File::open(&self.folder).at(self.folder.display())?);
        loop {
            match file.try_lock() {
                Ok(()) => {
                    self.last_wait_failed.store(false, Ordering::Relaxed);
                    return Ok(file);
                }
                Err(TryLockError::Error(error)) => return Err(error).at(self.folder.display()),
                Err(TryLockError::WouldBlock) => {}
            }
            if began.elapsed() >= timeout || abandoned.is_cancelled() {
                self.last_wait_failed.store(true, Ordering::Relaxed);
                return Err(self.still_locked());
            }
            std::thread::sleep(POLL_INTERVAL);
        }
    }

    fn still_locked(&self) -> Error {
        ErrorKind::Unavailable.because(format!(
            "Another process in the session's pod has not released its lock on {} in time \
             (kube.lock_seconds), so nothing was changed. Call again later, or close the session to \
             end its pod.",
            self.folder.display()
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_one_worker_has_the_lock_at_a_time() {
        let folder = tempfile::tempdir().unwrap();
        let [first, second] = [0, 1].map(|seconds| VolumeLock::new(folder.path().into(), seconds));
        let (waiting, abandoned) = (CancellationToken::new(), CancellationToken::new());
        abandoned.cancel();

        let held = first.take(&waiting).unwrap();
        assert_eq!(second.take_for_restore(&abandoned).unwrap_err().kind, ErrorKind::Unavailable);
        let timed_out = second.take_within(Duration::ZERO, &waiting).unwrap_err();
        assert!(timed_out.message.contains("kube.lock_seconds"));
        drop(held);
        second.take(&waiting).unwrap();
    }
}
