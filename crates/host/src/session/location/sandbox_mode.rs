//! Which layers of the sandbox this machine has, given its kernel and the `sandbox` setting.

use wharfd_config::{Config, ConfigError, Limits, SandboxMode};
use wharfd_protocol::tools::SandboxStatus;
use wharfd_workspace::{Landlock, Resources, landlock, namespaces_allowed};

const NO_LAYER: &str =
    "this kernel refuses namespaces, and has no Landlock or one older than that of Linux 6.2";

/// Why programs on this machine run unconfined, if they do. Either layer alone is a sandbox.
pub fn why_no_sandbox(mode: SandboxMode) -> Option<&'static str> {
    match mode {
        SandboxMode::Off => Some("the config has sandbox = \"off\""),
        _ if landlock().is_some() || namespaces_allowed().is_ok() => None,
        _ => Some(NO_LAYER),
    }
}

/// Why programs on this machine cannot have namespaces, which `egress` and `hide` need.
pub(crate) fn why_no_namespaces(mode: SandboxMode) -> Option<String> {
    let refused = || {
        let why = namespaces_allowed().err()?;
        Some(format!("this machine refuses namespaces ({why})"))
    };
    why_no_sandbox(mode).map(String::from).or_else(refused)
}

pub(crate) fn resources(config: &Config) -> Resources {
    let Limits { memory_bytes, processes, cpus, .. } = config.limits;
    Resources { memory_bytes, processes, cpus }
}

/// Fails if a setting promises confinement that this machine cannot provide.
pub fn check_sandbox(mode: SandboxMode, network: bool) -> Result<(), ConfigError> {
    let promise = match (mode, network) {
        (SandboxMode::Required, _) => "sandbox = \"required\"",
        (_, false) => "network = false",
        _ => return Ok(()),
    };
    let refuse = |why| Err(ConfigError(format!("{promise} needs the sandbox, but {why}")));
    why_no_sandbox(mode).map_or(Ok(()), refuse)
}

/// What these layers confine together.
pub(crate) fn sandbox_status(
    namespaces: bool,
    landlock: Option<Landlock>,
    network: bool,
) -> SandboxStatus {
    let Landlock { scopes, sockets } =
        landlock.unwrap_or(Landlock { scopes: false, sockets: false });
    let enforced = namespaces || landlock.is_some();
    SandboxStatus {
        enforced,
        reason: (!enforced).then(|| WAITS_FOR_HOLDER.into()),
        namespaces,
        landlock: landlock.is_some(),
        signals_confined: namespaces || scopes,
        // An abstract socket has no path, so mounts cannot hide it.
        sockets_confined: scopes && (namespaces || sockets),
        network,
        ..SandboxStatus::default()
    }
}

const WAITS_FOR_HOLDER: &str = "the session's running programs were started without namespaces, and no other can start until they end";

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_status_says_what_the_layers_confine_together() {
        let landlock = |scopes, sockets| Some(Landlock { scopes, sockets });
        for (kernel, landlock, with_namespaces, without) in [
            ("6.1", None, [true, true, false], [false, false, false]),
            ("6.2", landlock(false, false), [true, true, false], [true, false, false]),
            ("6.12", landlock(true, false), [true, true, true], [true, true, false]),
            ("7.1", landlock(true, true), [true, true, true], [true, true, true]),
        ] {
            let confined = [true, false].map(|namespaces| {
                let status = sandbox_status(namespaces, landlock, true);
                [status.enforced, status.signals_confined, status.sockets_confined]
            });
            assert_eq!(confined, [with_namespaces, without], "Linux {kernel}");
        }
    }
}
