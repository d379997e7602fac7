//! Finding, adopting and killing processes.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::path::PathBuf;

use rustix::process::{Pid, Signal, WaitOptions};

/// The running executable. The path works even after its file has been replaced or removed.
pub(crate) const OWN_PROGRAM: &str = "/proc/self/exe";

/// A path to `name` in `folder` that is short enough for a socket address, however deep the folder
/// is.
pub(crate) fn short_path(folder: &File, name: &str) -> PathBuf {
    format!("/proc/self/fd/{}/{name}", folder.as_raw_fd()).into()
}

/// Names this process and makes it a subreaper, so that a descendant that daemonises stays its
/// child.
pub(crate) fn become_holder() -> io::Result<()> {
    rustix::thread::set_name(c"wharf-holder")?;
    Ok(rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?)
}

pub(crate) fn die_with_parent() -> io::Result<()> {
    Ok(rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?)
}

/// Makes the kernel kill this process and its descendants before the host when memory runs out.
pub(crate) fn prefer_for_oom_kill() {
    // This fails only if the score is higher already, or in a container whose `/proc` is read-only.
    let _ = std::fs::write("/proc/self/oom_score_adj", "1000");
}

/// Reaps the children that this process had before its `exec`, so that they do not become zombies.
pub fn reap_inherited() {
    let own = rustix::process::getpid();
    for process in processes().filter(|process| process.parent == Some(own)) {
        std::thread::spawn(move || {
            rustix::process::waitpid(Some(process.pid), WaitOptions::empty())
        });
    }
}

/// Whether this is the only process in its PID namespace.
pub(crate) fn is_alone() -> bool {
    processes().nth(1).is_none()
}

/// Kills `root`, the processes in its process session, those with `mark` in their environment, and
/// all their descendants. It never kills this process. The mark finds daemons, which have left the
/// process session.
pub(crate) fn kill_tree(root: Option<Pid>, mark: &str) {
    // A process can fork between being found and being killed, so repeat until no new one is found.
    let mut killed = HashSet::from([rustix::process::getpid()]);
    loop {
        let known = killed.len();
        for pid in members(root, Some(mark)).into_iter().filter(|pid| killed.insert(*pid)) {
            let _ = rustix::process::kill_process(pid, Signal::KILL);
        }
        if killed.len() == known {
            return;
        }
    }
}

pub(crate) fn descendants(root: Pid) -> impl Iterator<Item = Pid> {
    members(Some(root), None).into_iter().filter(move |pid| *pid != root)
}

fn members(root: Option<Pid>, mark: Option<&str>) -> Vec<Pid> {
    let (mut found, mut children) = (Vec::from_iter(root), HashMap::<_, Vec<_>>::new());
    for Process { pid, parent, session } in processes() {
        if (root.is_some() && session == root) || mark.is_some_and(|it| started_with(pid, it)) {
            found.push(pid);
        }
        children.entry(parent).or_default().push(pid);
    }
    let mut at = 0;
    while let Some(pid) = found.get(at) {
        found.extend(children.remove(&Some(*pid)).unwrap_or_default());
        at += 1;
    }
    found
}

/// Whether the program that a process runs was started with this `KEY=value` in its environment.
pub(crate) fn started_with(pid: Pid, variable: &str) -> bool {
    read(pid, "environ").split(|byte| *byte == 0).any(|pair| pair == variable.as_bytes())
}

struct Process {
    pid: Pid,
    parent: Option<Pid>,
    session: Option<Pid>,
}

fn processes() -> impl Iterator<Item = Process> {
    let number = |text: &str| Pid::from_raw(text.parse::<u32>().ok()?.try_into().ok()?);
    std::fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(move |entry| {
        let pid = number(entry.file_name().to_str()?)?;
        let stat = String::from_utf8_lossy(&read(pid, "stat")).into_owned();
        // The name may contain any character. After it come the state, parent, group and session.
        let fields: Vec<_> = stat.rsplit(") ").next()?.split(' ').take(4).collect();
        Some(Process { pid, parent: number(fields.get(1)?), session: number(fields.get(3)?) })
    })
}

fn read(pid: Pid, file: &str) -> Vec<u8> {
    std::fs::read(format!("/proc/{}/{file}", pid.as_raw_pid())).unwrap_or_default()
}
