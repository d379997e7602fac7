//! Binds the server's socket.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use anyhow::{Result, anyhow};
use tokio::net::{TcpListener, TcpSocket};
use wharfd_config::Home;

/// Hundreds of clients may connect in the same instant.
const BACKLOG: u32 = 4096;
/// The file in the home that records the last port.
const PORT_FILE: &str = "port";

pub(super) fn bind(address: SocketAddr) -> Result<TcpListener> {
    listen(address).map_err(|error| {
        anyhow!(
            "cannot listen on {address}: {error}. Choose another --port (0 picks one) or --bind"
        )
    })
}

/// Like [`bind`], but first tries the port that it bound last time, so that a dashboard that is still
/// open finds the new host.
pub(super) fn bind_preferring_last_port(address: SocketAddr, home: &Home) -> Result<TcpListener> {
    let file = home.join(PORT_FILE);
    let last_port = std::fs::read_to_string(&file).ok().and_then(|port| port.parse().ok());
    let listener = match last_port.map(|port| listen(SocketAddr::new(address.ip(), port))) {
        Some(Ok(listener)) => listener,
        _ => bind(address)?,
    };
    let _ = std::fs::write(&file, listener.local_addr()?.port().to_string());
    Ok(listener)
}

/// The URL at which a client on this machine reaches a server that is bound to `address`.
pub(super) fn local_url(address: SocketAddr) -> String {
    let ip = match address.ip() {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => Ipv4Addr::LOCALHOST.into(),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => Ipv6Addr::LOCALHOST.into(),
        ip => ip,
    };
    format!("http://{}", SocketAddr::new(ip, address.port()))
}

fn listen(address: SocketAddr) -> std::io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_server_on_every_address_is_reached_on_loopback() {
        for (bound, url) in [
            ("0.0.0.0:7000", "http://127.0.0.1:7000"),
            ("[::]:7000", "http://[::1]:7000"),
            ("192.0.2.1:7000", "http://192.0.2.1:7000"),
        ] {
            assert_eq!(local_url(bound.parse().unwrap()), url);
        }
    }
}
