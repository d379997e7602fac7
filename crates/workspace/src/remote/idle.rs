//! `wharf idle`, a pod's first process. It reaps orphans, and exits when the pod is not in use.

use std::io;
use std::time::{Duration, Instant};

use rustix::process::WaitOptions;
use tokio::signal::unix::{SignalKind, signal};

use crate::os::linux;

/// How long a new pod waits for its first connection, in addition to its idle time.
const STARTUP_GRACE: Duration = Duration::from_secs(30);
const POLL_INTERVAL: Duration = Duration::from_millis(250);

/// Returns, which ends the pod, once no worker and no program has run in it for `time`. The pod
/// decides this itself, because no single replica sees all of its use.
pub async fn idle(time: Duration) -> io::Result<()> {
    let mut terminated = signal(SignalKind::terminate())?;
    let mut deadline = Instant::now() + time + STARTUP_GRACE;
    while tokio::time::timeout(POLL_INTERVAL, terminated.recv()).await.is_err() {
        while let Ok(Some(_)) = rustix::process::wait(WaitOptions::NOHANG) {}
        if !linux::is_alone() {
            deadline = Instant::now() + time;
        } else if Instant::now() >= deadline {
            break;
        }
    }
    Ok(())
}
