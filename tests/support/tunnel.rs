//! A proxy for HTTP `CONNECT` and SOCKS5. It connects every client to the same server, whichever
//! address the client asks for.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex};

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;

type Client = BufReader<TcpStream>;

pub struct Tunnel {
    address: SocketAddr,
    asked: Arc<Mutex<Vec<String>>>,
    _task: JoinSet<()>,
}

impl Tunnel {
    pub async fn to(server: SocketAddr) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (address, asked) = (listener.local_addr().unwrap(), Arc::<Mutex<Vec<_>>>::default());
        let (mut task, noted) = (JoinSet::new(), asked.clone());
        task.spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((client, _)) = listener.accept().await {
                connections.spawn(serve(BufReader::new(client), server, noted.clone()));
            }
        });
        Self { address, asked, _task: task }
    }

    /// The proxy's URL, including the user and password that it requires.
    pub fn url(&self, scheme: &str) -> String {
        format!("{scheme}://me:hunter%402@{}", self.address)
    }

    /// The host and port that each connection so far has asked for.
    pub fn asked(&self) -> Vec<String> {
        self.asked.lock().unwrap().clone()
    }
}

async fn serve(
    mut client: Client,
    server: SocketAddr,
    asked: Arc<Mutex<Vec<String>>>,
) -> std::io::Result<()> {
    let is_socks = client.fill_buf().await?.first() == Some(&5);
    let wanted = if is_socks { socks(&mut client).await? } else { connect(&mut client).await? };
    let Some(wanted) = wanted else { return Ok(()) };
    asked.lock().unwrap().push(wanted);
    let mut server = TcpStream::connect(server).await?;
    tokio::io::copy_bidirectional(&mut client, &mut server).await.map(drop)
}

async fn connect(client: &mut Client) -> std::io::Result<Option<String>> {
    let mut head = String::new();
    while client.read_line(&mut head).await? > 2 {}
    let wanted = head.strip_prefix("CONNECT ").and_then(|rest| rest.split(' ').next());
    let wanted = wanted.filter(|_| head.contains(": Basic bWU6aHVudGVyQDI=\r\n"));
    let status = if wanted.is_some() { "200 OK" } else { "407 Proxy Authentication Required" };
    client.write_all(format!("HTTP/1.1 {status}\r\n\r\n").as_bytes()).await?;
    Ok(wanted.map(str::to_owned))
}

/// Handles a SOCKS5 handshake (RFC 1928) with password authentication (RFC 1929).
async fn socks(client: &mut Client) -> std::io::Result<Option<String>> {
    async fn counted(client: &mut Client) -> std::io::Result<Vec<u8>> {
        let mut bytes = vec![0; client.read_u8().await?.into()];
        client.read_exact(&mut bytes).await.map(|_| bytes)
    }
    const WITH_PASSWORD: u8 = 2;
    const CONNECT_BY_NAME: u32 = 0x0501_0003;

    client.read_u8().await?;
    if !counted(client).await?.contains(&WITH_PASSWORD) {
        return Ok(None);
    }
    client.write_all(&[5, WITH_PASSWORD]).await?;
    client.read_u8().await?;
    if counted(client).await? != b"me" || counted(client).await? != b"hunter@2" {
        return Ok(None);
    }
    client.write_all(&[1, 0]).await?;
    if client.read_u32().await? != CONNECT_BY_NAME {
        return Ok(None);
    }
    let (host, port) = (counted(client).await?, client.read_u16().await?);
    client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]).await?;
    Ok(Some(format!("{}:{port}", String::from_utf8_lossy(&host))))
}
