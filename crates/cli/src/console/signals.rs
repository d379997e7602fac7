//! The signals that tell a command to stop.

use std::io;

use futures::future::select_all;
use tokio::signal::unix::{Signal, SignalKind, signal};

/// Once these have been caught they no longer end the process, even after this is dropped.
pub struct StopSignals(Vec<Signal>);

impl StopSignals {
    /// Catches Ctrl-C, `SIGTERM` and `SIGHUP`.
    pub fn all() -> io::Result<Self> {
        let mut signals = Self::except_interrupt()?;
        signals.0.push(signal(SignalKind::interrupt())?);
        Ok(signals)
    }

    /// Catches `SIGTERM` and `SIGHUP`, for a command that has its own use for Ctrl-C.
    pub fn except_interrupt() -> io::Result<Self> {
        Ok(Self(vec![signal(SignalKind::terminate())?, signal(SignalKind::hangup())?]))
    }

    /// Waits for any of them. One that arrived while nothing was waiting counts too.
    pub async fn recv(&mut self) {
        let _ = select_all(self.0.iter_mut().map(|it| Box::pin(it.recv()))).await;
    }
}
