//! Waiting for something to happen.

use std::time::Duration;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;
use rustix::process::{Pid, PidfdFlags, pidfd_open};

/// Only turns a hang into a failure.
const PATIENCE_SECONDS: u32 = 120;

pub async fn soon<T>(what: &str, event: impl Future<Output = T>) -> T {
    let mut event = std::pin::pin!(event);
    // A second at a time, so that a run that is suspended does not use them up.
    for _ in 0..PATIENCE_SECONDS {
        if let Ok(happened) = tokio::time::timeout(Duration::from_secs(1), &mut event).await {
            return happened;
        }
    }
    panic!("gave up waiting for {what}")
}

/// Asks until the answer is yes, for what no event tells of.
pub async fn until(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    soon(what, async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    })
    .await
}

/// As `until`, with no pause, to catch a call halfway.
pub async fn the_moment(what: &str, holds: impl Fn() -> bool) {
    soon(what, async {
        while !holds() {
            tokio::task::yield_now().await;
        }
    })
    .await
}

/// Returns when a process has ended.
pub async fn exited(pid: &str) {
    let pid = Pid::from_raw(pid.trim().parse().unwrap()).unwrap();
    let handle = match pidfd_open(pid, PidfdFlags::empty()) {
        // It is gone, and a thread may have its id by now.
        Err(Errno::SRCH | Errno::INVAL | Errno::NOENT) => return,
        opened => opened.unwrap(),
    };
    let ended = tokio::task::spawn_blocking(move || {
        let patience = Duration::from_secs(PATIENCE_SECONDS.into()).try_into().unwrap();
        poll(&mut [PollFd::new(&handle, PollFlags::IN)], Some(&patience))
    });
    assert_eq!(ended.await.unwrap(), Ok(1), "process {pid} lives on");
}
