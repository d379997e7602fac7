//! The host's end of a connection: reaching the holder, starting one, and sending it a request.

use std::fmt::Display;
use std::fs::File;
use std::io;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use wharfd_protocol::text::clip;

use crate::api::Stream;
use crate::error::{Error, ErrorKind, Result};
use crate::json_lines::Greeting;
use crate::os::linux;
use crate::process::kill::SESSION_MARK;
use crate::process::protocol::{
    Connection, KEY_FILE, PROTOCOL_VERSION, Request, Response, SOCKET_FILE,
};
use crate::process::trials::{delegation, namespaces_allowed, own_program};
use crate::settings::Settings;
use crate::threads::blocking;

/// A holder that takes longer than this to respond is suspended or stuck.
const RESPONSE_TIMEOUT: Duration = Duration::from_secs(20);
const START_ATTEMPTS: u32 = 20;

impl Connection {
    /// Connects to the session's holder. `None` if no holder is running.
    pub async fn open(run_folder: &Path) -> Result<Option<Self>> {
        let greeted = async {
            let folder = File::open(run_folder)?;
            let mut connection =
                Self::new(UnixStream::connect(linux::short_path(&folder, SOCKET_FILE)).await?);
            let greeting: Greeting = connection.receive().await?;
            connection.send(&std::fs::read_to_string(run_folder.join(KEY_FILE))?).await?;
            io::Result::Ok((connection, greeting))
        };
        match timeout(RESPONSE_TIMEOUT, greeted).await.map_err(|_| unresponsive())? {
            Ok((connection, greeting)) if greeting.protocol <= PROTOCOL_VERSION => {
                Ok(Some(Self { greeting, ..connection }))
            }
            Ok(_) => Err(ErrorKind::Unavailable.because(
                "The session's programs were started by a newer version of Wharf. Upgrade, or end them with \
                 session_close.",
            )),
            Err(error) if is_absent(&error) => Ok(None),
            Err(error) => Err(ErrorKind::Unavailable
                .because(format!("The session's holder cannot be reached: {error}"))),
        }
    }

    /// Connects to the holder, and starts it if necessary. The lock `starting` keeps concurrent
    /// calls from each starting one.
    pub async fn open_or_start(
        settings: &Settings,
        starting: &tokio::sync::Mutex<()>,
    ) -> Result<Self> {
        let _guard = starting.lock().await;
        for attempt in 0..START_ATTEMPTS {
            if let Some(connection) = Self::open(&settings.run_folder).await? {
                return Ok(connection);
            }
            if attempt > 0 {
                // The previous holder is exiting, and still has the lock on the run folder.
                tokio::time::sleep(Duration::from_millis(10) * attempt).await;
            }
            start_holder(settings).await?;
        }
        Err(unresponsive())
    }

    /// Sends `request` and returns the response, or `None` if the holder died. `wait_seconds` is how
    /// long the request may wait. `interrupt` ends that wait, so that the holder responds at once.
    pub async fn request(
        &mut self,
        request: &Request,
        wait_seconds: f64,
        interrupt: &CancellationToken,
    ) -> Result<Option<Response>> {
        let sent =
            timeout(RESPONSE_TIMEOUT, self.send(request)).await.map_err(|_| unresponsive())?;
        if sent.is_err() {
            return Ok(None);
        }
        tokio::select! {
            () = self.readable() => {}
            () = tokio::time::sleep(Duration::from_secs_f64(wait_seconds)) => {}
            () = interrupt.cancelled() => drop(self.stream.shutdown().await),
        }
        let response = timeout(RESPONSE_TIMEOUT, self.receive::<Result<Response>>()).await;
        response.map_err(|_| unresponsive())?.ok().transpose()
    }

    /// Sends a request that hands the connection to a program. `None` if there is no such program.
    pub async fn into_stream(mut self, request: Request) -> Result<Option<Stream>> {
        let response = self.request(&request, 0.0, &CancellationToken::new()).await?;
        Ok(matches!(response, Some(Response::Connected)).then_some(self.stream))
    }
}

/// Whether a new holder for this session would have namespaces.
pub(super) async fn gets_namespaces(settings: &Settings) -> Result<bool> {
    Ok(settings.private_folder.is_some() && blocking(|| Ok(namespaces_allowed().is_ok())).await?)
}

/// Whether the error means that no holder is running, or that the holder is exiting.
fn is_absent(error: &io::Error) -> bool {
    use io::ErrorKind::*;
    matches!(error.kind(), NotFound | ConnectionRefused | ConnectionReset | UnexpectedEof)
}

fn unresponsive() -> Error {
    ErrorKind::Unavailable
        .because("The session's holder does not answer. session_close ends it and its programs.")
}

/// Returns once the new process is listening, or has found that another holder has the lock.
async fn start_holder(settings: &Settings) -> Result<()> {
    let failed = |kind: ErrorKind, why: &dyn Display| {
        kind.because(format!("The session's holder cannot start: {why}"))
    };
    let delegation = match settings.limits.resources.is_unlimited() {
        true => None,
        false => blocking(|| Ok(delegation().ok())).await?,
    };
    let program = own_program(delegation.is_some_and(|it| it.needs_scope));
    let mut holder = tokio::process::Command::from(program)
        .args(["hold".as_ref(), settings.run_folder.as_os_str()])
        .args(gets_namespaces(settings).await?.then_some("--namespaces"))
        .args(delegation.map(|_| "--limits"))
        .env(SESSION_MARK, &settings.session_id)
        // Opening a terminal frees megabytes. The allocator would return them to the system only
        // during a later allocation, which an idle holder never makes.
        .env("MIMALLOC_PURGE_DELAY", "0")
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .map_err(|error| failed(ErrorKind::Storage, &format!("{}: {error}", linux::OWN_PROGRAM)))?;
    let (mut output, mut line) =
        (BufReader::new(holder.stdout.take().expect("stdout is piped")), String::new());
    if output.read_line(&mut line).await.is_ok_and(|read| read > 0) {
        drop(holder.stderr.take());
        tokio::spawn(async move { holder.wait().await });
        return match line.trim() {
            "" => Ok(()),
            why => Err(failed(ErrorKind::Storage, &why)),
        };
    }
    // The holder exited without a report, as when the loader fails or a signal kills it.
    match holder.wait_with_output().await {
        Ok(ended) if ended.status.success() => Ok(()),
        Ok(ended) => {
            let stderr = String::from_utf8_lossy(&ended.stderr);
            let why = format!("it ended with {}. {}", ended.status, clip(&stderr, 2000));
            Err(failed(ErrorKind::Unavailable, &why.trim()))
        }
        Err(error) => Err(failed(ErrorKind::Unavailable, &error)),
    }
}
