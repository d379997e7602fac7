//! The `flock` that keeps a pod's workers, one for each replica of the host, from changing its
//! files at the same time.

use std::fs::{File, TryLockError};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use crate::error::{Error, ErrorKind, IoContext, Result};
use crate::fs::jail::Jail;

/// The wait for a host that names none.
const USUAL_SECONDS: u32 = 30;
/// `flock` has no time-out, so it is polled.
const ASK_EVERY: Duration = Duration::from_millis(5);
/// The wait after one that failed. A call takes the lock for several steps, and must not wait in full
/// for each.
const BRIEFLY: Duration = Duration::from_secs(1);
/// How many times longer a restore waits than other changes.
const RESTORE_FACTOR: u32 = 20;

/// Whether this worker's last wait ended without the lock.
static IS_STUCK: AtomicBool = AtomicBool::new(false);

/// The lock is held until the result is dropped. Outside a pod there is none.
pub(crate) fn take(jail: &Jail, folder: Option<&Path>) -> Result<Option<File>> {
    let is_stuck = IS_STUCK.load(Ordering::Relaxed);
    take_within(jail, folder, if is_stuck { BRIEFLY } else { patience(jail) })
}

/// A restore that is taken over from a dead replica waits for that replica's worker, which goes on
/// with the same restore. Giving up early would log a failure for one that takes effect.
pub(crate) fn take_for_restore(jail: &Jail, folder: Option<&Path>) -> Result<Option<File>> {
    take_within(jail, folder, patience(jail) * RESTORE_FACTOR)
}

fn patience(jail: &Jail) -> Duration {
    let seconds = jail.settings.limits.lock_seconds;
    Duration::from_secs(if seconds == 0 { USUAL_SECONDS } else { seconds }.into())
}

fn take_within(jail: &Jail, folder: Option<&Path>, patience: Duration) -> Result<Option<File>> {
    let Some(folder) = folder else { return Ok(None) };
    let (began, file) = (Instant::now(), File::open(folder).at(folder.display())?);
    loop {
        match file.try_lock() {
            Ok(()) => {
                IS_STUCK.store(false, Ordering::Relaxed);
                return Ok(Some(file));
            }
            Err(TryLockError::Error(error)) => return Err(error).at(folder.display()),
            Err(TryLockError::WouldBlock) => {}
        }
        if began.elapsed() >= patience || jail.abandoned.is_cancelled() {
            IS_STUCK.store(true, Ordering::Relaxed);
            return Err(still_locked(folder));
        }
        std::thread::sleep(ASK_EVERY);
    }
}

fn still_locked(folder: &Path) -> Error {
    ErrorKind::Unavailable.because(format!(
        "Another process in the session's pod has not released its lock on {} in time \
         (kube.lock_seconds), so nothing was changed. Call again later, or close the session to end \
         its pod.",
        folder.display()
    ))
}
