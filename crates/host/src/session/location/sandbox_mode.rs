//! Whether this machine can sandbox programs, given its kernel and the `sandbox` setting.

use wharfd_config::{ConfigError, SandboxMode};
use wharfd_protocol::tools::SandboxStatus;
use wharfd_workspace::Abilities;

const NO_LANDLOCK: &str = "this kernel has no Landlock, or one older than that of Linux 6.2";

/// What the sandbox can confine, or why there is no sandbox.
pub(crate) fn sandbox_abilities(mode: SandboxMode) -> Result<Abilities, &'static str> {
    match mode {
        SandboxMode::Off => Err("the config has sandbox = \"off\""),
        SandboxMode::Auto | SandboxMode::Required => {
            wharfd_workspace::sandbox_abilities().ok_or(NO_LANDLOCK)
        }
    }
}

/// Why programs on this machine run unconfined, if they do.
pub fn why_no_sandbox(mode: SandboxMode) -> Option<&'static str> {
    sandbox_abilities(mode).err()
}

/// Fails if a setting promises confinement that this machine cannot provide.
pub fn check_sandbox(mode: SandboxMode, network: bool) -> Result<(), ConfigError> {
    let promise = match (mode, network) {
        (SandboxMode::Required, _) => "sandbox = \"required\"",
        (_, false) => "network = false",
        _ => return Ok(()),
    };
    let refuse = |why| ConfigError(format!("{promise} needs the sandbox, but {why}"));
    sandbox_abilities(mode).map(drop).map_err(refuse)
}

pub(super) fn enforced(Abilities { signals, sockets }: Abilities, network: bool) -> SandboxStatus {
    SandboxStatus {
        enforced: true,
        reason: None,
        signals_confined: signals,
        sockets_confined: signals && sockets,
        network,
    }
}
