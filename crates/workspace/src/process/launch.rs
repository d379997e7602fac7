//! Turning a request to start a program into all that the holder needs: arguments, environment
//! and sandbox rules.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use cap_std::fs::Dir;
use wharfd_protocol::text::clip;

use super::link::Launch;
use super::record::About;
use crate::api::{Peer, Program, Start};
use crate::error::{IoContext, Result};
use crate::fs::jail::Jail;
use crate::os::Grant;
use crate::sandbox::Policy;
use crate::settings::Settings;

/// The host's variables that commands get, with those that start with `LC_`.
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

/// Nobody is at the keyboard: no pager, no editor, no prompt.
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

/// How much of a command a list of terminals shows.
const SHOWN_BYTES: usize = 200;

pub(super) fn prepare(settings: &Settings, start: Start) -> Result<Launch> {
    // For its error, if the folder is gone.
    Jail::open(settings)?;
    let Start { id, turn, program, sandbox, wait } = start;
    let words = |words: &[&str]| words.iter().map(|word| word.to_string()).collect::<Vec<_>>();
    let (mut stdin, mut timeout_seconds, mut size) = (None, None, None);
    let mut peer = Peer::default();
    let (arguments, script) = match program {
        Program::Peer(given) => {
            peer = given;
            (peer.arguments.clone(), None)
        }
        Program::Shell { command, stdin: text, timeout_seconds: seconds } => {
            (stdin, timeout_seconds) = (text, seconds.filter(|seconds| *seconds > 0.0));
            (words(&["bash"]), Some(command))
        }
        Program::Git { args } if args.first().is_some_and(|first| first == "git") => (args, None),
        Program::Git { args } => ([words(&["git"]), args].concat(), None),
        // The user's start-up files are not read: they often export secrets.
        Program::Terminal { command, size: asked } => {
            size = Some(asked);
            (words(&["bash", "--norc"]), command)
        }
    };

    let mut env = inherited(settings);
    let usual = if size.is_some() { INTERACTIVE } else { UNATTENDED };
    env.extend(usual.iter().map(|(key, value)| (key.to_string(), value.to_string())));
    let pairs = settings.env.iter().filter_map(|pair| pair.split_once('='));
    let chosen: BTreeMap<_, _> =
        pairs.map(|(key, value)| (key.to_owned(), value.to_owned())).collect();

    let own_path = chosen.get("PATH").filter(|_| sandbox.as_ref().is_some_and(|it| it.trusts_path));
    let search_path = own_path.or(env.get("PATH")).map_or("", String::as_str);
    let policy = sandbox.map(|sandbox| Policy::new(settings, &sandbox, search_path));
    let mut policy = policy.transpose().at("the sandbox's folders")?;
    let places = policy.iter().flat_map(|policy| &policy.env);
    env.extend(places.map(|(key, path)| (key.to_string(), path.to_string_lossy().into_owned())));
    env.extend(chosen);
    if let Some(files) = peer.home {
        move_home(&settings.agent_home, files, &mut env).at("the agent's folder")?;
        if let Some(policy) = &mut policy {
            policy.rules.paths.push((settings.agent_home.clone(), Grant::Write));
        }
    }
    env.extend(peer.env);

    let command = clip(script.as_ref().unwrap_or(&arguments.join(" ")), SHOWN_BYTES).into_owned();
    Ok(Launch {
        id,
        about: About { command, interactive: size.is_some(), sandboxed: policy.is_some(), turn },
        arguments,
        script,
        stdin,
        env,
        folder: settings.root.clone(),
        size,
        timeout_seconds,
        rules: policy.map(|policy| policy.rules),
        limits: settings.limits,
        wait,
    })
}

/// What a program gets of this process's own variables.
fn inherited(settings: &Settings) -> BTreeMap<String, String> {
    let mut env = BTreeMap::from([("LANG".to_owned(), "C.UTF-8".to_owned())]);
    let own = std::env::vars_os()
        .filter_map(|(key, value)| Some((key.into_string().ok()?, value.into_string().ok()?)));
    env.extend(own.filter(|(key, _)| {
        INHERITED.contains(&&**key) || key.starts_with("LC_") || settings.granted_env.contains(key)
    }));
    env
}

/// Gives a program a home of its own. Git and rustup go on using the user's.
fn move_home(
    home: &Path,
    files: Vec<(PathBuf, Vec<u8>)>,
    env: &mut BTreeMap<String, String>,
) -> io::Result<()> {
    std::fs::create_dir_all(home)?;
    // The program has had its way with this folder, links and all.
    let folder = Dir::open_ambient_dir(home, cap_std::ambient_authority())?;
    for (path, content) in files {
        folder.create_dir_all(path.parent().unwrap_or(&path))?;
        let _ = folder.remove_file(&path);
        folder.write(path, content)?;
    }
    let user =
        PathBuf::from(env.insert("HOME".into(), home.display().to_string()).unwrap_or_default());
    env.remove("XDG_CONFIG_HOME");
    for (name, path) in
        [("GIT_CONFIG_GLOBAL", user.join(".gitconfig")), ("RUSTUP_HOME", user.join(".rustup"))]
    {
        if path.exists() {
            env.entry(name.into()).or_insert(path.display().to_string());
        }
    }
    Ok(())
}
