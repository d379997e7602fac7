//! MCP clients that cost little, since they share the processors with what they measure. They speak
//! revision 2025-11-25, which every peer has.

use std::process::Stdio;

use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::process::{Child, ChildStdin, ChildStdout, Command};

use crate::support::*;

pub const TOKEN: &str = "the-benchmark's-token";
const INITIALIZED: &str = r#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#;

fn initialize() -> String {
    let params = json!({"protocolVersion": LEGACY, "capabilities": {}, "clientInfo": {"name": "bench", "version": "1"}});
    json!({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": params}).to_string()
}

pub trait Caller {
    /// The reply to a message, as it came.
    async fn exchange(&mut self, message: &str) -> String;

    /// Calls a tool, and checks that it succeeded and that its reply holds `expected`.
    async fn check(&mut self, tool: &str, arguments: &Value, expected: &str) -> String {
        let id = fastrand::u32(1..);
        let call = format!(
            r#"{{"jsonrpc":"2.0","id":{id},"method":"tools/call","params":{{"name":"{tool}","arguments":{arguments}}}}}"#
        );
        let reply = self.exchange(&call).await;
        assert!(
            reply.contains(expected) && !reply.contains(r#""isError":true"#),
            "{tool}: {reply:.2000}"
        );
        reply
    }
}

pub struct Http {
    stream: BufReader<TcpStream>,
    headers: String,
    /// Ordinary clients do not, and then wait 40 ms on a server that leaves Nagle's algorithm on.
    pub acknowledges_at_once: bool,
}

impl Http {
    pub async fn connect(url: &str) -> Self {
        let address = url.trim_start_matches("http://");
        let stream = TcpStream::connect(address).await.unwrap();
        stream.set_nodelay(true).unwrap();
        let headers = format!(
            "POST /mcp HTTP/1.1\r\nhost: {address}\r\nauthorization: Bearer {TOKEN}\r\ncontent-type: application/json\r\n\
             accept: application/json, text/event-stream\r\nmcp-protocol-version: {LEGACY}\r\n"
        );
        let mut client = Self {
            stream: BufReader::with_capacity(32 << 10, stream),
            headers,
            acknowledges_at_once: true,
        };
        assert_has!(client.exchange(&initialize()).await, "result");
        client.exchange(INITIALIZED).await;
        client
    }
}

impl Caller for Http {
    async fn exchange(&mut self, message: &str) -> String {
        let request = format!("{}content-length: {}\r\n\r\n{message}", self.headers, message.len());
        self.stream.write_all(request.as_bytes()).await.unwrap();
        if self.acknowledges_at_once {
            self.stream.get_ref().set_quickack(true).unwrap();
        }
        let (mut length, mut body) = (None, Vec::new());
        assert!(line(&mut self.stream).await.starts_with("HTTP/1.1 20"));
        while let Some((name, value)) = line(&mut self.stream).await.split_once(": ") {
            if name.eq_ignore_ascii_case("content-length") {
                length = value.parse().ok();
            } else if name.eq_ignore_ascii_case("mcp-session-id") && !self.headers.contains(value) {
                self.headers += &format!("mcp-session-id: {value}\r\n");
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
