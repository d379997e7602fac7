//! Enforces the sandbox with Landlock, seccomp and capabilities.
//!
//! There are two Landlock layers. The holder enters the first, which blocks signals and abstract
//! sockets that would leave the session. The session's commands share it, so one command can stop a
//! server that another started. Each command then enters its own second layer, which restricts file
//! access.

use std::collections::BTreeMap;
use std::ffi::CStr;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;
use std::sync::{Arc, LazyLock};

use landlock::{
    ABI, Access, AccessFs, BitFlags, CompatLevel, Compatible, PathBeneath, PathFd, Ruleset,
    RulesetAttr, RulesetCreated, RulesetCreatedAttr, RulesetError, RulesetStatus, Scope,
};
use rustix::fs::{FileType, OFlags};
use rustix::thread::{CapabilitySet, LinkNameSpaceType, move_into_link_name_space};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

use super::view::View;
use crate::os::{Grant, Landlock, Rules};

/// The first ABI that can deny truncating a file (Linux 6.2).
const OLDEST_ABI: ABI = ABI::V3;
const NEWEST_ABI: ABI = ABI::V9;

/// The capabilities that root needs for ordinary work on other users' files. All others are
/// dropped.
const KEPT_CAPABILITIES: CapabilitySet = CapabilitySet::CHOWN
    .union(CapabilitySet::DAC_OVERRIDE)
    .union(CapabilitySet::FOWNER)
    .union(CapabilitySet::NET_BIND_SERVICE);

/// What this kernel's Landlock can enforce, or `None` if it has none that is usable.
pub fn landlock() -> Option<Landlock> {
    static FOUND: LazyLock<Option<Landlock>> = LazyLock::new(|| {
        let strict = || Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
        let works = |ruleset: Result<Ruleset, _>| ruleset.and_then(Ruleset::create).is_ok();
        works(strict().handle_access(AccessFs::from_all(OLDEST_ABI))).then(|| Landlock {
            scopes: works(strict().scope(Scope::from_all(NEWEST_ABI))),
            sockets: works(strict().handle_access(AccessFs::ResolveUnix)),
        })
    });
    *FOUND
}

/// Puts this thread and its future descendants in the first layer. `view_root` is the folder that is `/`
/// for programs that have namespaces.
pub(super) fn enter_session_layer(view_root: Option<&Path>) -> io::Result<()> {
    let roots = [Path::new("/")].into_iter().chain(view_root).map(PathFd::new);
    let roots: Vec<_> = roots.collect::<Result<_, _>>().map_err(io::Error::other)?;
    // Every Landlock layer denies moving files between folders unless it has a rule that allows it.
    let layer = || {
        let ruleset = Ruleset::default().scope(Scope::from_all(NEWEST_ABI))?;
        let ruleset = ruleset.handle_access(AccessFs::Refer)?.create()?;
        roots
            .into_iter()
            .try_fold(ruleset, |it, root| it.add_rule(PathBeneath::new(root, AccessFs::Refer)))
    };
    enforce(layer().map_err(io::Error::other)?)
}

fn enforce(ruleset: RulesetCreated) -> io::Result<()> {
    match ruleset.restrict_self().map_err(io::Error::other)?.ruleset {
        RulesetStatus::NotEnforced => Err(io::ErrorKind::Unsupported.into()),
        _ => Ok(()),
    }
}

/// A program's view, second Landlock layer and seccomp filter, prepared for it to apply to itself.
pub(crate) struct Confiner {
    mount_namespace: Option<OwnedFd>,
    ruleset: Option<RulesetCreated>,
    filters: Arc<[BpfProgram]>,
}

impl Confiner {
    pub(super) fn new(rules: &Rules, view: Option<&View>, uses_landlock: bool) -> io::Result<Self> {
        Ok(Self {
            mount_namespace: view.map(|view| view.namespace.try_clone()).transpose()?,
            ruleset: uses_landlock
                .then(|| ruleset(rules, view))
                .transpose()
                .map_err(io::Error::other)?,
            filters: filters(rules).map_err(io::Error::other)?.into(),
        })
    }

    pub(super) fn try_clone(&self) -> io::Result<Self> {
        Ok(Self {
            mount_namespace: self.mount_namespace.as_ref().map(OwnedFd::try_clone).transpose()?,
            ruleset: self.ruleset.as_ref().map(RulesetCreated::try_clone).transpose()?,
            filters: self.filters.clone(),
        })
    }

    /// `folder` is the working directory, which entering a view resets. This makes only system calls, so a
    /// child may call it between `fork` and `exec`.
    pub fn confine_self(&mut self, folder: &CStr) -> io::Result<()> {
        if let Some(namespace) = &self.mount_namespace {
            move_into_link_name_space(namespace.as_fd(), Some(LinkNameSpaceType::Mount))?;
            rustix::process::chdir(folder)?;
        }
        let mut sets = rustix::thread::capabilities(None)?;
        for set in [&mut sets.effective, &mut sets.permitted, &mut sets.inheritable] {
            *set &= KEPT_CAPABILITIES;
        }
        rustix::thread::set_capabilities(None, sets)?;
        self.ruleset.take().map_or(Ok(()), enforce)?;
        // This also sets no_new_privs, so that executing a program cannot regain a capability.
        self.filters
            .iter()
            .try_for_each(|it| seccompiler::apply_filter(it))
            .map_err(io::Error::other)
    }
}

