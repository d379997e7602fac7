//! The servers that Wharf is compared with, and a model that answers immediately.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Bytes;
use axum::serve::ListenerExt;
use tokio::net::{TcpSocket, TcpStream};
use tokio::process::{Child, Command};
use tokio::sync::Barrier;

use crate::client::TOKEN;
use crate::support::*;

/// With this as its first argument, the benchmark program runs as the plain axum server.
pub const SERVE_PLAIN_AXUM: &str = "serve-plain-axum";
pub const ANSWER: &str = "The instant answer";

pub struct Peer {
    pub url: String,
    _process: Child,
}

pub fn installed(name: &str) -> PathBuf {
    PathBuf::from_iter([
        &std::env::var("WHARF_RIGS").expect("run this with benches/run"),
        "peers",
        name,
    ])
}

pub fn wharf(model: &str) -> Setup {
    Setup::new()
        .env("WHARF_TOKEN", TOKEN)
        .env("WHARF_BASE_URL", model)
        .env("WHARF_MODEL", "instant")
}

impl Peer {
    /// Starts a server and waits until it listens. `command` adds its arguments, given a free port.
    pub async fn start(
        program: impl AsRef<std::ffi::OsStr>,
        command: impl FnOnce(&mut Command, String) -> &mut Command,
    ) -> Self {
        let (address, mut base) = (free_address(), Command::new(program));
        let process = command(&mut base, address.port().to_string())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .kill_on_drop(true)
            .spawn()
            .unwrap();
        soon("a peer", async {
            while TcpStream::connect(address).await.is_err() {
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
        })
        .await;
        Self { url: format!("http://{address}"), _process: process }
    }

    pub async fn postgres(data: &Path) -> Self {
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/real/postgres");
        let peer = Self::start(script, |server, port| server.arg(data).arg(port)).await;
        let url = peer.url.replace("http://", "postgres://wharf@");
        shell(data, &format!("until pg_isready -d {url}/postgres; do sleep .1; done"));
        Self { url, ..peer }
    }

    pub async fn tole(folder: &Path, model: &str) -> Self {
        let env = [
            ("TOLE_NO_UPDATE_CHECK", "1"),
            ("TOLE_SERVE_TOKEN", TOKEN),
            ("TOLE_BASE_URL", model),
            ("TOLE_MODEL", "instant"),
            ("TOLE_API_KEY", "none"),
        ];
        Self::start(installed("bin/tole"), |tole, port| {
            tole.args([
                "serve",
                "--transport",
                "mcp",
                "--bind",
                "127.0.0.1",
                "--port",
                &port,
                "--workspace",
            ])
            .arg(folder);
            tole.current_dir(folder)
                .env_clear()
                .envs(env)
                .env("HOME", folder)
                .env("PATH", "/usr/bin:/bin")
        })
        .await
    }

    pub async fn sdk(folder: &Path) -> Self {
        Self::start("node", |node, port| {
            node.arg(installed("sdk-server.js")).arg(port).arg(folder).arg(TOKEN)
        })
        .await
    }

    /// An axum server that answers every request with `reply`. It shows the highest rate that the
    /// HTTP stack allows.
    pub async fn plain_axum(reply: &str) -> Self {
        Self::start(std::env::current_exe().unwrap(), |own, port| {
            own.args([SERVE_PLAIN_AXUM, &port, reply])
        })
        .await
    }
}

pub fn serve_plain_axum(port: &str, reply: &str) {
    let (address, reply) = (format!("127.0.0.1:{port}"), Bytes::copy_from_slice(reply.as_bytes()));
    let router = axum::Router::new()
        .fallback(async move |_: Bytes| ([("content-type", "application/json")], reply));
    let serve = async {
        let listener = tokio::net::TcpListener::bind(address).await.unwrap();
        axum::serve(listener.tap_io(|stream| stream.set_nodelay(true).unwrap()), router)
            .await
            .unwrap();
    };
    std::thread::scope(|scope| {
        drop(scope.spawn(|| tokio::runtime::Runtime::new().unwrap().block_on(serve)))
    });
}

/// Starts a chat model that answers as soon as `together` requests are waiting. Returns its URL.
pub fn model(together: usize) -> String {
    let barrier = Arc::new(Barrier::new(together));
    let answer = async move |request: String| {
        barrier.wait().await;
        let message = json!({"role": "assistant", "content": ANSWER});
        let reply = json!({"choices": [{"index": 0, "delta": message, "message": message, "finish_reason": "stop"}]});
        match request.contains(r#""stream""#) {
            true => (
                [("content-type", "text/event-stream")],
                format!("data: {reply}\n\ndata: [DONE]\n\n"),
            ),
            false => ([("content-type", "application/json")], reply.to_string()),
        }
    };
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let (url, listener) =
        (format!("http://{}/v1", socket.local_addr().unwrap()), socket.listen(4096).unwrap());
    let listener = listener.tap_io(|stream| stream.set_nodelay(true).unwrap());
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(answer)).into_future());
    url
}
