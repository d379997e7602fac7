//! The `egress` setting: which hosts a session's programs may reach.

mod addresses;
mod host_pattern;

use std::fmt;
use std::net::IpAddr;

use serde::{Deserialize, Serialize};

pub use self::host_pattern::HostPattern;

/// The lists that apply to a session. A host must be in all of them. With no list, the session uses the
/// machine's network directly.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Egress(pub Vec<Allowlist>);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Allowlist {
    pub from: ListedIn,
    pub hosts: Vec<HostPattern>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ListedIn {
    Config,
    ProjectFile,
    Argument,
}

impl fmt::Display for ListedIn {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::Config => "egress in the host's config.toml",
            Self::ProjectFile => "egress in .wharf.toml",
            Self::Argument => "the egress that the session was opened with",
        })
    }
}

impl Egress {
    pub fn is_unrestricted(&self) -> bool {
        self.0.is_empty()
    }

    /// Adds a list, if it is set.
    pub fn narrow(&mut self, from: ListedIn, hosts: Option<Vec<HostPattern>>) {
        self.0.extend(hosts.map(|hosts| Allowlist { from, hosts }));
    }

    /// The error is a sentence that names the host and the settings that lack it.
    pub fn check_name(&self, name: &str, port: u16) -> Result<(), String> {
        self.check(|it| it.admits_name(name, port))
            .map_err(|lists| format!("{name} (port {port}) is not listed in {lists}."))
    }

    /// Checks an address that a program asked for, or that the admitted `name` resolved to.
    pub fn check_address(&self, name: Option<&str>, ip: IpAddr, port: u16) -> Result<(), String> {
        let kind = addresses::local_kind(ip);
        let admits = |it: &HostPattern| it.admits_address(ip, port);
        match (name, kind) {
            (Some(_), None) => Ok(()),
            (Some(name), Some(kind)) => self.check(admits).map_err(|lists| {
                format!("{name} is at the {kind} address {ip}, which is not listed in {lists}.")
            }),
            (None, _) => self
                .check(admits)
                .map_err(|lists| format!("{ip} (port {port}) is not listed in {lists}.")),
        }
    }

    /// Whether every list has this address, with any port or with one.
    pub fn lists(&self, ip: IpAddr) -> bool {
        self.check(|it| it.lists(ip)).is_ok()
    }

    /// The hosts that all of the lists have in common. `None` if there is no list.
    pub fn common(&self) -> Option<Vec<HostPattern>> {
        self.0.iter().map(|list| list.hosts.clone()).reduce(|so_far, next| {
            let mut common = Vec::new();
            for both in so_far.iter().flat_map(|a| next.iter().filter_map(|b| a.intersect(b))) {
                if !common.contains(&both) {
                    common.push(both);
                }
            }
            common
        })
    }

    fn check(&self, admits: impl Fn(&HostPattern) -> bool) -> Result<(), String> {
        let refusing = self.0.iter().filter(|list| !list.hosts.iter().any(&admits));
        let names = refusing.map(|list| list.from.to_string());
        names.reduce(|all, next| format!("{all}, nor in {next}")).map_or(Ok(()), Err)
    }
}

#[cfg(test)]
mod tests;
