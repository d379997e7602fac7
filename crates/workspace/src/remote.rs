//! The seam across a connection: a host's requests go to `wharf work` in a pod, which serves them
//! with the code that a local workspace has.
//!
//! The worker speaks first, so a request is sent only to one that is there, and never twice.

mod line;
mod worker;

use std::time::Duration;

use futures::future::BoxFuture;
use serde::{Deserialize, Serialize};
use tokio::io::AsyncWriteExt;
use tokio_util::sync::CancellationToken;

use self::line::{Line, Seat};
pub use self::worker::{idle, work};
use crate::api::{End, Mirror, Reply, Request, Start, Stream};
use crate::error::{Error, ErrorKind, Result};
use crate::json_lines::{self, Greeting};
use crate::settings::Settings;

/// Where a pod has its volume.
pub const POD_FOLDER: &str = "/wharf";
/// Raised only for a change that the other side would get wrong by ignoring it. An image may be
/// older than its host, so a host must go on speaking every earlier version.
const PROTOCOL: u32 = 1;
/// How often a worker shows that it is there, and how long it may be silent.
const HEARTBEAT: Duration = Duration::from_secs(10);
const PATIENCE: Duration = Duration::from_secs(45);
/// How long a call that starts no pod waits for the line. Only a pod's start holds it for longer.
const BRIEFLY: Duration = Duration::from_secs(2);
/// A pod may end in the moment that it is reached.
const ATTEMPTS: u32 = 5;

/// The way to one session's pod.
pub trait PodControl: Send + Sync {
    fn make_volume(&self) -> BoxFuture<'_, Result<()>>;

    /// The stdin and stdout of a new `wharf work`. With no pod running it starts one, or else
    /// returns `None`.
    fn dial(&self, may_start: bool) -> BoxFuture<'_, Result<Option<Stream>>>;

    /// Gives up the pod, and with `volume` its files too.
    fn release(&self, volume: bool) -> BoxFuture<'_, Result<()>>;
}

/// What a connection is for. The answer is a `Result<()>`.
#[derive(Serialize, Deserialize)]
enum Purpose {
    /// Any number of calls at once, as `Up` and `Down`.
    Calls,
    /// The connection becomes the program's stdin and stdout.
    Connect(Box<Start>),
    /// An archive of the files and checkpoints follows.
    Pack,
    /// Takes such an archive in their place, and answers again.
    Unpack,
}

#[derive(Serialize, Deserialize)]
enum Up {
    Call(u64, Box<Request>),
    Interrupt(u64),
    Abandon(u64),
}

#[derive(Serialize, Deserialize)]
enum Down {
    Reply(u64, Box<Result<Reply>>),
    Alive,
}

pub(crate) struct Relay {
    settings: Settings,
    pod: Box<dyn PodControl>,
    /// How long a line is kept with no call on it.
    linger: Duration,
    line: tokio::sync::Mutex<Option<Line>>,
}

impl Relay {
    pub fn new(settings: Settings, pod: Box<dyn PodControl>, linger: Duration) -> Self {
        Self { settings, pod, linger, line: Default::default() }
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// Gives a new session its volume and its first pod.
    pub async fn create(&self) -> Result<()> {
        self.pod.make_volume().await?;
        self.seat(true).await.map(drop)
    }

    /// Ends the pod, and removes its volume.
    pub async fn remove(&self) -> Result<()> {
        self.line.lock().await.take();
        self.pod.release(true).await
    }

    pub async fn call(&self, request: Request, interrupt: &CancellationToken) -> Result<Reply> {
        let ends_all = matches!(request, Request::End(End::All));
        // What a pod would answer that has only just started. None is started to say so.
        let at_rest = match &request {
            Request::ListTerminals(_) => Some(Reply::ListTerminals(Vec::new())),
            Request::End(End::All | End::CommandsOf(_)) => Some(Reply::End(())),
            Request::Mirror(Mirror { at, bytes, .. }) => {
                Some(Reply::Mirror(at + bytes.len() as u64))
            }
            _ => None,
        };
        let reply = match self.seat(at_rest.is_none()).await {
            Ok(Some(seat)) => seat.ask(request, interrupt).await,
            Ok(None) => at_rest.ok_or_else(lost),
            Err(error) => Err(error),
        };
        if !ends_all {
            return reply;
        }
        self.line.lock().await.take();
        self.pod.release(false).await.map(Reply::End)
    }

    pub async fn connect(&self, start: Start) -> Result<Stream> {
        self.open(Purpose::Connect(start.into()), true).await?.ok_or_else(lost)
    }

    /// Replaces this pod's files and checkpoints with those of another.
    pub async fn copy_from(&self, source: &Self) -> Result<()> {
        let mut to = self.open(Purpose::Unpack, true).await?.ok_or_else(lost)?;
        let mut from = source.open(Purpose::Pack, true).await?.ok_or_else(lost)?;
        // If the copy is cut short, the answer says why.
        let _ = tokio::io::copy_buf(&mut from, &mut to).await;
        let _ = to.shutdown().await;
        hear(&mut to).await?
    }

    /// `None` if no pod runs and none may be started.
    async fn seat(&self, may_start: bool) -> Result<Option<Seat>> {
        let patience = if may_start { Duration::MAX } else { BRIEFLY };
        let Ok(mut line) = tokio::time::timeout(patience, self.line.lock()).await else {
            return Ok(None);
        };
        if let Some(seat) = line.as_ref().and_then(Line::seat) {
            return Ok(Some(seat));
        }
        *line = self
            .open(Purpose::Calls, may_start)
            .await?
            .map(|stream| Line::new(stream, self.linger));
        Ok(line.as_ref().and_then(Line::seat))
    }

    async fn open(&self, purpose: Purpose, may_start: bool) -> Result<Option<Stream>> {
        for attempt in 1..=ATTEMPTS {
            let Some(mut stream) = self.pod.dial(may_start).await? else { return Ok(None) };
            match hear(&mut stream).await {
                Ok(Greeting { protocol: ..=PROTOCOL }) => {
                    json_lines::send(&mut stream, &(&self.settings, purpose))
                        .await
                        .map_err(|_| lost())?;
                    return hear::<Result<()>>(&mut stream).await?.map(|()| Some(stream));
                }
                Ok(_) => {
                    return Err(ErrorKind::Unavailable.because(
                        "The session's pod has a later Wharf than this host. Upgrade the host.",
                    ));
                }
                Err(_) => tokio::time::sleep(Duration::from_millis(300) * attempt).await,
            }
        }
        Err(ErrorKind::Unavailable.because("`wharf work` does not answer in the session's pod."))
    }
}

async fn hear<T: serde::de::DeserializeOwned>(
    stream: &mut (impl tokio::io::AsyncBufRead + Unpin),
) -> Result<T> {
    // Programs in the pod can take the worker's place, so what it sends is bounded.
    let heard =
        tokio::time::timeout(PATIENCE, json_lines::receive(stream, json_lines::LONGEST / 4)).await;
    heard.ok().and_then(|heard| heard.ok()).ok_or_else(lost)
}

fn lost() -> Error {
    ErrorKind::Unavailable.because(
        "The connection to the session's pod was lost. The call may have taken effect, so check \
         before you repeat it.",
    )
}
