//! The link between a host and a session's holder: a socket, with a line of JSON each way.
//!
//! The holder speaks first, with its protocol version. A holder that is on its way out says
//! nothing, so a request is sent only to one that will answer it, and never twice.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use tokio_util::sync::CancellationToken;
use wharfd_protocol::TerminalId;
use wharfd_protocol::text::clip;
use wharfd_protocol::tools::Size;

use super::record::About;
use crate::api::{End, ReadTerminal, Stream, TerminalState, Wait};
use crate::error::{Error, ErrorKind, Result};
use crate::json_lines::{self, Greeting};
use crate::os::{Rules, linux};
use crate::settings::{Limits, Settings};

/// Raised only for a change that an old holder would get wrong by ignoring it. A host must go on
/// speaking every earlier version.
pub(crate) const PROTOCOL: u32 = 1;
pub(crate) const SOCKET: &str = "holder.socket";
/// Before Linux 7.1 a sandboxed command can connect to any socket, but it cannot read this file.
pub(crate) const KEY: &str = "holder.key";

/// A holder that takes longer to answer has been stopped or is stuck.
const PATIENCE: Duration = Duration::from_secs(20);
const START_ATTEMPTS: u32 = 20;

#[derive(Serialize, Deserialize)]
pub(crate) enum Request {
    Start(Box<Launch>),
    /// After the answer, the link is the program's stdin and stdout, and closing it ends the program.
    Connect(Box<Launch>),
    #[serde(rename = "Look")]
    ReadTerminal(ReadTerminal),
    Running,
    End(End),
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Answer {
    #[serde(rename = "Sight")]
    TerminalState(Box<TerminalState>),
    /// It has ended, or was another holder's.
    NotHere,
    Running(Vec<TerminalId>),
    Ended,
    Connected,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Launch {
    pub id: TerminalId,
    pub about: About,
    pub arguments: Vec<String>,
    /// Passed as a file, because the kernel takes no argument longer than 128 KiB.
    pub script: Option<String>,
    pub stdin: Option<String>,
    pub env: BTreeMap<String, String>,
    pub folder: PathBuf,
    /// Set for a PTY.
    pub size: Option<Size>,
    pub timeout_seconds: Option<f64>,
    pub rules: Option<Rules>,
    pub limits: Limits,
    pub wait: Wait,
}

pub(crate) struct Link(pub Stream);

impl Link {
    pub fn new(stream: UnixStream) -> Self {
        Self(BufReader::new(stream))
    }

    pub async fn send(&mut self, message: &impl Serialize) -> io::Result<()> {
        json_lines::send(&mut self.0, message).await
    }

    pub async fn receive<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        self.receive_within(json_lines::LONGEST).await
    }

    pub async fn receive_within<T: DeserializeOwned>(&mut self, bytes: u64) -> io::Result<T> {
        json_lines::receive(&mut self.0, bytes).await
    }

    /// Returns when the other side has something to say, or has finished speaking.
    pub async fn stirs(&mut self) {
        let _ = self.0.fill_buf().await;
    }

    /// A link to the session's holder, if it has one.
    pub async fn open(run_folder: &Path) -> Result<Option<Self>> {
        let greeted = async {
            let folder = File::open(run_folder)?;
            let mut link =
                Self::new(UnixStream::connect(linux::short_path(&folder, SOCKET)).await?);
            let greeting: Greeting = link.receive().await?;
            link.send(&std::fs::read_to_string(run_folder.join(KEY))?).await?;
            io::Result::Ok((link, greeting))
        };
        match tokio::time::timeout(PATIENCE, greeted).await.map_err(|_| stuck())? {
            Ok((link, Greeting { protocol: ..=PROTOCOL })) => Ok(Some(link)),
            Ok(_) => Err(ErrorKind::Unavailable.because(
                "The session's programs were started by a later Wharf. Upgrade, or end them with \
                 session_close.",
            )),
            Err(error) if is_absent(&error) => Ok(None),
            Err(error) => Err(ErrorKind::Unavailable
                .because(format!("The session's holder cannot be reached: {error}"))),
        }
    }

    pub async fn open_or_start(
        settings: &Settings,
        starting: &tokio::sync::Mutex<()>,
    ) -> Result<Self> {
        let _one_at_a_time = starting.lock().await;
        for attempt in 0..START_ATTEMPTS {
            if let Some(link) = Self::open(&settings.run_folder).await? {
                return Ok(link);
            }
            if attempt > 0 {
                // The last holder still has the lock, as it exits.
                tokio::time::sleep(Duration::from_millis(10) * attempt).await;
            }
            start_holder(settings).await?;
        }
        Err(stuck())
    }

    /// `None` if the holder died. `interrupt` ends a wait, and the answer then comes at once.
    pub async fn ask(
        &mut self,
        request: &Request,
        wait_seconds: f64,
        interrupt: &CancellationToken,
    ) -> Result<Option<Answer>> {
        let sent = tokio::time::timeout(PATIENCE, self.send(request)).await.map_err(|_| stuck())?;
        if sent.is_err() {
            return Ok(None);
        }
        tokio::select! {
            () = self.stirs() => {}
            () = tokio::time::sleep(Duration::from_secs_f64(wait_seconds)) => {}
            () = interrupt.cancelled() => drop(self.0.shutdown().await),
        }
        let answer = tokio::time::timeout(PATIENCE, self.receive::<Result<Answer>>()).await;
        answer.map_err(|_| stuck())?.ok().transpose()
    }
}

/// Whether there is no holder, or only one that is on its way out.
fn is_absent(error: &io::Error) -> bool {
    use io::ErrorKind::*;
    matches!(error.kind(), NotFound | ConnectionRefused | ConnectionReset | UnexpectedEof)
}

fn stuck() -> Error {
    ErrorKind::Unavailable
        .because("The session's holder does not answer. session_close ends it and its programs.")
}

/// Returns once the new process listens, or has found that another holder does.
async fn start_holder(settings: &Settings) -> Result<()> {
    let failed = |kind: ErrorKind, why: &dyn Display| {
        kind.because(format!("The session's holder cannot start: {why}"))
    };
    let mut holder = tokio::process::Command::new(linux::OWN_PROGRAM)
        .arg0("wharf")
        .args(["hold".as_ref(), settings.run_folder.as_os_str()])
        .env_clear()
        .env(super::record::SESSION_MARK, &settings.session_id)
        // A new terminal frees megabytes, and an idle holder would never get round to returning them.
        .env("MIMALLOC_PURGE_DELAY", "0")
        .current_dir("/")
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .map_err(|error| failed(ErrorKind::Storage, &format!("{}: {error}", linux::OWN_PROGRAM)))?;
    let (mut output, mut line) =
        (BufReader::new(holder.stdout.take().expect("it is piped")), String::new());
    if output.read_line(&mut line).await.is_ok_and(|read| read > 0) {
        drop(holder.stderr.take());
        tokio::spawn(async move { holder.wait().await });
        return match line.trim() {
            "" => Ok(()),
            why => Err(failed(ErrorKind::Storage, &why)),
        };
    }
    // It has ended before it could report, as when the loader fails or a signal kills it.
    match holder.wait_with_output().await {
        Ok(ended) if ended.status.success() => Ok(()),
        Ok(ended) => {
            let said = String::from_utf8_lossy(&ended.stderr);
            let why = format!("it ended with {}. {}", ended.status, clip(&said, 2000));
            Err(failed(ErrorKind::Unavailable, &why.trim()))
        }
        Err(error) => Err(failed(ErrorKind::Unavailable, &error)),
    }
}
