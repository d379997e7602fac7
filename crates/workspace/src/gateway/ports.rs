//! Giving each port that a session listens on a URL that works on the host's machine.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener};
use std::sync::Arc;

use tokio::net::{TcpSocket, TcpStream};
use tokio::task::AbortHandle;
use wharfd_protocol::tools::Port;

use super::Acceptor;
use super::relay::relay;
use crate::os::linux::NetworkNamespace;

const MAX_PORTS: usize = 64;
const LOOPBACK: [IpAddr; 2] = [IpAddr::V4(Ipv4Addr::LOCALHOST), IpAddr::V6(Ipv6Addr::LOCALHOST)];

/// The ports of a session that uses the machine's network.
pub(crate) fn direct_ports(listening: Vec<SocketAddr>) -> Vec<Port> {
    let with_url = |address: SocketAddr| {
        let port = address.port();
        let url = match address.ip() {
            IpAddr::V4(Ipv4Addr::UNSPECIFIED) => format!("http://127.0.0.1:{port}"),
            IpAddr::V6(Ipv6Addr::UNSPECIFIED) => format!("http://localhost:{port}"),
            _ => format!("http://{address}"),
        };
        Port { port, url }
    };
    one_for_each_port(listening).into_iter().map(with_url).collect()
}

fn one_for_each_port(mut listening: Vec<SocketAddr>) -> Vec<SocketAddr> {
    listening.sort_by_key(|address| (address.port(), address.ip()));
    listening.dedup_by_key(|address| address.port());
    listening.truncate(MAX_PORTS);
    listening
}

/// For each of the session's ports, the address on the machine's loopback that leads to it.
#[derive(Default)]
pub(super) struct Forwards(BTreeMap<u16, (SocketAddr, AbortHandle)>);

impl Forwards {
    pub fn update(
        &mut self,
        listening: Vec<SocketAddr>,
        network: &Arc<NetworkNamespace>,
        acceptor: &Acceptor,
    ) -> io::Result<Vec<Port>> {
        let listening = one_for_each_port(listening);
        // A forward is kept while there is room, so that a server has the same URL after a restart.
        if self.0.len() > MAX_PORTS {
            let is_unused = |port: &u16| listening.iter().all(|it| it.port() != *port);
            self.0.extract_if(.., |port, _| is_unused(port)).for_each(|(_, it)| it.1.abort());
        }
        let mut ports = Vec::new();
        for inside in listening {
            let port = inside.port();
            let (outside, _) = match self.0.entry(port) {
                Entry::Occupied(entry) => entry.into_mut(),
                Entry::Vacant(entry) => entry.insert(forward(inside, network.clone(), acceptor)?),
            };
            ports.push(Port { port, url: format!("http://{outside}") });
        }
        Ok(ports)
    }
}

fn forward(
    inside: SocketAddr,
    network: Arc<NetworkNamespace>,
    acceptor: &Acceptor,
) -> io::Result<(SocketAddr, AbortHandle)> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let outside = listener.local_addr()?;
    let serve = move |client: TcpStream, slot| {
        let network = network.clone();
        async move {
            if let Some(server) = connect_inside(&network, inside).await {
                relay(client, server).await;
            }
            drop(slot);
        }
    };
    Ok((outside, acceptor.serve(listener, serve)?))
}

/// Connects to a server in the session's network. It may listen on either family of loopback.
pub(super) async fn connect_inside(
    network: &NetworkNamespace,
    address: SocketAddr,
) -> Option<TcpStream> {
    let others = LOOPBACK.into_iter().filter(|ip| *ip != address.ip());
    for ip in [address.ip()].into_iter().chain(others) {
        let socket =
            network.within(if ip.is_ipv4() { TcpSocket::new_v4 } else { TcpSocket::new_v6 });
        if let Ok(socket) = socket
            && let Ok(stream) = socket.connect((ip, address.port()).into()).await
        {
            let _ = stream.set_nodelay(true);
            return Some(stream);
        }
    }
    None
}
