//! The message about an event, and one attempt to give it to a URL or a command.

use std::process::Stdio;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use hmac::{Hmac, KeyInit, Mac};
use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::json;
use sha2::Sha256;
use tokio::io::AsyncWriteExt;
use url::Url;
use wharfd_config::Target;
use wharfd_protocol::text::serialized_name;
use wharfd_protocol::{Entry, Event, StopReason};

use crate::session::Session;

const TIMEOUT: Duration = Duration::from_secs(10);
/// What a command needs to find programs and reach the desktop. The host's other variables may be secrets.
const COMMAND_VARIABLES: [&str; 9] = [
    "PATH",
    "HOME",
    "USER",
    "LANG",
    "DISPLAY",
    "XAUTHORITY",
    "WAYLAND_DISPLAY",
    "XDG_RUNTIME_DIR",
    "DBUS_SESSION_BUS_ADDRESS",
];

pub(super) struct Message {
    /// The same at every attempt, on every host.
    id: String,
    body: String,
}

impl Message {
    /// `None` unless the entry ends a turn or asks for approval.
    pub fn of(session: &Session, entry: &Entry, base_url: &str) -> Option<Self> {
        let (kind, what, mut data) = match &entry.event {
            Event::ApprovalRequested { approval, .. } => {
                let data = json!({"approval_id": approval.approval_id, "tool": approval.tool});
                ("needs_approval", "needs approval".into(), data)
            }
            Event::TurnEnded { stop_reason, usage, .. } => {
                let check = session.summary().work.check.clone();
                let passed = check.is_some_and(|it| it.turn == entry.turn_id && it.passed);
                let what = match stop_reason {
                    StopReason::EndTurn if passed => "has finished, and its check passed".into(),
                    StopReason::EndTurn => "has finished".into(),
                    other => format!("has stopped as {}", serialized_name(other)),
                };
                ("turn_ended", what, json!({"stop_reason": stop_reason, "usage": usage}))
            }
            _ => return None,
        };
        let (header, title) = (&session.header, session.summary().work.title.clone());
        for (name, value) in [
            ("session_id", json!(header.session_id)),
            ("name", json!(header.name)),
            ("owner", json!(header.owner)),
            ("turn_id", json!(entry.turn_id)),
            ("title", json!(title.unwrap_or_default())),
            ("text", json!(format!("{} {what}", header.name))),
            ("link", json!(format!("{base_url}/#/{}", header.session_id))),
        ] {
            data[name] = value;
        }
        let id = format!("{}_{}", header.session_id, entry.seq);
        let body = json!({"id": id, "type": kind, "timestamp": entry.at, "data": data});
        Some(Self { id, body: body.to_string() })
    }

    /// The `webhook-signature` header of Standard Webhooks.
    fn signature(&self, key: &[u8], seconds: i64) -> String {
        let mac = Hmac::<Sha256>::new_from_slice(key).expect("HMAC takes a key of any length");
        let mac = mac.chain_update(format!("{}.{seconds}.{}", self.id, self.body));
        format!("v1,{}", BASE64_STANDARD.encode(mac.finalize().into_bytes()))
    }
}

/// The error has neither the URL nor the command, which may hold a secret.
pub(super) async fn deliver(target: &Target, message: &Message) -> Result<(), String> {
    match target {
        Target::Url(url, key) => post(url, key.as_deref(), message).await,
        Target::Command(text) => run(text, message).await,
    }
}

async fn post(url: &Url, key: Option<&[u8]>, message: &Message) -> Result<(), String> {
    let seconds = wharfd_store::now().as_second();
    let http = wharfd_agent::http_client(url).timeout(TIMEOUT).build();
    let mut request = http
        .map_err(|error| error.to_string())?
        .post(url.clone())
        .header("content-type", "application/json")
        .header("webhook-id", &message.id)
        .header("webhook-timestamp", seconds);
    if let Some(key) = key {
        request = request.header("webhook-signature", message.signature(key, seconds));
    }
    match request.body(message.body.clone()).send().await {
        Ok(response) if response.status().is_success() => Ok(()),
        Ok(response) => Err(format!("The URL answered {}.", response.status())),
        Err(error) => Err(format!("{:?}", error.without_url())),
    }
}

async fn run(text: &str, message: &Message) -> Result<(), String> {
    let variables = COMMAND_VARIABLES.map(|name| Some((name, std::env::var_os(name)?)));
    let mut child = tokio::process::Command::new("sh")
        .args(["-c", text])
        .current_dir("/")
        .env_clear()
        .envs(variables.into_iter().flatten())
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .process_group(0)
        .kill_on_drop(true)
        .spawn()
        .map_err(|error| format!("The command cannot start: {error}."))?;
    let finish = async {
        if let Some(mut stdin) = child.stdin.take() {
            // A command need not read its input.
            let _ = stdin.write_all(format!("{}\n", message.body).as_bytes()).await;
        }
        child.wait().await
    };
    match tokio::time::timeout(TIMEOUT, finish).await {
        Ok(Ok(status)) if status.success() => Ok(()),
        Ok(Ok(status)) => Err(format!("The command ended with {status}.")),
        Ok(Err(error)) => Err(error.to_string()),
        Err(_) => {
            let group = child.id().and_then(|id| Pid::from_raw(id as i32));
            group.into_iter().for_each(|group| _ = kill_process_group(group, Signal::KILL));
            Err(format!("The command took more than {} s.", TIMEOUT.as_secs()))
        }
    }
}
