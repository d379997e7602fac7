//! Two FIFOs by which a test learns that a command runs, holds it there, and sees it end.

use std::path::Path;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::unix::pipe::{OpenOptions, Receiver, Sender};

use super::*;

pub struct Gate {
    alive: Receiver,
    release: Sender,
}

impl Gate {
    /// Shell text that tells the gate of the shell and of all that it starts from then on.
    pub const ENTER: &str = "exec 9>alive.fifo; echo >&9";
    /// Shell text that also waits for `open`. It stops by itself if the test is gone.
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

    /// Returns when every process that entered has ended.
    pub async fn all_ended(&mut self) {
        soon("the processes to end", self.alive.read_to_end(&mut Vec::new())).await.unwrap();
    }
}
