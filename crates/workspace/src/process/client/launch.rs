//! Working out the arguments, environment and sandbox rules with which the holder starts a program.

use std::collections::BTreeMap;

use wharfd_protocol::text::clip;

use super::agent_home::{put_files, use_own_home};
use crate::api::{Peer, Program, Sandbox, Start};
use crate::error::{ErrorKind, IoContext, Result};
use crate::fs::jail::Jail;
use crate::gateway::{Routes, Upstream};
use crate::json_lines::Greeting;
use crate::os::{Grant, linux};
use crate::process::folder::{ProgramInfo, inputs_folder};
use crate::process::protocol::Launch;
use crate::process::trials::namespaces_allowed;
use crate::sandbox::{Needs, Policy};
use crate::settings::Settings;

/// The host's variables that programs inherit. They also inherit those that start with `LC_`.
const INHERITED: &[&str] = &[
    "PATH",
    "HOME",
    "USER",
    "LOGNAME",
    "LANG",
    "LANGUAGE",
    "TZ",
    "TMPDIR",
    "XDG_CONFIG_HOME",
    "CARGO_HOME",
    "RUSTUP_HOME",
    "JAVA_HOME",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "NODE_EXTRA_CA_CERTS",
];

/// Turns off pagers, editors and prompts for commands, because nobody can type to them.
const UNATTENDED: &[(&str, &str)] = &[
    ("TERM", "dumb"),
    ("NO_COLOR", "1"),
    ("PAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("GIT_EDITOR", "true"),
    ("EDITOR", "false"),
    ("GIT_TERMINAL_PROMPT", "0"),
];

const INTERACTIVE: &[(&str, &str)] =
    &[("TERM", "xterm-256color"), ("PS1", r"\W\$ "), ("HISTFILE", ""), ("LESSHISTFILE", "-")];

/// The most bytes of a command line that are shown in a list of terminals.
const SHOWN_BYTES: usize = 200;

pub(super) fn prepare(settings: &Settings, start: Start, holder: &Greeting) -> Result<Launch> {
    // Fail with a clear error if the workspace's folder is gone.
    Jail::open(settings)?;
    let Start { id, turn, program, sandbox, wait } = start;
    check_enforceable(settings, sandbox.is_some(), holder)?;
    let words = |words: &[&str]| words.iter().map(|word| word.to_string()).collect::<Vec<_>>();
    let (mut stdin, mut timeout_seconds, mut size) = (None, None, None);
    let mut peer = Peer::default();
    let (arguments, script) = match program {
        Program::Peer(given) => {
            (size, peer) = (given.size, given);
            (peer.arguments.clone(), None)
        }
        Program::Shell { command, stdin: text, timeout_seconds: seconds } => {
            (stdin, timeout_seconds) = (text, seconds.filter(|seconds| *seconds > 0.0));
            (words(&["bash"]), Some(command))
        }
        Program::Git { args } if args.first().is_some_and(|first| first == "git") => (args, None),
        Program::Git { args } => ([words(&["git"]), args].concat(), None),
        // The user's start-up files are not read, because they often export secrets.
        Program::Terminal { command, size: asked } => {
            size = Some(asked);
            (words(&["bash", "--norc"]), command)
        }
    };

    let mut env = inherited(settings);
    let defaults = if size.is_some() { INTERACTIVE } else { UNATTENDED };
    env.extend(defaults.iter().map(|(key, value)| (key.to_string(), value.to_string())));
    let pairs = settings.env.iter().filter_map(|pair| pair.split_once('='));
    let session_env: BTreeMap<_, _> =
        pairs.map(|(key, value)| (key.to_owned(), value.to_owned())).collect();

    let session_path =
        session_env.get("PATH").filter(|_| sandbox.as_ref().is_some_and(|it| it.trusts_path));
    let search_path = session_path.or(env.get("PATH")).map_or("", String::as_str);
    let mut needs =
        Needs { program: &arguments[0], search_path, paths: Vec::new(), private_folder: None };
    needs.paths.extend(peer.home.as_ref().map(|_| (settings.agent_home.clone(), Grant::Write)));
    if let Some((folder, files)) = peer.login {
        put_files(&folder, files).at("the login's folder")?;
        needs.paths.push((folder, Grant::Write));
    }
    let policy =
        sandbox.map(|sandbox| policy(settings, &sandbox, needs, holder.namespaces)).transpose()?;
    let sandbox_env = policy.iter().flat_map(|policy| &policy.env);
    env.extend(sandbox_env.map(|(key, value)| (key.to_string(), value.clone())));
    env.extend(session_env);
    if let Some(files) = peer.home {
        use_own_home(&settings.agent_home, files, &mut env).at("the agent's folder")?;
    }
    env.extend(peer.env);

    let command = clip(script.as_ref().unwrap_or(&arguments.join(" ")), SHOWN_BYTES).into_owned();
    Ok(Launch {
        id,
        info: ProgramInfo {
            command,
            interactive: size.is_some(),
            sandboxed: policy.is_some(),
            turn,
        },
        arguments,
        script,
        stdin,
        env,
        folder: settings.root.clone(),
        size,
        timeout_seconds,
        rules: policy.map(|policy| policy.rules),
        routes: (!settings.egress.is_unrestricted())
            .then(|| Routes { egress: settings.egress.clone(), upstream: Upstream::from_env() }),
        limits: settings.limits,
        wait,
    })
}

/// A rule that cannot be enforced is never dropped: the program does not run.
fn check_enforceable(settings: &Settings, is_sandboxed: bool, holder: &Greeting) -> Result<()> {
    let Some(setting) = settings.strict_setting() else { return Ok(()) };
    let why = if !is_sandboxed || settings.private_folder.is_none() {
        "the sandbox is off".into()
    } else if holder.namespaces && holder.restricts {
        return Ok(());
    } else if let Err(why) = namespaces_allowed() {
        format!("it needs namespaces, and {why}. `wharf doctor` says how to get them")
    } else {
        "the session's running programs were started without it. Wait for them to end, or end them \
         with session_close"
            .into()
    };
    Err(ErrorKind::Unavailable
        .because(format!("No program can run, because {setting} cannot be enforced: {why}.")))
}

fn policy<'a>(
    settings: &'a Settings,
    sandbox: &Sandbox,
    mut needs: Needs<'a>,
    has_namespaces: bool,
) -> Result<Policy> {
    match &settings.private_folder {
        Some(private) if has_namespaces => {
            needs.private_folder = Some(private);
            needs.paths.push((inputs_folder(&settings.run_folder), Grant::Read));
        }
        Some(_) if linux::landlock().is_none() => {
            return Err(ErrorKind::Unavailable.because(
                "The session's running programs were started without namespaces, and on this kernel the \
                 sandbox needs them. Wait for those programs to end, or end them with session_close.",
            ));
        }
        _ => {}
    }
    Policy::new(settings, sandbox, needs).at("the sandbox's folders")
}

/// The variables that a program inherits from this process.
fn inherited(settings: &Settings) -> BTreeMap<String, String> {
    let mut env = BTreeMap::from([("LANG".to_owned(), "C.UTF-8".to_owned())]);
    let host_env = std::env::vars_os()
        .filter_map(|(key, value)| Some((key.into_string().ok()?, value.into_string().ok()?)));
    env.extend(host_env.filter(|(key, _)| {
        INHERITED.contains(&&**key) || key.starts_with("LC_") || settings.granted_env.contains(key)
    }));
    env
}
