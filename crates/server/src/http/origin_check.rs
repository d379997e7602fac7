//! Checks a request's `Host` and `Origin` headers, to stop DNS rebinding and requests from other
//! sites' pages.

use std::net::IpAddr;

use anyhow::Context;
use axum::http::HeaderMap;
use axum::http::header::{HOST, ORIGIN};
use axum::http::uri::Authority;
use url::Url;
use wharfd_config::Config;
use wharfd_protocol::{Code, Error, Result};

pub(crate) struct OriginCheck {
    /// `allowed_hosts` and the name in `public_url`. One without a port matches any port.
    hosts: Vec<Authority>,
    origins: Vec<String>,
    /// Whether the server listens on an address that other machines can reach.
    is_exposed: bool,
    port: u16,
}

impl OriginCheck {
    /// Fails if `allowed_hosts` or `allowed_origins` has an invalid entry.
    pub fn new(config: &Config) -> anyhow::Result<Self> {
        let public = config.public_url.iter().map(Url::authority);
        let hosts = config.allowed_hosts.iter().map(String::as_str).chain(public).map(parse_host);
        let origins = config.allowed_origins.iter().map(|origin| parse_origin(origin));
        Ok(Self {
            hosts: hosts.collect::<anyhow::Result<_>>()?,
            origins: origins.collect::<anyhow::Result<_>>()?,
            is_exposed: !config.bind.is_loopback(),
            port: config.port,
        })
    }

    /// Sets the port that was really bound, which differs from the config's if that is 0.
    pub fn with_port(self, port: u16) -> Self {
        Self { port, ..self }
    }

    pub fn check(&self, headers: &HeaderMap) -> Result<()> {
        // A value that is not ASCII must be refused, and not treated as missing.
        let header = |name| headers.get(name).map(|value| value.to_str().unwrap_or("?"));
        let given = header(HOST).unwrap_or_default();
        let Some(host) = given.parse().ok().filter(|host| self.allows_host(host)) else {
            return Err(not_allowed("Host", given, "allowed_hosts"));
        };
        match header(ORIGIN).filter(|origin| !self.allows_origin(origin, &host)) {
            Some(origin) => Err(not_allowed("Origin", origin, "allowed_origins")),
            None => Ok(()),
        }
    }

    /// DNS rebinding needs a DNS name, so an exposed server may be addressed by any IP address.
    fn allows_host(&self, host: &Authority) -> bool {
        is_loopback(host) || self.is_configured(host) || (self.is_exposed && ip(host).is_some())
    }

    /// Allows the server's own pages, under any of its names, and those of `allowed_origins`.
    fn allows_origin(&self, origin: &str, host: &Authority) -> bool {
        let name = origin.split_once("://").and_then(|(_, name)| name.parse::<Authority>().ok());
        self.origins.iter().any(|allowed| allowed.eq_ignore_ascii_case(origin))
            || name.is_some_and(|name| {
                name == *host
                    || self.is_configured(&name)
                    || (is_loopback(&name) && name.port_u16() == Some(self.port))
            })
    }

    fn is_configured(&self, name: &Authority) -> bool {
        self.hosts.iter().any(|allowed| {
            allowed.host().eq_ignore_ascii_case(name.host())
                && allowed.port().is_none_or(|port| name.port() == Some(port))
        })
    }
}

fn parse_host(name: &str) -> anyhow::Result<Authority> {
    name.parse().ok().filter(|_| !name.contains('*')).with_context(|| {
        format!("allowed_hosts: {name:?} is not a name such as \"wharf.example.com\"")
    })
}

/// Returns the origin as a browser writes it: with no path and no default port.
fn parse_origin(text: &str) -> anyhow::Result<String> {
    let origin = Url::parse(text).ok().map(|url| url.origin()).filter(|origin| origin.is_tuple());
    origin.map(|origin| origin.ascii_serialization()).with_context(|| {
        format!("allowed_origins: {text:?} is not an origin such as \"https://app.example.com\"")
    })
}

fn not_allowed(header: &str, value: &str, setting: &str) -> Error {
    Code::Forbidden.because(format!(
        "The {header} {value:?} is not allowed. If it is yours, add it to {setting} in the host's \
         config.toml."
    ))
}

fn ip(name: &Authority) -> Option<IpAddr> {
    name.host().trim_matches(['[', ']']).parse().ok()
}

fn is_loopback(name: &Authority) -> bool {
    name.host().eq_ignore_ascii_case("localhost") || ip(name).is_some_and(|ip| ip.is_loopback())
}

#[cfg(test)]
mod tests;
