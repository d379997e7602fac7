//! What `wharf doctor` says about the sandbox, and how to get the layers that are missing.

use wharfd_config::{Config, SandboxMode};
use wharfd_protocol::SSH_AUTH_SOCK;
use wharfd_protocol::tools::Finding;
use wharfd_workspace::{landlock, limits_allowed, namespaces_allowed};

use crate::session::{resources, sandbox_status, why_no_namespaces, why_no_sandbox};

/// Each kernel setting that refuses namespaces, the value with which it does, and the cure.
const REFUSALS: [(&str, &str, &str); 3] = [
    (
        "user/max_user_namespaces",
        "0",
        "Run `sudo sysctl user.max_user_namespaces=15000`, then `wharf restart`.",
    ),
    (
        "kernel/unprivileged_userns_clone",
        "0",
        "Run `sudo sysctl kernel.unprivileged_userns_clone=1`, then `wharf restart`.",
    ),
    (
        "kernel/apparmor_restrict_unprivileged_userns",
        "1",
        "Install the AppArmor profile deploy/wharf.apparmor, as docs/security.md describes.",
    ),
];
const IN_CONTAINER: &str = "A container or a service's settings may forbid them. See \"Getting namespaces\" in docs/security.md.";

/// This may block while namespaces are tried.
pub(super) fn check(config: &Config) -> Finding {
    if let Some(why) = why_no_sandbox(config.sandbox) {
        let advice = match config.sandbox {
            SandboxMode::Off => "Use sandbox = \"auto\".",
            _ => cure(),
        };
        return Finding::warning("sandbox", format!("off, because {why}"), advice);
    }
    let status = sandbox_status(namespaces_allowed().is_ok(), landlock(), config.network);
    match namespaces_allowed() {
        Err(why) => {
            let sockets =
                if status.sockets_confined { "" } else { ", and can reach local sockets" };
            let found = format!(
                "on, but without namespaces ({why}), so programs have no /tmp, home or PTYs{sockets}"
            );
            Finding::warning("sandbox", found, cure())
        }
        Ok(()) if status.sockets_confined => Finding::fine("sandbox", "on"),
        Ok(()) => Finding::warning(
            "sandbox",
            "on, but programs can reach abstract sockets, such as X11's",
            "Linux 6.12 with Landlock confines those too.",
        ),
    }
}

/// Says whether the config's `egress`, `hide` and limits on resources can be enforced. This may block.
pub(super) fn check_restrictions(config: &Config) -> Vec<Finding> {
    let set =
        [("egress", config.network && config.egress.is_some()), ("hide", !config.hide.is_empty())];
    let set = set.into_iter().filter_map(|(setting, is_set)| is_set.then_some(setting));
    let strict = set.map(|setting| match why_no_namespaces(config.sandbox) {
        None => Finding::fine(setting, "enforced"),
        Some(why) => Finding::failure(
            setting,
            format!("every session is refused, because {why}"),
            &format!("Follow the advice for the sandbox, or remove {setting} from config.toml."),
        ),
    });
    let resources = resources(config);
    let limits = (!resources.is_unlimited()).then(|| match limits_allowed(resources) {
        Ok(()) => Finding::fine("limits", "enforced"),
        Err(why) => Finding::warning(
            "limits",
            format!("not enforced, because {why}"),
            "See \"Limits\" in docs/security.md.",
        ),
    });
    strict.chain(limits).collect()
}

/// Warns if the user's git signs every commit, and no grant could give programs the key.
pub(super) async fn check_signing(config: &Config) -> Option<Finding> {
    let mut git = tokio::process::Command::new("git");
    git.args(["config", "--global", "--includes", "--type=bool", "commit.gpgsign"])
        .current_dir("/");
    let signs = git.output().await.ok()?.stdout == b"true\n";
    let has_key = config.grants.env.iter().any(|name| name == SSH_AUTH_SOCK)
        || config.grants.write.iter().any(|path| path.ends_with(".gnupg"));
    (signs && !has_key && why_no_sandbox(config.sandbox).is_none()).then(|| {
        Finding::warning(
            "signing",
            "git signs every commit, but programs in the sandbox cannot reach the key",
            "Grant the key as docs/security.md describes, or have agents commit with --no-gpg-sign.",
        )
    })
}

fn cure() -> &'static str {
    let applies = |(setting, refusing, _): &(&str, &str, &str)| {
        std::fs::read_to_string(format!("/proc/sys/{setting}"))
            .is_ok_and(|it| it.trim() == *refusing)
    };
    REFUSALS.into_iter().find(applies).map_or(IN_CONTAINER, |(.., cure)| cure)
}