fn ruleset(rules: &Rules, view: Option<&View>) -> Result<RulesetCreated, RulesetError> {
    let mut ruleset = Ruleset::default().handle_access(AccessFs::from_all(NEWEST_ABI))?.create()?;
    if let Some(view) = view {
        // A view has only granted paths, so every folder in it may be listed.
        ruleset = ruleset.add_rule(PathBeneath::new(&view.root, AccessFs::ReadDir))?;
    }
    for (path, grant) in &rules.paths {
        // A command may have planted a symlink in the path, so none is followed. A missing path
        // needs no rule.
        let opened = super::open_without_links(path, OFlags::PATH);
        let Ok((stat, file)) = opened.and_then(|file| Ok((rustix::fs::fstat(&file)?, file))) else {
            continue;
        };
        let mut access: BitFlags<_> = match grant {
            Grant::List => AccessFs::ReadDir.into(),
            Grant::Read => AccessFs::from_read(NEWEST_ABI),
            Grant::Write => {
                AccessFs::from_all(NEWEST_ABI) & !(AccessFs::MakeChar | AccessFs::MakeBlock)
            }
        };
        if FileType::from_raw_mode(stat.st_mode) != FileType::Directory {
            access &= AccessFs::from_file(NEWEST_ABI);
        }
        if !access.is_empty() {
            ruleset = ruleset.add_rule(PathBeneath::new(file, access))?;
        }
    }
    Ok(ruleset)
}

fn filters(rules: &Rules) -> Result<Vec<BpfProgram>, seccompiler::BackendError> {
    use SeccompCmpArgLen::{Dword, Qword};
    use SeccompCmpOp::{Eq, MaskedEq, Ne};
    let all_of = |conditions: &[(u8, SeccompCmpArgLen, SeccompCmpOp, u64)]| {
        let conditions = conditions.iter().cloned();
        let conditions =
            conditions.map(|(at, size, op, value)| SeccompCondition::new(at, size, op, value));
        SeccompRule::new(conditions.collect::<Result<_, _>>()?)
    };
    let is = |at, value: u64| all_of(&[(at, Dword, Eq, value)]);
    let always = [
        // io_uring operations bypass seccomp.
        libc::SYS_io_uring_setup,
        // These reach the user's kernel keyring.
        libc::SYS_keyctl,
        libc::SYS_add_key,
        libc::SYS_request_key,
        // These can observe other processes.
        libc::SYS_bpf,
        libc::SYS_perf_event_open,
    ];
    let mut denied: BTreeMap<_, _> = always.map(|call| (call, Vec::new())).into();
    // These inject input into a terminal.
    denied.insert(libc::SYS_ioctl, vec![is(1, libc::TIOCSTI as _)?, is(1, libc::TIOCLINUX as _)?]);
    // Lowering another process's resource limits can kill it.
    denied.insert(libc::SYS_prlimit64, vec![all_of(&[(0, Dword, Ne, 0), (2, Qword, Ne, 0)])?]);
    // The holder is in the first layer too, so Landlock lets commands signal it. This protects it
    // from a careless `pkill` or `kill -1`.
    denied.insert(libc::SYS_kill, vec![is(0, std::process::id().into())?, is(0, u32::MAX.into())?]);
    let local = [libc::AF_UNIX, libc::AF_NETLINK];
    // A network namespace does not confine every family: vsock reaches a virtual machine's host.
    let confined = [&local[..], &[libc::AF_INET, libc::AF_INET6]].concat();
    if !rules.network || rules.has_own_network {
        let allowed = if rules.network { &confined[..] } else { &local };
        let others = Vec::from_iter(allowed.iter().map(|family| (0, Dword, Ne, *family as u64)));
        denied.insert(libc::SYS_socket, vec![all_of(&others)?]);
    }
    let mut filters = Vec::new();
    if rules.keeps_masks {
        let flag = libc::CLONE_NEWUSER as u64;
        for call in [libc::SYS_unshare, libc::SYS_clone] {
            denied.insert(call, vec![all_of(&[(0, Dword, MaskedEq(flag), flag)])?]);
        }
    }
    if rules.keeps_masks || rules.keeps_cgroup {
        // This call can create a namespace and choose a cgroup, and a filter cannot read its flags.
        // On this error, the C library uses `clone` instead.
        filters.push(compile([(libc::SYS_clone3, Vec::new())].into(), libc::ENOSYS)?);
    }
    filters.push(compile(denied, libc::EPERM)?);
    Ok(filters)
}

fn compile(
    mut denied: BTreeMap<i64, Vec<SeccompRule>>,
    error: i32,
) -> Result<BpfProgram, seccompiler::BackendError> {
    if cfg!(target_arch = "x86_64") {
        // Deny the same calls under their x32 numbers. In that ABI, `ioctl` is number 514.
        let x32 = denied.keys().chain(&[514]).map(|call| (call | 0x4000_0000, Vec::new()));
        denied.extend(x32.collect::<Vec<_>>());
    }
    let (refuse, architecture) =
        (SeccompAction::Errno(error as u32), std::env::consts::ARCH.try_into()?);
    SeccompFilter::new(denied, SeccompAction::Allow, refuse, architecture)?.try_into()
}
