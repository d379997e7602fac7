//! A client of `wharf mcp` or `wharf acp`, on its stdio.

use std::process::{ExitStatus, Stdio};

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{Child, ChildStdin, ChildStdout};
use tokio::sync::Mutex;

use super::*;

pub struct Bridge {
    child: Child,
    input: Mutex<ChildStdin>,
    output: Mutex<Lines<BufReader<ChildStdout>>>,
}

impl Bridge {
    pub async fn start(setup: &Setup, flags: &[&str]) -> Self {
        Self::offering(setup, flags, json!({})).await
    }

    /// Starts the bridge without doing the `initialize` handshake.
    pub fn spawn(setup: &Setup, face: &str, flags: &[&str]) -> Self {
        let mut command = setup.command(&[face]);
        let command = command.args(flags).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let input = Mutex::new(child.stdin.take().unwrap());
        let output = Mutex::new(BufReader::new(child.stdout.take().unwrap()).lines());
        Self { child, input, output }
    }

    pub async fn offering(setup: &Setup, flags: &[&str], capabilities: Value) -> Self {
        let bridge = Self::spawn(setup, "mcp", flags);
        bridge.request("initialize", client::hello(LEGACY, &capabilities)).await;
        bridge.send(json!({"method": "notifications/initialized"})).await;
        bridge
    }

    pub async fn send(&self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        self.send_line(&message.to_string()).await;
    }

    pub async fn send_line(&self, line: &str) {
        self.write(&format!("{line}\n")).await;
    }

    pub async fn write(&self, text: &str) {
        self.input.lock().await.write_all(text.as_bytes()).await.unwrap();
    }

    pub fn pid(&self) -> rustix::process::Pid {
        rustix::process::Pid::from_raw(self.child.id().unwrap().cast_signed()).unwrap()
    }

    pub async fn next(&self) -> Value {
        let line = soon("the bridge", self.output.lock().await.next_line()).await.unwrap();
        line.expect("the bridge has exited").parse().unwrap()
    }

    /// Returns the next message for which `wanted` is true, skipping the others.
    pub async fn until(&self, wanted: impl Fn(&Value) -> bool) -> Value {
        loop {
            let message = self.next().await;
            if wanted(&message) {
                return message;
            }
        }
    }

    pub async fn request(&self, method: &str, params: Value) -> Value {
        let id = fastrand::u32(..);
        self.send(json!({"id": id, "method": method, "params": params})).await;
        let mut response = self.until(|message| message["id"] == id).await;
        assert!(response["result"].is_object(), "{method}: {response}");
        response["result"].take()
    }

    pub async fn close(mut self) -> ExitStatus {
        drop(self.input);
        soon("the bridge to exit", self.child.wait()).await.unwrap()
    }
}

impl Calls for Bridge {
    async fn result(&self, tool: &str, arguments: Value) -> Value {
        self.request("tools/call", json!({"name": tool, "arguments": arguments})).await
    }
}
