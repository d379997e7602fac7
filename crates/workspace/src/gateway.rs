//! The gateway between the machine's network and that of a session with `egress`. It runs in the
//! session's holder, so it outlives the host.
//!
//! Outwards, `proxy` serves programs' requests, `dial` judges and connects to each destination, and
//! `refusals` remembers those that it refuses. Inwards, `ports` forwards to the session's servers.

mod dial;
mod ports;
mod proxy;
mod refusals;
mod relay;
mod upstream;

use std::io;
use std::net::{Ipv4Addr, SocketAddr, SocketAddrV4};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Handle;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use wharfd_protocol::Egress;
use wharfd_protocol::tools::Port;

use self::dial::Dialer;
use self::ports::Forwards;
pub(crate) use self::ports::direct_ports;
pub(crate) use self::refusals::{Refusals, refused_hosts};
pub(crate) use self::upstream::Upstream;
use crate::os::linux::{self, NetworkNamespace};

/// Where programs find the proxy, in their own network.
pub(crate) const PROXY: SocketAddrV4 = SocketAddrV4::new(Ipv4Addr::LOCALHOST, 7419);
/// Each connection takes two descriptors, and a holder usually has 1,024. Further connections wait.
const MAX_OUTWARD: usize = 256;
const MAX_INWARD: usize = 128;

/// What the gateway allows, and how it gets there. It may contain a proxy's password.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Routes {
    pub egress: Egress,
    pub upstream: Upstream,
}

pub(crate) struct Gateway {
    pub network: Arc<NetworkNamespace>,
    pub refusals: Arc<Refusals>,
    dialer: Arc<Dialer>,
    inward: Acceptor,
    forwards: Mutex<Forwards>,
}

impl Gateway {
    /// The gateway has a thread of its own, so that a large download does not delay a terminal.
    pub fn start(run_folder: &Path, routes: Routes) -> io::Result<Self> {
        let network = Arc::new(NetworkNamespace::new()?);
        let listener = network.within(|| std::net::TcpListener::bind(PROXY))?;
        let (started, runtime) = std::sync::mpsc::channel();
        std::thread::Builder::new().name("gateway".into()).spawn(move || {
            let mut builder = tokio::runtime::Builder::new_current_thread();
            match builder.enable_all().max_blocking_threads(16).build() {
                Ok(runtime) => {
                    let _ = started.send(Ok(runtime.handle().clone()));
                    runtime.block_on(std::future::pending())
                }
                Err(error) => drop(started.send(Err(error))),
            }
        })?;
        let runtime = runtime.recv().map_err(io::Error::other)??;
        let [outward, inward] = [MAX_OUTWARD, MAX_INWARD]
            .map(|room| Acceptor { runtime: runtime.clone(), room: Semaphore::new(room).into() });
        let refusals = Arc::new(Refusals::load(run_folder));
        let dialer = Arc::new(Dialer::new(routes, network.clone(), refusals.clone()));
        let for_proxy = dialer.clone();
        outward
            .serve(listener, move |stream, slot| proxy::serve(for_proxy.clone(), stream, slot))?;
        Ok(Self { network, refusals, dialer, inward, forwards: Mutex::default() })
    }

    /// Applies to every program of the session, from its next connection on.
    pub fn set_routes(&self, routes: Routes) {
        self.dialer.set_routes(routes);
    }

    /// What the session listens on in its own network. Each port is forwarded from then on.
    pub fn ports(&self) -> io::Result<Vec<Port>> {
        let mut listening = self.network.within(|| Ok(linux::listening_here()))?;
        listening.retain(|address| *address != SocketAddr::from(PROXY));
        self.forwards.lock().update(listening, &self.network, &self.inward)
    }
}

/// Accepts connections on the gateway's thread.
struct Acceptor {
    runtime: Handle,
    room: Arc<Semaphore>,
}

/// A connection counts towards the limit for as long as this exists.
type Slot = Arc<OwnedSemaphorePermit>;

impl Acceptor {
    fn serve<F: Future<Output = ()> + Send + 'static>(
        &self,
        listener: std::net::TcpListener,
        serve: impl Fn(TcpStream, Slot) -> F + Send + 'static,
    ) -> io::Result<tokio::task::AbortHandle> {
        let (_in_runtime, room) = (self.runtime.enter(), self.room.clone());
        listener.set_nonblocking(true)?;
        let listener = TcpListener::from_std(listener)?;
        let accepting = self.runtime.spawn(async move {
            loop {
                let Ok((stream, _)) = listener.accept().await else {
                    // The holder has run out of file descriptors, until a connection ends.
                    tokio::time::sleep(Duration::from_millis(50)).await;
                    continue;
                };
                let Ok(slot) = room.clone().acquire_owned().await else { return };
                let _ = stream.set_nodelay(true);
                tokio::spawn(serve(stream, slot.into()));
            }
        });
        Ok(accepting.abort_handle())
    }
}
