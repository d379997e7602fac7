//! One item of an `egress` list.

use std::fmt;
use std::net::IpAddr;

use ipnet::IpNet;
use serde::{Deserialize, Deserializer, Serialize};
use url::Host;

use super::addresses::{local_kind, plain};

#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(into = "String")]
pub struct HostPattern {
    hosts: Hosts,
    /// `None` admits every port.
    port: Option<u16>,
}

#[derive(Debug, Clone, PartialEq)]
enum Hosts {
    /// Every name, and every public address.
    Any,
    /// The names that end with this, which starts with a dot.
    Subdomains(String),
    Name(String),
    Addresses(IpNet),
}

impl Hosts {
    fn parse(text: &str) -> Option<Self> {
        let is_ordinary = |it: char| it.is_ascii_alphanumeric() || "-_".contains(it);
        let is_label = |label: &str| !label.is_empty() && label.chars().all(is_ordinary);
        let subdomains_of = text.strip_prefix("*.");
        // This also lowers the case, and encodes an international name.
        match Host::parse(subdomains_of.unwrap_or(text).trim_end_matches('.')).ok()? {
            Host::Domain(_) if text == "*" => Some(Self::Any),
            Host::Domain(name) if !name.split('.').all(is_label) => None,
            Host::Domain(name) if subdomains_of.is_some() => {
                Some(Self::Subdomains(format!(".{name}")))
            }
            Host::Domain(name) => Some(Self::Name(name)),
            _ if subdomains_of.is_some() => None,
            Host::Ipv4(ip) => Some(Self::Addresses(IpAddr::from(ip).into())),
            Host::Ipv6(ip) => Some(Self::Addresses(plain(ip.into()).into())),
        }
    }

    fn contains(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Any, Self::Addresses(net)) => local_kind(net.addr()).is_none(),
            (Self::Any, _) => true,
            (Self::Subdomains(end), Self::Subdomains(name) | Self::Name(name)) => {
                name.ends_with(end)
            }
            (Self::Addresses(outer), Self::Addresses(inner)) => outer.contains(inner),
            _ => self == other,
        }
    }
}

impl HostPattern {
    pub(super) fn admits_name(&self, name: &str, port: u16) -> bool {
        self.admits_port(port) && self.hosts.contains(&Hosts::Name(name.into()))
    }

    pub(super) fn admits_address(&self, ip: IpAddr, port: u16) -> bool {
        self.admits_port(port) && self.lists(ip)
    }

    pub(super) fn lists(&self, ip: IpAddr) -> bool {
        self.hosts.contains(&Hosts::Addresses(plain(ip).into()))
    }

    /// What both patterns admit, if anything.
    pub(super) fn intersect(&self, other: &Self) -> Option<Self> {
        let hosts = [(self, other), (other, self)]
            .into_iter()
            .find_map(|(a, b)| a.hosts.contains(&b.hosts).then(|| b.hosts.clone()))?;
        let agree = other.port.is_none_or(|port| self.admits_port(port));
        agree.then_some(Self { hosts, port: self.port.or(other.port) })
    }

    fn admits_port(&self, port: u16) -> bool {
        self.port.is_none_or(|own| own == port)
    }

    fn parse(text: &str) -> Option<Self> {
        let text = text.trim();
        let text = text.split_once("://").map_or(text, |(_, rest)| rest).trim_end_matches('/');
        let address = || text.parse().ok().map(|ip| plain(ip).into());
        if let Some(net) = text.parse::<IpNet>().ok().or_else(address) {
            return Some(Self { hosts: Hosts::Addresses(net.trunc()), port: None });
        }
        let (host, port) = match text.rsplit_once(':').filter(|_| !text.ends_with(']')) {
            Some((host, port)) => (host, Some(port.parse().ok()?)),
            None => (text, None),
        };
        Some(Self { hosts: Hosts::parse(host)?, port })
    }
}

impl TryFrom<String> for HostPattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        Self::parse(&text).ok_or_else(|| {
            // A URL may have a password in it.
            let shown = text.rsplit('@').next().unwrap_or_default();
            format!(
                "{shown:?} is not a host. Write one such as \"pypi.org\", \"*.example.com\", \
                 \"github.com:22\", \"10.0.0.0/8\" or \"*\", with no user and no path"
            )
        })
    }
}

impl<'de> Deserialize<'de> for HostPattern {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        crate::from_text::deserialize(deserializer)
    }
}

impl fmt::Display for HostPattern {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match &self.hosts {
            Hosts::Any => write!(formatter, "*"),
            Hosts::Subdomains(end) => write!(formatter, "*{end}"),
            Hosts::Name(name) => write!(formatter, "{name}"),
            Hosts::Addresses(net) if net.prefix_len() < net.max_prefix_len() => net.fmt(formatter),
            Hosts::Addresses(IpNet::V4(net)) => write!(formatter, "{}", net.addr()),
            Hosts::Addresses(IpNet::V6(net)) => write!(formatter, "[{}]", net.addr()),
        }?;
        self.port.map_or(Ok(()), |port| write!(formatter, ":{port}"))
    }
}

impl From<HostPattern> for String {
    fn from(pattern: HostPattern) -> Self {
        pattern.to_string()
    }
}
