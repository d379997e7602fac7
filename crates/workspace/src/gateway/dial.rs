//! Judging where a program asks to go, and connecting there.
//!
//! A name is looked up only if it is listed, so that a lookup cannot carry data out. The connection goes
//! to an address that was judged, so a second lookup cannot give another.

use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use hyper::header::HeaderValue;
use hyper::http::uri::Authority;
use hyper_util::client::proxy::matcher::Intercept;
use parking_lot::Mutex;
use tokio::net::{TcpStream, lookup_host};
use tokio::time::{sleep, timeout};
use url::Host;

use super::ports::connect_inside;
use super::{Refusals, Routes};
use crate::os::linux::NetworkNamespace;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// How long one address has to answer before the next is tried as well.
const HEAD_START: Duration = Duration::from_millis(250);
const LONGEST_NAME: usize = 253;

pub(super) enum Failure {
    BadRequest(&'static str),
    Refused(String),
    Unreachable(String),
}

pub(super) enum Dialed {
    Direct(TcpStream),
    /// A connection to the host's own proxy, and the credentials for it.
    Upstream(TcpStream, Option<HeaderValue>),
}

pub(super) struct Dialer {
    routes: Mutex<Arc<Routes>>,
    network: Arc<NetworkNamespace>,
    refusals: Arc<Refusals>,
}

impl Dialer {
    pub fn new(routes: Routes, network: Arc<NetworkNamespace>, refusals: Arc<Refusals>) -> Self {
        Self { routes: Mutex::new(routes.into()), network, refusals }
    }

    pub fn set_routes(&self, routes: Routes) {
        *self.routes.lock() = routes.into();
    }

    /// Also returns the destination, in the form in which it was judged.
    pub async fn dial(
        &self,
        asked: &Authority,
        is_tunnel: bool,
    ) -> Result<(String, Dialed), Failure> {
        // This reads every way to write an address, such as `0x7f.1`, as that address.
        let host = Host::parse(asked.host().trim_end_matches('.')).ok();
        let host = host.filter(|_| asked.host().len() <= LONGEST_NAME);
        let host = host.ok_or(Failure::BadRequest("The host's name is not valid."))?;
        let port = asked.port_u16().unwrap_or(if is_tunnel { 443 } else { 80 });
        let dialed = timeout(CONNECT_TIMEOUT, self.connect(&host, port, is_tunnel)).await;
        match dialed.unwrap_or_else(|_| Err(Failure::Unreachable("it does not answer".into()))) {
            Ok(dialed) => Ok((format!("{host}:{port}"), dialed)),
            Err(Failure::Refused(reason)) => {
                self.refusals.record(host.to_string(), reason.clone());
                Err(Failure::Refused(reason))
            }
            Err(Failure::Unreachable(why)) => {
                Err(Failure::Unreachable(format!("{host}:{port} cannot be reached: {why}")))
            }
            Err(other) => Err(other),
        }
    }

    async fn connect(&self, host: &Host, port: u16, is_tunnel: bool) -> Result<Dialed, Failure> {
        let (name, literal) = match host {
            Host::Domain(name) => (Some(name.as_str()), None),
            Host::Ipv4(ip) => (None, Some(IpAddr::from(*ip))),
            Host::Ipv6(ip) => (None, Some(IpAddr::from(*ip))),
        };
        // Loopback is first of all the session's own, for programs that ignore `NO_PROXY`.
        let loopback =
            literal.or((name == Some("localhost")).then_some(Ipv4Addr::LOCALHOST.into()));
        let loopback = loopback.filter(IpAddr::is_loopback);
        if let Some(ip) = loopback
            && let Some(stream) = connect_inside(&self.network, (ip, port).into()).await
        {
            return Ok(Dialed::Direct(stream));
        }

        let routes = self.routes.lock().clone();
        let upstream = routes.upstream.for_host(&format!("{host}:{port}"), is_tunnel);
        let upstream = upstream.filter(|_| loopback.is_none());
        let mut addresses = Vec::from_iter(literal.map(|ip| SocketAddr::new(ip, port)));
        if let Some(name) = name {
            routes.egress.check_name(name, port).map_err(Failure::Refused)?;
            match lookup_host((name, port)).await {
                Ok(found) => addresses.extend(found),
                // In some networks, only the proxy can look up outside names.
                Err(_) if upstream.is_some() => {}
                Err(error) => return Err(error.into()),
            }
        }
        let judge = |address: &SocketAddr| routes.egress.check_address(name, address.ip(), port);
        let refusal = addresses.iter().find_map(|address| judge(address).err());
        addresses.retain(|address| judge(address).is_ok());
        match (refusal, upstream) {
            // The host's proxy looks the name up again, and may pick any of its addresses.
            (Some(reason), upstream) if addresses.is_empty() || upstream.is_some() => {
                let own = loopback.map(|_| " Nothing in the session listens on that port either.");
                Err(Failure::Refused(reason + own.unwrap_or_default()))
            }
            (_, Some(upstream)) => connect_upstream(upstream).await,
            (_, None) => Ok(Dialed::Direct(connect_any(addresses).await?)),
        }
    }
}

async fn connect_upstream(upstream: Intercept) -> Result<Dialed, Failure> {
    let failed = |why| Failure::Unreachable(format!("the host's own proxy failed: {why}"));
    let uri = upstream.uri();
    let Some(host) = uri.host().filter(|_| uri.scheme_str() == Some("http")) else {
        return Err(failed("egress works only with a proxy whose URL starts with http://".into()));
    };
    let address = format!("{host}:{}", uri.port_u16().unwrap_or(80));
    let connected = async { connect_any(lookup_host(address).await?.collect()).await };
    let stream = connected.await.map_err(|error: io::Error| failed(error.to_string()))?;
    Ok(Dialed::Upstream(stream, upstream.basic_auth().cloned()))
}

/// One family of addresses may be unreachable without any error, so the attempts overlap.
async fn connect_any(addresses: Vec<SocketAddr>) -> io::Result<TcpStream> {
    if addresses.is_empty() {
        return Err(io::Error::other("its name has no address"));
    }
    let attempts = addresses.into_iter().zip(0..).map(|(address, earlier)| {
        Box::pin(async move {
            if earlier > 0 {
                sleep(HEAD_START * earlier).await;
            }
            TcpStream::connect(address).await
        })
    });
    let (stream, _) = futures::future::select_ok(attempts).await?;
    stream.set_nodelay(true).map(|()| stream)
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Unreachable(error.to_string())
    }
}

impl From<hyper::Error> for Failure {
    fn from(error: hyper::Error) -> Self {
        Self::Unreachable(error.to_string())
    }
}
