//! Starting a command apart from the host, and ending all that it started. The calls that only
//! Linux has are here.

use rustix::process::{Pid, Signal};

/// Gives the command its own process session: no terminal to prompt on, and one id for its tree.
#[allow(unsafe_code)]
pub(crate) fn detach(command: &mut tokio::process::Command) {
    // SAFETY: `setsid` is async-signal-safe and the closure touches nothing else.
    unsafe { command.pre_exec(|| Ok(rustix::process::setsid().map(drop)?)) };
}

/// Kills the processes in `leader`'s session and those with `mark` in their environment, which
/// finds the ones that left it as daemons do.
pub(crate) fn kill_tree(leader: Option<Pid>, mark: &str) {
    if let Some(leader) = leader {
        let _ = rustix::process::kill_process_group(leader, Signal::KILL);
    }
    // A process can fork between being found and being killed, so look until none is new.
    let mut killed = std::collections::HashSet::from([rustix::process::getpid()]);
    loop {
        let known = killed.len();
        for pid in members(leader, mark) {
            if killed.insert(pid) {
                let _ = rustix::process::kill_process(pid, Signal::KILL);
            }
        }
        if killed.len() == known {
            return;
        }
    }
}

#[cfg(target_os = "linux")]
fn members(leader: Option<Pid>, mark: &str) -> Vec<Pid> {
    let belongs = |pid: &Pid| {
        let read =
            |file| std::fs::read(format!("/proc/{}/{file}", pid.as_raw_pid())).unwrap_or_default();
        let stat = String::from_utf8_lossy(&read("stat")).into_owned();
        let session =
            stat.rsplit(") ").next().and_then(|rest| rest.split(' ').nth(3)?.parse().ok());
        leader.is_some_and(|leader| session == Some(leader.as_raw_pid()))
            || read("environ").split(|byte| *byte == 0).any(|pair| pair == mark.as_bytes())
    };
    let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    entries
        .filter_map(|entry| Pid::from_raw(entry.file_name().to_str()?.parse().ok()?))
        .filter(belongs)
        .collect()
}

#[cfg(not(target_os = "linux"))]
fn members(_: Option<Pid>, _: &str) -> Vec<Pid> {
    Vec::new()
}
