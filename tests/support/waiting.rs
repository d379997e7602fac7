//! Waiting for something to happen.

use std::time::Duration;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;
use rustix::process::{Pid, PidfdFlags, pidfd_open};

/// This time-out exists only to turn a hang into a failure.
const PATIENCE_SECONDS: u32 = 120;

pub async fn soon<T>(what: &str, event: impl Future<Output = T>) -> T {
    let mut event = std::pin::pin!(event);
    // Wait one second at a time, so that suspending the test run does not use up the time-out.
    for _ in 0..PATIENCE_SECONDS {
        if let Ok(happened) = tokio::time::timeout(Duration::from_secs(1), &mut event).await {
            return happened;
        }
    }
    panic!("gave up waiting for {what}")
}

/// Polls until `holds` returns true. Use it when no event reports the change.
pub async fn until(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    soon(what, async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    })
    .await
}

/// Like `until`, but polls without pausing, in order to catch a call halfway.
pub async fn the_moment(what: &str, holds: impl Fn() -> bool) {
    soon(what, async {
        while !holds() {
            tokio::task::yield_now().await;
        }
    })
    .await
}

/// Waits until a process has exited.
pub async fn exited(pid: &str) {
    let pid = Pid::from_raw(pid.trim().parse().unwrap()).unwrap();
    let handle = match pidfd_open(pid, PidfdFlags::empty()) {
        // The process has already exited, and a thread may have reused its id.
        Err(Errno::SRCH | Errno::INVAL | Errno::NOENT) => return,
        opened => opened.unwrap(),
    };
    let ended = tokio::task::spawn_blocking(move || {
        let patience = Duration::from_secs(PATIENCE_SECONDS.into()).try_into().unwrap();
        poll(&mut [PollFd::new(&handle, PollFlags::IN)], Some(&patience))
    });
    assert_eq!(ended.await.unwrap(), Ok(1), "process {pid} lives on");
}
