//! Limits on a session's memory, processes and processors, with cgroup v2.
//!
//! A cgroup whose children have limits may contain no process itself. So the processes in the delegated
//! cgroup move to one child, and each session's programs get another. The holder is outside its
//! session's cgroup, so it can always report and end a program that has met a limit.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::settings::Resources;

const MOUNT: &str = "/sys/fs/cgroup";
/// The child to which the delegated cgroup's own processes move.
const UNLIMITED: &str = "wharf-host";
const SESSION_PREFIX: &str = "wharf-session-";
const CONTROLLERS: [&str; 3] = ["memory", "pids", "cpu"];
/// The period over which processor time is counted.
const PERIOD_MICROSECONDS: f64 = 100_000.0;

/// The config's keys for those of the `resources` that these controllers cannot limit.
pub(crate) fn missing_limits(resources: Resources, controllers: &[String]) -> Vec<&'static str> {
    let Resources { memory_bytes, processes, cpus } = resources;
    let wanted = [
        memory_bytes.map(|_| "memory_bytes"),
        processes.map(|_| "processes"),
        cpus.map(|_| "cpus"),
    ];
    let is_missing = |controller: &str| !controllers.iter().any(|it| it == controller);
    let keys = wanted.into_iter().zip(CONTROLLERS);
    keys.filter_map(|(key, controller)| key.filter(|_| is_missing(controller))).collect()
}

/// The cgroup that this process was started in, ready to have children with limits.
pub(crate) struct Delegated {
    folder: PathBuf,
    pub controllers: Vec<String>,
}

impl Delegated {
    /// Whether this process is in the child that Wharf uses, as a unit's `DelegateSubgroup` arranges.
    pub fn is_marked() -> bool {
        fs::read_to_string("/proc/self/cgroup").is_ok_and(|it| it.trim().ends_with(UNLIMITED))
    }

    /// Call it before entering a PID namespace, in which other processes have no ids.
    pub fn claim() -> io::Result<Self> {
        let own = fs::read_to_string("/proc/self/cgroup")?;
        let own = own.lines().find_map(|line| line.strip_prefix("0::/"));
        let own = own.filter(|_| Path::new(MOUNT).join("cgroup.controllers").exists());
        let mut folder = Path::new(MOUNT)
            .join(own.ok_or_else(|| io::Error::other("this machine does not use cgroup v2"))?);
        if folder.ends_with(UNLIMITED) {
            folder.pop();
        }
        let available = fs::read_to_string(folder.join("cgroup.controllers"))?;
        let controllers = available.split_whitespace().filter(|it| CONTROLLERS.contains(it));
        let claimed = Self { controllers: controllers.map(String::from).collect(), folder };
        let refused = |why: &dyn std::fmt::Display| {
            io::Error::other(format!("{} is not delegated ({why})", claimed.folder.display()))
        };
        if claimed.controllers.is_empty() {
            return Err(refused(&"it has no controllers"));
        }
        claimed.enable_controllers().map_err(|error| refused(&error))?;
        Ok(claimed)
    }

    fn enable_controllers(&self) -> io::Result<()> {
        let all = String::from_iter(self.controllers.iter().map(|it| format!("+{it} ")));
        let enable = || fs::write(self.folder.join("cgroup.subtree_control"), &all);
        // A process may start another while they are being moved.
        for _ in 0..10 {
            match enable() {
                Err(error) if error.kind() == io::ErrorKind::ResourceBusy => {}
                enabled => return enabled,
            }
            let child = self.folder.join(UNLIMITED);
            fs::create_dir_all(&child)?;
            for process in fs::read_to_string(self.folder.join("cgroup.procs"))?.lines() {
                // This fails if the process has ended.
                let _ = fs::write(child.join("cgroup.procs"), process);
            }
        }
        enable()
    }

    /// Also removes the cgroups of holders that were killed. A holder that is alive has locked its own.
    pub fn session_group(self, session_id: &str) -> io::Result<SessionGroup> {
        let parent = File::open(&self.folder)?;
        parent.lock()?;
        for entry in fs::read_dir(&self.folder)?.flatten() {
            if entry.file_name().to_string_lossy().starts_with(SESSION_PREFIX)
                && File::open(entry.path()).is_ok_and(|it| it.try_lock().is_ok())
            {
                let _ = fs::remove_dir(entry.path());
            }
        }
        let folder = self.folder.join(format!("{SESSION_PREFIX}{session_id}"));
        fs::create_dir_all(&folder)?;
        let lock = File::open(&folder)?;
        lock.lock_shared()?;
        let members = File::options().write(true).open(folder.join("cgroup.procs"))?;
        Ok(SessionGroup { folder, controllers: self.controllers, members, _lock: lock })
    }
}

pub(crate) struct SessionGroup {
    folder: PathBuf,
    pub controllers: Vec<String>,
    members: File,
    _lock: File,
}

/// How many times each limit has been met.
#[derive(Clone, Copy, Default)]
pub(crate) struct LimitsMet {
    pub memory: u64,
    pub processes: u64,
}

impl SessionGroup {
    /// Sets the limits for which there is a controller, and lifts those that are not given.
    pub fn limit(&self, Resources { memory_bytes, processes, cpus }: Resources) -> io::Result<()> {
        let quota = cpus.map(|it| format!("{:.0} {PERIOD_MICROSECONDS}", it * PERIOD_MICROSECONDS));
        for (file, value) in [
            ("memory.max", memory_bytes.map(|it| it.to_string())),
            // Otherwise a runaway program would fill the swap space before it is killed.
            ("memory.swap.max", memory_bytes.map(|_| "0".into())),
            ("pids.max", processes.map(|it| it.to_string())),
            ("cpu.max", quota),
        ] {
            let file = self.folder.join(file);
            if file.exists() {
                fs::write(file, value.as_deref().unwrap_or("max"))?;
            }
        }
        Ok(())
    }

    /// Moves the calling process into the cgroup.
    pub fn enter(&self) -> io::Result<()> {
        (&self.members).write_all(b"0")
    }

    pub fn limits_met(&self) -> LimitsMet {
        let count = |file: &str, event: &str| {
            let events = fs::read_to_string(self.folder.join(file)).unwrap_or_default();
            events.lines().find_map(|line| line.strip_prefix(event)?.parse().ok()).unwrap_or(0)
        };
        LimitsMet {
            memory: count("memory.events", "oom "),
            processes: count("pids.events", "max "),
        }
    }

    /// Kills every process in the cgroup, however fast they multiply.
    pub fn kill_all(&self) {
        let _ = fs::write(self.folder.join("cgroup.kill"), "1");
    }

    /// Waits briefly for killed processes to leave. If one stays, a later holder removes the cgroup.
    pub fn remove(&self) {
        for _ in 0..10 {
            if fs::remove_dir(&self.folder).is_ok() {
                return;
            }
            std::thread::sleep(Duration::from_millis(10));
        }
    }
}
