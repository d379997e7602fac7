//! The settings that lead programs to the gateway's proxy, in a session with `egress`.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use wharfd_protocol::Egress;

use crate::gateway::PROXY;

/// Where programs find [`SSH_TUNNEL`].
pub(super) const SSH_TUNNEL_PATH: &str = "/.wharf/ssh-tunnel.sh";
pub(super) const SSH_TUNNEL: &str = include_str!("ssh-tunnel.sh");

/// Besides the usual variables, these are the ones that take precedence over a proxy in a tool's own
/// settings file, which the session cannot reach.
const PROXY_VARIABLES: [&str; 11] = [
    "HTTP_PROXY",
    "http_proxy",
    "HTTPS_PROXY",
    "https_proxy",
    "ALL_PROXY",
    "npm_config_proxy",
    "npm_config_https_proxy",
    "YARN_HTTP_PROXY",
    "YARN_HTTPS_PROXY",
    "PIP_PROXY",
    "CARGO_HTTP_PROXY",
];

pub(super) fn url() -> String {
    format!("http://{PROXY}")
}

pub(super) fn variables(egress: &Egress) -> Vec<(&'static str, String)> {
    // The machine's loopback, if it is listed, is reached through the proxy.
    let loopback: [IpAddr; 2] = [Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()];
    let (direct, for_java) = match loopback.into_iter().any(|ip| egress.lists(ip)) {
        true => ("0.0.0.0", "0.0.0.0"),
        false => ("localhost,127.0.0.1,::1,0.0.0.0", "localhost"),
    };
    let (address, port) = (PROXY.ip(), PROXY.port());
    // Java reads no variable but this. The last property is for Maven 3.9.
    let java = format!(
        "-Dhttp.proxyHost={address} -Dhttp.proxyPort={port} -Dhttps.proxyHost={address} \
         -Dhttps.proxyPort={port} -Dhttp.nonProxyHosts={for_java} \
         -Daether.connector.http.useSystemProperties=true"
    );
    let others = [
        ("NO_PROXY", direct.into()),
        ("no_proxy", direct.into()),
        ("NODE_USE_ENV_PROXY", "1".into()),
        ("JAVA_TOOL_OPTIONS", java),
    ];
    PROXY_VARIABLES.map(|name| (name, url())).into_iter().chain(others).collect()
}

/// Ssh uses the first value that it finds, so the user's own `ProxyJump` or `ProxyCommand` still applies.
pub(super) fn ssh_config(original: &str) -> String {
    let (address, port) = (PROXY.ip(), PROXY.port());
    format!("{original}\nHost *\n  ProxyCommand bash {SSH_TUNNEL_PATH} {address} {port} %h %p\n")
}
