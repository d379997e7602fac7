//! A session's own network namespace, and the TCP ports that its programs listen on.
#![allow(unsafe_code)]

use std::collections::HashSet;
use std::fs::{self, File};
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::net::UnixDatagram;

use rustix::process::Pid;
use rustix::thread::{LinkNameSpaceType, UnshareFlags, move_into_link_name_space};

use super::namespaces::{check, step};
use super::processes::descendants;

/// A network that has only loopback. The holder stays outside it, and so can reach both networks.
pub(crate) struct NetworkNamespace(OwnedFd);

impl NetworkNamespace {
    pub fn new() -> io::Result<Self> {
        on_new_thread(|| {
            // SAFETY: the flags do not include `FILES`, so every descriptor stays valid.
            let unshared = unsafe { rustix::thread::unshare_unsafe(UnshareFlags::NEWNET) };
            step("creating a network namespace", unshared)?;
            step("starting loopback", start_loopback())?;
            Ok(Self(File::open("/proc/thread-self/ns/net")?.into()))
        })
    }

    /// Moves the calling thread into the namespace, for good.
    pub fn enter(&self) -> io::Result<()> {
        Ok(move_into_link_name_space(self.0.as_fd(), Some(LinkNameSpaceType::Network))?)
    }

    /// Runs `work` inside the namespace. A socket that it creates stays there.
    pub fn within<T: Send>(&self, work: impl FnOnce() -> io::Result<T> + Send) -> io::Result<T> {
        on_new_thread(|| self.enter().and_then(|()| work()))
    }
}

/// Without root, a thread cannot return to the machine's network.
fn on_new_thread<T: Send>(work: impl FnOnce() -> io::Result<T> + Send) -> io::Result<T> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().spawn_scoped(scope, work)?;
        thread.join().unwrap_or_else(|_| Err(io::Error::other("a panic")))
    })
}

fn start_loopback() -> io::Result<()> {
    let mut request = libc::ifreq {
        ifr_name: [0; libc::IFNAMSIZ],
        ifr_ifru: libc::__c_anonymous_ifr_ifru { ifru_flags: libc::IFF_UP as _ },
    };
    request.ifr_name[..2].copy_from_slice(&b"lo".map(|byte| byte as _));
    let socket = UnixDatagram::unbound()?;
    // SAFETY: this request reads one `ifreq`, which outlives the call.
    check(unsafe { libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &raw const request) })
        .map(drop)
}

/// The addresses that anything listens on, in the calling thread's network.
pub(crate) fn listening_here() -> Vec<SocketAddr> {
    listeners().map(|(address, _)| address).collect()
}

/// The addresses that the descendants of `root` listen on, in the calling thread's network.
pub(crate) fn listening_below(root: Pid) -> Vec<SocketAddr> {
    let folders = descendants(root).filter_map(|pid| fs::read_dir(format!("/proc/{pid}/fd")).ok());
    let inode = |file: fs::DirEntry| {
        let target = file.path().read_link().ok()?;
        Some(target.to_str()?.strip_prefix("socket:[")?.strip_suffix(']')?.to_owned())
    };
    let inodes: HashSet<_> = folders.flatten().flatten().filter_map(inode).collect();
    if inodes.is_empty() {
        // Reading the kernel's tables takes milliseconds.
        return Vec::new();
    }
    listeners().filter(|(_, inode)| inodes.contains(inode)).map(|(address, _)| address).collect()
}

/// Each listening socket's address and inode.
fn listeners() -> impl Iterator<Item = (SocketAddr, String)> {
    ["tcp", "tcp6"].into_iter().flat_map(|table| {
        let table = fs::read_to_string(format!("/proc/thread-self/net/{table}"));
        Vec::from_iter(table.unwrap_or_default().lines().filter_map(parse_listener))
    })
}

fn parse_listener(row: &str) -> Option<(SocketAddr, String)> {
    const LISTENING: &str = "0A";
    let [_, local, _, LISTENING, _, _, _, _, _, inode, ..] =
        Vec::from_iter(row.split_whitespace())[..]
    else {
        return None;
    };
    let (address, port) = local.split_once(':')?;
    // The kernel prints each four bytes of the address as a number, in this machine's byte order.
    let words: Vec<_> = hex::decode(address).ok()?;
    let words = words.as_chunks().0.iter().map(|word| u32::from_be_bytes(*word));
    let bytes = Vec::from_iter(words.flat_map(u32::to_ne_bytes));
    let v4 = <[u8; 4]>::try_from(&*bytes).map(IpAddr::from);
    let ip = v4.or_else(|_| <[u8; 16]>::try_from(&*bytes).map(IpAddr::from)).ok()?;
    Some((SocketAddr::new(ip.to_canonical(), u16::from_str_radix(port, 16).ok()?), inode.into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_kernels_table_gives_a_listener_and_not_a_connection() {
        let listener = std::net::TcpListener::bind("127.0.0.2:0").unwrap();
        let address = listener.local_addr().unwrap();
        let connection = std::net::TcpStream::connect(address).unwrap();
        let found = listening_here();
        assert!(found.contains(&address) && !found.contains(&connection.local_addr().unwrap()));
    }
}
