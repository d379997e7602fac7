//! `wharf work`, which runs in a pod once for each connection from a host.

use std::collections::HashMap;
use std::io;
use std::process::Stdio;
use std::sync::Arc;

use tokio::io::{AsyncBufRead, AsyncWrite, BufReader, copy};
use tokio::process::Command;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::protocol::{HEARTBEAT_INTERVAL, POD_FOLDER, Purpose, ToHost, ToWorker, VERSION};
use crate::api::Stream;
use crate::checkpoint;
use crate::error::{ErrorKind, IoContext, Result};
use crate::json_lines::{self, Greeting};
use crate::local::Local;
use crate::settings::Settings;
use crate::threads::blocking;

/// Gives git a user name and an email address, which it needs to commit.
const SET_GIT_IDENTITY: &str = r#"case $WHARF_OWNER in *@*) email=$WHARF_OWNER ;; *) email=$WHARF_OWNER@wharf.invalid ;; esac
git config --global -- user.name "$WHARF_OWNER" && git config --global -- user.email "$email""#;
/// A checkpoint may be taken while this runs. The shell's sort order puts the checkpoint cache
/// before the objects, so the archive has every object that its cache refers to.
const PACK: &str = "tar -cf - workspace checkpoints/*";
const UNPACK: &str = "rm -rf workspace checkpoints && tar -xpf - && cat >/dev/null";

/// Serves one connection from a host, on stdin and stdout.
pub async fn work() -> io::Result<()> {
    let (mut input, mut output) = (BufReader::new(tokio::io::stdin()), tokio::io::stdout());
    let greeting = Greeting { protocol: VERSION, has_tapes: true, ..Greeting::default() };
    json_lines::send(&mut output, &greeting).await?;
    let (mut settings, purpose): (Settings, Purpose) =
        json_lines::receive(&mut input, json_lines::LONGEST).await?;
    // Grant all of this process's variables. They come from the image and the template, and none is
    // the host's.
    settings.granted_env =
        std::env::vars_os().filter_map(|(name, _)| name.into_string().ok()).collect();
    let ready = prepare_volume(&settings).await;
    // Each replica of the host has its own worker in this pod, so changes must lock the volume.
    let local = Local::new(settings, Some(POD_FOLDER.into()));

    match purpose {
        Purpose::Calls => {
            json_lines::send(&mut output, &ready).await?;
            serve_calls(local, input, output).await
        }
        Purpose::Connect(start) => {
            relay(
                async {
                    ready?;
                    local.programs().connect(*start).await
                }
                .await,
                input,
                output,
            )
            .await
        }
        Purpose::StartAgent(start) => {
            // The holder in a pod is the same program as the worker, so it has tapes too.
            let started = async {
                ready?;
                local.programs().start_agent(*start).await
            }
            .await;
            relay(started.map(|agent| agent.stream), input, output).await
        }
        Purpose::RejoinAgent(id) => {
            let gone = || ErrorKind::NotFound.because("The agent's tape is gone.");
            let rejoined = local.programs().rejoin_agent(id).await;
            relay(rejoined.and_then(|stream| stream.ok_or_else(gone)), input, output).await
        }
        Purpose::Pack => {
            json_lines::send(&mut output, &ready).await?;
            run_script(PACK).await.map_err(io::Error::other)
        }
        Purpose::Unpack => {
            json_lines::send(&mut output, &ready).await?;
            let sync = || checkpoint::sync_tree(POD_FOLDER.as_ref()).at("the copied files");
            let unpacked = match run_script(UNPACK).await {
                Ok(()) => blocking(sync).await,
                failed => failed,
            };
            json_lines::send(&mut output, &unpacked).await
        }
    }
}

/// Tells the host whether the program is connected, and then passes bytes both ways.
async fn relay(
    connected: Result<Stream>,
    mut input: impl AsyncBufRead + Unpin,
    mut output: impl AsyncWrite + Unpin,
) -> io::Result<()> {
    json_lines::send(&mut output, &connected.as_ref().map(drop)).await?;
    let (mut from, mut to) = tokio::io::split(connected.map_err(io::Error::other)?);
    tokio::select! {
        copied = copy(&mut input, &mut to) => copied.map(drop),
        copied = copy(&mut from, &mut output) => copied.map(drop),
    }
}

/// Creates the folders and the git identity that a new volume lacks.
async fn prepare_volume(settings: &Settings) -> Result<()> {
    let home = std::env::home_dir();
    for folder in [&settings.root, &settings.checkpoints].into_iter().chain(&home) {
        std::fs::create_dir_all(folder).at(folder.display())?;
    }
    if home.is_some_and(|home| !home.join(".gitconfig").exists()) {
        // This fails if the image has no git, and then no identity is needed.
        let _ = run_script(SET_GIT_IDENTITY).await;
    }
    Ok(())
}

/// Runs a script in the volume, on this process's stdin and stdout.
async fn run_script(script: &str) -> Result<()> {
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

/// Serves calls concurrently until the host closes the connection.
pub(super) async fn serve_calls(
    local: Arc<Local>,
    mut input: impl AsyncBufRead + Unpin,
    mut output: impl AsyncWrite + Unpin + Send + 'static,
) -> io::Result<()> {
    let (replies, mut unsent) = mpsc::channel(16);
    tokio::spawn(async move {
        while let Some(message) = tokio::time::timeout(HEARTBEAT_INTERVAL, unsent.recv())
            .await
            .unwrap_or(Some(ToHost::Heartbeat))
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
            ToWorker::Call(id, request) => {
                let local = local.clone();
                let replies = replies.clone();
                let interrupt = CancellationToken::new();
                let interrupted = interrupt.clone();
                let task = tasks.spawn(async move {
                    let reply = local.serve(*request, &interrupted).await;
                    let _ = replies.send(ToHost::Reply(id, reply.into())).await;
                    id
                });
                calls.insert(id, (interrupt, task));
            }
            ToWorker::Interrupt(id) => {
                calls.get(&id).into_iter().for_each(|(interrupt, _)| interrupt.cancel())
            }
            ToWorker::Abandon(id) => {
                calls.remove(&id).into_iter().for_each(|(_, task)| task.abort())
            }
        }
    }
    // The host has gone. Interrupt the waits, and let file operations finish.
    calls.values().for_each(|(interrupt, _)| interrupt.cancel());
    while tasks.join_next().await.is_some() {}
    Ok(())
}
