//! What runs in a pod: `wharf idle` as its first process, and `wharf work` for each connection.

use std::collections::HashMap;
use std::io;
use std::process::Stdio;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustix::process::WaitOptions;
use tokio::io::{BufReader, Stdin, Stdout, copy};
use tokio::process::Command;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::{Down, HEARTBEAT, POD_FOLDER, PROTOCOL, Purpose, Up};
use crate::checkpoint;
use crate::error::{ErrorKind, IoContext, Result};
use crate::json_lines::{self, Greeting};
use crate::local::Local;
use crate::os::linux;
use crate::settings::Settings;
use crate::threads::blocking;

/// How long a new pod waits for its first connection, beyond its idle time.
const FIRST_VISIT: Duration = Duration::from_secs(30);
/// Gives git a name and an address, without which it makes no commit.
const IDENTITY: &str = r#"case $WHARF_OWNER in *@*) email=$WHARF_OWNER ;; *) email=$WHARF_OWNER@wharf.invalid ;; esac
git config --global -- user.name "$WHARF_OWNER" && git config --global -- user.email "$email""#;
/// A checkpoint may be taken meanwhile. In order of name, its cache goes before the objects that it names.
const PACK: &str = "tar -cf - workspace checkpoints/*";
const UNPACK: &str = "rm -rf workspace checkpoints && tar -xpf - && cat >/dev/null";
/// How often a pod looks whether it is idle.
const GLANCE: Duration = Duration::from_millis(250);

/// Returns, and so ends the pod, once no connection and no program has been there for a while. The
/// pod judges that itself because no one replica can.
pub async fn idle(time: Duration) -> io::Result<()> {
    let mut terminated = signal(SignalKind::terminate())?;
    let mut end = Instant::now() + time + FIRST_VISIT;
    while tokio::time::timeout(GLANCE, terminated.recv()).await.is_err() {
        while let Ok(Some(_)) = rustix::process::wait(WaitOptions::NOHANG) {}
        if !linux::is_alone() {
            end = Instant::now() + time;
        } else if Instant::now() >= end {
            break;
        }
    }
    Ok(())
}

/// Serves one connection from a host, on stdin and stdout.
pub async fn work() -> io::Result<()> {
    let (mut input, mut output) = (BufReader::new(tokio::io::stdin()), tokio::io::stdout());
    json_lines::send(&mut output, &Greeting { protocol: PROTOCOL }).await?;
    let (mut settings, purpose): (Settings, Purpose) =
        json_lines::receive(&mut input, json_lines::LONGEST).await?;
    // They are the image's and the template's, and none is the host's.
    settings.granted_env =
        std::env::vars_os().filter_map(|(name, _)| name.into_string().ok()).collect();
    let ready = settle_in(&settings).await;
    // Each replica of the host has a worker of its own here.
    let local = Local::new(settings, Some(POD_FOLDER.into()));

    match purpose {
        Purpose::Calls => {
            json_lines::send(&mut output, &ready).await?;
            serve_calls(local, input, output).await
        }
        Purpose::Connect(start) => {
            let connected = local.connect(*start).await;
            json_lines::send(&mut output, &connected.as_ref().map(drop)).await?;
            let (mut from, mut to) = tokio::io::split(connected.map_err(io::Error::other)?);
            tokio::select! {
                copied = copy(&mut input, &mut to) => copied.map(drop),
                copied = copy(&mut from, &mut output) => copied.map(drop),
            }
        }
        Purpose::Pack => {
            json_lines::send(&mut output, &ready).await?;
            script(PACK).await.map_err(io::Error::other)
        }
        Purpose::Unpack => {
            json_lines::send(&mut output, &ready).await?;
            let sync = || checkpoint::sync_tree(POD_FOLDER.as_ref()).at("the copied files");
            let unpacked = match script(UNPACK).await {
                Ok(()) => blocking(sync).await,
                failed => failed,
            };
            json_lines::send(&mut output, &unpacked).await
        }
    }
}

/// Makes what a new volume lacks.
async fn settle_in(settings: &Settings) -> Result<()> {
    let home = std::env::home_dir();
    for folder in [&settings.root, &settings.checkpoints].into_iter().chain(&home) {
        std::fs::create_dir_all(folder).at(folder.display())?;
    }
    if home.is_some_and(|home| !home.join(".gitconfig").exists()) {
        // Without git there is nothing to set, and a commit says so.
        let _ = script(IDENTITY).await;
    }
    Ok(())
}

/// Runs a script in the volume, on this process's stdin and stdout.
async fn script(script: &str) -> Result<()> {
    let mut command = Command::new("sh");
    let started = command
        .args(["-c", script])
        .current_dir(POD_FOLDER)
        .stderr(Stdio::piped())
        .spawn()
        .at("sh")?;
    match started.wait_with_output().await.at("sh")? {
        ended if ended.status.success() => Ok(()),
        ended => Err(ErrorKind::Storage
            .because(format!("In the pod: {}", String::from_utf8_lossy(&ended.stderr).trim()))),
    }
}

async fn serve_calls(
    local: Arc<Local>,
    mut input: BufReader<Stdin>,
    mut output: Stdout,
) -> io::Result<()> {
    let (replies, mut unsent) = mpsc::channel(16);
    tokio::spawn(async move {
        while let Some(message) =
            tokio::time::timeout(HEARTBEAT, unsent.recv()).await.unwrap_or(Some(Down::Alive))
        {
            let _ = json_lines::send(&mut output, &message).await;
        }
    });
    let (mut tasks, mut calls) = (JoinSet::new(), HashMap::new());
    while let Ok(message) = json_lines::receive(&mut input, json_lines::LONGEST).await {
        while let Some(ended) = tasks.try_join_next() {
            ended.into_iter().for_each(|id| drop(calls.remove(&id)));
        }
        match message {
            Up::Call(id, request) => {
                let local = local.clone();
                let replies = replies.clone();
                let interrupt = CancellationToken::new();
                let interrupted = interrupt.clone();
                let task = tasks.spawn(async move {
                    let reply = local.serve(*request, &interrupted).await;
                    let _ = replies.send(Down::Reply(id, reply.into())).await;
                    id
                });
                calls.insert(id, (interrupt, task));
            }
            Up::Interrupt(id) => {
                calls.get(&id).into_iter().for_each(|(interrupt, _)| interrupt.cancel())
            }
            Up::Abandon(id) => calls.remove(&id).into_iter().for_each(|(_, task)| task.abort()),
        }
    }
    // With the host gone, waits end and file operations finish.
    calls.values().for_each(|(interrupt, _)| interrupt.cancel());
    while tasks.join_next().await.is_some() {}
    Ok(())
}
