//! Addresses and an SSH server for the tests that `tests/real/run` runs in a network namespace. Each address
//! here is only that namespace's.

use std::sync::Once;

use tokio::process::Child;

use crate::everyday_tools::as_user;
use crate::support::*;
use crate::{output, serve};

pub const PUBLIC: &str = "203.0.113.9";
pub const HOSTS: &str = "203.0.113.9 git.example.test other.example.test
127.0.0.1 loop.example.test
10.9.9.9 private.example.test
169.254.9.9 link.example.test";

pub fn add_addresses() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        assert_eq!(
            shell("/".as_ref(), "ip -o link | wc -l"),
            "1\n",
            "run this with tests/real/run"
        );
        let add =
            format!("for ip in {PUBLIC} 10.9.9.9 169.254.9.9; do ip address add $ip dev lo; done");
        shell("/".as_ref(), &add);
    });
}

/// Starts an SSH server that admits the ordinary user's key. Returns it with its port. Its public key is in
/// `sshd/host.pub`.
pub async fn sshd(setup: &Setup) -> (Child, u16) {
    add_addresses();
    let key = "mkdir sshd; ssh-keygen -qt ed25519 -N '' -f sshd/host";
    output(as_user(setup, "bash").args(["-ec", key])).await;
    let (top, port) = (setup.path(""), free_address().port());
    let mut server = as_user(setup, top.join("tools/bin/sshd"));
    server
        .args(format!("-D -e -f /dev/null -p {port} -o PidFile=none -o StrictModes=no").split(' '));
    for (option, path) in [
        ("HostKey", "sshd/host"),
        ("AuthorizedKeysFile", "user/.ssh/id_ed25519.pub"),
        ("SshdSessionPath", "tools/libexec/sshd-session"),
        ("SshdAuthPath", "tools/libexec/sshd-auth"),
    ] {
        server.arg(format!("-o{option}={}", top.join(path).display()));
    }
    (serve(&mut server, "Server listening").await.0, port)
}
