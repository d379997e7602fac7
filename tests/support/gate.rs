//! A pair of FIFOs that let a test see a command start, pause it, and see it end.

use std::path::Path;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::unix::pipe::{OpenOptions, Receiver, Sender};

use super::*;

pub struct Gate {
    alive: Receiver,
    release: Sender,
}

impl Gate {
    /// Shell code that signals the gate. The shell, and every process that it starts afterwards,
    /// keeps the FIFO open, so the gate can tell when they have all ended.
    pub const ENTER: &str = "exec 9>alive.fifo; echo >&9";
    /// Like `ENTER`, but then waits for `open`. The wait also ends if the test has exited.
    pub const WAIT: &str = "exec 9>alive.fifo; echo >&9; read -r <release.fifo";

    pub fn new(workspace: &Path) -> Self {
        shell(workspace, "mkfifo alive.fifo release.fifo");
        let alive = OpenOptions::new().open_receiver(workspace.join("alive.fifo")).unwrap();
        let release =
            OpenOptions::new().read_write(true).open_sender(workspace.join("release.fifo"));
        Self { alive, release: release.unwrap() }
    }

    pub async fn reached(&mut self) {
        soon("the command to start", self.alive.read_u8()).await.unwrap();
    }

    pub async fn open(&mut self) {
        self.release.write_all(b"\n").await.unwrap();
    }

    /// Waits until every process that entered the gate has ended.
    pub async fn all_ended(&mut self) {
        soon("the processes to end", self.alive.read_to_end(&mut Vec::new())).await.unwrap();
    }
}
