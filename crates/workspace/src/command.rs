//! Running git and shell commands in the workspace.

use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;
use std::time::Duration;

use rustix::process::Pid;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::unix::pipe;
use tokio::process::Command;
use tokio_util::sync::CancellationToken;

use crate::error::IoContext;
use crate::jail::Jail;
use crate::output::HeadAndTail;
use crate::seam::blocking;
use crate::{ErrorKind, Result, Workspace, process};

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

/// Nobody is at the keyboard: no pager, no editor, no prompt. The session's `env` may override.
const UNATTENDED: &[(&str, &str)] = &[
    ("TERM", "dumb"),
    ("NO_COLOR", "1"),
    ("PAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("GIT_EDITOR", "true"),
    ("EDITOR", "false"),
    ("GIT_TERMINAL_PROMPT", "0"),
];

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct RunCommand {
    /// Shell text, run by bash in the workspace.
    pub command: String,
    /// Text for its standard input.
    pub stdin: Option<String>,
    /// When to kill it and all it started.
    pub timeout_seconds: Option<f64>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Git {
    /// Arguments after "git", one per item, such as ["commit", "-m", "Fix the parser"].
    pub args: Vec<String>,
}

/// Ends every process that the session's commands have left running.
#[derive(Serialize, Deserialize)]
pub struct EndProcesses;

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct CommandOutput {
    /// 128 + N after signal N. Absent if Wharf stopped it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<i32>,
    /// Standard output and error, as they interleaved.
    pub output: String,
    /// The middle of the output was left out.
    pub truncated: bool,
    pub timed_out: bool,
}

pub(crate) async fn git(
    workspace: &Workspace,
    git: Git,
    cancel: &CancellationToken,
) -> Result<CommandOutput> {
    let mut command = Command::new("git");
    command.args(git.args.strip_prefix(&["git".to_owned()]).unwrap_or(&git.args));
    run(workspace, command, None, None, cancel).await
}

pub(crate) async fn shell(
    workspace: &Workspace,
    request: RunCommand,
    cancel: &CancellationToken,
) -> Result<CommandOutput> {
    // In a file, because the kernel takes no argument longer than 128 KiB.
    let write = || {
        std::fs::create_dir_all(&workspace.run_folder)?;
        let mut script =
            tempfile::Builder::new().prefix("command-").tempfile_in(&workspace.run_folder)?;
        script.write_all(request.command.as_bytes())?;
        Ok(script.into_temp_path())
    };
    let script = write().at("the command's script")?;
    let mut command = Command::new("bash");
    command.arg(&script);
    run(workspace, command, request.stdin, request.timeout_seconds, cancel).await
}

pub(crate) async fn end_all(workspace: &Workspace) -> Result<()> {
    let (mark, folder) =
        (format!("WHARF_SESSION_ID={}", workspace.session_id), workspace.run_folder.clone());
    blocking(move || {
        process::kill_tree(None, &mark);
        let _ = std::fs::remove_dir_all(folder);
        Ok(())
    })
    .await
}

async fn run(
    workspace: &Workspace,
    mut command: Command,
    stdin: Option<String>,
    timeout_seconds: Option<f64>,
    cancel: &CancellationToken,
) -> Result<CommandOutput> {
    Jail::open(workspace)?;
    let timeout = timeout_seconds.filter(|seconds| *seconds > 0.0);
    let timeout =
        Duration::from_secs_f64(timeout.unwrap_or(workspace.command_seconds as f64).min(1e9));
    let program = command.as_std().get_program().display().to_string();
    let command_id = format!("{:016x}", fastrand::u64(..));
    let inherited = std::env::vars_os().filter(|(key, _)| {
        key.to_str().is_some_and(|key| INHERITED.contains(&key) || key.starts_with("LC_"))
    });

    let (reader, writer) = std::io::pipe().at(&program)?;
    command
        .current_dir(&workspace.root)
        .env_clear()
        .envs(inherited)
        .envs(UNATTENDED.iter().copied())
        .envs(workspace.env.iter().filter_map(|pair| pair.split_once('=')))
        .envs([("WHARF_SESSION_ID", &workspace.session_id), ("WHARF_COMMAND_ID", &command_id)])
        .stdin(if stdin.is_some() { Stdio::piped() } else { Stdio::null() })
        .stdout(writer.try_clone().at(&program)?)
        .stderr(writer);
    process::detach(&mut command);
    let mut child = match command.spawn() {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => {
            let message = format!("{program} is not on the session's PATH. Install it.");
            return Err(ErrorKind::Unavailable.because(message));
        }
        spawned => spawned.at(&program)?,
    };
    drop(command);
    if let Some((mut pipe, text)) = child.stdin.take().zip(stdin) {
        // A command need not read its input.
        tokio::spawn(async move { pipe.write_all(text.as_bytes()).await });
    }

    let mut reader = pipe::Receiver::from_owned_fd(reader.into()).at(&program)?;
    let (mut output, mut buffer) = (HeadAndTail::new(workspace.result_bytes), vec![0; 64 << 10]);
    let mut deadline = std::pin::pin!(tokio::time::sleep(timeout));
    let mut open = true;
    let status = loop {
        tokio::select! {
            status = child.wait() => break Some(status.at(&program)?),
            () = &mut deadline => break None,
            () = cancel.cancelled() => break None,
            read = reader.read(&mut buffer), if open => match read {
                Ok(count @ 1..) => output.push(&buffer[..count]),
                _ => open = false,
            },
        }
    };
    if status.is_none() {
        let leader = child.id().and_then(|id| Pid::from_raw(id.cast_signed()));
        let mark = format!("WHARF_COMMAND_ID={command_id}");
        blocking(move || {
            process::kill_tree(leader, &mark);
            Ok(())
        })
        .await?;
        child.wait().await.at(&program)?;
    }

    // What is in the pipe now is the command's. A background process may write on for ever.
    let mut waiting = rustix::io::ioctl_fionread(&reader).unwrap_or(0) as usize;
    while let Ok(count @ 1..) = rustix::io::read(&reader, &mut buffer[..waiting.min(64 << 10)]) {
        output.push(&buffer[..count]);
        waiting -= count;
    }
    tokio::spawn(async move { tokio::io::copy(&mut reader, &mut tokio::io::sink()).await });
    Ok(CommandOutput {
        exit_code: status.and_then(|status| status.code().or(status.signal().map(|n| 128 + n))),
        truncated: output.is_truncated(),
        output: output.into_text(),
        timed_out: status.is_none() && !cancel.is_cancelled(),
    })
}
