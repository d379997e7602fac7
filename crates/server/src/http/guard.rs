//! The names under which a request may come, against DNS rebinding and other sites' pages.

use std::net::IpAddr;

use anyhow::{Context, Result};
use axum::http::HeaderMap;
use axum::http::header::{HOST, ORIGIN};
use axum::http::uri::Authority;
use reqwest::Url;
use wharfd_host::{Code, Config};

pub(crate) struct Guard {
    hosts: Vec<Authority>,
    origins: Vec<String>,
    /// Whether other machines can connect, by any address of this one.
    exposed: bool,
    port: u16,
}

impl Guard {
    pub fn new(config: &Config) -> Result<Self> {
        let public = config.public_url.iter().map(Url::authority);
        let hosts = config.allowed_hosts.iter().map(String::as_str).chain(public).map(|name| {
            name.parse().ok().filter(|_| !name.contains('*')).with_context(|| {
                format!("allowed_hosts: {name:?} is not a name such as \"wharf.example.com\"")
            })
        });
        let origins = config.allowed_origins.iter().map(|origin| {
            let parsed = Url::parse(origin).ok().map(|url| url.origin());
            let parsed = parsed.filter(|origin| origin.is_tuple()).with_context(|| {
                format!("allowed_origins: {origin:?} is not like \"https://app.example.com\"")
            });
            Ok(parsed?.ascii_serialization())
        });
        Ok(Self {
            hosts: hosts.collect::<Result<_>>()?,
            origins: origins.collect::<Result<_>>()?,
            exposed: !config.bind.is_loopback(),
            port: config.port,
        })
    }

    pub fn on_port(self, port: u16) -> Self {
        Self { port, ..self }
    }

    pub(super) fn check(&self, headers: &HeaderMap) -> wharfd_host::Result<()> {
        let header = |name| headers.get(name).map(|value| value.to_str().unwrap_or("?"));
        let refuse = |header: &str, value: &str, setting: &str| {
            Err(Code::Forbidden.because(format!(
                "The {header} {value:?} is not allowed. If it is yours, add it to {setting} in the \
                 host's config.toml."
            )))
        };
        let named = header(HOST).unwrap_or_default();
        let Some(host) = named.parse().ok().filter(|host| self.admits_host(host)) else {
            return refuse("Host", named, "allowed_hosts");
        };
        match header(ORIGIN).filter(|origin| !self.admits_origin(origin, &host)) {
            Some(origin) => refuse("Origin", origin, "allowed_origins"),
            None => Ok(()),
        }
    }

    fn is_configured(&self, name: &Authority) -> bool {
        self.hosts.iter().any(|allowed| {
            allowed.host().eq_ignore_ascii_case(name.host())
                && allowed.port().is_none_or(|port| name.port() == Some(port))
        })
    }

    /// DNS rebinding needs a name, so an address that reaches this host is safe.
    fn admits_host(&self, name: &Authority) -> bool {
        is_loopback(name) || self.is_configured(name) || (self.exposed && address(name).is_some())
    }

    fn admits_origin(&self, origin: &str, host: &Authority) -> bool {
        let name = origin.split_once("://").and_then(|(_, name)| name.parse::<Authority>().ok());
        self.origins.iter().any(|allowed| allowed.eq_ignore_ascii_case(origin))
            || name.is_some_and(|name| {
                name == *host
                    || self.is_configured(&name)
                    || (is_loopback(&name) && name.port_u16() == Some(self.port))
            })
    }
}

fn address(name: &Authority) -> Option<IpAddr> {
    name.host().trim_matches(['[', ']']).parse().ok()
}

fn is_loopback(name: &Authority) -> bool {
    name.host().eq_ignore_ascii_case("localhost")
        || address(name).is_some_and(|ip| ip.is_loopback())
}
