//! Minimal MCP clients. They use little CPU time, because they share the processors with the servers
//! that they measure. They speak revision 2025-11-25, which every peer supports.

use std::process::Stdio;

use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::process::{Child, ChildStdin, ChildStdout, Command};

use crate::support::*;

pub const TOKEN: &str = "the-benchmark's-token";
const HEADERS: &str = "content-type: application/json\r\naccept: application/json, text/event-stream\r\n\
    mcp-protocol-version: 2025-11-25\r\n";
const INITIALIZED: &str = r#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#;

fn initialize() -> String {
    let params = json!({"protocolVersion": LEGACY, "capabilities": {}, "clientInfo": {"name": "bench", "version": "1"}});
    json!({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": params}).to_string()
}

pub trait Caller {
    /// Sends a message, and returns the reply without parsing it.
    async fn exchange(&mut self, message: &str) -> String;

    /// Calls a tool, and checks that it succeeded and that its reply contains `expected`.
    async fn check(&mut self, tool: &str, arguments: &Value, expected: &str) -> String {
        let id = fastrand::u32(1..);
        let call = format!(
            r#"{{"jsonrpc":"2.0","id":{id},"method":"tools/call","params":{{"name":"{tool}","arguments":{arguments}}}}}"#
        );
        let reply = self.exchange(&call).await;
        check_reply(tool, &reply, expected);
        reply
    }
}

pub fn check_reply(tool: &str, reply: &str, expected: &str) {
    let has_failed = reply.contains(r#""isError":true"#);
    assert!(reply.contains(expected) && !has_failed, "{tool}: {reply:.2000}");
}

pub struct Http {
    stream: BufReader<TcpStream>,
    /// The request line, and the headers that every request on this connection has.
    head: String,
    /// Whether to set `TCP_QUICKACK`. Ordinary clients do not, and so wait 40 ms for each reply of a
    /// server that leaves Nagle's algorithm on.
    pub acknowledges_at_once: bool,
}

impl Http {
    /// Connects, and performs the MCP handshake.
    pub async fn connect(url: &str) -> Self {
        let mut client = Self::open(url).await;
        assert_has!(client.exchange(&initialize()).await, "result");
        client.exchange(INITIALIZED).await;
        client
    }

    /// Connects, and sends nothing.
    pub async fn open(url: &str) -> Self {
        let address = url.trim_start_matches("http://");
        let stream = TcpStream::connect(address).await.unwrap();
        stream.set_nodelay(true).unwrap();
        Self {
            stream: BufReader::with_capacity(32 << 10, stream),
            head: format!(
                "POST /mcp HTTP/1.1\r\nhost: {address}\r\nauthorization: Bearer {TOKEN}\r\n"
            ),
            acknowledges_at_once: true,
        }
    }

    /// Posts a message and returns the response's body. Each of `headers` ends with CRLF.
    pub async fn post(&mut self, headers: &str, message: &str) -> String {
        let request =
            format!("{}{headers}content-length: {}\r\n\r\n{message}", self.head, message.len());
        self.stream.write_all(request.as_bytes()).await.unwrap();
        if self.acknowledges_at_once {
            self.stream.get_ref().set_quickack(true).unwrap();
        }
        let (mut length, mut body) = (None, Vec::new());
        assert!(line(&mut self.stream).await.starts_with("HTTP/1.1 20"));
        while let Some((name, value)) = line(&mut self.stream).await.split_once(": ") {
            if name.eq_ignore_ascii_case("content-length") {
                length = value.parse().ok();
            } else if name.eq_ignore_ascii_case("mcp-session-id") && !self.head.contains(value) {
                self.head += &format!("mcp-session-id: {value}\r\n");
            }
        }
        loop {
            let size = match length {
                Some(whole) => whole,
                None => usize::from_str_radix(&line(&mut self.stream).await, 16).unwrap(),
            };
            let start = body.len();
            body.resize(start + size, 0);
            self.stream.read_exact(&mut body[start..]).await.unwrap();
            if length.is_some() || line(&mut self.stream).await.is_empty() && size == 0 {
                return String::from_utf8(body).unwrap();
            }
        }
    }
}

impl Caller for Http {
    async fn exchange(&mut self, message: &str) -> String {
        self.post(HEADERS, message).await
    }
}

/// A client of a server that it runs as a child process, on stdio.
pub struct Piped {
    input: ChildStdin,
    output: BufReader<ChildStdout>,
    _server: Child,
}

impl Piped {
    pub async fn start(command: &mut Command) -> Self {
        let mut server = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .kill_on_drop(true)
            .spawn()
            .unwrap();
        let (input, output) =
            (server.stdin.take().unwrap(), BufReader::new(server.stdout.take().unwrap()));
        let mut client = Self { input, output, _server: server };
        assert_has!(client.exchange(&initialize()).await, "result");
        client.input.write_all(format!("{INITIALIZED}\n").as_bytes()).await.unwrap();
        client
    }
}

impl Caller for Piped {
    async fn exchange(&mut self, message: &str) -> String {
        self.input.write_all(format!("{message}\n").as_bytes()).await.unwrap();
        line(&mut self.output).await
    }
}

async fn line(stream: &mut (impl AsyncBufRead + Unpin)) -> String {
    let mut line = String::new();
    stream.read_line(&mut line).await.unwrap();
    line.truncate(line.trim_end().len());
    line
}
